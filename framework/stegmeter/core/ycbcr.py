"""Colour conversion and chroma resampling, in the integer arithmetic of libjpeg."""

from typing import NamedTuple

import numpy as np

from stegmeter.core.arrays import Array


class Subsampling(NamedTuple):
    """How many pixels, down and across, share one chroma sample."""

    down: int
    across: int


SUBSAMPLINGS = {"4:4:4": Subsampling(1, 1), "4:2:2": Subsampling(1, 2), "4:2:0": Subsampling(2, 2)}

_FRACTION_BITS = 16
_HALF = 1 << (_FRACTION_BITS - 1)
_CENTRE = 128


def _fixed(weight: float) -> int:
    return round(weight * (1 << _FRACTION_BITS))


def to_ycbcr(red: Array, green: Array, blue: Array) -> list[Array]:
    """Return Y, Cb and Cr, as JFIF defines them, from int32 channels."""
    luma = _fixed(0.299) * red + _fixed(0.587) * green + _fixed(0.114) * blue + _HALF
    # One less than a half, so that pure blue or red gives 255 and not 256.
    offset = (_CENTRE << _FRACTION_BITS) + _HALF - 1
    blueness = _fixed(0.5) * blue - _fixed(0.16874) * red - _fixed(0.33126) * green + offset
    redness = _fixed(0.5) * red - _fixed(0.41869) * green - _fixed(0.08131) * blue + offset
    return [plane >> _FRACTION_BITS for plane in (luma, blueness, redness)]


def to_rgb(luma: Array, blueness: Array, redness: Array) -> Array:
    """Return uint8 ``(height, width, 3)`` from int32 planes of one size."""
    blueness, redness = blueness - _CENTRE, redness - _CENTRE
    red = _fixed(1.402) * redness
    green = -_fixed(0.34414) * blueness - _fixed(0.71414) * redness
    blue = _fixed(1.772) * blueness
    channels = [luma + ((difference + _HALF) >> _FRACTION_BITS) for difference in (red, green, blue)]
    return np.dstack(channels).clip(0, 255).astype(np.uint8)


def downsample(plane: Array, subsampling: Subsampling) -> Array:
    """Average a chroma plane by one of `SUBSAMPLINGS`. The result is whole blocks wide."""
    down, across = subsampling
    height, width = plane.shape
    # Columns are repeated before averaging, but rows mostly after it.
    padded = np.pad(plane, [(0, -height % down), (0, -width % (8 * across))], mode="edge")
    if across == 1:
        return padded
    sums = sum(padded[row::down, column::across] for row in range(down) for column in range(across))
    # Halves are rounded down and up in turn.
    bias = down - 1 + np.arange(padded.shape[1] // across, dtype=np.int32) % 2
    return np.asarray((sums + bias) // (down * across))


def upsample(plane: Array, subsampling: Subsampling) -> Array:
    """Enlarge an int32 chroma plane: by a triangle filter where it doubles, and by repetition otherwise."""
    match subsampling:
        case (1, 2):
            return _doubled(plane, biases=(1, 2)) >> 2
        case (2, 1):
            return _doubled(plane.T, biases=(1, 2)).T >> 2
        case (2, 2):
            return _doubled(_doubled(plane.T, biases=(0, 0)).T, biases=(8, 7)) >> 4
    return plane.repeat(subsampling.down, axis=0).repeat(subsampling.across, axis=1)


def _doubled(plane: Array, biases: tuple[int, int]) -> Array:
    """Return twice the columns, each three times the nearer sample plus the farther one and a bias."""
    padded = np.pad(plane, [(0, 0), (1, 1)], mode="edge")
    left = 3 * plane + padded[:, :-2] + biases[0]
    right = 3 * plane + padded[:, 2:] + biases[1]
    return np.dstack([left, right]).reshape(len(plane), -1)
