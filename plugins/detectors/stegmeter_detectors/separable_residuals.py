"""Phase-aware histograms for filters that are outer products, as DCTR's are."""

import numpy as np

from stegmeter import Array, Jpeg, kernel
from stegmeter_detectors.phase_histograms import (
    BINS,
    LANES,
    RUN,
    SPAN,
    aligned,
    by_phase,
    drain,
    load_window,
    mark_valid,
    normalise,
    tally,
)


def separable_histograms(image: Jpeg, basis: Array, step: float, bound: Array | None = None) -> Array:
    """Return ``(64, 25, 5)`` histograms for the outer products of `basis`, whose rows alternate even and odd.

    With a `change_bound`, positions are weighted. Filters run in float64, since their ties matter.
    """
    plane = image.decompress()
    weights = None if bound is None else by_phase(bound, np.float32)
    half = basis[:, :4].ravel() / np.sqrt(step), np.abs(basis[:, :4]).ravel().astype(np.float32)
    return normalise(_separable(by_phase(plane, np.float64), weights, plane.shape, *half))


@kernel
def _filter_down(window: Array, taps: Array, sign: float | np.float32, out: Array) -> None:
    """One vertical filter of given symmetry."""
    a, b, c, d = taps[0], taps[1], taps[2], taps[3]
    for x in range(SPAN):
        outer = a * (window[x] + sign * window[7 * SPAN + x]) + b * (window[SPAN + x] + sign * window[6 * SPAN + x])
        inner = c * (window[2 * SPAN + x] + sign * window[5 * SPAN + x])
        out[x] = outer + inner + d * (window[3 * SPAN + x] + sign * window[4 * SPAN + x])


@kernel
def _filter_across(row: Array, taps: Array, parity: int, sign: float | np.float32, out: Array) -> None:
    """The four horizontal filters of one parity. They share their loads, which are not aligned."""
    flat, first = taps[4 * parity :], np.uint64(parity * RUN)
    for x in range(RUN):
        a, b = row[x] + sign * row[x + 7], row[x + 1] + sign * row[x + 6]
        c, d = row[x + 2] + sign * row[x + 5], row[x + 3] + sign * row[x + 4]
        for i in range(4):
            total = flat[8 * i] * a + flat[8 * i + 1] * b + flat[8 * i + 2] * c + flat[8 * i + 3] * d
            out[first + np.uint64(2 * i * RUN + x)] = total


@kernel
def _separable(rows: Array, bounds: Array | None, shape: tuple[int, ...], taps: Array, magnitudes: Array) -> Array:
    height, width = shape
    sums = np.empty((8, 64 * BINS, 8))
    tallies, valid = aligned(64 * BINS * LANES, magnitudes), aligned(RUN, magnitudes)
    residuals, weights = aligned(8 * RUN, magnitudes), aligned(8 * RUN, magnitudes)
    window, bound_window = aligned(8 * SPAN, taps), aligned(8 * SPAN, magnitudes)
    column, bound_column = aligned(SPAN, taps), aligned(SPAN, magnitudes)
    for phase in range(8):
        end = (height - phase) // 8 * width
        for start in range(0, end, RUN):
            mark_valid(valid, start, end, width)
            load_window(rows, phase, start, width, window)
            if bounds is not None:
                load_window(bounds, phase, start, width, bound_window)
            for k in range(8):
                _filter_down(window, taps[4 * k :], 1.0 - 2 * (k % 2), column)
                for parity in range(2):
                    _filter_across(column, taps, parity, 1.0 - 2 * parity, residuals)
                if bounds is None:
                    for l in range(8):
                        tally(residuals[l * RUN :], None, valid, tallies, 8 * k + l)
                else:
                    _filter_down(bound_window, magnitudes[4 * k :], np.float32(1), bound_column)
                    for parity in range(2):
                        _filter_across(bound_column, magnitudes, parity, np.float32(1), weights)
                    for l in range(8):
                        tally(residuals[l * RUN :], weights[l * RUN :], valid, tallies, 8 * k + l)
        drain(tallies, sums[phase])
    return sums
