"""Reading Huffman-coded scans as tokens, which also tells padding from damage."""

import re
from typing import NamedTuple

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.files.jpeg.decoding import lookup, read_band, read_bits, read_blocks, unstuff
from stegmeter.files.jpeg.frames import Frame, block_order
from stegmeter.files.jpeg.layout import Layout, Scan
from stegmeter.files.jpeg.segments import damaged
from stegmeter.files.jpeg.tokens import KEY_SHIFT, RESTART

# A kernel looks for the end of the data once in each block, and no block is longer than this.
_SLACK_BYTES = 512
# So many zero bytes in a row are a hole, and not the end of a picture.
_HOLE = bytes(8)
_SURPLUS_RESTART = re.compile(rb"\xff+[\xd0-\xd7]\xff*\Z")


class ReadScan(NamedTuple):
    """A scan's content.

    Attributes
    ----------
    spans : int64 ``(MCUs, blocks in an MCU, 2)``
        In a scan with DC coefficients, where each block's tokens begin and end.
    padding : bytes
        What the file holds between the last block and the next marker.
    has_leftovers : bool
        Whether picture data, and not just padding, follows the last block of the scan or of a restart interval.
    """

    tokens: Array
    spans: Array
    padding: bytes
    has_leftovers: bool


def read_scans(layout: Layout) -> list[ReadScan]:
    """Return the content of each scan, or refuse a file whose picture data cannot be decoded."""
    frame = layout.frame
    nonzero = [np.zeros(np.prod(frame.blocks(plane)), np.int64) for plane in range(len(frame.components))]
    pairs = zip(layout.scans, layout.scan_data(), strict=True)
    return [_Reader(frame, scan, data, nonzero[scan.planes[0]]).read() for scan, data in pairs]


def with_padding(frame: Frame, scan: Scan, data: bytes, old: ReadScan) -> bytes:
    """Return a scan's new data with its old padding, unless that would now pass for damage, as noise rarely does."""
    if old.has_leftovers or not old.padding:
        return data
    padded = data + old.padding
    if scan.band.first == 0 and _Reader(frame, scan, padded, np.empty(0, np.int64)).read().has_leftovers:
        return data
    return padded


def token_room(scan: Scan, blocks: int) -> Array:
    """Return an array that holds any tokens of a scan: one for a coefficient, or two to refine it, and a few more."""
    for_coefficients = (scan.band.last - scan.band.first + 1) * (2 if scan.band.refines else 1)
    return np.empty(blocks * (for_coefficients + 4), np.int32)


def restart_interval(scan: Scan, mcus: int) -> int:
    """Return the number of MCUs from one restart to the next."""
    return scan.mcus_between_restarts if scan.mcus_between_restarts else mcus


def slots_in_mcu(scan: Scan, members: Array) -> tuple[Array, Array]:
    """Return the slots of the DC and the AC table of each block in an MCU."""
    return np.array(scan.dc_slots)[members], np.array(scan.ac_slots)[members]


