"""PNG files. No library writes new pixels among a file's own chunks, so that is done here."""

import struct
import zlib
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.errors import ImageError
from stegmeter.files.lossless.base import LosslessFile, decoding, opened
from stegmeter.files.lossless.rasters import DEEP_WHITE, Raster, raster_of, require_known_depth

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_DEPTH, _COLOUR_TYPE, _INTERLACE = 8, 9, 12
_HAS_COLOUR, _PALETTE = 2, 3
_COLOUR_TYPE_OF_CHANNELS = {1: 0, 2: 4, 3: 2, 4: 6}
# Each pass of an interlaced picture: its first row and column, and its steps down and across.
_ADAM7 = ((0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1))
# The level that each of the four hints in a stream's header usually stands for.
_LEVELS = (1, 3, 6, 9)
_NO_FILTER, _SUB, _UP, _AVERAGE, _PAETH = range(5)
_PORTABLE = {b"IHDR", b"PLTE", b"IDAT", b"IEND", b"iCCP", b"eXIf", b"pHYs"}
_NAMES = {b"tEXt": "text", b"zTXt": "text", b"iTXt": "text", b"gAMA": "gamma", b"acTL": "animation"}


class _Chunk(NamedTuple):
    kind: bytes
    content: bytes

    def stored(self) -> bytes:
        return struct.pack(">I4s", len(self.content), self.kind) + self.content + self._checksum()

    def _checksum(self) -> bytes:
        return zlib.crc32(self.content, zlib.crc32(self.kind)).to_bytes(4)


class _Parts(NamedTuple):
    chunks: list[_Chunk]
    trailer: bytes


