"""WOW: wavelet obtained weights."""

import numpy as np

import stegmeter
from stegmeter import Array, Pixels
from stegmeter_embedders.filters import correlate, reciprocal_magnitude, wavelet_subbands

_WET = 1e10


class Wow(stegmeter.CostEmbedder):
    """A pixel is cheap only if its neighbourhood is hard to model in all three wavelet directions."""

    name = "wow"
    domain = Pixels
    citation = (
        "V. Holub and J. Fridrich, Designing steganographic distortion using directional filters, IEEE WIFS, 2012"
    )

    def costs(self, image: Pixels) -> Array:
        costs = np.zeros(image.shape)
        for subband, vertical, horizontal in wavelet_subbands(image.values):
            suitability = correlate(np.abs(subband, out=subband), vertical, horizontal)
            costs += reciprocal_magnitude(suitability, 0.0)
        return np.asarray(np.minimum(costs, _WET, out=costs))


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [Wow]