class _Reader:
    def __init__(self, frame: Frame, scan: Scan, data: bytes, nonzero: Array) -> None:
        self.scan, self.data, self.nonzero = scan, data, nonzero
        order = block_order(frame, scan.planes)
        self.mcus = len(order.blocks)
        self.interval = restart_interval(scan, self.mcus)
        self.slots = slots_in_mcu(scan, order.members)
        self.lookup = lookup(tuple((slot, table.definition) for slot, table in scan.tables.items()))
        self.tokens = token_room(scan, order.blocks.size)
        self.spans = np.empty((*order.blocks.shape, 2), np.int64)
        intervals = -(-self.mcus // self.interval)
        # Some cameras also put a restart marker after the last interval.
        ends = np.zeros(intervals + 1, np.int64)
        self.plain = np.zeros(len(data) // 4 * 4 + _SLACK_BYTES, np.uint8)
        found = unstuff(np.frombuffer(data, np.uint8), self.plain, ends)
        if found < intervals or ends[intervals] > ends[intervals - 1]:
            raise damaged("its restart markers are out of step")
        self.ends: list[int] = ends[:intervals].tolist()
        self.words = self.plain.view(">u4").astype(np.uint32)

    def read(self) -> ReadScan:
        start = size = position = 0
        has_leftovers = False
        for first_mcu, end in zip(range(0, self.mcus, self.interval), self.ends, strict=True):
            if first_mcu:
                self.tokens[size] = RESTART << KEY_SHIFT
                size += 1
            position, size = self._read_interval(slice(first_mcu, first_mcu + self.interval), 8 * start, 8 * end, size)
            if position > 8 * end:
                raise damaged("its picture data is garbled, or ends early")
            if position <= 8 * (end - 1) and not self._is_padding(position, end):
                has_leftovers = True
            start = end
        return ReadScan(self.tokens[:size], self.spans, self._stored_from(-(-position // 8)), has_leftovers)

    def _read_interval(self, mcus: slice, position: int, limit: int, size: int) -> tuple[int, int]:
        source = self.words, position, limit
        first, last, _, refines = self.scan.band
        spans = self.spans[mcus]
        if first > 0:
            slot = self.scan.ac_slots[0]
            return read_band(*source, self.lookup, slot, first, last, refines, self.nonzero[mcus], self.tokens, size)
        if refines:
            blocks = np.arange(spans.size // 2).reshape(*spans.shape[:2], 1)
            spans[...] = size + blocks + [0, 1]
            return read_bits(*source, blocks.size, self.tokens, size)
        return read_blocks(*source, self.lookup, *self.slots, last, self.tokens, size, spans)

    def _is_padding(self, position: int, end: int) -> bool:
        """Tell whether the bytes after the last block were put there, or are left over because damage added blocks.

        An encoder fills its last byte with ones. And Huffman codes fall back into step soon after damage, so
        what damage leaves over is whole MCUs, which end in such a byte.
        """
        used = -(-position // 8)
        if self.plain[max(used - len(_HOLE), 0) : used].tobytes() == _HOLE:
            return False
        if not self.plain[used:end].any():
            return self._is_filled_with_ones(position) or self._spare_bits(position) == 0
        if not self._is_filled_with_ones(position):
            return False
        # The MCUs of other scans cannot be read without the blocks that they belong to.
        if self.scan.band.first > 0 or self.scan.band.refines:
            return False
        return not any(self._ends_like_a_scan(position, end, first) for first in range(self.spans.shape[1]))

    def _ends_like_a_scan(self, position: int, end: int, first_block: int) -> bool:
        """Tell whether the rest of an interval, if it starts at this block of an MCU, ends with a whole MCU."""
        tokens = token_room(self.scan, self.spans.shape[1])
        while position <= 8 * (end - 1):
            dc_slots, ac_slots = (each[first_block:] for each in self.slots)
            spans = np.empty((1, len(dc_slots), 2), np.int64)
            source = self.words, position, 8 * end
            position, _ = read_blocks(*source, self.lookup, dc_slots, ac_slots, self.scan.band.last, tokens, 0, spans)
            first_block = 0
        return position <= 8 * end and self._is_filled_with_ones(position)

    def _is_filled_with_ones(self, position: int) -> bool:
        return self._spare_bits(position) == (1 << (-position % 8)) - 1

    def _spare_bits(self, position: int) -> int:
        """Return the bits from a position to the end of its byte."""
        return int(self.plain[position // 8]) % (1 << (-position % 8))

    def _stored_from(self, used: int) -> bytes:
        """Return the scan's bytes, as the file has them, that come after so many plain ones."""
        surplus = _SURPLUS_RESTART.search(self.data, max(len(self.data) - _SLACK_BYTES, 0))
        end = surplus.start() if surplus else len(self.data.rstrip(b"\xff"))
        padding = self.plain[used : self.ends[-1]].tobytes().replace(b"\xff", b"\xff\x00")
        return padding + self.data[end:]
