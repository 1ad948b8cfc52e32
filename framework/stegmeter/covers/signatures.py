"""A few hundred bytes that describe a picture, however it is flipped, turned or compressed.

Take the cosine transform of the whole picture. A flip only negates the odd frequencies, and a transposition only
swaps the axes. So magnitudes, and the sums ``C[u, v] + C[v, u]`` at even frequencies, are the same in all eight
orientations, and none has to be tried. The lowest magnitudes are the *layout*, which similar scenes share. The sums
in a band of waves some 10 pixels long are the *detail*, which they do not, and which JPEG keeps.

The transform multiplies whole numbers, so its result does not depend on the order in which BLAS adds them.
"""

import math
from functools import cache, lru_cache

import numpy as np
import xxhash

from stegmeter.core.arrays import Array, kernel
from stegmeter.core.dct import dct_matrix
from stegmeter.core.images import Image, Jpeg
from stegmeter.core.tables import standard_table

_LAYOUT_SIDE = 5
_BAND_SIDE = 14
_BAND_ROWS, _BAND_COLUMNS = np.triu_indices(_BAND_SIDE)
# The sum of two coefficients has the noise of one when divided by the root of 2; a doubled one, by 2.
_BAND_NORMS = np.where(_BAND_ROWS == _BAND_COLUMNS, 2, math.sqrt(2))
# The longest wave of the detail, in pixels, where the shorter side is a power of two.
_LONGEST_WAVE = 16
# Large pictures are often blurred at that scale, so the longest wave fits no more often than this.
_MOST_WAVES = 64
# A wave hardly touches the modes of a JPEG block that lie further than this above its frequency.
_SPARE_MODES = 2
# Keeps every sum below 2**53, up to the largest image that is read.
_WAVE_HEIGHT = 2**9
_STRIP_ROWS = 256
_MID_GREY = 128

LAYOUT_UNITS_PER_GREY_LEVEL = 64
DETAIL_SIZE = len(_BAND_ROWS)
# Detail is stored as _DETAIL_GAIN * asinh(coefficient / step), with JPEG's step at that frequency: linear within the
# noise of compression, and relative above it.
_STEPS = standard_table(50)
_DETAIL_GAIN = 24

# Without them, subjects in the middle of the frame would crowd at two positions.
_SCRAMBLING_SIGNS = np.array([(-1) ** xxhash.xxh3_64_intdigest(bytes([place])) for place in range(DETAIL_SIZE)])

# `octave` is the rounded binary logarithm of the shorter side. `half_size_detail` is what `detail` would be at half
# the size.
SIGNATURE = np.dtype(
    [
        ("octave", "u1"),
        ("area", "<u4"),
        ("layout", "<i2", _LAYOUT_SIDE**2),
        ("detail", "i1", DETAIL_SIZE),
        ("half_size_detail", "i1", DETAIL_SIZE),
    ]
)


def signature(image: Image) -> bytes:
    """Return the picture's signature, of `SIGNATURE.itemsize` bytes. A JPEG is not decoded."""
    octave = round(math.log2(min(image.shape)))
    spectrum = _spectrum(image, octave)
    detail, half_size_detail = _details(spectrum, _band_units(octave))
    return np.array((octave, math.prod(image.shape), _layout(spectrum), detail, half_size_detail), SIGNATURE).tobytes()


def picture_position(signature: bytes) -> float:
    """Return a number in [0, 1) that is uniform over pictures, and nearly the same for a picture's copies.

    It is the direction of the detail's projection on a plane. Unlike a hash, it moves little when the detail does.
    """
    detail = np.frombuffer(signature, SIGNATURE)["detail"][0]
    scrambled = detail * _SCRAMBLING_SIGNS
    return math.atan2(scrambled[1::2].sum(), scrambled[:-1:2].sum()) / math.tau % 1


