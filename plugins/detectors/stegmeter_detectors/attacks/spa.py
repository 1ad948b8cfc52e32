"""SPA: sample pair analysis."""

import numpy as np
from pydantic import FiniteFloat

import stegmeter
from stegmeter import Array, Pixels, kernel
from stegmeter_detectors.attacks.estimator import PayloadEstimator


class Spa(PayloadEstimator):
    """Estimates the payload of LSB replacement from the order and parity of horizontal neighbours.

    Parameters
    ----------
    threshold : float
        The largest estimate that passes for a cover. It is raised for images under 256 x 256.
    """

    name = "spa"
    citation = (
        "S. Dumitrescu, X. Wu and N. Memon, On steganalysis of random LSB embedding in continuous-tone images, "
        "IEEE ICIP, 2002"
    )
    threshold: FiniteFloat = 0.161

    def statistic(self, image: Pixels) -> float:
        height, width = image.shape
        x, y, close = _count(image.values)
        roots = np.roots([close / 2, 2 * x - height * (width - 1), y - x])
        return float(min(roots.real, default=0.0))


@kernel
def _count(pixels: Array) -> tuple[int, int, int]:
    """Return the sizes of the paper's X and Y, and how many pairs differ in the lowest bit at most."""
    x = unequal = close = 0
    for row in range(pixels.shape[0]):
        for column in range(pixels.shape[1] - 1):
            u, v = pixels[row, column], pixels[row, column + 1]
            is_odd = v & 1 == 1
            x += 1 if (u != v) & ((u > v) == is_odd) else 0
            unequal += 1 if u != v else 0
            close += 1 if u >> 1 == v >> 1 else 0
    return x, unequal - x, close


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [Spa]
