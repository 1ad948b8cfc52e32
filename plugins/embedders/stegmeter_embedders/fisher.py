"""The solver of MiPOD, J-MiPOD and CRF: change probabilities of least Fisher information.

Each beta solves ``multiplier * information * beta = ln(1 / beta - 2)``. That root is tabulated against the
leading bits of ``y = multiplier * information`` as a float32, which space the nodes logarithmically. Linear
interpolation between them is exact to a few parts in a million.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import entr

import stegmeter
from stegmeter import Array, kernel

# A float32 has 23 bits of mantissa, so this leaves 256 nodes per octave.
_SHIFT = 15
_LARGEST = 1e30
# The histogram's bins: the leading 15 bits of a positive float32.
_LEVELS = 1 << 15


class Solution(NamedTuple):
    """Each plane's beta, the float32 probability of each direction, and the multiplier that they share."""

    betas: list[Array]
    multiplier: float


def solve(planes: Sequence[Array], bits: float, start: float = 1.0) -> Solution:
    """Meet the payload, given the information of one plane or of several."""
    betas, entropies = _tables()
    # The entropy is linear between nodes, so a histogram over them gives it at any multiplier.
    counts, totals = np.zeros(_LEVELS, np.int32), np.zeros(_LEVELS)
    for information in planes:
        _count(information.ravel().astype(np.float32, copy=False), counts, totals)
    used = np.flatnonzero(counts)
    levels, weights = totals[used] / counts[used], counts[used].astype(float)
    multiplier = stegmeter.search_multiplier(
        lambda multiplier: float((_look_up(levels, multiplier, entropies) * weights).sum()), bits, start
    )
    return Solution([_look_up(plane.ravel(), multiplier, betas).reshape(plane.shape) for plane in planes], multiplier)


@cache
def _tables() -> tuple[Array, Array]:
    nodes = np.arange((int(np.float32(_LARGEST).view(np.uint32)) >> _SHIFT) + 2, dtype=np.uint32) << _SHIFT
    y = nodes.view(np.float32).astype(float)
    # Newton's method on r (e^r + 2) = y, where r = ln(1 / beta - 2).
    r = np.log1p(y / 3)
    for _ in range(12):
        growth = np.exp(r)
        r -= (r * (growth + 2) - y) / (growth * (r + 1) + 2)
    beta = 1 / (np.exp(r) + 2)
    entropy = (2 * entr(beta) - (1 - 2 * beta) * np.log1p(-2 * beta)) / np.log(2)
    return beta.astype(np.float32), entropy.astype(np.float32)


@kernel
def _count(information: Array, counts: Array, totals: Array) -> None:
    patterns = information.view(np.uint32)
    for i in range(information.size):
        level = np.uint64((patterns[i] >> 16) & 0x7FFF)
        counts[level] += 1
        totals[level] += information[i]


@kernel
def _look_up(information: Array, multiplier: float, table: Array) -> Array:
    y = np.empty(information.size, np.float32)
    for i in range(y.size):
        y[i] = min(information[i] * multiplier, _LARGEST)
    patterns = y.view(np.uint32)
    found = np.empty(y.size, np.float32)
    for i in range(y.size):
        node = np.uint64(patterns[i] >> _SHIFT)
        fraction = np.float32(np.int32(patterns[i] & ((1 << _SHIFT) - 1))) * np.float32(2.0**-_SHIFT)
        found[i] = table[node] + fraction * (table[node + np.uint64(1)] - table[node])
    return found


@kernel
def smooth_across_blocks(blocks: Array) -> Array:
    """Smooth each mode with J-MiPOD's kernel: 4 at the centre, 3 at the sides, 1 at the corners."""
    rows, columns = blocks.shape[:2]
    source = blocks.reshape(rows, columns, -1)
    smoothed = np.empty_like(source)
    for m in range(rows):
        up, down = max(m - 1, 0), min(m + 1, rows - 1)
        for n in range(columns):
            left, right = max(n - 1, 0), min(n + 1, columns - 1)
            for i in range(source.shape[2]):
                sides = source[up, n, i] + source[down, n, i] + source[m, left, i] + source[m, right, i]
                corners = source[up, left, i] + source[up, right, i] + source[down, left, i] + source[down, right, i]
                smoothed[m, n, i] = np.float32(4) * source[m, n, i] + np.float32(3) * sides + corners
    return smoothed.reshape(blocks.shape)
