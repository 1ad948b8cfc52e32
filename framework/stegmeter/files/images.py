"""Reading and writing images of every kind."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, overload

import numpy as np

from stegmeter.core.colour import AnyImage, ColourImage, ColourPixels
from stegmeter.core.images import Image, Pixels
from stegmeter.errors import ImageError, SettingError
from stegmeter.files.errors import GreyImageError as GreyImageError
from stegmeter.files.jpeg.new_files import new_file as new_jpeg_file
from stegmeter.files.jpeg.reading import parse_colour_jpeg, parse_jpeg
from stegmeter.files.jpeg.segments import SIGNATURE
from stegmeter.files.limits import require_file_size
from stegmeter.files.lossless.formats import FORMATS, lossless_format, new_file, parse_lossless, rewritable
from stegmeter.files.outputs import write_output

JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif")
SUFFIXES = (*JPEG_SUFFIXES, *FORMATS)


@contextmanager
def naming(name: str | Path) -> Iterator[None]:
    """Put a file's name before the cause of an `ImageError`."""
    try:
        yield
    except ImageError as error:
        raise type(error)(f"{name}: {error}") from None


def read_file(path: Path) -> bytes:
    """Return an image file's bytes."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ImageError("not a regular file")
        require_file_size(status.st_size)
        return path.read_bytes()
    except OSError as error:
        raise ImageError(f"cannot be read ({error.strerror})") from None


def is_jpeg(data: bytes) -> bool:
    """Tell whether a file is a JPEG. The content decides, not the name."""
    if not data:
        raise ImageError("the file is empty")
    return data.startswith(SIGNATURE)


def parse_image(data: bytes, name: str, *, verify: bool = True) -> Image:
    """Return the luminance or the grey levels in a file's bytes."""
    if is_jpeg(data):
        return parse_jpeg(data, name, verify=verify)
    raster = parse_lossless(data).raster
    # The luma of a colour picture is another picture, which that file cannot hold.
    return Pixels(raster.grey(), name=name, origin=b"" if raster.is_colour else data)


def parse_colour_image(data: bytes, name: str, *, verify: bool = True) -> ColourImage:
    """Return all three planes in a file's bytes, or raise `GreyImageError`."""
    if is_jpeg(data):
        return parse_colour_jpeg(data, name, verify=verify)
    raster = parse_lossless(data).raster
    if not raster.is_colour:
        raise GreyImageError
    return ColourPixels(tuple(Pixels(channel, name=name, origin=data) for channel in np.moveaxis(raster.levels, -1, 0)))


@overload
def read_image(path: str | os.PathLike[str], colour: Literal[False] = False) -> Image: ...
@overload
def read_image(path: str | os.PathLike[str], colour: Literal[True]) -> ColourImage: ...
@overload
def read_image(path: str | os.PathLike[str], colour: bool) -> AnyImage: ...
def read_image(path: str | os.PathLike[str], colour: bool = False) -> AnyImage:
    """Read a JPEG file's luminance as `Jpeg`, or a PGM, PNG, TIFF or BMP file as grey `Pixels`.

    With `colour`, read all three planes, as `ColourJpeg` or `ColourPixels`. A grey file is then refused.

    Raises
    ------
    ImageError
        With the file's name and the cause, if it is missing, damaged, unsupported, too small or too large.
    """
    parse = parse_colour_image if colour else parse_image
    with naming(Path(path)):
        return parse(read_file(Path(path)), Path(path).name)


def write_image(image: AnyImage, path: str | os.PathLike[str]) -> None:
    """Write an image so that it reads back with exactly its values.

    For pixels, the suffix chooses a lossless format. An image that is written in the format that it was read from
    keeps all else that its file holds, unless it is the grey version of a colour picture.
    """
    write_output(Path(path).absolute(), image_bytes(image, Path(path)))


def image_bytes(image: AnyImage, path: Path) -> bytes:
    """Return the file that `write_image` would write."""
    if isinstance(image, Pixels | ColourPixels):
        return _lossless_bytes(image, lossless_format(path))
    require_jpeg_name(image.name, path)
    return image.container if image.container else new_jpeg_file(image)


def require_jpeg_name(name: str, path: Path) -> None:
    """Refuse to write a JPEG image under the name of a lossless file."""
    if path.suffix.lower() in FORMATS:
        raise SettingError(f"{name} is a JPEG, so {path.name} should end in .jpg")


def _lossless_bytes(image: Pixels | ColourPixels, format: str) -> bytes:
    levels = np.atleast_3d(image.pixels)
    origin = image.origin if isinstance(image, Pixels) else image.planes[0].origin
    if origin:
        file = parse_lossless(origin)
        if file.format == format and file.raster.levels.shape == levels.shape:
            return rewritable(file, format).with_levels(levels)
    return new_file(levels, format)
