"""JPEG quality factors and their quantisation tables."""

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


def standard_table(quality: int) -> Array:
    """Return libjpeg's baseline luminance table for a quality from 1 to 100.

    >>> standard_table(75)[0].tolist()
    [8, 6, 5, 8, 12, 20, 26, 31]
    """
    if isinstance(quality, bool) or not isinstance(quality, Integral) or not 1 <= quality <= 100:
        raise SettingError(f"JPEG quality must be a whole number from 1 to 100, not {quality!r}")
    percent = 5000 // quality if quality < 50 else 200 - 2 * quality
    return np.asarray(((_LUMINANCE * percent + 50) // 100).clip(1, 255), np.int32)


_LOG_TABLES = np.log([standard_table(quality) for quality in range(1, 101)])


def nearest_quality(table: Array) -> int:
    """Return the quality whose standard table is nearest, by least squares on the steps' logarithms."""
    return int(np.square(_LOG_TABLES - np.log(table.clip(max=255))).sum(axis=(1, 2)).argmin()) + 1
