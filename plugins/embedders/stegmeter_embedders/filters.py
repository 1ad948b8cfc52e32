"""Separable filters on float64 planes, and the Daubechies-8 filter bank of WOW and UNIWARD."""

from collections.abc import Iterator, Sequence

import numpy as np

from stegmeter import Array, kernel

# Rounded to ten decimals, as in the authors' programs.
HIGH_PASS = np.array(
    [
        *(-0.0544158422, 0.3128715909, -0.6756307363, 0.5853546837),
        *(0.0158291053, -0.2840155430, -0.0004724846, 0.1287474266),
        *(0.0173693010, -0.0440882539, -0.0139810279, 0.0087460940),
        *(0.0048703530, -0.0003917404, -0.0006754494, -0.0001174768),
    ]
)
LOW_PASS = (-1) ** np.arange(16) * HIGH_PASS[::-1]
# The vertical and the horizontal filter of each directional subband.
SUBBANDS = ((LOW_PASS, HIGH_PASS), (HIGH_PASS, LOW_PASS), (HIGH_PASS, HIGH_PASS))


def mirror(plane: Array, before: int, after: int | None = None) -> Array:
    """Extend a plane on all sides, repeating the edge sample."""
    return np.pad(plane, (before, before if after is None else after), mode="symmetric").astype(float, copy=False)


def correlate(plane: Array, vertical: Array | Sequence[float], horizontal: Array | Sequence[float]) -> Array:
    """Return the valid correlation with the outer product of two filters of one length."""
    return _correlate(plane, np.array(vertical, float), np.array(horizontal, float), unrolled(len(vertical)))


def unrolled(count: int) -> tuple[int, ...]:
    """Pass a loop count to a kernel as a tuple's length: that is part of the type, so the loop unrolls."""
    return (0,) * count


def box_mean(plane: Array, size: int) -> Array:
    """Return the mean over an odd window around each sample, mirroring at the edges."""
    return correlate(mirror(plane, size // 2), [1 / size] * size, [1 / size] * size)


def wavelet_subbands(pixels: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Yield each subband W, at every coefficient that a pixel touches, with its filters' magnitudes.

    Correlating a function of |W| with those magnitudes gives one value per pixel.
    """
    padded = mirror(pixels, 15)
    for vertical, horizontal in SUBBANDS:
        yield correlate(padded, vertical[::-1], horizontal[::-1]), np.abs(vertical), np.abs(horizontal)


@kernel
def reciprocal_magnitude(plane: Array, stabiliser: float) -> Array:
    """Replace each x by 1 / (stabiliser + |x|), in place."""
    for y in range(plane.shape[0]):
        for x in range(plane.shape[1]):
            plane[y, x] = 1 / (stabiliser + abs(plane[y, x]))
    return plane


@kernel
def _correlate(plane: Array, vertical: Array, horizontal: Array, taps: tuple[int, ...]) -> Array:
    height, width = plane.shape
    filtered = np.empty((height - len(taps) + 1, width - len(taps) + 1))
    row = np.empty(width)
    for y in range(filtered.shape[0]):
        for x in range(width):
            total = 0.0
            for tap in range(len(taps)):
                total += vertical[tap] * plane[y + tap, x]
            row[x] = total
        for x in range(filtered.shape[1]):
            total = 0.0
            for tap in range(len(taps)):
                total += horizontal[tap] * row[x + tap]
            filtered[y, x] = total
    return filtered
