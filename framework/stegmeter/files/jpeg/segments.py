"""A JPEG file as a list of marker segments (annex B)."""

import re
from typing import NamedTuple

from stegmeter.errors import ImageError

SIGNATURE = b"\xff\xd8"
END_MARKER = b"\xff\xd9"

BASELINE, EXTENDED, PROGRESSIVE, ARITHMETIC, ARITHMETIC_PROGRESSIVE = 0xC0, 0xC1, 0xC2, 0xC9, 0xCA
HUFFMAN_TABLES, CONDITIONING, END, SCAN, QUANTISATION_TABLES, RESTART_INTERVAL = 0xC4, 0xCC, 0xD9, 0xDA, 0xDB, 0xDD
JFIF, EXIF, MULTI_PICTURE, ADOBE = 0xE0, 0xE1, 0xE2, 0xEE

DCT_FRAMES = {BASELINE, EXTENDED, PROGRESSIVE, ARITHMETIC, ARITHMETIC_PROGRESSIVE}
OTHER_FRAMES = {0xC3, 0xC5, 0xC6, 0xC7, 0xCB, 0xCD, 0xCE, 0xCF}

# The marker and the length that come before a segment's content.
HEAD_BYTES = 4

# The last three bytes of a sequential scan's header: modes 0 to 63, with all their bits.
WHOLE_BAND = b"\x00\x3f\x00"

# What follows 0xFF otherwise is stuffing, filling, or a marker that stands alone.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")


class Segment(NamedTuple):
    """A marker with its content, and where they lie in the file."""

    marker: int
    content: bytes
    start: int
    end: int


class Edit(NamedTuple):
    """Bytes that take the place of a stretch of a file."""

    start: int
    end: int
    replacement: bytes

    @property
    def growth(self) -> int:
        """How much longer the file gets."""
        return len(self.replacement) - (self.end - self.start)


def damaged(cause: object) -> ImageError:
    """Return the error for a file that is not whole."""
    return ImageError(f"a truncated or damaged JPEG ({cause})")


def find_segments(data: bytes) -> list[Segment]:
    """Return the segments up to the first picture's end marker, if it has one. Stray bytes are passed over."""
    segments = []
    position = len(SIGNATURE)
    while found := _MARKER.search(data, position):
        start = found.start()
        marker = data[start + 1]
        if marker == END:
            segments.append(Segment(END, b"", start, found.end()))
            break
        position = found.end() + max(int.from_bytes(data[start + 2 : start + HEAD_BYTES]), 2)
        if position > len(data):
            break
        segments.append(Segment(marker, data[start + HEAD_BYTES : position], start, position))
    return segments


def segment_bytes(marker: int, content: bytes) -> bytes:
    """Return a segment as a file holds it."""
    return bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2) + content


def edited(data: bytes, edits: list[Edit]) -> bytes:
    """Return the data after edits that do not overlap."""
    pieces = []
    position = 0
    for edit in sorted(edits):
        pieces += [data[position : edit.start], edit.replacement]
        position = edit.end
    return b"".join([*pieces, data[position:]])
