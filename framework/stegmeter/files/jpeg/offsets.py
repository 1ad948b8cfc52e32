"""Metadata that points past the first picture, and must follow when that changes its length."""

import re
import struct
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from stegmeter.files.jpeg import segments as markers
from stegmeter.files.jpeg.layout import Layout
from stegmeter.files.jpeg.segments import HEAD_BYTES, Edit, Segment

_MPF, _EXIF = b"MPF\0", b"Exif\0\0"
# CIPA DC-007: this tag lists the pictures, each with its attributes, length and offset in 16 bytes.
_PICTURE_LIST = 0xB002
_ENTRY_BYTES, _TAG_BYTES = 16, 12
_PICTURE_START = re.compile(rb"\xff\xd8\xff[\xc0-\xfe]")
_MOST_PREVIEWS = 16


class _Distance(NamedTuple):
    """Four bytes at `place`, in struct's byte `order`, that say how far `target` lies from `base`."""

    place: int
    order: str
    base: int
    target: int


def offset_edits(layout: Layout, edits: list[Edit]) -> list[Edit]:
    """Return the edits that keep the file's offsets right after these edits of its first picture."""

    def moved(position: int) -> int:
        return position + sum(edit.growth for edit in edits if edit.end <= position)

    distances: list[_Distance] = []
    for segment in layout.segments:
        if segment.marker == markers.MULTI_PICTURE and segment.content.startswith(_MPF):
            distances += _picture_list(segment, layout.segments[-1].end)
        elif segment.marker == markers.EXIF and segment.content.startswith(_EXIF):
            distances += _previews(segment, layout)
    return [
        Edit(place, place + 4, struct.pack(f"{order}I", (moved(target) - moved(base)) % 2**32))
        for place, order, base, target in distances
    ]


def _byte_order(tiff: bytes) -> str:
    return "<" if tiff.startswith(b"II") else ">"


def _picture_list(segment: Segment, picture_end: int) -> Iterator[_Distance]:
    """Yield the first picture's length and the others' offsets. An index that cannot be read stays as it is."""
    tiff, base = segment.content[len(_MPF) :], segment.start + HEAD_BYTES + len(_MPF)
    order = _byte_order(tiff)
    try:
        (directory,) = struct.unpack_from(f"{order}I", tiff, 4)
        (count,) = struct.unpack_from(f"{order}H", tiff, directory)
        for index in range(count):
            tag, _, size, start = struct.unpack_from(f"{order}HHII", tiff, directory + 2 + index * _TAG_BYTES)
            if tag != _PICTURE_LIST:
                continue
            for entry in range(start, start + size, _ENTRY_BYTES):
                length, offset = struct.unpack_from(f"{order}II", tiff, entry + 4)
                if offset:
                    yield _Distance(base + entry + 8, order, base, base + offset)
                elif length and entry == start:
                    # Writers often get this length a little wrong, and it stays wrong by as much.
                    yield _Distance(base + entry + 4, order, picture_end - length, picture_end)
    except struct.error:
        return


def _previews(segment: Segment, layout: Layout) -> Iterator[_Distance]:
    """Yield the Exif fields that hold the offset of a later picture, from the Exif header or the file's start.

    Each maker has a tag of its own for a preview, so they are found by their value.
    """
    tiff, base = segment.content[len(_EXIF) :], segment.start + HEAD_BYTES + len(_EXIF)
    order = _byte_order(tiff)
    for picture in islice(_PICTURE_START.finditer(layout.data, layout.segments[-1].end), _MOST_PREVIEWS):
        for origin in base, 0:
            # A tag of one unsigned long: its type, its count and its value.
            field = struct.pack(f"{order}HII", 4, 1, picture.start() - origin)
            for found in re.finditer(re.escape(field), tiff):
                yield _Distance(base + found.end() - 4, order, origin, picture.start())
