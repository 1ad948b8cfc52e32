"""Real messages for any embedder with change probabilities, by syndrome-trellis coding."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from stegmeter.core import trellis
from stegmeter.core.arrays import Array
from stegmeter.core.colour import AnyImage
from stegmeter.core.embedders import HEADER_BYTES, Channel, ProbabilityEmbedder
from stegmeter.core.keystream import Key
from stegmeter.core.lattices import partitions_of
from stegmeter.core.laws import Law, law_of
from stegmeter.core.parts import codable_parts, parts_of, places_of_parts
from stegmeter.core.precover import AnyPrecover
from stegmeter.core.simulator import CapacityError
from stegmeter.errors import MessageError
from stegmeter.messages.layout import Layers, Layout, LayoutFormat

# Bits per changeable value. Above it, the values that the first layer fixes leave the second too few.
_MAX_RATE = 0.75
# The preamble of a message in one part has this many bits, and a sixteenth of the values within these bounds.
# A longer one has more values in proportion.
_ONE_PART_BITS = 168
_PREAMBLE_DIVISOR, _FEWEST_PLACES, _MOST_PLACES = 16, 1024, 2**16


class _Places(NamedTuple):
    preamble: Array
    body: Array


class TrellisChannel(Channel):
    """A keyed share of the values carries a preamble in a binary code, and the rest the body in ternary ones.

    The preamble is the header and the layout. The body has one code for each of the embedder's parts. A channel
    serves one cover and its stegos.
    """

    def __init__(self, embedder: ProbabilityEmbedder, cover: AnyImage, precover: AnyPrecover | None, height: int):
        self._embedder, self._cover, self._precover, self._height = embedder, cover, precover, height
        self._partitions = partitions_of(embedder, cover)
        parts = places_of_parts(self._partitions, np.arange(cover.values.size))
        self._format = LayoutFormat([places.size for places in parts])
        self._preamble_bits = 8 * (HEADER_BYTES + self._format.size)

    @cached_property
    def _law(self) -> Law:
        return law_of(self._embedder, self._cover, self._precover)

    def capacity(self, image: AnyImage, key: Key) -> int:
        changeable = image.payload_base
        if self._law.has_costs:
            # Fixed costs are the same at any payload.
            costs = self._law.energy(bits=1).legal
            changeable = min(changeable, int(np.isfinite(np.minimum(*costs)).sum()))
        share = self._preamble_size / image.values.size
        return max(int(_MAX_RATE * changeable * (1 - share) - self._preamble_bits), 0) // 8

    def write(self, image: AnyImage, header: bytes, key: Key, body: bytes, body_key: Key) -> Array:
        values, places = image.values.flatten(), self._places(key)
        try:
            layout = self._write_body(values, _shuffled(places.body, body_key), _bits(body))
            preamble = header + body_key.derive(b"layout").mask(self._format.pack(layout))
            self._write_preamble(values, places.preamble, _bits(preamble), body_key)
        except CapacityError:
            raise MessageError("the embedder forbids too many changes") from None
        return values.reshape(image.values.shape)

    def _write_body(self, values: Array, places: Array, message: Array) -> Layout:
        layers = []
        for part, piece in codable_parts(self._cover, parts_of(self._law, message.size, values, places)):
            bits, upper = message[piece], 0
            if bits.size > 0:
                coded, upper = trellis.encode_ternary(values[part.places], part.probabilities, bits, self._height)
                values[part.places] = coded
            layers.append(Layers(upper, bits.size - upper))
        return Layout(self._height, layers)

    def _write_preamble(self, values: Array, places: Array, preamble: Array, body_key: Key) -> None:
        bits = min(preamble.size * values.size / places.size, _MAX_RATE * self._cover.payload_base)
        probabilities = self._law.solve(bits).probabilities.at(places)
        plus, minus = trellis.within_limits(values[places], probabilities, self._cover.limits)
        parity = values[places] & 1
        changed = trellis.encode(parity, np.minimum(plus + minus, 0.5), preamble, trellis.DEFAULT_HEIGHT) != parity
        uniform = np.frombuffer(body_key.derive(b"signs").stream(2 * places.size), "<u2") / 2**16
        values[places] += changed * np.where(uniform * (plus + minus) < plus, 1, -1)

    def read_header(self, image: AnyImage, key: Key) -> bytes:
        return self._read_preamble(image, self._places(key).preamble)[:HEADER_BYTES]

    def read_body(self, image: AnyImage, key: Key, size: int, body_key: Key) -> bytes:
        places = self._places(key)
        packed = body_key.derive(b"layout").mask(self._read_preamble(image, places.preamble)[HEADER_BYTES:])
        layout = self._format.unpack(packed, 8 * size)
        parts = places_of_parts(self._partitions, _shuffled(places.body, body_key))
        pieces = []
        for part, (upper, lower) in zip(parts, layout.layers, strict=True):
            if max(upper, lower) > part.size:
                raise MessageError("the header makes no sense")
            if upper + lower > 0:
                pieces.append(trellis.decode_ternary(image.values.ravel()[part], upper + lower, upper, layout.height))
        return np.packbits(np.concatenate(pieces)).tobytes()

    def _read_preamble(self, image: AnyImage, places: Array) -> bytes:
        parity = (image.values.ravel()[places] & 1).astype(np.uint8)
        return np.packbits(trellis.syndrome(parity, self._preamble_bits, trellis.DEFAULT_HEIGHT)).tobytes()

    @property
    def _preamble_size(self) -> int:
        size = self._cover.values.size
        usual = min(max(size // _PREAMBLE_DIVISOR, _FEWEST_PLACES), _MOST_PLACES)
        return min(usual * self._preamble_bits // _ONE_PART_BITS, size)

    def _places(self, key: Key) -> _Places:
        order = key.derive(b"interleaver").permutation(self._cover.values.size)
        return _Places(*np.split(order, [self._preamble_size]))


def _shuffled(places: Array, body_key: Key) -> Array:
    return np.asarray(places[body_key.derive(b"interleaver").permutation(places.size)])


def _bits(data: bytes) -> Array:
    return np.unpackbits(np.frombuffer(data, np.uint8))
