"""CC-JRM: the Cartesian-calibrated JPEG rich model."""

import numpy as np

import stegmeter
from stegmeter import Array, Jpeg
from stegmeter_detectors.jrm import Jrm, rich_model


class CcJrm(stegmeter.Detector):
    """22,510 co-occurrence bins of DCT coefficients, of the image and of a cropped, recompressed copy."""

    name = "ccjrm"
    domain = Jpeg
    citation = Jrm.citation

    def extract(self, image: Jpeg) -> Array:
        calibrated = Jpeg.from_pixels(image.pixels[4:-4, 4:-4], image.table)
        return np.concatenate([rich_model(image.values), rich_model(calibrated.values)], dtype=np.float32)


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [CcJrm]
