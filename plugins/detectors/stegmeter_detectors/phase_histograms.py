"""Phase-aware histograms of 8 x 8 filter residuals: what DCTR, GFR and their aware forms share.

No residual plane is ever stored. The rows of one vertical phase are laid end to end and handled `RUN`
positions at a time, in flat buffers with constant offsets, which stay in the first-level cache and let the
compiler vectorise every loop. As the width is a multiple of 8, a position's horizontal phase is its index
modulo 8.
"""

import numpy as np

import stegmeter
from stegmeter import Array, Jpeg, kernel

AWARE_CITATION = (
    "T. Denemark, M. Boroumand and J. Fridrich, Steganalysis features for content-adaptive JPEG "
    "steganography, IEEE TIFS 11(8), 2016"
)

RUN = 256
# A run's windows reach 7 further; whole cache lines keep every row aligned.
SPAN = RUN + 16
LANES = 32
BINS = 5
# Residuals on the JPEG grid fall exactly on bin edges, and round-off must not decide those ties.
_TIE = 5.01e-6
_EDGES = tuple(np.float32(edge - _TIE) for edge in (0.5, 1.5, 2.5, 3.5))

# Row or column phases p and 8 - p form one class.
_MERGE = np.array([[min(phase, 8 - phase) == merged for phase in range(8)] for merged in range(5)], float)


def change_bound(image: Jpeg, probabilities: tuple[Array, Array]) -> Array:
    """Bound each pixel's expected change, up to a factor (Denemark, Boroumand and Fridrich, 2016)."""
    rate = np.add(*probabilities, dtype=float)
    bound = stegmeter.inverse_block_dct(rate, image.table, np.abs(stegmeter.dct_matrix()))
    # The histograms ignore the scale; this one keeps float32 clear of slow subnormal numbers.
    return np.asarray(bound * (1e18 / max(bound.max(), 1e-200)))


def by_phase(plane: Array, dtype: type) -> Array:
    """Row a holds the plane's rows a, a + 8, a + 16 and so on, end to end, then zeros."""
    height, width = plane.shape
    rows = np.zeros((8, height // 8 + 2 + SPAN // width + 1, width), dtype)
    rows[:, : height // 8] = plane.reshape(-1, 8, width).swapaxes(0, 1)
    return rows.reshape(8, -1)


def normalise(sums: Array) -> Array:
    """From ``(8 row phases, filters, 5, 8 column phases)`` sums at or above each bin, to class histograms."""
    merged = (_MERGE @ sums.reshape(8, -1)).reshape(-1, 8) @ _MERGE.T
    above = merged.reshape(5, -1, BINS, 5).transpose(1, 0, 3, 2).reshape(-1, 25, BINS)
    counts = above.copy()
    counts[..., :-1] -= above[..., 1:]
    return np.asarray(counts.clip(min=0) / np.maximum(above[..., :1], 1e-300), np.float32)


@kernel
def aligned(size: int, like: Array) -> Array:
    """Zeros that start on a cache line: a vector that straddles two loads at half the speed."""
    spare = np.zeros(size + 16, like.dtype)
    start = -np.int64(spare.ctypes.data) % 64 // spare.itemsize
    return spare[start : start + size]


@kernel
def mark_valid(valid: Array, start: int, end: int, width: int) -> None:
    """1 where a window lies inside the image, 0 where it wraps into the next row or passes the last."""
    valid[:] = 1
    for row_end in range(width - start % width, RUN + 7, width):
        valid[max(row_end - 7, 0) : row_end] = 0
    valid[end - start :] = 0


@kernel
def tally(residuals: Array, spread: Array | None, valid: Array, tallies: Array, which: int) -> None:
    """Add each position's weight to the sums of every bin that its residual reaches.

    The weight is the root of `spread`, or 1. Roots are slow, and cost little only beside other work.
    """
    target, zero = np.uint64(which * BINS * LANES), np.float32(0)
    for lane in range(LANES):
        total = one = two = three = four = zero
        for part in range(RUN // LANES):
            x = np.uint64(part * LANES + lane)
            size, weight = abs(residuals[x]), valid[x]
            if spread is not None:
                weight *= np.sqrt(abs(spread[x]))
            total += weight
            one += weight if size >= _EDGES[0] else zero
            two += weight if size >= _EDGES[1] else zero
            three += weight if size >= _EDGES[2] else zero
            four += weight if size >= _EDGES[3] else zero
        tallies[target + np.uint64(lane)] += total
        tallies[target + np.uint64(LANES + lane)] += one
        tallies[target + np.uint64(2 * LANES + lane)] += two
        tallies[target + np.uint64(3 * LANES + lane)] += three
        tallies[target + np.uint64(4 * LANES + lane)] += four


@kernel
def drain(tallies: Array, sums: Array) -> None:
    """Move the float32 lanes into the sums of their column phases."""
    for row in range(tallies.size // LANES):
        for phase in range(8):
            total = np.float32(0)
            for part in range(LANES // 8):
                total += tallies[np.uint64(row * LANES + part * 8 + phase)]
            sums[row, phase] = total
    tallies[:] = 0


@kernel
def load_window(rows: Array, phase: int, start: int, width: int, window: Array) -> None:
    """Copy the 8 rows under a run, each `SPAN` long."""
    for a in range(8):
        row, first = (phase + a) % 8, np.uint64((phase + a) // 8 * width + start)
        for x in range(SPAN):
            window[np.uint64(a * SPAN + x)] = rows[row, first + np.uint64(x)]
