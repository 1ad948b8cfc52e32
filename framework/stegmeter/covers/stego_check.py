"""Telling a cover's stego from an innocent copy of the same picture."""

import numpy as np

from stegmeter.core.images import Image, Jpeg


def is_stego_of(first: Image, second: Image) -> bool:
    """Return whether two images of one picture differ by embedding."""
    if type(first) is not type(second) or first.shape != second.shape:
        return False
    if isinstance(first, Jpeg) and isinstance(second, Jpeg) and not np.array_equal(first.table, second.table):
        return False
    changes = second.values - first.values
    return bool(np.abs(changes).max() in (1, 2) and np.count_nonzero(changes) > 0.02 * first.payload_base)
