"""A matrix that is written once and read many times, in bounded memory."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from stegmeter import Array

HELD_BYTES = 10**9
# Small enough to be in the processor's cache still when it is used.
_CHUNK_BYTES = 2**20


class Spool:
    """Rows of int16. The first are held in memory, and those beyond `HELD_BYTES` in a file."""

    def __init__(self, shape: tuple[int, int], file: IO[bytes]) -> None:
        self.shape, self._file = shape, file
        self._held, self._chunk = self._rows(HELD_BYTES), self._rows(_CHUNK_BYTES)
        self._written = 0

    def append(self, block: Array) -> None:
        """Add the next rows."""
        room = self._held[self._written : self._written + len(block)]
        room[:] = block[: len(room)]
        self._file.write(block[len(room) :].data)
        self._written += len(block)

    def __iter__(self) -> Iterator[tuple[slice, Array]]:
        """Yield each part after the rows that it holds. A part is valid until the next is asked for."""
        yield slice(0, len(self._held)), self._held
        self._file.seek(0)
        for start in range(len(self._held), self.shape[0], len(self._chunk)):
            part = self._chunk[: self.shape[0] - start]
            self._file.readinto(part)  # type: ignore[attr-defined]
            yield slice(start, start + len(part)), part

    def _rows(self, size: int) -> Array:
        rows, features = self.shape
        # An even number, so that a kernel which takes two rows at a time adds in the same order however they are cut.
        fitting = 2 * max(size // (2 * features * np.int16().itemsize), 1)
        return np.empty((min(rows, fitting), features), np.int16)


@contextmanager
def spool(shape: tuple[int, int], folder: Path | None) -> Iterator[Spool]:
    """Yield an empty spool. Its file has no name, so not even a kill leaves it behind."""
    with tempfile.TemporaryFile(dir=folder) as file:
        yield Spool(shape, file)