@kernel
def _layout(spectrum: Array) -> Array:
    layout = np.empty(_LAYOUT_SIDE**2, np.int16)
    for u in range(_LAYOUT_SIDE):
        for v in range(_LAYOUT_SIDE):
            one, other = abs(spectrum[u, v]), abs(spectrum[v, u])
            level = max(one, other) if u < v else min(one, other)
            if u == v == 0:
                level = spectrum[0, 0]
            layout[u * _LAYOUT_SIDE + v] = max(-(2**15), min(np.rint(LAYOUT_UNITS_PER_GREY_LEVEL * level), 2**15 - 1))
    return layout


@kernel
def _details(spectrum: Array, units: Array) -> Array:
    details = np.empty(units.shape, np.int8)
    for band in range(len(units)):
        first = _LAYOUT_SIDE + band * _BAND_SIDE
        for place in range(DETAIL_SIZE):
            u, v = first + _BAND_ROWS[place], first + _BAND_COLUMNS[place]
            level = round(_DETAIL_GAIN * math.asinh((spectrum[u, v] + spectrum[v, u]) / units[band, place]))
            details[band, place] = max(-127, min(level, 127))
    return details


def _spectrum(image: Image, octave: int) -> Array:
    """Return the root-mean-square grey level of each product of a vertical and a horizontal wave, with its sign."""
    height, width = image.shape
    if isinstance(image, Jpeg):
        modes = min(8, math.ceil(8 * _band(octave)[-1] / min(height, width)) + _SPARE_MODES)
        plane = _low_modes(image.values, image.table, modes)
        vertical, horizontal = _block_waves(height, octave, modes), _block_waves(width, octave, modes)
    else:
        plane = image.values - _MID_GREY
        vertical, horizontal = _pixel_waves(height, octave), _pixel_waves(width, octave)
    # Strips keep a large image from being copied whole as floats.
    strips = [plane[top : top + _STRIP_ROWS] @ horizontal for top in range(0, len(plane), _STRIP_ROWS)]
    return np.asarray(vertical.T @ np.concatenate(strips) / (height * width * _WAVE_HEIGHT**2))


@kernel
def _low_modes(values: Array, table: Array, modes: int) -> Array:
    rows, columns = values.shape[:2]
    plane = np.empty((rows * modes, columns * modes))
    for m in range(rows):
        for k in range(modes):
            line = plane[m * modes + k]
            for l in range(modes):
                step = table[k, l]
                for n in range(columns):
                    line[n * modes + l] = values[m, n, k, l] * step
    return plane


@cache
def _band(octave: int) -> Array:
    first = np.clip(2**octave // _LONGEST_WAVE, 1, _MOST_WAVES)
    return np.asarray(2 * (first + np.arange(_BAND_SIDE)))


@cache
def _band_units(octave: int) -> Array:
    """Return what one JPEG step amounts to in each sum of the detail, at full size and at half."""
    units = []
    for scale in (octave, octave - 1):
        modes = np.rint(8 * _band(scale) / 2.0**scale).astype(int).clip(1, 7)
        steps = (_STEPS + _STEPS.T)[modes[_BAND_ROWS], modes[_BAND_COLUMNS]] / 2
        # The transform of n pixels is orthonormal once multiplied by the root of n.
        units.append(steps * _BAND_NORMS / 2.0**scale)
    return np.array(units)


def _waves(length: int, octave: int) -> Array:
    frequencies = np.concatenate([np.arange(_LAYOUT_SIDE), _band(octave), _band(octave - 1)])
    heights = _WAVE_HEIGHT * np.where(frequencies == 0, 1, math.sqrt(2))
    return np.asarray(heights * np.cos(np.pi * np.outer(np.arange(length) + 0.5, frequencies) / length))


@lru_cache(maxsize=16)
def _pixel_waves(length: int, octave: int) -> Array:
    return np.rint(_waves(length, octave))


@lru_cache(maxsize=16)
def _block_waves(length: int, octave: int, modes: int) -> Array:
    """Return the waves in terms of each block's lowest modes. They are zero on what pads the last block."""
    waves = np.pad(_waves(length, octave), [(0, -length % 8), (0, 0)])
    count = waves.shape[1]
    transformed = np.einsum("kx,bxw->bkw", dct_matrix()[:modes], waves.reshape(-1, 8, count))
    return np.asarray(np.rint(transformed.reshape(-1, count)))
