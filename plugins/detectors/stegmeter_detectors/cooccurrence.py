"""Co-occurrences of neighbouring residuals, for SPAM and SRM."""

import numpy as np

from stegmeter import Array, kernel


def cooccurrence(levels: Array, base: int, order: int, step: tuple[int, int]) -> Array:
    """Return the counts of runs of `order` uint8 levels below `base`, with one axis per place in the run.

    Each member of a run lies `step` (rows down, columns right) from the one before.
    """
    down, right = step
    height, width = levels.shape[0] - (order - 1) * down, levels.shape[1] - (order - 1) * abs(right)
    first = (order - 1) * max(-right, 0)
    flat, stride = np.ascontiguousarray(levels).ravel(), levels.shape[1]
    counts = _count(flat, first, down * stride + right, height, width, stride, base, (0,) * order)
    return counts.reshape((base,) * order)


@kernel
def _count(
    levels: Array, first: int, lag: int, height: int, width: int, stride: int, base: int, run: tuple[int, ...]
) -> Array:
    cells = base ** len(run)
    # Neighbours often share a cell; four copies keep one increment from waiting for the last.
    counts = np.zeros(4 * cells, np.int32)
    copies = (np.arange(width) % 4 * cells).astype(np.uint16)
    codes = np.empty(width, np.uint16)
    for y in range(height):
        for x in range(width):
            code = np.uint16(0)
            for place in range(len(run)):
                code = np.uint16(code * base + levels[np.uint64(first + y * stride + place * lag) + np.uint64(x)])
            codes[x] = code + copies[x]
        for x in range(width):
            counts[codes[x]] += 1
    return np.asarray(counts[:cells] + counts[cells : 2 * cells] + counts[2 * cells : 3 * cells] + counts[3 * cells :])
