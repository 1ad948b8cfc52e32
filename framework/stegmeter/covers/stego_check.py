"""Telling a cover's stego from an innocent copy of the same picture.

Both may differ from the cover in a few steps of one, so their number says nothing. What tells them apart is where
the changes lie and which way they go. A wrong yes would refuse a good set of covers, so doubt means no.
"""

import math

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.dct import block_dct
from stegmeter.core.images import Image, Jpeg, Pixels
from stegmeter.covers.jpeg_changes import FEWEST_CHANGES, LARGEST_CHANGE, SIGNIFICANT, columns_lean, is_embedding

# Wider than the patches in which an embedder may align its changes.
_REGION_SIDE = 32
# Those patches correlate the signs a little, and so does replacing bits where even and odd levels differ in number.
_REGION_ALLOWANCE = 0.04
# About 0.015 bits per pixel. Fewer changes are too sparse to show that they agree.
_LEAST_CHANGE_RATE = 0.001
_FINEST_QUALITIES = range(97, 101)
# The most that the power of white noise differs between bands, as a ratio.
_WHITE_SPREAD = 1.3
# Of the noise by which two images differ, the most that the cleaner one holds. Two exposures hold half each.
_CLEAN_SHARE = 0.2


def is_stego_of(first: Image, second: Image) -> bool:
    """Return whether one of two copies of a picture is a stego of the other, or both are stegos of one cover.

    The order does not matter.
    """
    if first.shape != second.shape:
        return False
    if isinstance(first, Jpeg) and isinstance(second, Jpeg):
        return is_embedding(first, second)
    if isinstance(first, Pixels) and isinstance(second, Pixels):
        return _is_pixel_embedding(first, second)
    return False


def _is_pixel_embedding(first: Pixels, second: Pixels) -> bool:
    changes = second.values - first.values
    # Black and white can change in one direction only.
    clipped = np.isin(first.values, Pixels.limits) | np.isin(second.values, Pixels.limits)
    signs = np.where(clipped, 0, np.sign(changes))
    if np.count_nonzero(signs) < max(FEWEST_CHANGES, _LEAST_CHANGE_RATE * signs.size):
        return False
    # Another rounding moves pixels one way, and other weights of the colours move whole regions alike.
    if columns_lean(_regions(signs), _REGION_ALLOWANCE):
        return False
    if np.abs(changes).max() > LARGEST_CHANGE and not _is_added_noise(first.values, changes):
        return False
    return not (_is_fine_jpeg_of(first, second) or _is_fine_jpeg_of(second, first))


def _regions(plane: Array) -> Array:
    """Return a column for each square region."""
    padded = np.pad(plane, [(0, -side % _REGION_SIDE) for side in plane.shape])
    rows, columns = (side // _REGION_SIDE for side in padded.shape)
    return padded.reshape(rows, _REGION_SIDE, columns, _REGION_SIDE).transpose(1, 3, 0, 2).reshape(-1, rows * columns)


def _is_fine_jpeg_of(decoded: Pixels, original: Pixels) -> bool:
    """Return whether compression explains most of the difference. At the finest steps it looks like embedding."""
    differing = np.count_nonzero(decoded.values != original.values)
    unexplained = (
        np.count_nonzero(decoded.values != original.compress(quality).pixels) for quality in _FINEST_QUALITIES
    )
    return any(count < differing / 2 for count in unexplained)


def _is_added_noise(values: Array, changes: Array) -> bool:
    """Return whether the changes are white noise that only one of the images holds, as spread spectrum adds."""
    height, width = (side - side % 8 for side in changes.shape)
    power = np.square(block_dct(changes[:height, :width])).mean(axis=(0, 1))
    bands = power.reshape(2, 4, 2, 4).mean(axis=(1, 3))
    if bands.max() > (_WHITE_SPREAD + SIGNIFICANT * math.sqrt(16 / changes.size)) * bands.min():
        return False
    # Differences of neighbours remove most of the picture, which would drown the noise.
    noise, picture = np.diff(changes).astype(float), np.diff(values)
    share_in_first = -(noise * picture).sum() / np.square(noise).sum()
    return bool(min(abs(share_in_first), abs(1 - share_in_first)) < _CLEAN_SHARE)
