"""LSB replacement."""

from typing import Literal

import numpy as np

import stegmeter
from stegmeter import HEADER_BYTES, Array, Embedding, Key, MessageError, PairingError, Pixels

_HEADER_BITS = 8 * HEADER_BYTES


class LsbReplacement(stegmeter.Embedder):
    """The message overwrites the pixels' lowest bits, with no coding: even values only rise, and odd ones fall.

    Parameters
    ----------
    order : "random" or "sequential"
        "sequential" fills the image row by row from the top.
    """

    name = "lsbr"
    domain = Pixels
    max_payload = 1.0
    citation = "C. Kurak and J. McHugh, A cautionary note on image downgrading, IEEE ACSAC, 1992"
    order: Literal["random", "sequential"] = "random"

    def embed(self, image: Pixels, analysis: Pixels, bits: float, rng: np.random.Generator) -> Embedding:
        size = image.values.size
        draws = rng.random(size, np.float32)
        # Half of the bits that are overwritten have the right value already.
        if self.order == "random":
            flipped = draws < bits / size / 2
        else:
            flipped = draws < 1 / 2
            flipped[round(bits) :] = False
        return Embedding(image.values ^ flipped.reshape(image.shape), bits)

    def channel(self) -> stegmeter.Channel:
        if self.order != "random":
            raise PairingError(f"{self.name} places real messages in a keyed order, so it needs order=random")
        return ReplacementChannel()


class ReplacementChannel(stegmeter.Channel):
    """One bit to a pixel, in a keyed order."""

    def capacity(self, image: Pixels, key: Key) -> int:
        return max(image.values.size // 8 - HEADER_BYTES, 0)

    def write(self, image: Pixels, header: bytes, key: Key, body: bytes, body_key: Key) -> Array:
        bits = np.unpackbits(np.frombuffer(header + body, np.uint8))
        places = _places(image, key, body_key)[: bits.size]
        values = image.values.flatten()
        values[places] = values[places] & ~1 | bits
        return values.reshape(image.shape)

    def read_header(self, image: Pixels, key: Key) -> bytes:
        return _read(image, key.permutation(image.values.size), HEADER_BYTES)

    def read_body(self, image: Pixels, key: Key, size: int, body_key: Key) -> bytes:
        return _read(image, _places(image, key, body_key)[_HEADER_BITS:], size)


def _places(image: Pixels, key: Key, body_key: Key) -> Array:
    """The header's pixels, then the others in the body's order."""
    header, rest = np.split(key.permutation(image.values.size), [_HEADER_BITS])
    return np.concatenate([header, rest[body_key.permutation(rest.size)]])


def _read(image: Pixels, places: Array, size: int) -> bytes:
    if 8 * size > places.size:
        raise MessageError("the image is too small for the message")
    return np.packbits(image.values.ravel()[places[: 8 * size]] & 1).tobytes()


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [LsbReplacement]
