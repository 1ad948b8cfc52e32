"""Image files that carry real messages, and keep all else that they hold."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from stegmeter.core.images import Image, Jpeg, Pixels
from stegmeter.files.images import is_jpeg, naming, read_file, require_jpeg_name
from stegmeter.files.jpeg.reading import parse_jpeg
from stegmeter.files.lossless.base import LosslessFile
from stegmeter.files.lossless.formats import lossless_format, parse_lossless, rewritable

# Changing luma would need all three channels, and clipping one of them would then spoil it.
_GREEN = 1


class Carrier(ABC):
    """A file with the plane that carries a message: a JPEG's luminance, grey pixels, or the green channel."""

    @staticmethod
    def read(path: Path) -> Carrier:
        """Read a file."""
        with naming(path):
            return Carrier.parse(read_file(path), path.name)

    @staticmethod
    def parse(data: bytes, name: str) -> Carrier:
        """Read a file's bytes."""
        return _JpegCarrier(parse_jpeg(data, name)) if is_jpeg(data) else _LosslessCarrier(parse_lossless(data), name)

    @property
    @abstractmethod
    def image(self) -> Image:
        """The plane."""

    @abstractmethod
    def ready_for(self, path: Path) -> Carrier:
        """Return this file in the format that a name asks for, or in its own if the name has no suffix."""

    @abstractmethod
    def file_with(self, stego: Image) -> bytes:
        """Return the bytes of a file that is ready, with its plane replaced."""


@dataclass(frozen=True)
class _JpegCarrier(Carrier):
    luminance: Jpeg

    @property
    def image(self) -> Image:
        return self.luminance

    def ready_for(self, path: Path) -> Carrier:
        require_jpeg_name(self.luminance.name, path)
        return self

    def file_with(self, stego: Image) -> bytes:
        return self.luminance.with_values(stego.values).container


@dataclass(frozen=True)
class _LosslessCarrier(Carrier):
    file: LosslessFile
    name: str

    @property
    def _channel(self) -> int:
        return _GREEN if self.file.raster.is_colour else 0

    @cached_property
    def image(self) -> Image:
        return Pixels(self.file.raster.levels[..., self._channel], name=self.name)

    def ready_for(self, path: Path) -> Carrier:
        format = lossless_format(path) if path.suffix else self.file.format
        return _LosslessCarrier(rewritable(self.file, format), self.name)

    def file_with(self, stego: Image) -> bytes:
        levels = self.file.raster.levels.copy()
        levels[..., self._channel] = stego.values
        return self.file.with_levels(levels)
