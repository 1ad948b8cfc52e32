"""RS: regular and singular groups."""

import math

import numpy as np
from pydantic import FiniteFloat

import stegmeter
from stegmeter import Array, Pixels, kernel
from stegmeter_detectors.attacks.estimator import PayloadEstimator


class Rs(PayloadEstimator):
    """Estimates the payload of LSB replacement from how flipping bits roughens groups of four pixels.

    Parameters
    ----------
    threshold : float
        The largest estimate that passes for a cover. It is raised for images under 256 x 256.
    """

    name = "rs"
    citation = (
        "J. Fridrich, M. Goljan and R. Du, Reliable detection of LSB steganography in color and grayscale images, "
        "ACM Workshop on Multimedia and Security, 2001"
    )
    threshold: FiniteFloat = 0.167

    def statistic(self, image: Pixels) -> float:
        d0, n0 = _regular_excess(image.values, 0)
        d1, n1 = _regular_excess(image.values, 1)
        a, b, c = 2 * (d1 + d0), n0 - n1 - d1 - 3 * d0, d0 - n0
        # The paper solves a z^2 + b z + c = 0, where z = p / (2p - 2). Solving for p avoids the pole at a full payload.
        payloads = np.roots([a + 2 * b + 4 * c, -2 * b - 8 * c, 4 * c])
        of_smaller_z = min(payloads, key=lambda p: math.atan2(abs(p), abs(p - 1)), default=0.0)
        return float(np.real(of_smaller_z))


@kernel
def _roughness(a: int, b: int, c: int, d: int) -> int:
    return abs(a - b) + abs(b - c) + abs(c - d)


@kernel
def _regular_excess(pixels: Array, mask: int) -> tuple[int, int]:
    """Return regular less singular groups of ``pixels ^ mask``, under flipping and under shifted flipping."""
    flipped = shifted = 0
    for y in range(pixels.shape[0]):
        for group in range(pixels.shape[1] // 4):
            a, b = pixels[y, 4 * group] ^ mask, pixels[y, 4 * group + 1] ^ mask
            c, d = pixels[y, 4 * group + 2] ^ mask, pixels[y, 4 * group + 3] ^ mask
            before = _roughness(a, b, c, d)
            flipped += min(max(_roughness(a, b ^ 1, c ^ 1, d) - before, -1), 1)
            shifted += min(max(_roughness(a, ((b + 1) ^ 1) - 1, ((c + 1) ^ 1) - 1, d) - before, -1), 1)
    return flipped, shifted


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [Rs]
