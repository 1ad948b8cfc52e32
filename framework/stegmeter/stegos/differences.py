"""A stego as its difference from the cover: compressed for the cache, and measured."""

import math
import zlib

import numpy as np

from stegmeter.core.chains import divergence
from stegmeter.core.colour import AnyImage, planes_of
from stegmeter.core.images import Jpeg, Pixels

_STEP = np.dtype("<i2")
_FASTEST_COMPRESSION = 1
_DIVERGENCE_ORDERS = range(3)
_PEAK = 255


def pack(cover: AnyImage, stego: AnyImage) -> bytes:
    """Return a bit for each value that says whether it changed, and then the steps of those that did."""
    changed = (stego.values != cover.values).ravel()
    places = np.flatnonzero(changed)
    steps = stego.values.ravel()[places] - cover.values.ravel()[places]
    return zlib.compress(np.packbits(changed).tobytes() + steps.astype(_STEP).tobytes(), _FASTEST_COMPRESSION)


def unpack(cover: AnyImage, packed: bytes | memoryview) -> AnyImage:
    """Return the stego that `pack` was given."""
    data = zlib.decompress(packed)
    values = cover.values.flatten()
    flag_bytes = -(-values.size // 8)
    changed = np.unpackbits(np.frombuffer(data, np.uint8, flag_bytes), count=values.size).view(bool)
    values[np.flatnonzero(changed)] += np.frombuffer(data[flag_bytes:], _STEP)
    return cover.with_values(values.reshape(cover.values.shape))


def measure(cover: AnyImage, stego: AnyImage) -> dict[str, float]:
    """Return the figures about a change that need nothing but the two images."""
    changes = np.count_nonzero(stego.values != cover.values)
    measures = {"change_rate": changes / cover.payload_base, "PSNR": _psnr(cover, stego) if changes else math.nan}
    if isinstance(cover, Pixels) and isinstance(stego, Pixels):
        measures |= {f"divergence_order_{order}": divergence(cover, stego, order) for order in _DIVERGENCE_ORDERS}
    return measures


def _psnr(cover: AnyImage, stego: AnyImage) -> float:
    """The peak signal-to-noise ratio in dB, for JPEG images before rounding."""
    energy = 0.0
    for before, after in zip(planes_of(cover), planes_of(stego), strict=True):
        change = (after.values - before.values).astype(np.float32)
        if isinstance(before, Jpeg):
            change *= before.table
        energy += float(np.square(change).sum())
    return 10 * math.log10(_PEAK**2 * cover.values.size / energy)
