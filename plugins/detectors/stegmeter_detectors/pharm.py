"""PHARM: phase-aware projections of the residuals of a decompressed JPEG.

A projection is taken once in each block. So a residual is stored as 64 planes, one for each phase, in which
every tap of a projection reads one contiguous run. NaN surrounds the residual, and a projection that leaves it
then falls in no bin.
"""

from functools import cache
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

import stegmeter
from stegmeter import Array, Jpeg, kernel
from stegmeter_detectors.residuals import apply_filter

# Each filter's weights, by rows down and columns right of its centre.
_FILTERS = (
    {(0, 0): -1, (0, 1): 1},
    {(0, 0): -1, (-1, 0): 1},
    {(0, -1): 1, (0, 0): -3, (0, 1): 3, (0, 2): -1},
    {(1, 0): 1, (0, 0): -3, (-1, 0): 3, (-2, 0): -1},
    {(-1, -1): 1, (-1, 0): 1, (0, -1): -1, (0, 0): -1},
    {(-1, -1): 1, (-1, 0): -1, (0, -1): 1, (0, 0): -1},
    {(-1, -1): -1, (-1, 0): 1, (0, -1): 1, (0, 0): -1},
)
# Blocks projected at a time.
_RUN = 256
# Flat blocks differ by exact multiples of a step, and round-off must not decide those ties.
_TIE = 2e-7


class Pharm(stegmeter.Detector):
    """12,600 counts: two bins for each of 900 random projections of seven residuals, at fixed JPEG phases.

    Parameters
    ----------
    projections : int
        How many each residual has. Time and the number of features are in proportion.
    """

    name = "pharm"
    domain = Jpeg
    citation = (
        "V. Holub and J. Fridrich, Phase-aware projection model for steganalysis of JPEG images, "
        "SPIE Media Watermarking, Security, and Forensics, 2015"
    )
    projections: Annotated[int, Field(ge=1)] = 900

    def extract(self, image: Jpeg) -> Array:
        plane, step = image.decompress(), quantisation_step(image.quality)
        rows, columns = image.values.shape[:2]
        counts = np.zeros((len(_FILTERS), self.projections, 2), np.int64)
        for index, weights in enumerate(_FILTERS):
            taps = _square(weights)
            phases = _by_phase(apply_filter(plane, taps) / step, rows, columns)
            _count(phases, rows, columns, _projections(index + 1, len(taps), self.projections), counts[index])
        return counts.ravel().astype(np.float32)


def quantisation_step(quality: int) -> float:
    """Return the width of a bin: 5 at quality 75, and 2 at 95."""
    return (325 - 3 * quality) / 20


class _Projections(NamedTuple):
    """Every projection in its four flips, sorted by phase.

    `weights` and `places` list the non-zero taps, padded to a multiple of four; a place is 8 times the row plus the
    column. `owners` numbers the projection that each is a flip of.
    """

    weights: Array
    places: Array
    sizes: Array
    phases: Array
    owners: Array


def _square(weights: dict[tuple[int, int], int]) -> Array:
    reach = np.abs(list(weights)).max()
    taps = np.zeros((2 * reach + 1,) * 2, int)
    for (down, right), weight in weights.items():
        taps[reach + down, reach + right] = weight
    return taps


@cache
def _projections(seed: int, filter_size: int, count: int) -> _Projections:
    """Draw the projections of one residual, from the random numbers of the reference outputs."""
    from scipy.special import ndtri  # Slow to import.

    uniform = np.random.RandomState(seed).random_sample(count * (4 + 64))
    eighths, starts = (8 * uniform).astype(int), [0]
    for _ in range(count - 1):
        height, width = eighths[starts[-1] : starts[-1] + 2] + 1
        starts.append(starts[-1] + 4 + height * width)
    first = np.array(starts)[:, None]
    heights, widths, tops, lefts = eighths[first] + 1, eighths[first + 1] + 1, eighths[first + 2], eighths[first + 3]
    taps, sizes = np.arange(64), heights * widths
    weights = np.where(taps < sizes, ndtri(uniform[first + 4 + taps]), 0)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    # Taps fill a projection column by column. The padding repeats places, so that it reads no NaN of its own.
    columns, rows = np.divmod(taps % sizes, heights)
    # A true convolution turns the projection by half a turn, so flipping it gives the order as drawn.
    vertical = (heights - 1 - rows, tops), (rows, (filter_size - 1 - tops - heights) % 8)
    horizontal = (widths - 1 - columns, lefts), (columns, (filter_size - 1 - lefts - widths) % 8)
    places = np.concatenate([8 * row + column for row, _ in vertical for column, _ in horizontal])
    phases = np.concatenate([8 * top + left for _, top in vertical for _, left in horizontal]).ravel()
    order = np.argsort(phases, kind="stable")
    owners = order % count
    return _Projections(
        weights[owners].astype(np.float32), places[order].astype(np.uint8), sizes.ravel()[owners], phases[order], owners
    )


def _by_phase(residual: Array, rows: int, columns: int) -> Array:
    """Return ``(8, 8, blocks)``, with enough rows of NaN that a whole run can start in any block."""
    padded = np.full((8 * (rows + 3 + _RUN // columns), 8 * columns), np.nan, np.float32)
    padded[: residual.shape[0], : residual.shape[1]] = residual
    return np.ascontiguousarray(stegmeter.as_blocks(padded).transpose(2, 3, 0, 1)).reshape(8, 8, -1)


@kernel
def _load(phases: Array, phase: int, start: int, columns: int, window: Array) -> None:
    """Copy what each of the 64 taps reads, for a run of blocks."""
    for place in range(64):
        down, right = phase // 8 + place // 8, phase % 8 + place % 8
        first = np.uint64(start + down // 8 * columns + right // 8)
        for x in range(_RUN):
            window[np.uint64(place * _RUN + x)] = phases[down % 8, right % 8, first + np.uint64(x)]


@kernel
def _count(phases: Array, rows: int, columns: int, projections: _Projections, counts: Array) -> None:
    weights, places = projections.weights, projections.places
    spare = np.empty(65 * _RUN + 16, np.float32)
    aligned = spare[-np.int64(spare.ctypes.data) % 64 // 4 :]
    window, sums = aligned[: 64 * _RUN], aligned[64 * _RUN :]
    inner_edge, outer_edge = np.float32(1 - _TIE), np.float32(2 + 2 * _TIE)
    for start in range(0, rows * columns, _RUN):
        for i in range(len(weights)):
            if i == 0 or projections.phases[i] != projections.phases[i - 1]:
                _load(phases, projections.phases[i], start, columns, window)
            for x in range(_RUN):
                sums[x] = 0
            for tap in range(0, projections.sizes[i], 4):
                a, b, c, d = weights[i, tap], weights[i, tap + 1], weights[i, tap + 2], weights[i, tap + 3]
                p, q = np.uint64(places[i, tap] * _RUN), np.uint64(places[i, tap + 1] * _RUN)
                r, s = np.uint64(places[i, tap + 2] * _RUN), np.uint64(places[i, tap + 3] * _RUN)
                for x in range(_RUN):
                    u = np.uint64(x)
                    sums[u] += a * window[p + u] + b * window[q + u] + c * window[r + u] + d * window[s + u]
            inner = both = np.int32(0)
            for x in range(_RUN):
                inner = np.int32(inner + np.int32(abs(sums[x]) < inner_edge))
                both = np.int32(both + np.int32(abs(sums[x]) <= outer_edge))
            counts[projections.owners[i], 0] += inner
            counts[projections.owners[i], 1] += both - inner


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [Pharm]
