"""From planes to a JPEG file. Only the scans that hold them are coded again, and every other byte stays."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.dct import as_plane
from stegmeter.core.origins import Coefficients
from stegmeter.errors import ImageError
from stegmeter.files.jpeg import libjpeg
from stegmeter.files.jpeg import segments as markers
from stegmeter.files.jpeg.encoding import EMPTY, KEPT, write_band, write_blocks, write_dc_bits
from stegmeter.files.jpeg.frames import PADDING, Frame, block_order
from stegmeter.files.jpeg.huffman import FIRST_AC_SLOT, HuffmanTable, can_code, optimal_definition
from stegmeter.files.jpeg.layout import MODES, ZIGZAG, Layout, Scan, parse_layout
from stegmeter.files.jpeg.offsets import offset_edits
from stegmeter.files.jpeg.scans import ReadScan, read_scans, restart_interval, slots_in_mcu, token_room, with_padding
from stegmeter.files.jpeg.segments import HEAD_BYTES, Edit, edited, segment_bytes
from stegmeter.files.jpeg.tokens import coded, symbol_counts

Planes = Mapping[int, Coefficients]

_ARITHMETIC_MARKERS = (markers.CONDITIONING, markers.RESTART_INTERVAL, markers.SCAN)


def rewrite(data: bytes, planes: Planes) -> bytes:
    """Return a file with some of its planes, given by index, replaced."""
    layout = parse_layout(data)
    for index, plane in planes.items():
        if plane.values.shape[:2] != layout.frame.blocks(index):
            raise ImageError(f"values of shape {plane.values.shape} do not fit the file that the image came from")
    recode = _arithmetic_edits if layout.frame.is_arithmetic else _huffman_edits
    edits = _quantisation_edits(layout, planes) + recode(layout, planes)
    return edited(data, edits + offset_edits(layout, edits))


def scan_tokens(frame: Frame, scan: Scan, planes: Planes, old: ReadScan | None) -> Array:
    """Return the tokens of a scan with these planes, and with the old scan's other blocks."""
    own = [plane for plane in scan.planes if plane in planes]
    if old is not None and not own:
        return old.tokens
    order = block_order(frame, scan.planes)
    values = _joined([planes[plane].values.reshape(-1, MODES) for plane in own])
    interval = restart_interval(scan, len(order.blocks))
    tokens = token_room(scan, order.blocks.size)
    first, last, lowest_bit, refines = scan.band
    if first > 0:
        return tokens[: write_band(values, scan.ac_slots[0], first, last, lowest_bit, refines, interval, tokens)]
    # A camera's padding blocks hold what it saw, and stay. libjpeg's repeat the block before them, as new ones do.
    padding = EMPTY if old is None or refines else KEPT
    blocks = np.full_like(order.blocks, KEPT)
    first_row = 0
    for plane in own:
        columns = order.members == scan.planes.index(plane)
        numbers = order.blocks[:, columns]
        blocks[:, columns] = np.where(numbers == PADDING, padding, first_row + numbers)
        first_row += planes[plane].values.size // MODES
    kept: tuple[Array, Array] = (
        (np.empty(0, np.int32), np.empty((0, 0, 2), np.int64)) if old is None else (old.tokens, old.spans)
    )
    if refines:
        return tokens[: write_dc_bits(values, blocks, lowest_bit, interval, *kept, tokens)]
    slots = slots_in_mcu(scan, order.members)
    return tokens[: write_blocks(values, blocks, order.members, *slots, last, lowest_bit, interval, *kept, tokens)]


def _joined(parts: list[Array]) -> Array:
    """Return the rows of all parts as one array. It is read-only either way, so that each kernel compiles once."""
    joined = parts[0] if len(parts) == 1 else np.concatenate(parts)
    joined.flags.writeable = False
    return joined


