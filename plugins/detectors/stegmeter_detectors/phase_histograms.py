"""Phase-aware histograms of 8 x 8 filter residuals: what DCTR, GFR and their aware forms share.

No residual plane is ever stored. The rows of one vertical phase are laid end to end and handled `_RUN`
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

_RUN = 256
# A run's windows reach 7 further; whole cache lines keep every row aligned.
_SPAN = _RUN + 16
_LANES = 32
_BINS = 5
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


def separable_histograms(image: Jpeg, basis: Array, step: float, bound: Array | None = None) -> Array:
    """Return ``(64, 25, 5)`` histograms for the outer products of `basis`, whose rows alternate even and odd.

    With a `change_bound`, positions are weighted. Filters run in float64, since their ties matter.
    """
    plane = image.decompress()
    weights = None if bound is None else _by_phase(bound, np.float32)
    half = basis[:, :4].ravel() / np.sqrt(step), np.abs(basis[:, :4]).ravel().astype(np.float32)
    return _normalise(_separable(_by_phase(plane, np.float64), weights, plane.shape, *half))


def mirrored_histograms(image: Jpeg, filters: Array, bound: Array | None = None) -> Array:
    """Return ``(groups, filters, 2, 25, 5)`` histograms, for each filter and for its mirror image.

    `filters` is ``(2, n, 8, 8)``, in units of the quantisation step. A half turn leaves the first group
    unchanged, and negates the second. With a `change_bound`, positions are weighted.
    """
    plane = image.decompress()
    weights = None if bound is None else _by_phase(bound, np.float32)
    taps = np.stack([_fold_filters(group) for group in filters])
    magnitudes = np.stack([_fold_filters(np.abs(group)) for group in filters])
    sums = _mirrored(_by_phase(plane, np.float32), weights, plane.shape, taps, magnitudes)
    return _normalise(sums).reshape(2, -1, 2, 25, _BINS)


def _fold_filters(filters: Array) -> Array:
    """Split filters into their parts of even and of odd horizontal symmetry: ``(n, 32)`` taps."""
    # A true convolution turns the filter by half a turn, which changes at most its sign.
    left, right = filters[:, :4, :4], filters[:, :4, :3:-1]
    return np.hstack([(left + right).reshape(-1, 16) / 2, (left - right).reshape(-1, 16) / 2]).astype(np.float32)


def _by_phase(plane: Array, dtype: type) -> Array:
    """Row a holds the plane's rows a, a + 8, a + 16 and so on, end to end, then zeros."""
    height, width = plane.shape
    rows = np.zeros((8, height // 8 + 2 + _SPAN // width + 1, width), dtype)
    rows[:, : height // 8] = plane.reshape(-1, 8, width).swapaxes(0, 1)
    return rows.reshape(8, -1)


def _normalise(sums: Array) -> Array:
    """From ``(8 row phases, filters, 5, 8 column phases)`` sums at or above each bin, to class histograms."""
    merged = (_MERGE @ sums.reshape(8, -1)).reshape(-1, 8) @ _MERGE.T
    above = merged.reshape(5, -1, _BINS, 5).transpose(1, 0, 3, 2).reshape(-1, 25, _BINS)
    counts = above.copy()
    counts[..., :-1] -= above[..., 1:]
    return np.asarray(counts.clip(min=0) / np.maximum(above[..., :1], 1e-300), np.float32)


@kernel
def _aligned(size: int, like: Array) -> Array:
    """Zeros that start on a cache line: a vector that straddles two loads at half the speed."""
    spare = np.zeros(size + 16, like.dtype)
    start = -np.int64(spare.ctypes.data) % 64 // spare.itemsize
    return spare[start : start + size]


@kernel
def _mark_valid(valid: Array, start: int, end: int, width: int) -> None:
    """1 where a window lies inside the image, 0 where it wraps into the next row or passes the last."""
    valid[:] = 1
    for row_end in range(width - start % width, _RUN + 7, width):
        valid[max(row_end - 7, 0) : row_end] = 0
    valid[end - start :] = 0


@kernel
def _tally(residuals: Array, first: int, weights: Array, first_weight: int, tallies: Array, which: int) -> None:
    """Add each position's weight to the sums of every bin that its residual reaches."""
    source, weight_source, target = (
        np.uint64(first),
        np.uint64(first_weight),
        np.uint64(which * _BINS * _LANES),
    )
    zero = np.float32(0)
    for lane in range(_LANES):
        total = one = two = three = four = zero
        for part in range(_RUN // _LANES):
            x = np.uint64(part * _LANES + lane)
            size, weight = abs(residuals[source + x]), weights[weight_source + x]
            total += weight
            one += weight if size >= _EDGES[0] else zero
            two += weight if size >= _EDGES[1] else zero
            three += weight if size >= _EDGES[2] else zero
            four += weight if size >= _EDGES[3] else zero
        tallies[target + np.uint64(lane)] += total
        tallies[target + np.uint64(_LANES + lane)] += one
        tallies[target + np.uint64(2 * _LANES + lane)] += two
        tallies[target + np.uint64(3 * _LANES + lane)] += three
        tallies[target + np.uint64(4 * _LANES + lane)] += four


@kernel
def _drain(tallies: Array, sums: Array) -> None:
    """Move the float32 lanes into the sums of their column phases."""
    for row in range(tallies.size // _LANES):
        for phase in range(8):
            total = np.float32(0)
            for part in range(_LANES // 8):
                total += tallies[np.uint64(row * _LANES + part * 8 + phase)]
            sums[row, phase] = total
    tallies[:] = 0


@kernel
def _root(spread: Array, valid: Array) -> None:
    """Turn each run of filtered bounds into weights."""
    for run in range(spread.size // _RUN):
        for x in range(_RUN):
            i = np.uint64(run * _RUN + x)
            spread[i] = np.sqrt(max(spread[i], np.float32(0))) * valid[x]


@kernel
def _load(rows: Array, phase: int, start: int, width: int, window: Array) -> None:
    """Copy the 8 rows under a run, each `_SPAN` long."""
    for a in range(8):
        row, first = (phase + a) % 8, np.uint64((phase + a) // 8 * width + start)
        for x in range(_SPAN):
            window[np.uint64(a * _SPAN + x)] = rows[row, first + np.uint64(x)]


@kernel
def _filter_down(window: Array, taps: Array, sign: float | np.float32, out: Array) -> None:
    """One vertical filter of given symmetry."""
    a, b, c, d = taps[0], taps[1], taps[2], taps[3]
    for x in range(_SPAN):
        outer = a * (window[x] + sign * window[7 * _SPAN + x]) + b * (window[_SPAN + x] + sign * window[6 * _SPAN + x])
        inner = c * (window[2 * _SPAN + x] + sign * window[5 * _SPAN + x])
        out[x] = outer + inner + d * (window[3 * _SPAN + x] + sign * window[4 * _SPAN + x])


@kernel
def _filter_across(row: Array, taps: Array, parity: int, sign: float | np.float32, out: Array) -> None:
    """The four horizontal filters of one parity. They share their loads, which are not aligned."""
    flat, first = taps[4 * parity :], np.uint64(parity * _RUN)
    for x in range(_RUN):
        a, b = row[x] + sign * row[x + 7], row[x + 1] + sign * row[x + 6]
        c, d = row[x + 2] + sign * row[x + 5], row[x + 3] + sign * row[x + 4]
        for i in range(4):
            total = flat[8 * i] * a + flat[8 * i + 1] * b + flat[8 * i + 2] * c + flat[8 * i + 3] * d
            out[first + np.uint64(2 * i * _RUN + x)] = total


@kernel
def _separable(rows: Array, bounds: Array | None, shape: tuple[int, ...], taps: Array, magnitudes: Array) -> Array:
    height, width = shape
    sums = np.empty((8, 64 * _BINS, 8))
    tallies, valid = _aligned(64 * _BINS * _LANES, magnitudes), _aligned(_RUN, magnitudes)
    residuals, weights = _aligned(8 * _RUN, magnitudes), _aligned(8 * _RUN, magnitudes)
    window, bound_window = _aligned(8 * _SPAN, taps), _aligned(8 * _SPAN, magnitudes)
    column, bound_column = _aligned(_SPAN, taps), _aligned(_SPAN, magnitudes)
    for phase in range(8):
        end = (height - phase) // 8 * width
        for start in range(0, end, _RUN):
            _mark_valid(valid, start, end, width)
            _load(rows, phase, start, width, window)
            if bounds is not None:
                _load(bounds, phase, start, width, bound_window)
            for k in range(8):
                _filter_down(window, taps[4 * k :], 1.0 - 2 * (k % 2), column)
                for parity in range(2):
                    _filter_across(column, taps, parity, 1.0 - 2 * parity, residuals)
                if bounds is None:
                    for l in range(8):
                        _tally(residuals, l * _RUN, valid, 0, tallies, 8 * k + l)
                else:
                    _filter_down(bound_window, magnitudes[4 * k :], np.float32(1), bound_column)
                    for parity in range(2):
                        _filter_across(bound_column, magnitudes, parity, np.float32(1), weights)
                    _root(weights, valid)
                    for l in range(8):
                        _tally(residuals, l * _RUN, weights, l * _RUN, tallies, 8 * k + l)
        _drain(tallies, sums[phase])
    return sums


@kernel
def _fold(window: Array, sign: float | np.float32, parts: Array) -> None:
    """Fold each window over both axes into the two 4 x 4 parts that a half turn multiplies by `sign`."""
    for a in range(4):
        top, bottom, out = window[a * _SPAN :], window[(7 - a) * _SPAN :], parts[4 * a * _RUN :]
        for x in range(_RUN):
            for b in range(4):
                diagonal = top[x + b] + sign * bottom[x + 7 - b]
                antidiagonal = top[x + 7 - b] + sign * bottom[x + b]
                out[b * _RUN + x] = diagonal + antidiagonal
                out[(16 + b) * _RUN + x] = diagonal - antidiagonal


@kernel
def _filter_pair(parts: Array, taps: Array, out: Array) -> None:
    """With u from the even part and v from the odd, a filter gives u + v, and its mirror image u - v."""
    for x in range(_RUN):
        u = np.float32(0)
        for tap in range(16):
            u += taps[tap] * parts[tap * _RUN + x]
        out[x] = u
    for x in range(_RUN):
        v = np.float32(0)
        for tap in range(16, 32):
            v += taps[tap] * parts[tap * _RUN + x]
        out[_RUN + x] = out[x] - v
        out[x] += v


@kernel
def _mirrored(rows: Array, bounds: Array | None, shape: tuple[int, ...], taps: Array, magnitudes: Array) -> Array:
    (height, width), count = shape, taps.shape[1]
    sums = np.empty((8, 4 * count * _BINS, 8))
    tallies, valid = _aligned(4 * count * _BINS * _LANES, taps), _aligned(_RUN, taps)
    parts, residuals = _aligned(32 * _RUN, taps), _aligned(2 * _RUN, taps)
    window, weights = _aligned(8 * _SPAN, taps), _aligned(4 * count * _RUN, taps)
    for phase in range(8):
        end = (height - phase) // 8 * width
        for start in range(0, end, _RUN):
            _mark_valid(valid, start, end, width)
            if bounds is not None:
                _load(bounds, phase, start, width, window)
                _fold(window, np.float32(1), parts)
                for pair in range(2 * count):
                    spread = weights[2 * pair * _RUN : 2 * (pair + 1) * _RUN]
                    _filter_pair(parts, magnitudes[pair // count, pair % count], spread)
                    _root(spread, valid)
            _load(rows, phase, start, width, window)
            for group in range(2):
                _fold(window, np.float32(1 - 2 * group), parts)
                for index in range(count):
                    _filter_pair(parts, taps[group, index], residuals)
                    for side in range(2):
                        which = 2 * (group * count + index) + side
                        if bounds is None:
                            _tally(residuals, side * _RUN, valid, 0, tallies, which)
                        else:
                            _tally(residuals, side * _RUN, weights, which * _RUN, tallies, which)
        _drain(tallies, sums[phase])
    return sums
