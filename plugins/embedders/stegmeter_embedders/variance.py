"""The variance estimator of MiPOD, J-MiPOD and CRF: a Wiener residual, then a local cosine fit."""

import numpy as np

import stegmeter
from stegmeter import Array, Jpeg, kernel
from stegmeter_embedders.filters import mirror, unrolled


def estimate_noise(pixels: Array, window: int, degree: int) -> tuple[Array, Array]:
    """Return each pixel's variance, and its noise sample.

    The residual in a ``window x window`` neighbourhood is fitted by the DCT basis functions with
    ``u + v < degree``. The variance is the misfit per degree of freedom; the noise is the misfit at the centre.
    """
    residual = mirror(_wiener_residual(np.ascontiguousarray(pixels, float)), window // 2)
    return _misfit(residual, stegmeter.dct_matrix(window)[:degree], unrolled(window))


def coefficient_variance(pixel_variance: Array, image: Jpeg, floor: float) -> Array:
    """Return each quantised DCT coefficient's variance, if the pixels are independent."""
    variance = stegmeter.block_dct(pixel_variance, stegmeter.dct_matrix() ** 2)
    variance *= 1 / image.table.astype(float) ** 2
    return np.asarray(np.maximum(variance, floor, out=variance))


@kernel
def _wiener_residual(pixels: Array) -> Array:
    """What a 2 x 2 Wiener filter removes. Windows reach down and right, into zeros past the edge."""
    height, width = pixels.shape
    residual, spread = np.empty((height, width)), np.empty((height, width))
    sums, squares = np.zeros(width + 1), np.zeros(width + 1)
    total = 0.0
    for y in range(height):
        inside, below = 1.0 if y + 1 < height else 0.0, min(y + 1, height - 1)
        for x in range(width):
            sums[x] = pixels[y, x] + inside * pixels[below, x]
            squares[x] = pixels[y, x] ** 2 + inside * pixels[below, x] ** 2
        for x in range(width):
            mean = (sums[x] + sums[x + 1]) / 4
            residual[y, x] = pixels[y, x] - mean
            spread[y, x] = (squares[x] + squares[x + 1]) / 4 - mean * mean
            total += spread[y, x]
    noise = max(total / (height * width), 1e-300)
    for y in range(height):
        for x in range(width):
            residual[y, x] *= noise / max(spread[y, x], noise)
    return residual


@kernel
def _misfit(padded: Array, basis: Array, taps: tuple[int, ...]) -> tuple[Array, Array]:
    """The misfit is the window's energy less that of the fitted basis functions."""
    degree, window = len(basis), len(taps)
    height, width = padded.shape[0] - window + 1, padded.shape[1] - window + 1
    per_freedom = 1 / (window * window - degree * (degree + 1) // 2)
    variance, noise = np.empty((height, width)), np.empty((height, width))
    column = np.empty(padded.shape[1])
    for y in range(height):
        for x in range(column.size):
            total = 0.0
            for tap in range(window):
                total += padded[y + tap, x] * padded[y + tap, x]
            column[x] = total
        for x in range(width):
            total = 0.0
            for tap in range(window):
                total += column[x + tap]
            variance[y, x], noise[y, x] = total, padded[y + window // 2, x + window // 2]
        for u in range(degree):
            vertical = basis[u]
            for x in range(column.size):
                total = 0.0
                for tap in range(window):
                    total += vertical[tap] * padded[y + tap, x]
                column[x] = total
            for v in range(degree - u):
                horizontal = basis[v]
                centre = vertical[window // 2] * horizontal[window // 2]
                for x in range(width):
                    total = 0.0
                    for tap in range(window):
                        total += horizontal[tap] * column[x + tap]
                    variance[y, x] -= total * total
                    noise[y, x] -= total * centre
        for x in range(width):
            variance[y, x] = max(variance[y, x], 0.0) * per_freedom
    return variance, noise
