"""PBM, PGM and PPM files."""

import re
from typing import Any

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.errors import ImageError
from stegmeter.files.limits import require_size
from stegmeter.files.lossless.base import UNREADABLE, LosslessFile, decoded, decoding
from stegmeter.files.lossless.rasters import DEEP_WHITE, WHITE, Raster, raster_of, require_known_depth

_COMMENT = rb"#[^\r\n]*+[\r\n]"
_NUMBER = rb"(?:\s|" + _COMMENT + rb")++(\d{1,10})"
_HEADER = re.compile(rb"P([2356])" + 3 * _NUMBER + rb"(?:" + _COMMENT + rb"|\s)")


class Pnm(LosslessFile):
    """Pillow cuts deep colour samples to 8 bits and hides the stated maximum, so it reads only bitmaps here."""

    format = "PPM"
    signatures = (b"P1", b"P2", b"P3", b"P4", b"P5", b"P6", b"Pf")

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._start, self._end = 0, len(data)
        if data.startswith((b"P1", b"P4", b"Pf")):
            self.raster, self.is_rewritable = raster_of(decoded(data, self.format)), False
            return
        header = _HEADER.match(data)
        if header is None:
            raise ImageError(UNREADABLE)
        kind, width, height, white = map(int, header.groups())
        require_size(height, width)
        if not 0 < white <= DEEP_WHITE:
            raise ImageError(f"a damaged image: its maximum is {white}")
        is_colour, self._is_text = kind in (3, 6), kind in (2, 3)
        self.sample_bits = 8 if white <= WHITE else 16
        self.is_rewritable = white >= WHITE
        self._start = header.end()
        samples = self._samples(height * width * (3 if is_colour else 1))
        self.raster = Raster(samples.reshape(height, width, -1), is_colour, white)
        if white == DEEP_WHITE:
            require_known_depth(self.raster)

    @property
    def _stored_type(self) -> str:
        return f">u{self.sample_bits // 8}"

    def _samples(self, count: int) -> Array:
        if self._is_text:
            numbers = re.sub(_COMMENT, b" ", self.data[self._start :]).split()[:count]
            with decoding():
                samples = np.array([int(number) for number in numbers], self._stored_type)
        else:
            self._end = self._start + count * self.sample_bits // 8
            available = (len(self.data) - self._start) * 8 // self.sample_bits
            samples = np.frombuffer(self.data, self._stored_type, min(count, available), self._start)
        if len(samples) < count:
            raise ImageError(f"a truncated or damaged image (it has {len(samples):,} of {count:,} samples)")
        return samples.astype(f"u{self.sample_bits // 8}", copy=False)

    def with_samples(self, samples: Array) -> bytes:
        if not self._is_text:
            stored = np.ascontiguousarray(samples, self._stored_type)
            return b"".join([self.data[: self._start], stored.data, self.data[self._end :]])
        numbers = (b"%d" % sample for sample in samples.ravel().tolist())

        def replaced(found: re.Match[bytes]) -> bytes:
            return found[0] if found[0].startswith(b"#") else next(numbers, found[0])

        return self.data[: self._start] + re.sub(_COMMENT + rb"|\d+", replaced, self.data[self._start :])

    def bound_content(self) -> list[str]:
        found = {"comments": b"#" in self.data[: self._start], "trailing data": self.data[self._end :].strip()}
        return [name for name, is_there in found.items() if is_there]

    def portable_metadata(self) -> dict[str, Any]:
        return {}
