"""Choosing a lossless format, and converting to it."""

import io
from pathlib import Path
from typing import Any

import PIL.Image

from stegmeter.core.arrays import Array
from stegmeter.errors import ImageError, SettingError
from stegmeter.files.lossless.base import UNREADABLE, LosslessFile
from stegmeter.files.lossless.bmp import Bmp
from stegmeter.files.lossless.png import Png
from stegmeter.files.lossless.pnm import Pnm
from stegmeter.files.lossless.tiff import Tiff

FORMATS = {
    ".png": Png.format,
    ".pgm": Pnm.format,
    ".ppm": Pnm.format,
    ".pnm": Pnm.format,
    ".tif": Tiff.format,
    ".tiff": Tiff.format,
    ".bmp": Bmp.format,
}

# The formats that hold transparency, a colour profile and Exif.
_RICH_FORMATS = (Png.format, Tiff.format)
_METADATA_NAMES = {"icc_profile": "colour profile", "exif": "Exif"}


def parse_lossless(data: bytes) -> LosslessFile:
    """Return a file with its decoded picture."""
    for kind in Png, Pnm, Tiff, Bmp:
        if data.startswith(kind.signatures):
            return kind(data)
    raise ImageError(UNREADABLE)


def lossless_format(path: Path) -> str:
    """Return Pillow's name for the format that a file name asks for."""
    if path.suffix.lower() not in FORMATS:
        raise SettingError(f"pixels need a lossless file, so {path.name} must end in one of {', '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]


def new_file(samples: Array, format: str, **metadata: Any) -> bytes:
    """Return a file of 8-bit samples ``(height, width, channels)``."""
    file = io.BytesIO()
    PIL.Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples).save(file, format, **metadata)
    return file.getvalue()


def rewritable(file: LosslessFile, format: str) -> LosslessFile:
    """Return the file in a format, ready to take other samples. Refuse a conversion that would lose anything."""
    if file.format == format and file.is_rewritable:
        return file
    lost = file.bound_content()
    if file.sample_bits > 8:
        lost.append(f"{file.sample_bits}-bit samples")
    if file.raster.has_other_channels and (format not in _RICH_FORMATS or file.raster.samples.shape[2] not in (2, 4)):
        lost.append("transparency or other channels")
    metadata = {} if lost else file.portable_metadata()
    if format not in _RICH_FORMATS:
        lost += [name for key, name in _METADATA_NAMES.items() if key in metadata]
    if lost:
        remedy = "give the stego the cover's format" if file.is_rewritable else "save it as 8-bit grey or RGB first"
        raise ImageError(f"converting it would lose its {', '.join(lost)}; {remedy}")
    raster = file.raster
    return parse_lossless(new_file(raster.samples if raster.has_other_channels else raster.levels, format, **metadata))
