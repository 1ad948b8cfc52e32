"""HILL: high-pass, low-pass, low-pass."""

import numpy as np

import stegmeter
from stegmeter import Array, Pixels
from stegmeter_embedders.filters import box_mean, correlate, mirror, reciprocal_magnitude

# Keeps flat regions finite.
_STABILISER = 2.0**-23


class Hill(stegmeter.CostEmbedder):
    """Costs are the reciprocal of the local high-pass energy, spread over 15 x 15 pixels."""

    name = "hill"
    domain = Pixels
    citation = (
        "B. Li, M. Wang, J. Huang and X. Li, A new cost function for spatial image steganography, IEEE ICIP, 2014"
    )

    def costs(self, image: Pixels) -> Array:
        residual = correlate(mirror(image.values, 1), [-0.5, 1, -0.5], [0.5, -1, 0.5])
        activity = box_mean(np.abs(residual, out=residual), 3)
        return box_mean(reciprocal_magnitude(activity, _STABILISER), 15)


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [Hill]
