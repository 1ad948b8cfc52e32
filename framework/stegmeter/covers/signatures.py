"""A few hundred bytes that describe a picture, however it is flipped, turned or compressed.

Take the cosine transform of the whole picture. A flip only negates the odd frequencies, and a transposition only
swaps the axes. So magnitudes, and the sums ``C[u, v] + C[v, u]`` at even frequencies, are the same in all eight
orientations, and none has to be tried. The lowest magnitudes are the *layout*, which similar scenes share. The sums
in a band of waves some 16 pixels long are the *detail*, which they do not, and which JPEG keeps.

The transform multiplies whole numbers, so its result does not depend on the order in which BLAS adds them.
"""

import math
from functools import lru_cache

import numpy as np

from stegmeter.core.arrays import Array, kernel
from stegmeter.core.dct import dct_matrix
from stegmeter.core.images import Image, Jpeg

_LAYOUT_SIDE = 5
_BAND_SIDE = 14
_BAND_ROWS, _BAND_COLUMNS = np.triu_indices(_BAND_SIDE)
# The sum of two coefficients has the noise of one when divided by the root of 2; a doubled one, by 2.
_BAND_NORMS = np.where(_BAND_ROWS == _BAND_COLUMNS, 2, math.sqrt(2))
_UPPER_TRIANGLE = np.triu(np.ones((_LAYOUT_SIDE, _LAYOUT_SIDE), bool))
# The longest wave of the detail, in pixels, where the shorter side is a power of two.
_LONGEST_WAVE = 32
# The higher modes of a JPEG block hardly touch such long waves.
_BLOCK_MODES = 4
# Keeps every sum below 2**53, up to the largest image that is read.
_WAVE_HEIGHT = 2**9
_STRIP_ROWS = 256
_MID_GREY = 128

LAYOUT_UNITS_PER_GREY_LEVEL = 64
DETAIL_SIZE = len(_BAND_ROWS)
# Detail is stored as _DETAIL_GAIN * asinh(coefficient / _DETAIL_KNEE): linear within JPEG's noise, relative above it.
_DETAIL_KNEE = 16
_DETAIL_GAIN = 24

# `octave` is the rounded binary logarithm of the shorter side. `half_size_detail` is what `detail` would be at half
# the size.
SIGNATURE = np.dtype(
    [
        ("octave", "u1"),
        ("layout", "<i2", _LAYOUT_SIDE**2),
        ("detail", "i1", DETAIL_SIZE),
        ("half_size_detail", "i1", DETAIL_SIZE),
    ]
)


def signature(image: Image) -> bytes:
    """Return the picture's signature, of `SIGNATURE.itemsize` bytes. A JPEG is not decoded."""
    octave = round(math.log2(min(image.shape)))
    spectrum = _spectrum(image, octave)
    layout = slice(_LAYOUT_SIDE)
    detail = slice(_LAYOUT_SIDE, _LAYOUT_SIDE + _BAND_SIDE)
    half_size = slice(_LAYOUT_SIDE + _BAND_SIDE, None)
    record = np.zeros((), SIGNATURE)
    record["octave"] = octave
    record["layout"] = _layout(spectrum[layout, layout])
    record["detail"] = _detail(spectrum[detail, detail], octave)
    record["half_size_detail"] = _detail(spectrum[half_size, half_size], octave - 1)
    return record.tobytes()


def picture_position(signature: bytes) -> float:
    """Return a number in [0, 1) that is uniform over pictures, and nearly the same for a picture's copies.

    It is the direction of the detail's projection on a plane. Unlike a hash, it moves little when the detail does.
    """
    detail = np.frombuffer(signature, SIGNATURE)["detail"][0].tolist()
    return math.atan2(sum(detail[1::2]), sum(detail[:-1:2])) / math.tau % 1


def _layout(amplitudes: Array) -> Array:
    magnitudes = np.abs(amplitudes)
    layout = np.where(_UPPER_TRIANGLE, np.maximum(magnitudes, magnitudes.T), np.minimum(magnitudes, magnitudes.T))
    layout[0, 0] = amplitudes[0, 0]
    return np.rint(LAYOUT_UNITS_PER_GREY_LEVEL * layout.ravel()).clip(-(2**15), 2**15 - 1)


def _detail(amplitudes: Array, octave: int) -> Array:
    # In the units of an orthonormal transform, where the noise of compression is the same at every size.
    coefficients = (amplitudes + amplitudes.T)[_BAND_ROWS, _BAND_COLUMNS] * 2.0**octave / _BAND_NORMS
    return np.rint(_DETAIL_GAIN * np.arcsinh(coefficients / _DETAIL_KNEE)).clip(-127, 127)


def _spectrum(image: Image, octave: int) -> Array:
    """Return the root-mean-square grey level of each product of a vertical and a horizontal wave, with its sign."""
    height, width = image.shape
    if isinstance(image, Jpeg):
        plane = _low_modes(image.values, image.table)
        vertical, horizontal = _block_waves(height, octave), _block_waves(width, octave)
    else:
        plane = image.values - _MID_GREY
        vertical, horizontal = _pixel_waves(height, octave), _pixel_waves(width, octave)
    # Strips keep a large image from being copied whole as floats.
    strips = [plane[top : top + _STRIP_ROWS] @ horizontal for top in range(0, len(plane), _STRIP_ROWS)]
    return np.asarray(vertical.T @ np.concatenate(strips) / (height * width * _WAVE_HEIGHT**2))


@kernel
def _low_modes(values: Array, table: Array) -> Array:
    rows, columns = values.shape[:2]
    plane = np.empty((rows * _BLOCK_MODES, columns * _BLOCK_MODES))
    for m in range(rows):
        for n in range(columns):
            for k in range(_BLOCK_MODES):
                for l in range(_BLOCK_MODES):
                    plane[m * _BLOCK_MODES + k, n * _BLOCK_MODES + l] = values[m, n, k, l] * table[k, l]
    return plane


def _band(octave: int) -> Array:
    first = max(1, 2**octave // _LONGEST_WAVE)
    return 2 * (first + np.arange(_BAND_SIDE))


def _waves(length: int, octave: int) -> Array:
    frequencies = np.concatenate([np.arange(_LAYOUT_SIDE), _band(octave), _band(octave - 1)])
    heights = _WAVE_HEIGHT * np.where(frequencies == 0, 1, math.sqrt(2))
    return np.asarray(heights * np.cos(np.pi * np.outer(np.arange(length) + 0.5, frequencies) / length))


@lru_cache(maxsize=16)
def _pixel_waves(length: int, octave: int) -> Array:
    return np.rint(_waves(length, octave))


@lru_cache(maxsize=16)
def _block_waves(length: int, octave: int) -> Array:
    """Return the waves in terms of each block's lowest modes. They are zero on what pads the last block."""
    waves = np.pad(_waves(length, octave), [(0, -length % 8), (0, 0)])
    count = waves.shape[1]
    modes = np.einsum("kx,bxw->bkw", dct_matrix()[:_BLOCK_MODES], waves.reshape(-1, 8, count))
    return np.rint(modes.reshape(-1, count))
