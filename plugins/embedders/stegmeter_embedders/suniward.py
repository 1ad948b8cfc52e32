"""S-UNIWARD: universal wavelet relative distortion, for pixels."""

import numpy as np
from pydantic import PositiveFloat

import stegmeter
from stegmeter import Array, Pixels
from stegmeter_embedders.filters import correlate, reciprocal_magnitude, wavelet_subbands


class SUniward(stegmeter.CostEmbedder):
    """Costs are the relative change that a pixel makes in three wavelet subbands.

    Parameters
    ----------
    stabiliser : float
        The paper's sigma, added to each wavelet coefficient's magnitude.
    """

    name = "suniward"
    domain = Pixels
    citation = (
        "V. Holub, J. Fridrich and T. Denemark, Universal distortion function for steganography in an "
        "arbitrary domain, EURASIP Journal on Information Security, 2014"
    )
    stabiliser: PositiveFloat = 1.0

    def costs(self, image: Pixels) -> Array:
        return uniward_costs(image.values, self.stabiliser)


def uniward_costs(pixels: Array, stabiliser: float = 1.0) -> Array:
    """Return the cost of changing each pixel by 1, in either direction."""
    costs = np.zeros(pixels.shape)
    for subband, vertical, horizontal in wavelet_subbands(pixels):
        costs += correlate(reciprocal_magnitude(subband, stabiliser), vertical, horizontal)
    return costs


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [SUniward]
