"""Real messages in a colour image whose planes are embedded one by one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.colour import ColourImage
from stegmeter.core.embedders import HEADER_BYTES, Channel
from stegmeter.core.keystream import Key
from stegmeter.errors import MessageError

# A later plane's header is its piece's length in four bytes, and zeros that tell it from a plane with no piece.
_LONGEST_PIECE = 2**32 - 1


@dataclass(frozen=True)
class PlanesChannel(Channel):
    """Each plane carries a piece of the body in a channel of its own, in proportion to its capacity.

    The first plane carries the header and the first piece, exactly as a grey image would.

    Attributes
    ----------
    channels : sequence
        One for each plane.
    used : sequence
        The indices of the planes that a sender may change.
    """

    channels: Sequence[Channel]
    used: Sequence[int]

    def capacity(self, image: ColourImage, key: Key) -> int:
        return sum(self._capacities(image, key))

    def _capacities(self, image: ColourImage, key: Key) -> list[int]:
        capacities = [0] * len(image.planes)
        for index in self.used:
            capacities[index] = self.channels[index].capacity(image.planes[index], key)
        # Nothing can be read without the header.
        return capacities if capacities[0] > 0 else [0] * len(capacities)

    def write(self, image: ColourImage, header: bytes, key: Key, body: bytes, body_key: Key) -> Array:
        capacities = np.cumsum(self._capacities(image, key))
        if capacities[-1] == 0:
            raise MessageError("the first plane has no room for the header")
        # Rounding up leaves the first plane at least a byte.
        ends = (-(-len(body) * capacities // capacities[-1])).tolist()
        planes = [self.channels[0].write(image.planes[0], header, key, body[: ends[0]], body_key)]
        for index, plane in enumerate(image.planes[1:], start=1):
            piece = body[ends[index - 1] : ends[index]]
            if not piece:
                planes.append(plane.values)
                continue
            own_key, own_body_key = _subkey(key, index), _subkey(body_key, index)
            length = own_body_key.derive(b"length").mask(len(piece).to_bytes(HEADER_BYTES))
            planes.append(self.channels[index].write(plane, length, own_key, piece, own_body_key))
        return np.concatenate([values.ravel() for values in planes])

    def read_header(self, image: ColourImage, key: Key) -> bytes:
        return self.channels[0].read_header(image.planes[0], key)

    def read_body(self, image: ColourImage, key: Key, size: int, body_key: Key) -> bytes:
        later = b"".join(self._read_piece(image, index, key, body_key) for index in range(1, len(image.planes)))
        if len(later) >= size:
            raise MessageError("the headers make no sense")
        return self.channels[0].read_body(image.planes[0], key, size - len(later), body_key) + later

    def _read_piece(self, image: ColourImage, index: int, key: Key, body_key: Key) -> bytes:
        channel, plane = self.channels[index], image.planes[index]
        own_key, own_body_key = _subkey(key, index), _subkey(body_key, index)
        try:
            header = channel.read_header(plane, own_key)
        except MessageError:
            return b""
        size = int.from_bytes(own_body_key.derive(b"length").mask(header))
        return channel.read_body(plane, own_key, size, own_body_key) if size <= _LONGEST_PIECE else b""


def _subkey(key: Key, index: int) -> Key:
    return key.derive(b"plane %d" % index)
