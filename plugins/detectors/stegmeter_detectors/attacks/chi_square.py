"""The chi-square attack on pairs of values."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

import stegmeter
from stegmeter import Array, Pixels

# A pair of values counts if it has more pixels than this.
_RARE = 8
# Fewer pixels show less of a cover's unevenness. The threshold is for the first size, and below the second
# most covers look as even as stegos. The power between them was fitted to crops of UCID.
_LARGE, _SMALLEST = 512 * 384, 256 * 256
_POWER = 1.5


class Imbalance(NamedTuple):
    """The chi-square sum over the pairs of values 2i and 2i + 1, and its degrees of freedom."""

    total: float
    degrees: int


class ChiSquare(stegmeter.Attack):
    """The chance of so uneven a histogram if every lowest bit were random. It sees nearly full payloads only.

    Parameters
    ----------
    threshold : float
        The largest chance that passes for a cover. It is raised for images under 512 x 384.
    """

    name = "chi_square"
    domain = Pixels
    citation = "A. Westfeld and A. Pfitzmann, Attacks on steganographic systems, Information Hiding, 1999"
    threshold: Annotated[float, Field(ge=0, le=1)] = 1.8e-6

    def statistic(self, image: Pixels) -> float:
        from scipy.special import chdtrc  # Slow to import.

        total, degrees = imbalance(image)
        return float(chdtrc(degrees, total)) if degrees else 0.0

    def obstacle(self, image: Pixels) -> str | None:
        if image.values.size < _SMALLEST:
            return f"it has under {_SMALLEST:,} pixels, so that a cover's histogram is often as even as a stego's"
        return None

    def limit(self, image: Pixels) -> float:
        return math.pow(self.threshold, min(image.values.size / _LARGE, 1) ** _POWER)

    def extract(self, image: Pixels) -> Array:
        """Return the chance as a normal deviate (Wilson and Hilferty), since as a float32 it is usually 0."""
        total, degrees = imbalance(image)
        degrees = max(degrees, 1)
        variance = 2 / (9 * degrees)
        return np.array([(1 - variance - math.cbrt(total / degrees)) / math.sqrt(variance)], np.float32)


def imbalance(image: Pixels) -> Imbalance:
    """Measure how unevenly the pixels fall within each pair of values."""
    pairs = np.bincount(image.values.ravel(), minlength=256).reshape(-1, 2)
    even, odd = pairs[pairs.sum(axis=1) > _RARE].T
    return Imbalance(float(np.sum((even - odd) ** 2 / (even + odd))), even.size)


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [ChiSquare]