class Png(LosslessFile):
    """A stego keeps the other chunks, the interlacing, each row's filter and the length of the data chunks."""

    format = "PNG"
    signatures = (_SIGNATURE,)

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        picture = opened(data, self.format)
        self._header = self._content(b"IHDR")
        if self._header[_DEPTH] == 16:
            self.raster, self.sample_bits = self._deep_raster(), 16
            return
        with decoding():
            picture.load()
        self.raster = raster_of(picture)

    @cached_property
    def _parts(self) -> _Parts:
        chunks: list[_Chunk] = []
        position = len(_SIGNATURE)
        while not chunks or chunks[-1].kind != b"IEND":
            end = position + 8 + int.from_bytes(self.data[position : position + 4])
            if end > len(self.data):
                break
            chunks.append(_Chunk(self.data[position + 4 : position + 8], self.data[position + 8 : end]))
            position = end + 4
        return _Parts(chunks, self.data[position:])

    def _content(self, kind: bytes) -> bytes:
        return b"".join(chunk.content for chunk in self._parts.chunks if chunk.kind == kind)

    def _deep_raster(self) -> Raster:
        import imagecodecs  # Pillow cuts deep colour samples to 8 bits.

        # Without the other chunks, a transparent colour does not become a channel.
        bare = _SIGNATURE + b"".join(_Chunk(kind, self._content(kind)).stored() for kind in (b"IHDR", b"IDAT", b"IEND"))
        with decoding():
            samples = np.atleast_3d(imagecodecs.png_decode(bare))
        raster = Raster(samples, bool(self._header[_COLOUR_TYPE] & _HAS_COLOUR), DEEP_WHITE)
        stated_bits = max(self._content(b"sBIT")[: raster.shown.shape[2]], default=0)
        if not 0 < stated_bits <= 16:
            return require_known_depth(raster)
        if stated_bits == 16 or raster.shown.max() >= 2**stated_bits:
            return raster
        # The standard wants such samples scaled up. These were not if their lowest bits tell them apart.
        distinct = np.unique(raster.shown)
        if stated_bits >= 8 and len(np.unique(distinct >> (16 - stated_bits))) < len(distinct):
            return Raster(samples, raster.is_colour, 2**stated_bits - 1)
        return require_known_depth(raster)

    @property
    def _is_expanded(self) -> bool:
        """Whether the file stores palette indices or fewer than 8 bits, which cannot hold a stego."""
        return self._header[_COLOUR_TYPE] == _PALETTE or self._header[_DEPTH] < 8

    def with_samples(self, samples: Array) -> bytes:
        chunks = self._expanded_chunks() if self._is_expanded else self._parts.chunks
        self._require_same_transparency(samples, chunks)
        old = [index for index, chunk in enumerate(chunks) if chunk.kind == b"IDAT"]
        stream = self._compressed(samples)
        length = max(len(chunks[index].content) for index in old) if len(old) > 1 else len(stream)
        new = [_Chunk(b"IDAT", stream[start : start + length]) for start in range(0, len(stream), length)]
        stored = (chunk.stored() for chunk in chunks[: old[0]] + new + chunks[old[-1] + 1 :])
        return b"".join([_SIGNATURE, *stored, self._parts.trailer])

    def _require_same_transparency(self, samples: Array, chunks: list[_Chunk]) -> None:
        for chunk in chunks:
            if chunk.kind == b"tRNS" and len(chunk.content) == 2 * samples.shape[2]:
                colour = np.frombuffer(chunk.content, ">u2")
                if ((samples == colour).all(axis=2) != (self.raster.samples == colour).all(axis=2)).any():
                    raise ImageError(
                        "one of its colours stands for transparency, and the changes would show; "
                        "save the cover with an alpha channel"
                    )

    def _expanded_chunks(self) -> list[_Chunk]:
        """Return the chunks of this picture with 8 bits for each channel."""
        if self._content(b"acTL"):
            raise ImageError("an animation with a palette or under 8 bits, whose other frames cannot be kept")
        channels = self.raster.samples.shape[2]
        header = bytearray(self._header)
        header[_DEPTH], header[_COLOUR_TYPE] = 8, _COLOUR_TYPE_OF_CHANNELS[channels]
        has_palette = self._header[_COLOUR_TYPE] == _PALETTE
        chunks = []
        for kind, content in self._parts.chunks:
            if kind == b"IHDR":
                chunks.append(_Chunk(kind, bytes(header)))
            elif kind == b"bKGD" or (kind == b"tRNS" and not has_palette):
                chunks.append(_Chunk(kind, self._expanded_colour(int.from_bytes(content))))
            # The others describe the palette or the bits that it had.
            elif kind not in (b"PLTE", b"tRNS", b"hIST", b"sBIT"):
                chunks.append(_Chunk(kind, content))
        return chunks

    def _expanded_colour(self, stored: int) -> bytes:
        if self._header[_COLOUR_TYPE] == _PALETTE:
            levels = list(self._content(b"PLTE")[3 * stored :][: self.raster.shown.shape[2]])
        else:
            levels = [min(stored * 255 // (2 ** self._header[_DEPTH] - 1), 255)]
        return b"".join(level.to_bytes(2) for level in levels)

    def _compressed(self, samples: Array) -> bytes:
        import imagecodecs  # Its libdeflate is several times faster than zlib.

        old_stream = self._content(b"IDAT")
        stored = samples.astype(f">u{samples.itemsize}")
        passes = [stored]
        if self._header[_INTERLACE]:
            passes = [stored[top::down, left::across] for top, left, down, across in _ADAM7]
        rows = [np.ascontiguousarray(part).view(np.uint8).reshape(len(part), -1) for part in passes]
        size = sum(part.size + len(part) for part in rows)
        old_rows = bytes([_PAETH]) * size if self._is_expanded else zlib.decompressobj().decompress(old_stream, size)
        filtered = bytearray()
        for part in rows:
            filters = np.frombuffer(old_rows, np.uint8)[len(filtered) :: 1 + part.shape[1]][: len(part)]
            filtered += _filtered(part, filters, samples.shape[2] * samples.itemsize).tobytes()
        return bytes(imagecodecs.deflate_encode(filtered, level=_LEVELS[old_stream[1] >> 6]))

    def bound_content(self) -> list[str]:
        kinds = {chunk.kind for chunk in self._parts.chunks} - _PORTABLE
        if self.raster.has_other_channels:
            kinds.discard(b"tRNS")
        names = {_NAMES.get(kind, f"{kind.decode('latin-1')} chunk") for kind in kinds}
        return sorted(names | {"trailing data"} if self._parts.trailer else names)


def _filtered(rows: Array, filters: Array, pixel_bytes: int) -> Array:
    """Return each row's filter type, followed by its bytes less what that filter predicts."""
    padded = np.pad(rows, [(1, 0), (pixel_bytes, 0)]).astype(np.int16)
    filtered = np.column_stack([filters, rows])
    for kind in set(filters.tolist()) - {_NO_FILTER}:
        chosen = np.flatnonzero(filters == kind)
        previous = padded[chosen]
        left, above, corner = padded[chosen + 1, :-pixel_bytes], previous[:, pixel_bytes:], previous[:, :-pixel_bytes]
        filtered[chosen, 1:] -= _prediction(kind, left, above, corner).astype(np.uint8)
    return filtered


def _prediction(kind: int, left: Array, above: Array, corner: Array) -> Array:
    if kind == _SUB:
        return left
    if kind == _UP:
        return above
    if kind == _AVERAGE:
        return np.asarray((left + above) >> 1)
    to_left, to_above, to_corner = abs(above - corner), abs(left - corner), abs(left + above - 2 * corner)
    return np.where(to_left <= np.minimum(to_above, to_corner), left, np.where(to_above <= to_corner, above, corner))
