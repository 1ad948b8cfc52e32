"""F5: Hamming codes in the non-zero AC coefficients, with shrinkage.

A coefficient's bit is its parity, inverted if it is negative. A group of 2^k - 1 coefficients carries k bits:
the XOR of the places, counted from 1, of those whose bit is 1. One change gives any k bits. A coefficient that
shrinks to 0 is invisible to the receiver, so the sender replaces it by the next and sends those bits again.
"""

import math

import numpy as np

import stegmeter
from stegmeter import HEADER_BYTES, Array, Embedding, Jpeg, Key, MessageError, PayloadError, kernel

_MAX_K = 7
# Westfeld's header, which goes in at one bit to a coefficient.
_HEADER_BITS = 32
# Westfeld's estimate of the share of the coefficients +1 and -1 that survive.
_SURVIVING = 0.49
# A real message starts with the framework's header and one byte for k.
_PREAMBLE_BITS = 8 * (HEADER_BYTES + 1)
_RAN_OUT = -1
# A nearly flat plane runs out by chance, and its sender would then try another key.
_RETRIES = 30


class F5(stegmeter.Embedder):
    """A random message is really Hamming-coded; changes move non-zero AC coefficients one step towards zero."""

    name = "f5"
    domain = Jpeg
    max_payload = 1.0
    citation = "A. Westfeld, F5 - a steganographic algorithm, Information Hiding, 2001"

    def embed(self, image: Jpeg, analysis: Jpeg, bits: float, rng: np.random.Generator) -> Embedding:
        usable = np.flatnonzero(_is_ac(image) & (image.values.ravel() != 0))
        values, size = image.values.flatten(), math.ceil(bits)
        capacity = _capacity(values[usable])
        for k in [*_code_sizes(capacity, size), *[1] * _RETRIES]:
            places = rng.permutation(usable)
            header, body = np.split(rng.integers(2, size=size, dtype=np.uint8), [_HEADER_BITS])
            sequence = values[places]
            used = _encode(sequence, header, 1)
            if used != _RAN_OUT and _encode(sequence[used:], body, k) != _RAN_OUT:
                values[places] = sequence
                return Embedding(values.reshape(image.values.shape), size, {"code_bits": k})
        raise PayloadError(
            f"payload {bits / usable.size:g} bpnzac cannot be met: too many coefficients shrank to zero; "
            f"the expected capacity is {capacity / usable.size:.3g}"
        )

    def channel(self) -> stegmeter.Channel:
        return F5Channel()


class F5Channel(stegmeter.Channel):
    """The preamble takes the first coefficients of a keyed order, and the body the rest in an order of its own."""

    def capacity(self, image: Jpeg, key: Key) -> int:
        expected = _capacity(image.values.ravel()[_is_ac(image)])
        # Which coefficients shrink is chance, with a deviation of less than this root.
        return max(expected - 2 * math.isqrt(expected) - _PREAMBLE_BITS, 0) // 8

    def write(self, image: Jpeg, header: bytes, key: Key, body: bytes, body_key: Key) -> Array:
        order = _order(image, key)
        for k in _code_sizes(_capacity(image.values.ravel()[order]) - _PREAMBLE_BITS, 8 * len(body)):
            values = image.values.flatten()
            used = _send(values, order, header + body_key.derive(b"code").mask(bytes([k])), 1)
            if used != _RAN_OUT and _send(values, _body_order(order[used:], body_key), body, k) != _RAN_OUT:
                return values.reshape(image.values.shape)
        raise MessageError("too many coefficients shrank to zero")

    def read_header(self, image: Jpeg, key: Key) -> bytes:
        return _receive(image, _order(image, key), HEADER_BYTES, 1)

    def read_body(self, image: Jpeg, key: Key, size: int, body_key: Key) -> bytes:
        order = _order(image, key)
        [k] = body_key.derive(b"code").mask(_receive(image, order, HEADER_BYTES + 1, 1)[HEADER_BYTES:])
        if not 1 <= k <= _MAX_K:
            raise MessageError("the header makes no sense")
        used = np.flatnonzero(image.values.ravel()[order])[_PREAMBLE_BITS - 1] + 1
        return _receive(image, _body_order(order[used:], body_key), size, k)


def _is_ac(image: Jpeg) -> Array:
    return np.tile(np.arange(64) > 0, image.values.size // 64)


def _capacity(coefficients: Array) -> int:
    """The bits that AC coefficients are expected to carry, at one to a coefficient."""
    magnitudes = np.abs(coefficients)
    return int(np.count_nonzero(magnitudes > 1) + _SURVIVING * np.count_nonzero(magnitudes == 1))


def _code_sizes(capacity: int, bits: int) -> range:
    """The largest k that is expected to fit, then the smaller ones in case it does not."""
    fitting = [k for k in range(1, _MAX_K + 1) if capacity * k >= bits * (2**k - 1)]
    return range(max(fitting, default=1), 0, -1)


def _order(image: Jpeg, key: Key) -> Array:
    """A keyed order of the AC coefficients. It includes zeros, since shrinkage makes more of them."""
    places = np.flatnonzero(_is_ac(image))
    return places[key.derive(b"interleaver").permutation(places.size)]


def _body_order(places: Array, body_key: Key) -> Array:
    return places[body_key.derive(b"interleaver").permutation(places.size)]


def _send(values: Array, order: Array, data: bytes, k: int) -> int:
    sequence = values[order]
    used = _encode(sequence, np.unpackbits(np.frombuffer(data, np.uint8)), k)
    values[order] = sequence
    return used


def _receive(image: Jpeg, order: Array, size: int, k: int) -> bytes:
    sequence = image.values.ravel()[order]
    sequence = sequence[sequence != 0]
    groups, length = math.ceil(8 * size / k), 2**k - 1
    if groups * length > sequence.size:
        raise MessageError("the image is too small for the message")
    symbols = np.array([_syndrome(group) for group in sequence[: groups * length].reshape(groups, length)], np.uint8)
    bits = np.unpackbits(symbols[:, None], axis=1)[:, -k:]
    return np.packbits(bits.ravel()[: 8 * size]).tobytes()


@kernel
def _syndrome(group: Array) -> int:
    syndrome = 0
    for i in range(group.size):
        is_odd, is_negative = group[i] & 1 == 1, group[i] < 0
        syndrome ^= i + 1 if is_odd != is_negative else 0
    return syndrome


@kernel
def _encode(sequence: Array, bits: Array, k: int) -> int:
    """Change coefficients in place to carry `bits`, k to a group. Return how many were passed, or `_RAN_OUT`."""
    length = 2**k - 1
    places, group = np.empty(length, np.int64), np.empty(length, sequence.dtype)
    used = 0
    for first in range(0, bits.size, k):
        symbol = 0
        for i in range(first, first + k):
            symbol = 2 * symbol + (1 if i < bits.size and bits[i] else 0)
        filled = 0
        while filled < length:
            if used == sequence.size:
                return _RAN_OUT
            places[filled], group[filled] = used, sequence[used]
            filled += 1 if sequence[used] != 0 else 0
            used += 1
            if filled < length:
                continue
            place = _syndrome(group) ^ symbol
            if place == 0:
                break
            changed = places[place - 1]
            sequence[changed] -= np.sign(sequence[changed])
            if sequence[changed] == 0:
                filled -= 1
                for i in range(place - 1, filled):
                    places[i], group[i] = places[i + 1], group[i + 1]
    return used


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [F5]
