"""What CMD and BBC share: four interleaved lattices, and costs that follow the changes next door."""

import numpy as np

from stegmeter import Array


def quarters(rows: int, columns: int) -> Array:
    """Number the cells of a grid so that no two neighbours are in one part, going round each 2 x 2 square."""
    return np.tile([[0, 1], [3, 2]], (rows // 2 + 1, columns // 2 + 1))[:rows, :columns]


def beside(changes: Array, axis: int) -> Array:
    """Return the sum of the two changes on either side along an axis, with 0 outside the image."""
    changes = np.moveaxis(changes, axis, 0)
    total = np.zeros_like(changes)
    total[1:] += changes[:-1]
    total[:-1] += changes[1:]
    return np.moveaxis(total, 0, axis)


def favour(costs: tuple[Array, Array], direction: Array, factor: float | Array) -> tuple[Array, Array]:
    """Multiply the cost of +1 by `factor` where `direction` is positive, and that of -1 where it is negative."""
    plus, minus = costs
    return plus * np.where(direction > 0, factor, 1), minus * np.where(direction < 0, factor, 1)
