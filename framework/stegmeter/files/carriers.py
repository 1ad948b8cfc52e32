"""Image files that carry real messages, and keep their colour."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.Image

from stegmeter.core.images import Image, Pixels
from stegmeter.files.images import image_bytes, naming, parse_image, read_file
from stegmeter.files.jpeg import SIGNATURE
from stegmeter.files.lossless import lossless_format, parse_lossless

# Changing luma would need all three channels, and clipping one of them would then spoil it.
_GREEN = 1


@dataclass(frozen=True)
class Carrier:
    """The plane that carries a message: a JPEG's luminance, a grey picture, or a colour one's green channel."""

    image: Image
    picture: PIL.Image.Image | None

    @classmethod
    def read(cls, path: Path) -> "Carrier":
        """Read a file."""
        with naming(path):
            return cls.parse(read_file(path), path.name)

    @classmethod
    def parse(cls, data: bytes, name: str) -> "Carrier":
        """Read a file's bytes."""
        if not data or data.startswith(SIGNATURE):
            return cls(parse_image(data, name), None)
        picture = parse_lossless(data)
        grey = picture.mode in ("1", "L", "LA")
        picture = picture.convert(("L" if grey else "RGB") + "A" * picture.has_transparency_data)
        return cls(Pixels(np.asarray(picture.getchannel(0 if grey else _GREEN)), name=name), picture)

    def file_with(self, stego: Image, path: Path) -> bytes:
        """Return the bytes of this file with its plane replaced, in the format that `path` asks for."""
        if self.picture is None:
            return image_bytes(stego, path)
        bands = list(self.picture.split())
        bands[_GREEN if len(bands) > 2 else 0] = PIL.Image.fromarray(stego.pixels)
        kept = {key: self.picture.info[key] for key in ("icc_profile", "exif", "dpi") if self.picture.info.get(key)}
        file = io.BytesIO()
        PIL.Image.merge(self.picture.mode, bands).save(file, lossless_format(path), **kept)
        return file.getvalue()