def _quantisation_edits(layout: Layout, planes: Planes) -> list[Edit]:
    """Return the edits for an image that was given other tables than its file's."""
    wanted = [planes[index].table if index in planes else old.steps for index, old in enumerate(layout.tables)]
    edits = set()
    for old, steps in zip(layout.tables, wanted, strict=True):
        if steps.max() > np.iinfo(old.dtype).max:
            raise ImageError(f"the file that the image came from has no room for a quantisation step of {steps.max()}")
        edits.add(Edit(old.start, old.start + len(old.definition), steps.ravel()[ZIGZAG].astype(old.dtype).tobytes()))
    if len(edits) > len(set(layout.tables)):
        raise ImageError("planes that share a quantisation table in their file cannot be given different ones")
    return list(edits)


def _huffman_edits(layout: Layout, planes: Planes) -> list[Edit]:
    old_scans = read_scans(layout)
    tokens = [scan_tokens(layout.frame, scan, planes, old) for scan, old in zip(layout.scans, old_scans, strict=True)]
    successors = _successors(layout.scans, tokens)
    edits = _table_edits(layout, successors)
    for scan, old, new_tokens in zip(layout.scans, old_scans, tokens, strict=True):
        tables = {slot: successors.get(table, table) for slot, table in scan.tables.items()}
        if new_tokens is not old.tokens or tables != scan.tables:
            data = with_padding(layout.frame, scan._replace(tables=tables), coded(new_tokens, tables), old)
            edits.append(Edit(scan.header.end, scan.end, data))
    return edits


def _successors(scans: list[Scan], tokens: list[Array]) -> dict[HuffmanTable, HuffmanTable]:
    """Return a new table for each one that lacks a code. It serves all the scans that the old one served."""
    counts: dict[HuffmanTable, list[Array]] = defaultdict(list)
    for scan, own_tokens in zip(scans, tokens, strict=True):
        own_counts = symbol_counts(own_tokens)
        for slot, table in scan.tables.items():
            counts[table].append(own_counts[slot])
    totals = {table: np.sum(parts, axis=0) for table, parts in counts.items()}
    lacking = [table for table, total in totals.items() if not can_code(table, total)]
    return {table: HuffmanTable(optimal_definition(totals[table])) for table in lacking}


def _table_edits(layout: Layout, successors: dict[HuffmanTable, HuffmanTable]) -> list[Edit]:
    definitions = []
    for old, new in successors.items():
        if old.start is None:
            raise ImageError("its file defines no Huffman tables, and the standard ones cannot code these values")
        definitions.append(Edit(old.start, old.start + len(old.definition), new.definition))
    lengths = []
    for segment in layout.segments:
        growth = sum(edit.growth for edit in definitions if segment.start < edit.start < segment.end)
        if growth:
            length = len(segment.content) + 2 + growth
            lengths.append(Edit(segment.start + 2, segment.start + HEAD_BYTES, length.to_bytes(2)))
    return definitions + lengths


def _arithmetic_edits(layout: Layout, planes: Planes) -> list[Edit]:
    """Have libjpeg code the picture again, in its own order of scans, and put those in place of the old ones."""
    file = libjpeg.opened(layout.bare_picture(layout.scan_data()))
    for index, plane in planes.items():
        file.coef_arrays[index][...] = as_plane(plane.values)
    # jpegio takes these from the first scan, and leaves them uninitialised for a plane that is not in it.
    for scan in layout.scans:
        for index, dc_slot, ac_slot in zip(scan.planes, scan.dc_slots, scan.ac_slots, strict=True):
            if scan.band.first == 0 and not scan.band.refines:
                file.comp_info[index].dc_tbl_no = dc_slot
            if scan.band.last > 0:
                file.comp_info[index].ac_tbl_no = ac_slot - FIRST_AC_SLOT
    new = parse_layout(libjpeg.saved(file))
    scan_data = iter(new.scan_data())
    pieces = []
    for segment in new.segments:
        if segment.marker in _ARITHMETIC_MARKERS:
            pieces.append(segment_bytes(segment.marker, segment.content))
        if segment.marker == markers.SCAN:
            pieces.append(next(scan_data))
    ends = {scan.header.start: scan.end for scan in layout.scans}
    old = [each for each in layout.segments if each.marker in _ARITHMETIC_MARKERS]
    removals = [Edit(each.start, ends.get(each.start, each.end), b"") for each in old]
    # Every quantisation table is defined by the last scan.
    return [*removals[:-1], removals[-1]._replace(replacement=b"".join(pieces))]
