"""JPEG quality factors and their quantisation tables."""

from functools import lru_cache
from numbers import Integral

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.errors import SettingError

# ITU-T T.81, table K.1.
_LUMINANCE = np.array(
    [
        [16, 11, 10, 16, 24, 40, 51, 61],
        [12, 12, 14, 19, 26, 58, 60, 55],
        [14, 13, 16, 24, 40, 57, 69, 56],
        [14, 17, 22, 29, 51, 87, 80, 62],
        [18, 22, 37, 56, 68, 109, 103, 77],
        [24, 35, 55, 64, 81, 104, 113, 92],
        [49, 64, 78, 87, 103, 121, 120, 101],
        [72, 92, 95, 98, 112, 100, 103, 99],
    ]
)
# Table K.2, whose other steps are all 99.
_CHROMINANCE = np.full((8, 8), 99)
_CHROMINANCE[:4, :4] = [[17, 18, 24, 47], [18, 21, 26, 66], [24, 26, 56, 99], [47, 66, 99, 99]]


def standard_table(quality: int) -> Array:
    """Return libjpeg's baseline luminance table for a quality from 1 to 100.

    >>> standard_table(75)[0].tolist()
    [8, 6, 5, 8, 12, 20, 26, 31]
    """
    return _scaled(_LUMINANCE, quality)


def standard_chroma_table(quality: int) -> Array:
    """Return libjpeg's baseline table for Cb and Cr."""
    return _scaled(_CHROMINANCE, quality)


def _scaled(table: Array, quality: int) -> Array:
    if isinstance(quality, bool) or not isinstance(quality, Integral) or not 1 <= quality <= 100:
        raise SettingError(f"JPEG quality must be a whole number from 1 to 100, not {quality!r}")
    percent = 5000 // quality if quality < 50 else 200 - 2 * quality
    return np.asarray(((table * percent + 50) // 100).clip(1, 255), np.int32)


_LOG_TABLES = np.log([standard_table(quality) for quality in range(1, 101)])


def nearest_quality(table: Array) -> int:
    """Return the quality whose standard table is nearest, by least squares on the steps' logarithms."""
    return _nearest_quality(tuple(table.ravel().tolist()))


# The files of a set share a few tables.
@lru_cache(maxsize=256)
def _nearest_quality(steps: tuple[int, ...]) -> int:
    table = np.reshape(steps, (8, 8)).clip(max=255)
    return int(np.square(_LOG_TABLES - np.log(table)).sum(axis=(1, 2)).argmin()) + 1
