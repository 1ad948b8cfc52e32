"""JRM: the JPEG rich model."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numba.extending import intrinsic

import stegmeter
from stegmeter import Array, Jpeg, kernel

Mode = tuple[int, int]
Pair = tuple[Mode, Mode]
Offsets = tuple[tuple[int, int], ...]

# The planes: magnitudes, then their differences at these offsets (horizontal, vertical, diagonal, and
# horizontal and vertical between blocks).
_DIFFERENCES = ((0, 1), (1, 0), (1, 1), (0, 8), (8, 0))
_MAGNITUDE_OFFSETS = (((0, 1), (1, 0)), ((1, 1),), ((-1, 1), (1, -1)), ((0, 8), (8, 0)), ((8, -8), (8, 8)))
_DIFFERENCE_OFFSETS = ((0, 1), (1, 0), (1, 1), (-1, 1), (0, 8), (8, 0), (8, 8), (-8, 8))
_LIMIT = 5


class Jrm(stegmeter.Detector):
    """11,255 co-occurrence bins of DCT coefficients: the first half of CC-JRM."""

    name = "jrm"
    domain = Jpeg
    citation = (
        "J. Kodovský and J. Fridrich, Steganalysis of JPEG images using rich models, "
        "SPIE Media Watermarking, Security, and Forensics, 2012"
    )

    def extract(self, image: Jpeg) -> Array:
        return rich_model(image.values).astype(np.float32)


def rich_model(values: Array) -> Array:
    """Return the 11,255 JRM features of quantised blocks."""
    magnitudes = np.abs(values.transpose(2, 3, 0, 1).astype(np.int16, order="C"))
    absolute = _Plane(magnitudes)
    horizontal, vertical, diagonal, across, down = differences = [
        _Plane(_difference(magnitudes, *offset)) for offset in _DIFFERENCES
    ]
    parts = [_scaled(absolute.by_mode(3, False))[:, 3:, 3:] / 2 + _scaled(absolute.by_mode(3, True))[:, 3:, 3:] / 2]
    for first, second in (horizontal, vertical), (diagonal, diagonal), (across, down):
        parts.append(_folded(_scaled(first.by_mode(2, False)) + _scaled(second.by_mode(2, True))))
    parts.append(_scaled(absolute.by_offset(_MAGNITUDE_OFFSETS))[:, _LIMIT:, _LIMIT:])
    singly = tuple((offset,) for offset in _DIFFERENCE_OFFSETS)
    parts.append(_folded(np.concatenate([plane.by_offset(singly) for plane in differences])))
    return np.concatenate([part.ravel() for part in parts])


def mode_pairs() -> list[Pair]:
    """Return the 157 pairs of modes, in the authors' order. An index of 8 or more lies in the next block."""
    groups: list[tuple[Callable[[int, int], Pair], Callable[[int, int], bool]]] = [
        (lambda k, l: ((k, l), (k, l + 1)), lambda k, l: True),
        (lambda k, l: ((k, l), (k + 1, l + 1)), lambda k, l: k <= l),
        (lambda k, l: ((k, l), (k - 1, l + 1)), lambda k, l: 1 <= k <= l + 1),
        (lambda k, l: ((k, l), (k, l + 2)), lambda k, l: k + l <= 4),
        (lambda k, l: ((k, l), (l, k)), lambda k, l: k < l),
        (lambda k, l: ((k, l), (k + 2, l + 2)), lambda k, l: k <= l and k + l <= 4),
        (lambda k, l: ((k, l), (k - 2, l + 2)), lambda k, l: 2 <= k <= l + 2 and k + l <= 6),
        (lambda k, l: ((k, l), (k - 1, l + 2)), lambda k, l: k >= 1),
        (lambda k, l: ((k, l), (k, l + 8)), lambda k, l: True),
        (lambda k, l: ((k, l), (k + 8, l + 8)), lambda k, l: k <= l),
        (lambda k, l: ((k + 8, l), (k, l + 8)), lambda k, l: k <= l),
        (lambda k, l: ((k, l), (l, k + 8)), lambda k, l: True),
    ]
    # The seventh group alone reaches one diagonal further.
    reach = [6 if group == 6 else 5 for group in range(len(groups))]
    return [
        pair(k, l)
        for (pair, wanted), last in zip(groups, reach, strict=True)
        for k, l in np.ndindex(8, 8)
        if 0 < k + l <= last and wanted(k, l)
    ]


def _difference(modes: Array, down: int, right: int) -> Array:
    """Subtract the plane at an offset, in ``(k, l, block row, block column)`` layout."""
    rows, columns = modes.shape[2] - bool(down), modes.shape[3] - bool(right)
    shifted = modes
    if down:
        shifted = np.concatenate([shifted[down:, :, :-1], shifted[:down, :, 1:]])
    if right:
        shifted = np.concatenate([shifted[:, right:, :, :-1], shifted[:, :right, :, 1:]], axis=1)
    return np.asarray(modes[:, :, :rows, :columns] - shifted)


