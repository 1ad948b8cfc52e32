"""Where a JPEG file keeps what: its frame, its tables and its scans."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.colour import PLANES
from stegmeter.errors import ImageError
from stegmeter.files.jpeg import segments as markers
from stegmeter.files.jpeg.frames import Frame, parse_frame
from stegmeter.files.jpeg.huffman import FIRST_AC_SLOT, HuffmanTable, defined_tables, standard_tables
from stegmeter.files.jpeg.segments import HEAD_BYTES, Segment, damaged, find_segments, segment_bytes

MODES = 64
# The mode, numbered row by row, at each place of the zigzag order (figure A.6).
ZIGZAG = np.array(
    sorted(range(MODES), key=lambda m: (m // 8 + m % 8, m // 8 if (m // 8 + m % 8) % 2 else m % 8)), np.int32
)

_ALL_MODES = 2**MODES - 1
_LOWEST_BIT_LIMIT = 13
_CODING_MARKERS = {
    *markers.DCT_FRAMES,
    markers.HUFFMAN_TABLES,
    markers.CONDITIONING,
    markers.QUANTISATION_TABLES,
    markers.RESTART_INTERVAL,
}


class QuantisationTable(NamedTuple):
    """A table's steps in zigzag order, of one or two bytes each, and their place in the file."""

    definition: bytes
    start: int

    @property
    def dtype(self) -> str:
        """How a step is stored."""
        return f">u{len(self.definition) // MODES}"

    @property
    def steps(self) -> Array:
        """The table as ``(8, 8)``."""
        steps = np.empty(MODES, np.int32)
        steps[ZIGZAG] = np.frombuffer(self.definition, self.dtype)
        return steps.reshape(8, 8)


class Band(NamedTuple):
    """What a scan holds of each block: these places of the zigzag order, down to a bit or that bit alone."""

    first: int = 0
    last: int = MODES - 1
    lowest_bit: int = 0
    refines: bool = False


class Scan(NamedTuple):
    """A scan's header with the tables in force, by slot. Its data lies between the header and `end`."""

    header: Segment
    end: int
    planes: tuple[int, ...]
    dc_slots: tuple[int, ...]
    ac_slots: tuple[int, ...]
    band: Band
    tables: dict[int, HuffmanTable]
    mcus_between_restarts: int


class Layout(NamedTuple):
    """The first picture of a file. `tables` has the quantisation table of each plane."""

    data: bytes
    segments: list[Segment]
    frame: Frame
    tables: list[QuantisationTable]
    scans: list[Scan]

    def scan_data(self) -> list[bytes]:
        """Return the coded data of each scan."""
        scans = [self.data[scan.header.end : scan.end] for scan in self.scans]
        return list(map(_without_final_zeros, scans)) if self.frame.is_arithmetic else scans

    def bare_picture(self, scan_data: Sequence[bytes], planes: int = PLANES) -> bytes:
        """Return a file of this data without metadata, stray bytes, or anything else that libjpeg warns of.

        It has only the scans that the first so many planes need.
        """
        pieces = [markers.SIGNATURE]
        scans = zip(self.scans, scan_data, strict=True)
        for segment in self.segments:
            if segment.marker in _CODING_MARKERS:
                pieces.append(self.data[segment.start : segment.end])
            elif segment.marker == markers.SCAN:
                scan, data = next(scans)
                if min(scan.planes) >= planes:
                    continue
                # A sequential scan holds everything, whatever its last three bytes say. Some phones write zeros.
                content = segment.content if self.frame.is_progressive else segment.content[:-3] + markers.WHOLE_BAND
                pieces += [segment_bytes(markers.SCAN, content), data]
        return b"".join([*pieces, markers.END_MARKER])


def parse_layout(data: bytes) -> Layout:
    """Return a file's layout. Refuse a kind of JPEG that is not supported, and one that lacks a part."""
    segments = find_segments(data)
    frame = _frame(segments)
    if segments[-1].marker != markers.END:
        raise damaged("it has no end marker")
    if _is_rgb(frame, segments):
        raise ImageError("a JPEG stored as RGB, which has no luminance plane")
    huffman_tables = dict(standard_tables())
    table_in_slot: dict[int, QuantisationTable] = {}
    table_of_plane: dict[int, QuantisationTable] = {}
    scans = []
    restarts = 0
    for index, segment in enumerate(segments):
        if segment.marker == markers.HUFFMAN_TABLES:
            huffman_tables.update(defined_tables(segment))
        elif segment.marker == markers.QUANTISATION_TABLES:
            table_in_slot.update(_quantisation_tables(segment))
        elif segment.marker == markers.RESTART_INTERVAL:
            restarts = int.from_bytes(segment.content[:2])
        elif segment.marker == markers.SCAN:
            scan = _scan(frame, segment, segments[index + 1].start, huffman_tables, restarts)
            scans.append(scan)
            # A plane takes the table that its slot holds at its first scan.
            for plane in scan.planes:
                if frame.components[plane].table_slot not in table_in_slot:
                    raise damaged("a quantisation table is missing")
                table_of_plane.setdefault(plane, table_in_slot[frame.components[plane].table_slot])
    for plane in range(len(frame.components)):
        _require_every_bit([scan.band for scan in scans if plane in scan.planes])
    return Layout(data, segments, frame, [table for _, table in sorted(table_of_plane.items())], scans)


