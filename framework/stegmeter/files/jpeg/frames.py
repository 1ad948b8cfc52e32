"""A JPEG's frame header: the size, the planes, and the order in which scans hold their blocks (annex A)."""

import struct
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.errors import ImageError
from stegmeter.files.jpeg.segments import ARITHMETIC, ARITHMETIC_PROGRESSIVE, PROGRESSIVE, damaged
from stegmeter.files.limits import require_size

# In place of the number of a block that lies outside the picture, and only fills the last MCU.
PADDING = -1

_HEADER = struct.Struct(">BHHB")
_FACTORS = range(1, 5)


class Component(NamedTuple):
    """One plane: its identifier, its sampling factors, and the slot of its quantisation table."""

    identifier: int
    across: int
    down: int
    table_slot: int


class Frame(NamedTuple):
    """A frame header."""

    marker: int
    height: int
    width: int
    components: tuple[Component, ...]

    @property
    def is_progressive(self) -> bool:
        """Whether each scan holds only some coefficients, or only some of their bits."""
        return self.marker in (PROGRESSIVE, ARITHMETIC_PROGRESSIVE)

    @property
    def is_arithmetic(self) -> bool:
        """Whether arithmetic coding takes the place of Huffman's."""
        return self.marker in (ARITHMETIC, ARITHMETIC_PROGRESSIVE)

    @property
    def largest_factors(self) -> tuple[int, int]:
        """The blocks in an MCU of the largest plane, down and across."""
        return max(each.down for each in self.components), max(each.across for each in self.components)

    def shape(self, plane: int) -> tuple[int, int]:
        """Return a plane's height and width in samples."""
        down, across = self.largest_factors
        component = self.components[plane]
        return -(-self.height * component.down // down), -(-self.width * component.across // across)

    def blocks(self, plane: int) -> tuple[int, int]:
        """Return a plane's rows and columns of blocks."""
        height, width = self.shape(plane)
        return -(-height // 8), -(-width // 8)

    def content(self) -> bytes:
        """Return the header as a file holds it."""
        planes = (bytes([each.identifier, 16 * each.across + each.down, each.table_slot]) for each in self.components)
        return _HEADER.pack(8, self.height, self.width, len(self.components)) + b"".join(planes)


class BlockOrder(NamedTuple):
    """The blocks of a scan.

    Attributes
    ----------
    members : int32 ``(blocks in an MCU,)``
        Which of the scan's planes each block of an MCU belongs to.
    blocks : int32 ``(MCUs, blocks in an MCU)``
        Each block's number in its plane, row by row, or `PADDING`.
    """

    members: Array
    blocks: Array


@lru_cache(maxsize=64)
def parse_frame(marker: int, content: bytes) -> Frame:
    """Return a frame, or refuse one that is not supported."""
    if len(content) < _HEADER.size:
        raise damaged("its frame header is incomplete")
    bits, height, width, count = _HEADER.unpack_from(content)
    if bits != 8:
        raise ImageError(f"a {bits}-bit JPEG; only 8-bit ones are supported")
    require_size(height, width)
    if count == 4:
        raise ImageError("a CMYK JPEG, which has no luminance plane")
    if count not in (1, 3):
        raise ImageError(f"a JPEG of an unknown colour space, with {count} planes")
    if len(content) != _HEADER.size + 3 * count:
        raise damaged("its frame header has the wrong length")
    fields = struct.iter_unpack("BBB", content[_HEADER.size :])
    components = tuple(Component(name, factors >> 4, factors & 15, slot) for name, factors, slot in fields)
    if any(each.across not in _FACTORS or each.down not in _FACTORS for each in components):
        raise damaged("its sampling factors are impossible")
    return Frame(marker, height, width, components)


@lru_cache(maxsize=8)
def block_order(frame: Frame, planes: tuple[int, ...]) -> BlockOrder:
    """Return the order of the blocks in a scan of these planes."""
    if len(planes) == 1:
        rows, columns = frame.blocks(planes[0])
        return BlockOrder(np.zeros(1, np.int32), np.arange(rows * columns, dtype=np.int32).reshape(-1, 1))
    down, across = frame.largest_factors
    mcu_rows, mcu_columns = -(-frame.height // (8 * down)), -(-frame.width // (8 * across))
    parts = []
    for plane in planes:
        component = frame.components[plane]
        rows, columns = frame.blocks(plane)
        grid = np.full((mcu_rows * component.down, mcu_columns * component.across), PADDING, np.int32)
        grid[:rows, :columns] = np.arange(rows * columns).reshape(rows, columns)
        by_mcu = grid.reshape(mcu_rows, component.down, mcu_columns, component.across).swapaxes(1, 2)
        parts.append(by_mcu.reshape(mcu_rows * mcu_columns, -1))
    members = np.repeat(np.arange(len(planes), dtype=np.int32), [part.shape[1] for part in parts])
    return BlockOrder(members, np.hstack(parts))
