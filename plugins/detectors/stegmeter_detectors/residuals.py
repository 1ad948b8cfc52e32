"""The noise residuals of the spatial rich models.

A residual is named by the direction in which it looks, as on a numeric keypad: 6 is right, 8 is up. Pixels are
int16, with rows and columns as the last two axes.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stegmeter import Array, kernel

_COMPASS = {
    "6": (0, 1),
    "9": (-1, 1),
    "8": (-1, 0),
    "7": (-1, -1),
    "4": (0, -1),
    "1": (1, -1),
    "2": (1, 0),
    "3": (1, 1),
}
# Each family's weight at each distance along its direction.
_LINES = {"s1": {0: -1, 1: 1}, "s2": {-1: 1, 0: -2, 1: 1}, "s3": {-1: 1, 0: -3, 1: 3, 2: -1}}
_SQUARES = {
    "s3x3": ((-1, 2, -1), (2, -4, 2), (-1, 2, -1)),
    "s5x5": ((-1, 2, -2, 2, -1), (2, -6, 8, -6, 2), (-2, 8, -12, 8, -2), (2, -6, 8, -6, 2), (-1, 2, -2, 2, -1)),
}


@dataclass(frozen=True)
class Family:
    """The residuals of one filter, by direction, and the magnitude of its central tap."""

    name: str
    residuals: dict[str, Array]
    centre: int

    def levels(self, step: float, limit: int) -> dict[str, Array]:
        """Divide by `step` times the centre, round half away from zero, clip to `limit`, and add `limit`."""
        edges = tuple(np.int16(math.ceil((level + 0.5) * step * self.centre)) for level in range(limit))
        return {name: _quantise(plane.ravel(), edges).reshape(plane.shape) for name, plane in self.residuals.items()}


def families(pixels: Array) -> Iterator[Family]:
    """Yield the differences of orders 1 to 3, then the halves of the 3 x 3 and 5 x 5 filters."""
    for name, weights in _LINES.items():
        yield Family(name, _along_lines(pixels, weights), -weights[0])
    for name, rows in _SQUARES.items():
        middle = len(rows) // 2
        upper = np.array(rows)
        upper[middle + 1 :] = 0
        halves = {side: apply_filter(pixels, np.rot90(upper, turns)) for turns, side in enumerate("8426")}
        yield Family(name, halves, -rows[middle][middle])


def squares(pixels: Array) -> list[Family]:
    """Return the whole 3 x 3 and 5 x 5 filters, whose one residual is named 5."""
    return [
        Family(name, {"5": apply_filter(pixels, np.array(rows))}, -int(np.min(rows))) for name, rows in _SQUARES.items()
    ]


def extremes(levels: dict[str, Array], directions: str) -> Array:
    """Return the minimum and the maximum over up to five directions, stacked."""
    # Repeating a direction changes neither, and lets one compiled loop serve every number of them.
    planes = [levels[direction] for direction in directions.ljust(5, directions[0])]
    both = np.empty((2, *planes[0].shape), np.uint8)
    _extremes(tuple(plane.ravel() for plane in planes), both[0].ravel(), both[1].ravel())
    return both


def apply_filter(pixels: Array, taps: Array) -> Array:
    """Return the valid correlation with a square of integer taps, in the type of the pixels."""
    planes = np.ascontiguousarray(pixels).reshape(-1, *pixels.shape[-2:])
    height, width = (max(side - len(taps) + 1, 0) for side in pixels.shape[-2:])
    residual = np.zeros((len(planes), height, width), pixels.dtype)
    _add_filtered(planes, np.ascontiguousarray(taps, pixels.dtype), residual)
    return residual.reshape(*pixels.shape[:-2], height, width)


def _along_lines(pixels: Array, weights: dict[int, int]) -> dict[str, Array]:
    reach, residuals = max(weights), {}
    for name, (down, right) in _COMPASS.items():
        taps = np.zeros((2 * reach + 1,) * 2, int)
        for distance, weight in weights.items():
            taps[reach + distance * down, reach + distance * right] = weight
        residuals[name] = apply_filter(pixels, taps)
    return residuals


@kernel
def _add_filtered(planes: Array, taps: Array, residual: Array) -> None:
    rows, columns = np.nonzero(taps)
    for plane in range(len(planes)):
        for y in range(residual.shape[1]):
            for tap in range(rows.size):
                weight, source, first = taps[rows[tap], columns[tap]], y + rows[tap], np.uint64(columns[tap])
                for x in range(residual.shape[2]):
                    residual[plane, y, x] += weight * planes[plane, source, first + np.uint64(x)]


@kernel
def _extremes(planes: tuple[Array, ...], minimum: Array, maximum: Array) -> None:
    a, b, c, d, e = planes
    for i in range(minimum.size):
        minimum[i] = min(a[i], b[i], c[i], d[i], e[i])
        maximum[i] = max(a[i], b[i], c[i], d[i], e[i])


@kernel
def _quantise(residual: Array, edges: tuple[np.int16, ...]) -> Array:
    levels = np.empty(residual.size, np.uint8)
    for i in range(residual.size):
        level = np.uint8(0)
        for edge in edges:
            level = np.uint8(level + np.uint8(residual[i] > -edge) + np.uint8(residual[i] >= edge))
        levels[i] = level
    return levels
