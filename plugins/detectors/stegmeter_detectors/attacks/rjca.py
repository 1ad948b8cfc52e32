"""RJCA: the reverse JPEG compatibility attack."""

import math

import numpy as np
from pydantic import FiniteFloat

import stegmeter
from stegmeter import Jpeg

# The deviation of one squared rounding error is at most that for uniform errors.
_DEVIATION = math.sqrt(1 / 180)


class Rjca(stegmeter.Attack):
    """The variance of the rounding errors of decompression, which any embedding raises at quality 99 or 100.

    Parameters
    ----------
    threshold, threshold_99 : float
        The largest variance of a large cover, at quality 100 and at 99. A margin for sampling noise is added.
    """

    name = "rjca"
    domain = Jpeg
    citation = "J. Butora and J. Fridrich, Reverse JPEG compatibility attack, IEEE TIFS 15, 2020"
    threshold: FiniteFloat = 0.06557
    threshold_99: FiniteFloat = 0.07952

    def statistic(self, image: Jpeg) -> float:
        errors = image.decompress()
        errors -= np.rint(errors)
        return float(errors.var())

    def obstacle(self, image: Jpeg) -> str | None:
        if image.quality < 99:
            return f"at quality {image.quality} a cover's rounding errors are uniform already; it needs 99 or 100"
        if not image.has_standard_table:
            return "its quantisation table is not the standard one of quality 99 or 100"
        return None

    def limit(self, image: Jpeg) -> float:
        threshold = self.threshold if image.quality == 100 else self.threshold_99
        return threshold + 2 * _DEVIATION / math.sqrt(image.values.size)


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [Rjca]