def _without_final_zeros(data: bytes) -> bytes:
    """Cut off padding, as an arithmetic decoder reads zeros past the end anyway. A zero after 0xFF is stuffing."""
    kept = len(data.rstrip(b"\0"))
    return data[: kept + 1] if data.endswith(b"\xff", 0, kept) else data[:kept]


def _frame(segments: list[Segment]) -> Frame:
    for segment in segments:
        if segment.marker in markers.OTHER_FRAMES:
            raise ImageError("a lossless or hierarchical JPEG, which has no plain DCT coefficients")
        if segment.marker in markers.DCT_FRAMES:
            return parse_frame(segment.marker, segment.content)
    raise damaged("its header is incomplete")


def _is_rgb(frame: Frame, segments: list[Segment]) -> bool:
    """Tell as libjpeg does: by a JFIF segment, else by Adobe's, else by the planes' identifiers."""
    if len(frame.components) == 1:
        return False
    if any(each.marker == markers.JFIF and each.content.startswith(b"JFIF\0") for each in segments):
        return False
    for segment in segments:
        if segment.marker == markers.ADOBE and segment.content.startswith(b"Adobe"):
            return segment.content[11:12] == b"\0"
    return bytes(component.identifier for component in frame.components) == b"RGB"


def _quantisation_tables(segment: Segment) -> Iterator[tuple[int, QuantisationTable]]:
    content, position = segment.content, 0
    while position < len(content):
        precision, slot = divmod(content[position], 16)
        start = position + 1
        position = start + (2 * MODES if precision else MODES)
        if position > len(content):
            raise damaged("a quantisation table is incomplete")
        yield slot, QuantisationTable(content[start:position], segment.start + HEAD_BYTES + start)


def _scan(frame: Frame, header: Segment, end: int, tables: dict[int, HuffmanTable], restarts: int) -> Scan:
    content = header.content
    if not content or not content[0] or len(content) != 2 * content[0] + 4:
        raise damaged("a scan header is malformed")
    planes: list[int] = []
    for identifier in content[1:-3:2]:
        # Some encoders give all planes one identifier.
        named = [plane for plane, each in enumerate(frame.components) if each.identifier == identifier]
        unused = [plane for plane in named if plane not in planes]
        if not unused:
            raise damaged("a scan names a plane that the frame lacks")
        planes.append(unused[0])
    band = _band(content[-3:], len(planes)) if frame.is_progressive else Band()
    dc_slots = tuple(selector >> 4 for selector in content[2:-3:2])
    ac_slots = tuple(FIRST_AC_SLOT + (selector & 15) for selector in content[2:-3:2])
    used: list[int] = []
    if not frame.is_arithmetic:
        if band.first == 0 and not band.refines:
            used += dc_slots
        if band.last > 0:
            used += ac_slots
    if not tables.keys() >= set(used):
        raise damaged("a Huffman table is missing")
    return Scan(header, end, tuple(planes), dc_slots, ac_slots, band, {slot: tables[slot] for slot in used}, restarts)


def _band(parameters: bytes, planes: int) -> Band:
    first, last, bits = parameters
    previous_bit, lowest_bit = divmod(bits, 16)
    is_dc = first == last == 0
    is_ac = 0 < first <= last < MODES and planes == 1
    if not (is_dc or is_ac) or previous_bit not in (0, lowest_bit + 1) or lowest_bit > _LOWEST_BIT_LIMIT:
        raise damaged("a progressive scan has impossible parameters")
    return Band(first, last, lowest_bit, refines=previous_bit > 0)


def _require_every_bit(bands: list[Band]) -> None:
    """Refuse a plane unless its scans bring each bit of each mode once. A file cut between scans looks whole."""
    # Sets of modes, as bit masks: all that have begun, and those that are known down to each bit.
    begun = 0
    known_to = [0] * (_LOWEST_BIT_LIMIT + 2)
    for band in bands:
        modes = 2 ** (band.last + 1) - 2**band.first
        ready = known_to[band.lowest_bit + 1] if band.refines else ~begun
        if modes & ~ready:
            raise damaged("its scans are out of order")
        begun |= modes
        known_to[band.lowest_bit + 1] &= ~modes
        known_to[band.lowest_bit] |= modes
    if known_to[0] != _ALL_MODES:
        raise damaged("some of its scans are missing")
