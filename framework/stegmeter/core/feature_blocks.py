"""A matrix of features that need not fit in memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stegmeter.core.arrays import Array


@dataclass(frozen=True)
class FeatureBlocks:
    """A float32 matrix with a row for each image, read a few rows at a time, as often as needed.

    Attributes
    ----------
    shape : (rows, features)
    read : callable
        Gives the blocks from the first to the last.
    scratch : Path, optional
        A folder for a classifier's large temporary files.

    Examples
    --------
    >>> blocks = FeatureBlocks((3, 2), lambda: [np.zeros((2, 2)), np.ones((1, 2))])
    >>> [(rows.start, rows.stop) for rows, block in blocks]
    [(0, 2), (2, 3)]
    """

    shape: tuple[int, int]
    read: Callable[[], Iterable[Array]]
    scratch: Path | None = None

    @classmethod
    def of(cls, matrix: Array) -> FeatureBlocks:
        """Present a whole matrix as one block."""
        return cls(matrix.shape, lambda: [matrix])

    def __iter__(self) -> Iterator[tuple[slice, Array]]:
        """Yield each block after the rows that it holds."""
        start = 0
        for block in self.read():
            yield slice(start, start + len(block)), block
            start += len(block)

    def matrix(self) -> Array:
        """Return all rows in one new array."""
        matrix = np.empty(self.shape, np.float32)
        for rows, block in self:
            matrix[rows] = block
        return matrix
