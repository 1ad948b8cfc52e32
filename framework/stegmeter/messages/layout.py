"""What the receiver of a trellis-coded message needs besides its header."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stegmeter.core import trellis
from stegmeter.errors import MessageError


class Layers(NamedTuple):
    """How many of a part's bits are in its second-lowest bit plane, and in its lowest."""

    upper: int
    lower: int


class Layout(NamedTuple):
    """The constraint height, and each part's layers."""

    height: int
    layers: Sequence[Layers]


@dataclass(frozen=True)
class LayoutFormat:
    """A layout as the digits of one little-endian number.

    They are the first part's upper layer in four bytes and the height in one, which is all that a message in one
    part has. Then come both layers of each further part, with one more than the part's size as their radix. The
    first part's lower layer is the rest of the message.
    """

    part_sizes: Sequence[int]

    @property
    def _radices(self) -> list[int]:
        return [2**32, 2**8, *(size + 1 for size in self.part_sizes[1:] for _ in Layers._fields)]

    @property
    def size(self) -> int:
        """The bytes of a packed layout."""
        return math.ceil((math.prod(self._radices) - 1).bit_length() / 8)

    def pack(self, layout: Layout) -> bytes:
        """Return a layout's bytes."""
        first, *others = layout.layers
        digits = [first.upper, layout.height, *(count for layers in others for count in layers)]
        number = 0
        for digit, radix in zip(reversed(digits), reversed(self._radices), strict=True):
            number = number * radix + digit
        return number.to_bytes(self.size, "little")

    def unpack(self, data: bytes, bits: int) -> Layout:
        """Return the layout of a message of this many bits, or raise `MessageError`."""
        number, digits = int.from_bytes(data, "little"), []
        for radix in self._radices:
            number, digit = divmod(number, radix)
            digits.append(digit)
        first_upper, height, *counts = digits
        first = Layers(first_upper, bits - first_upper - sum(counts))
        if height not in trellis.HEIGHTS or first.lower < 0:
            raise MessageError("the header makes no sense")
        return Layout(height, [first, *map(Layers, counts[::2], counts[1::2], strict=True)])
