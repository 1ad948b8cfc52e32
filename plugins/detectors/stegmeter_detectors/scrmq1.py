"""SCRMQ1: the spatial and colour rich model."""

import numpy as np

import stegmeter
from stegmeter import Array, ColourPixels
from stegmeter_detectors.crm import Crm
from stegmeter_detectors.srm import Srm


class ScrmQ1(stegmeter.Detector):
    """18,157 bins: CRM, then the sum of the three channels' SRMQ1."""

    name = "scrmq1"
    domain = ColourPixels
    citation = Crm.citation

    def extract(self, image: ColourPixels) -> Array:
        spatial = Srm(steps="q1")
        within_channels = np.sum([spatial.extract(plane) for plane in image.planes], axis=0)
        return np.concatenate([Crm().extract(image), within_channels])


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [ScrmQ1]
