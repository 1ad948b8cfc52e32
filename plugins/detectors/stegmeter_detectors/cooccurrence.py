"""Co-occurrences of neighbouring residuals, for SPAM and the spatial rich models."""

from functools import cache

import numpy as np

from stegmeter import Array, kernel

# Each member of a run, as rows down and columns right of the corner of the rectangle around the run.
Run = tuple[tuple[int, int], ...]


def cooccurrence(levels: Array, base: int, order: int, step: tuple[int, int]) -> Array:
    """Return the counts of runs of `order` uint8 levels below `base`, with one axis per place in the run.

    Each member of a run lies `step` (rows down, columns right) from the one before.
    """
    down, right = step
    first = (order - 1) * max(-right, 0)
    return count_runs(levels, base, tuple((place * down, first + place * right) for place in range(order)))


def count_runs(levels: Array, base: int, run: Run, weights: Array | None = None) -> Array:
    """Return `cooccurrence` for a run of any shape. Each adds the weight at its corner, if there are weights."""
    # Neighbours often share a cell; four copies keep one increment from waiting for the last.
    copies = np.zeros(4 * base ** len(run), np.int32 if weights is None else np.float64)
    return _count(np.ascontiguousarray(levels), base, run, weights, copies).reshape((base,) * len(run))


def merge_extremes(minima: Array, maxima: Array) -> Array:
    """Merge the co-occurrences of minima with those of maxima, and each run with its reverse."""
    # Negating the image turns a maximum into a minimum.
    return np.bincount(_symmetry_classes(minima.shape, signs=False), (minima + np.flip(maxima)).ravel())


def merge_linear(counts: Array) -> Array:
    """Merge each run of a linear residual with its reverse and their negatives."""
    # The authors put the all-zero run first.
    return np.roll(np.bincount(_symmetry_classes(counts.shape, signs=True), counts.ravel()), 1)


@cache
def _symmetry_classes(shape: tuple[int, ...], signs: bool) -> Array:
    """Number the cells, alike for a run and its reverse and, with `signs`, for their negatives."""
    cells = np.arange(np.prod(shape)).reshape(shape)
    lowest = np.minimum(cells, cells.T)
    if signs:
        lowest = np.minimum(lowest, np.flip(lowest))
    return np.asarray(np.unique(lowest.ravel(), return_inverse=True)[1])


@kernel
def _count(levels: Array, base: int, run: Run, weights: Array | None, counts: Array) -> Array:
    height, width = levels.shape
    for down, right in run:
        height, width = min(height, levels.shape[0] - down), min(width, levels.shape[1] - right)
    flat, stride, cells = levels.ravel(), levels.shape[1], counts.size // 4
    copies = (np.arange(width) % 4 * cells).astype(np.uint16)
    codes = np.empty(copies.size, np.uint16)
    for y in range(height):
        for x in range(width):
            code = np.uint16(0)
            for place in range(len(run)):
                first = np.uint64((y + run[place][0]) * stride + run[place][1])
                code = np.uint16(code * base + flat[first + np.uint64(x)])
            codes[x] = code + copies[x]
        for x in range(width):
            if weights is None:
                counts[codes[x]] += 1
            else:
                counts[codes[x]] += weights[y, x]
    return np.asarray(counts[:cells] + counts[cells : 2 * cells] + counts[2 * cells : 3 * cells] + counts[3 * cells :])
