"""Real messages for any embedder with change probabilities, by syndrome-trellis coding."""

import struct
from dataclasses import dataclass

import numpy as np

from stegmeter.core import trellis
from stegmeter.core.arrays import Array
from stegmeter.core.embedders import HEADER_BYTES, Channel, CostEmbedder, ProbabilityEmbedder
from stegmeter.core.images import Image
from stegmeter.core.keystream import Key
from stegmeter.core.sender import Sender
from stegmeter.core.simulator import Directions
from stegmeter.errors import MessageError

# What the receiver needs besides the header: the bits in the upper layer, and the constraint height.
_LAYOUT = struct.Struct("<IB")
_PREAMBLE_BITS = 8 * (HEADER_BYTES + _LAYOUT.size)
# Bits per changeable value. Above it, the values that the first layer fixes leave the second too few.
_MAX_RATE = 0.75


@dataclass(frozen=True)
class TrellisChannel(Channel):
    """A keyed sixteenth of the values carries the header in a binary code, and the rest a ternary one."""

    embedder: ProbabilityEmbedder
    height: int = trellis.DEFAULT_HEIGHT

    def capacity(self, image: Image, key: Key) -> int:
        changeable = image.payload_base
        if isinstance(self.embedder, CostEmbedder):
            costs = Sender(self.embedder, image).analysis
            changeable = min(changeable, int(np.isfinite(np.minimum(*costs)).sum()))
        share = _preamble_size(image) / image.values.size
        return max(int(_MAX_RATE * changeable * (1 - share) - _PREAMBLE_BITS), 0) // 8

    def write(self, image: Image, header: bytes, key: Key, body: bytes, body_key: Key) -> Array:
        sender, values = Sender(self.embedder, image), image.values.ravel().copy()

        def chances(places: Array, bits: int) -> Directions:
            payload = min(bits * values.size / places.size / image.payload_base, _MAX_RATE)
            legal = trellis.within_limits(image, sender.probabilities(payload))
            return Directions(legal.plus[places], legal.minus[places])

        places, message = _places(image, key, body_key), _bits(body)
        values[places], split = trellis.encode_ternary(
            values[places], chances(places, message.size), message, self.height
        )

        places = _places(image, key, None)
        plus, minus = chances(places, _PREAMBLE_BITS)
        preamble = _bits(header + body_key.derive(b"layout").mask(_LAYOUT.pack(split, self.height)))
        parity = values[places] & 1
        changed = trellis.encode(parity, np.minimum(plus + minus, 0.5), preamble, trellis.DEFAULT_HEIGHT) != parity
        uniform = np.frombuffer(body_key.derive(b"signs").stream(2 * places.size), "<u2") / 2**16
        values[places] += changed * np.where(uniform * (plus + minus) < plus, 1, -1)
        return values.reshape(image.values.shape)

    def read_header(self, image: Image, key: Key) -> bytes:
        return _preamble(image, key)[:HEADER_BYTES]

    def read_body(self, image: Image, key: Key, size: int, body_key: Key) -> bytes:
        split, height = _LAYOUT.unpack(body_key.derive(b"layout").mask(_preamble(image, key)[HEADER_BYTES:]))
        if height not in trellis.HEIGHTS or not split <= 8 * size <= image.values.size:
            raise MessageError("the header makes no sense")
        values = image.values.ravel()[_places(image, key, body_key)]
        return np.packbits(trellis.decode_ternary(values, 8 * size, split, height)).tobytes()


def _bits(data: bytes) -> Array:
    return np.unpackbits(np.frombuffer(data, np.uint8))


def _preamble_size(image: Image) -> int:
    return min(max(image.values.size // 16, 1024), 2**16, image.values.size)


def _places(image: Image, key: Key, body_key: Key | None) -> Array:
    """The preamble's values or, given its key, the body's."""
    order = key.derive(b"interleaver").permutation(image.values.size)
    preamble, body = np.split(order, [_preamble_size(image)])
    return preamble if body_key is None else body[body_key.derive(b"interleaver").permutation(body.size)]


def _preamble(image: Image, key: Key) -> bytes:
    parity = (image.values.ravel()[_places(image, key, None)] & 1).astype(np.uint8)
    return np.packbits(trellis.syndrome(parity, _PREAMBLE_BITS, trellis.DEFAULT_HEIGHT)).tobytes()
