"""Images as Markov chains: scans, empirical matrices, and the divergences built on them."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from stegmeter.core.arrays import Array, kernel
from stegmeter.core.images import Image
from stegmeter.core.parameters import unknown_choice
from stegmeter.errors import ImageError, SettingError

Scan = Literal["auto", "row", "column", "hilbert"]

_MAX_ORDER = 6


def scan_pixels(pixels: Array, scan: Scan, order: int = 1) -> Array:
    """Return the pixels as one chain. "auto" scans rows up to order 1, and the Hilbert curve above.

    On a shape that is not a power-of-two square, the Hilbert scan follows the curve of the smallest such
    square that holds the image in its top left corner, and skips what lies outside.

    >>> scan_pixels(np.array([[0, 1], [2, 3]]), "hilbert").tolist()
    [0, 2, 3, 1]
    """
    if scan == "row" or (scan == "auto" and order <= 1):
        return pixels.ravel()
    if scan == "column":
        return pixels.T.ravel()
    if scan in ("hilbert", "auto"):
        return np.asarray(pixels.ravel().take(_hilbert_order(*pixels.shape)))
    raise unknown_choice("scan", scan, ["auto", "row", "column", "hilbert"])


@lru_cache(maxsize=4)
def _hilbert_order(height: int, width: int) -> Array:
    return np.argsort(_hilbert_distances(height, width, 1 << (max(height, width) - 1).bit_length()))


@kernel
def _hilbert_distances(height: int, width: int, side: int) -> Array:
    distances = np.zeros(height * width, np.int64)
    for i in range(height * width):
        y, x = divmod(i, width)
        half = side // 2
        while half:
            right, lower = int(x >= half), int(y >= half)
            distances[i] += half * half * ((3 * right) ^ lower)
            x, y = x - right * half, y - lower * half
            if not lower:
                x, y = (half - 1 - y, half - 1 - x) if right else (y, x)
            half //= 2
    return distances


@dataclass(frozen=True)
class EmpiricalMatrix:
    """How often each run of ``order + 1`` values occurs in a chain of bytes. Only runs that occur are held.

    Attributes
    ----------
    cells : sorted integers
        Each run, read as a number in base 256.
    counts : integers
        How often it occurs.

    Examples
    --------
    >>> matrix = EmpiricalMatrix.of(np.array([0, 0, 1, 0, 1, 1, 1, 0, 0]), order=2)
    >>> (7 * matrix.at([[0, 0, 0], [0, 0, 1], [1, 1, 1]])).tolist()
    [0.0, 1.0, 1.0]
    """

    order: int
    cells: Array
    counts: Array

    @classmethod
    def of(cls, chain: Array, order: int) -> EmpiricalMatrix:
        """Count the runs of a chain."""
        if not 0 <= order <= _MAX_ORDER or order >= len(chain):
            raise SettingError(f"the order must be 0 to {_MAX_ORDER} and below the chain's length, not {order}")
        runs: Array = chain[: len(chain) - order].astype(np.uint32 if order < 4 else np.int64)
        for lag in range(1, order + 1):
            runs <<= 8
            runs |= chain[lag : len(chain) - order + lag].astype(np.uint8, copy=False)
        runs.sort()
        return cls(order, *_run_lengths(runs))

    def count(self, cells: Array) -> Array:
        """Return the counts of these cells, 0 for those that do not occur."""
        found = np.searchsorted(self.cells, cells).clip(max=self.cells.size - 1)
        return np.where(self.cells[found] == cells, self.counts[found], 0)

    def at(self, runs: Array | list[list[int]]) -> Array:
        """Return the relative frequency of each run, given along the last axis. Values past 0..255 give 0."""
        runs = np.asarray(runs)
        legal = ((runs >= 0) & (runs <= 255)).all(axis=-1)
        counts = self.count(runs @ 256 ** np.arange(self.order, -1, -1))
        return np.asarray(counts * legal / self.counts.sum())

    def contexts(self) -> EmpiricalMatrix:
        """Sum out each run's last value."""
        cells, lengths = _run_lengths(self.cells >> 8)
        return EmpiricalMatrix(self.order - 1, cells, np.add.reduceat(self.counts, lengths.cumsum() - lengths))


@kernel
def _run_lengths(ordered: Array) -> tuple[Array, Array]:
    cells, ends = np.empty(ordered.size, np.int64), np.zeros(ordered.size + 1, np.int64)
    found = 0
    for i in range(ordered.size):
        cells[found], ends[found + 1] = ordered[i], i + 1
        found += ordered[min(i + 1, ordered.size - 1)] != ordered[i]
    return cells[: found + 1], ends[1 : found + 2] - ends[: found + 1]


def divergence(cover: Image, stego: Image, order: int = 0, scan: Scan = "auto") -> float:
    """Return the Kullback-Leibler divergence, in nats, from a cover's Markov chain to its stego's.

    Order 0 is Cachin's measure on histograms, and order 1 that of Sullivan et al.

    A transition that the stego lacks would make it infinite. So each of the stego's contexts gets one more
    observation, spread like the cover's: P_S(x|a) = (n_S(a, x) + P_C(x|a)) / (n_S(a) + 1). Equal images then
    give exactly 0.
    """
    if cover.shape != stego.shape:
        raise ImageError(f"the cover is {cover.shape} but the stego is {stego.shape}")
    ours, theirs = (EmpiricalMatrix.of(scan_pixels(x.pixels, scan, order), order) for x in (cover, stego))
    contexts = ours.cells >> 8
    transition = ours.counts / ours.contexts().count(contexts)
    smoothed = (theirs.count(ours.cells) + transition) / (theirs.contexts().count(contexts) + 1)
    total = float(np.sum(ours.counts * np.log(transition / smoothed)) / ours.counts.sum())
    return round(max(total, 0.0), 14)