class _Plane:
    """A plane as one bit set per mode and value, so that a joint count is an AND and a population count."""

    def __init__(self, modes: Array) -> None:
        rows, columns = modes.shape[2:]
        # An empty column after each row of blocks ends the pairs that would wrap around.
        self._stride = columns + 1
        self._words = -(-rows * self._stride // 64)
        # Empty words at the end let a set be shifted by a row and a block.
        levels = np.full((64, 64 * (self._words + self._stride // 64 + 2)), 127, np.int8)
        grid = levels[:, : rows * self._stride].reshape(64, rows, self._stride)
        grid[:, :, :columns] = modes.clip(-_LIMIT, _LIMIT).reshape(64, rows, columns)
        wanted = np.arange(-_LIMIT, _LIMIT + 1, dtype=np.int8)[:, None]
        self._sets = np.packbits(levels[:, None] == wanted, bitorder="little").view("<u8").reshape(64, len(wanted), -1)
        self._present = _not_empty(self._sets)

    def by_mode(self, limit: int, transposed: bool) -> Array:
        """Count each mode pair: ``(157, second value, first value)``, clipped to `limit`."""
        return self._count(_mode_pair_table(transposed), limit)

    def by_offset(self, groups: tuple[Offsets, ...]) -> Array:
        """Count all pairs of AC positions at each group's offsets together: ``(groups, second value, first value)``."""
        return self._count(_offset_table(groups), _LIMIT)

    def _count(self, table: Array, limit: int) -> Array:
        return _joint_counts(self._sets, self._present, table, self._stride, self._words, limit)


def _table(pairs: Sequence[Pair], histograms: Sequence[int]) -> Array:
    """One row per pair: its histogram, both modes, and the second's block relative to the first's."""
    return np.array(
        [
            (histogram, 8 * (a % 8) + b % 8, 8 * (c % 8) + d % 8, c // 8 - a // 8, d // 8 - b // 8)
            for histogram, ((a, b), (c, d)) in zip(histograms, pairs, strict=True)
        ]
    )


@cache
def _mode_pair_table(transposed: bool) -> Array:
    pairs = [((b, a), (d, c)) if transposed else ((a, b), (c, d)) for (a, b), (c, d) in mode_pairs()]
    return _table(pairs, range(len(pairs)))


@cache
def _offset_table(groups: tuple[Offsets, ...]) -> Array:
    pairs: list[Pair] = []
    histograms: list[int] = []
    for histogram, offsets in enumerate(groups):
        for (down, right), k, l in product(offsets, range(8), range(8)):
            between_blocks = down % 8 == right % 8 == 0
            ends_in_ac = 0 <= k + down < 8 and 0 <= l + right < 8 and (k + down, l + right) != (0, 0)
            if (k, l) != (0, 0) and (between_blocks or ends_in_ac):
                pairs.append(((k, l), (k + down, l + right)))
                histograms.append(histogram)
    return _table(pairs, histograms)


def _scaled(counts: Array) -> Array:
    return np.asarray(counts / np.maximum(counts.sum(axis=(1, 2), keepdims=True), 1e-300))


def _folded(counts: Array) -> Array:
    """Merge each cell with its negative, keep one of the two, and scale to sum 1."""
    side = np.arange(counts.shape[1]) - counts.shape[1] // 2
    kept = (counts + counts[:, ::-1, ::-1])[:, (side < 0) | ((side == 0) & (side[:, None] <= 0))]
    return _scaled(kept[:, None])


def _population_count(context: Any, word: Any) -> Any:
    """The processor's count of set bits, which numba does not expose."""
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


_population: Any = intrinsic(_population_count)


@kernel
def _not_empty(sets: Array) -> Array:
    present = np.empty(sets.shape[:2], np.bool_)
    for mode in range(sets.shape[0]):
        for value in range(sets.shape[1]):
            seen = np.uint64(0)
            for w in range(sets.shape[2]):
                seen |= sets[mode, value, w]
            present[mode, value] = seen != 0
    return present


@kernel
def _gather(sets: Array, present: Array, mode: int, shift: int, limit: int, out: Array, cells: Array) -> int:
    """Clip a mode's sets to `limit`, and move the block `shift` places on to each block's position.

    Most sets are empty. Return how many others were put in `out`, with the cell of each in `cells`.
    """
    skip, low, high = np.uint64(shift // 64), np.uint64(shift % 64), np.uint64(63 - shift % 64)
    count = 0
    for value in range(2 * _LIMIT + 1):
        if not present[mode, value]:
            continue
        cell = min(max(value - _LIMIT, -limit), limit) + limit
        merges = count > 0 and cells[count - 1] == cell
        if not merges:
            cells[count] = cell
            count += 1
        target = np.uint64(count - 1)
        for w in range(out.shape[1]):
            word = sets[mode, value, skip + np.uint64(w)] >> low
            word |= sets[mode, value, skip + np.uint64(w + 1)] << high << np.uint64(1)
            out[target, w] = out[target, w] | word if merges else word
    return count


@kernel
def _joint_counts(sets: Array, present: Array, table: Array, stride: int, words: int, limit: int) -> Array:
    values = 2 * limit + 1
    counts = np.zeros((table[-1, 0] + 1, values, values))
    first, second = np.empty((values, words), np.uint64), np.empty((values, words), np.uint64)
    first_cells, second_cells = np.empty(values, np.uint64), np.empty(values, np.uint64)
    for row in range(len(table)):
        shift = table[row, 3] * stride + table[row, 4]
        in_first = _gather(sets, present, table[row, 1], max(-shift, 0), limit, first, first_cells)
        in_second = _gather(sets, present, table[row, 2], max(shift, 0), limit, second, second_cells)
        for v in range(in_second):
            for u in range(in_first):
                both = np.uint64(0)
                for w in range(words):
                    both += _population(first[u, w] & second[v, w])
                counts[table[row, 0], second_cells[v], first_cells[u]] += both
    return counts


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [Jrm]
