"""Images as planes of pixels, and the windows that are cut from them."""

import itertools
import math
import statistics
from typing import Any

import numpy as np

import stegmeter
from stegmeter import Array, ColourJpeg, ColourPixels, Jpeg, Pairs, Pixels

BLOCK = 8
Plane = Jpeg | Pixels
Probabilities = tuple[Array, Array]

_LEVEL_SHIFT = 128
_SURVEYED_COVERS = 15


def by_plane(image: Any, values: Array) -> list[Array]:
    """Cut an array that is shaped like ``image.values`` into one for each plane."""
    return image.split(values) if isinstance(image, ColourJpeg | ColourPixels) else [values]


def levels(plane: Plane) -> Array:
    """Return grey levels on the scale of 0 to 255. A JPEG's cover whole blocks, and are neither rounded nor clipped."""
    pixels = plane.decompress() + _LEVEL_SHIFT if isinstance(plane, Jpeg) else plane.values
    return pixels.astype(np.float32)


def change_map(plane: Plane, rates: Array) -> Array:
    """From each value's probability of a change, bound how far each pixel is expected to move."""
    if isinstance(plane, Jpeg):
        rates = stegmeter.inverse_block_dct(rates, plane.table, np.abs(stegmeter.dct_matrix()))
    return rates.astype(np.float32)


def resample(pixels: Array, source: Plane, target: Plane) -> Array:
    """Bring one plane's pixels to the grid of another plane of the same image, by the nearest sample."""
    grid = [BLOCK * blocks for blocks in target.values.shape[:2]] if isinstance(target, Jpeg) else target.shape
    for axis, length in enumerate(grid):
        ours, theirs = source.shape[axis], target.shape[axis]
        # Sides are rounded up when they are subsampled, so their ratio is not quite the factor.
        factor = round(ours / theirs) if ours > theirs else 1 / round(theirs / ours)
        pixels = pixels.take(((np.arange(length) + 0.5) * factor).astype(int), axis, mode="clip")
    return pixels


def typical_side(pairs: Pairs) -> int:
    """Return the shorter side of a typical cover, in pixels."""
    sides: list[int] = [min(pairs.cover(index).shape) for index in range(min(len(pairs), _SURVEYED_COVERS))]
    return statistics.median_low(sides)


def crop_side(pairs: Pairs, wanted: int) -> int:
    """Return the side of training crops in pixels: as wanted, unless a typical cover is smaller."""
    return min(wanted, typical_side(pairs)) // BLOCK * BLOCK


def window(array: Array, top: int, left: int, side: int) -> Array:
    """Cut a square from the first two axes. An array that is too small is repeated."""
    rows, columns = (np.arange(start, start + side) for start in (top, left))
    return np.asarray(array[np.ix_(rows % array.shape[0], columns % array.shape[1])])


def random_start(length: int, side: int, rng: np.random.Generator) -> int:
    """Return where a window may start along one axis."""
    return int(rng.integers(max(length - side, 0) + 1))


def tiles(shape: tuple[int, ...], largest: int, grid: int = 1) -> list[tuple[slice, slice]]:
    """Divide the first two axes into nearly equal tiles that start on a grid, which bounds a network's memory.

    >>> [columns for _, columns in tiles((8, 100), 64, grid=8)]
    [slice(0, 56, None), slice(56, 100, None)]
    """

    def cuts(length: int) -> list[slice]:
        step = grid * math.ceil(length / math.ceil(length / largest) / grid)
        return [slice(start, min(start + step, length)) for start in range(0, length, step)]

    return list(itertools.product(cuts(shape[0]), cuts(shape[1])))
