"""Phase-aware histograms for filters that come in every mirror image, as GFR's do.

A window is folded over its axes and its diagonal once, and a filter's mirror images then share their products.
"""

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


def oriented_histograms(image: Jpeg, filters: Array, bound: Array | None = None) -> Array:
    """Return ``(2, n, 2, 2, 25, 5)`` histograms: for each filter and its transpose, as they are and mirrored.

    `filters` is ``(2, n, 8, 8)``, in units of the quantisation step. A half turn leaves the first group
    unchanged, and negates the second. With a `change_bound`, positions are weighted.
    """
    plane = image.decompress()
    weights = None if bound is None else by_phase(bound, np.float32)
    even, odd = filters
    odd_taps = np.hstack([_fold_filters(odd), _fold_filters(odd.mT)])
    magnitudes = _fold_diagonals(np.abs(filters).reshape(-1, 8, 8))
    sums = _oriented(by_phase(plane, np.float32), weights, plane.shape, _fold_diagonals(even), odd_taps, magnitudes)
    return normalise(sums).reshape(2, -1, 2, 2, 25, BINS)


def _fold_filters(filters: Array) -> Array:
    """Split filters into their parts of even and of odd horizontal symmetry: ``(n, 32)`` taps."""
    # A true convolution turns the filter by half a turn, which changes at most its sign.
    left, right = filters[:, :4, :4], filters[:, :4, :3:-1]
    return np.hstack([(left + right).reshape(-1, 16) / 2, (left - right).reshape(-1, 16) / 2]).astype(np.float32)


def _fold_diagonals(filters: Array) -> Array:
    """Split those parts again: what transposing keeps goes on and above the diagonal, and what it negates below."""
    parts = _fold_filters(filters).reshape(-1, 4, 4)
    return np.asarray((np.triu(parts + parts.mT) + np.tril(parts.mT - parts)) / 2).reshape(-1, 32)


@kernel
def _fold(window: Array, sign: float | np.float32, parts: Array) -> None:
    """Fold each window over both axes into the two 4 x 4 parts that a half turn multiplies by `sign`."""
    for a in range(4):
        top, bottom, out = window[a * SPAN :], window[(7 - a) * SPAN :], parts[4 * a * RUN :]
        for x in range(RUN):
            for b in range(4):
                diagonal = top[x + b] + sign * bottom[x + 7 - b]
                antidiagonal = top[x + 7 - b] + sign * bottom[x + b]
                out[b * RUN + x] = diagonal + antidiagonal
                out[(16 + b) * RUN + x] = diagonal - antidiagonal


@kernel
def _fold_again(parts: Array) -> None:
    """Fold both parts over their diagonals, as `_fold_diagonals` does the taps."""
    for first in 0, 16:
        for a in range(4):
            for b in range(a + 1, 4):
                above, below = parts[(first + 4 * a + b) * RUN :], parts[(first + 4 * b + a) * RUN :]
                for x in range(RUN):
                    above[x], below[x] = above[x] + below[x], above[x] - below[x]


@kernel
def _filter_part(parts: Array, taps: Array, out: Array) -> None:
    """One part's share of a filter's response."""
    for x in range(RUN):
        total = np.float32(0)
        for tap in range(16):
            total += taps[tap] * parts[tap * RUN + x]
        out[x] = total


@kernel
def _filter_folded_part(parts: Array, taps: Array, out: Array) -> None:
    """One twice folded part's share for a filter and, two runs further, for its transpose."""
    for x in range(RUN):
        kept = negated = np.float32(0)
        for tap in range(16):
            product = taps[tap] * parts[tap * RUN + x]
            if tap // 4 <= tap % 4:
                kept += product
            else:
                negated += product
        out[x], out[2 * RUN + x] = kept + negated, kept - negated


@kernel
def _mirror(out: Array) -> None:
    """With u from the even part and v from the odd, a filter gives u + v, and its mirror image u - v."""
    for x in range(RUN):
        u, v, p, q = out[x], out[RUN + x], out[2 * RUN + x], out[3 * RUN + x]
        out[x], out[RUN + x], out[2 * RUN + x], out[3 * RUN + x] = u + v, u - v, p + q, p - q


@kernel
def _filter_even(parts: Array, taps: Array, out: Array) -> None:
    """The four orientations of a filter that a half turn keeps. They share all their products."""
    for half in range(2):
        _filter_folded_part(parts[16 * half * RUN :], taps[16 * half :], out[half * RUN :])
    _mirror(out)


@kernel
def _filter_odd(parts: Array, taps: Array, out: Array) -> None:
    """The four orientations of one that it negates."""
    for quarter in range(4):
        _filter_part(parts[16 * (quarter % 2) * RUN :], taps[16 * quarter :], out[quarter * RUN :])
    _mirror(out)


@kernel
def _oriented(
    rows: Array, bounds: Array | None, shape: tuple[int, ...], even: Array, odd: Array, magnitudes: Array
) -> Array:
    (height, width), count = shape, len(even)
    sums = np.empty((8, 8 * count * BINS, 8))
    tallies, valid = aligned(8 * count * BINS * LANES, even), aligned(RUN, even)
    parts, residuals = aligned(32 * RUN, even), aligned(4 * RUN, even)
    window, spread = aligned(8 * SPAN, even), aligned(8 * count * RUN, even)
    for phase in range(8):
        end = (height - phase) // 8 * width
        for start in range(0, end, RUN):
            mark_valid(valid, start, end, width)
            if bounds is not None:
                load_window(bounds, phase, start, width, window)
                _fold(window, np.float32(1), parts)
                _fold_again(parts)
                for index in range(2 * count):
                    _filter_even(parts, magnitudes[index], spread[4 * index * RUN :])
            load_window(rows, phase, start, width, window)
            for group in range(2):
                _fold(window, np.float32(1 - 2 * group), parts)
                if group == 0:
                    _fold_again(parts)
                for index in range(count):
                    if group == 0:
                        _filter_even(parts, even[index], residuals)
                    else:
                        _filter_odd(parts, odd[index], residuals)
                    for side in range(4):
                        which = 4 * (group * count + index) + side
                        if bounds is None:
                            tally(residuals[side * RUN :], None, valid, tallies, which)
                        else:
                            tally(residuals[side * RUN :], spread[which * RUN :], valid, tallies, which)
        drain(tallies, sums[phase])
    return sums
