"""Reading and writing images of either kind."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, overload

import numpy as np
import PIL.Image

from stegmeter.core.colour import PLANES, AnyImage, ColourImage, ColourJpeg, ColourPixels
from stegmeter.core.images import Image, Jpeg, Pixels
from stegmeter.errors import ImageError, SettingError
from stegmeter.files.jpeg import SIGNATURE, jpeg_bytes, parse_jpeg
from stegmeter.files.limits import require_file_size
from stegmeter.files.lossless import FORMATS, lossless_format, parse_lossless, to_grey
from stegmeter.files.outputs import write_output

JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif")
SUFFIXES = (*JPEG_SUFFIXES, *FORMATS)


class GreyImageError(ImageError):
    """A file without colour planes, where colour was asked for."""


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
        if path.exists() and not path.is_file():
            raise ImageError("not a regular file")
        require_file_size(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise ImageError(f"cannot be read ({error.strerror})") from None


def parse_image(data: bytes, name: str, *, verify: bool = True) -> Image:
    """Return the image in a file's bytes. The content decides its kind, not the name."""
    if not data:
        raise ImageError("the file is empty")
    if data.startswith(SIGNATURE):
        return parse_jpeg(data, name, verify=verify)[0]
    return Pixels(np.asarray(to_grey(parse_lossless(data))), name=name)


def parse_colour_image(data: bytes, name: str, *, verify: bool = True) -> ColourImage:
    """Return all three planes of the image in a file's bytes, or raise `GreyImageError`."""
    if not data:
        raise ImageError("the file is empty")
    if data.startswith(SIGNATURE):
        planes = parse_jpeg(data, name, verify=verify, count=PLANES)
        if len(planes) == PLANES:
            return ColourJpeg(tuple(planes))
    elif (picture := parse_lossless(data)).mode not in ("1", "L", "LA"):
        return ColourPixels.from_rgb(np.asarray(picture.convert("RGBA"))[..., :PLANES], name)
    raise GreyImageError("grey: it has no colour planes")


def sample_bits(data: bytes) -> int:
    """Return the bits per sample that a readable file stores."""
    if data.startswith(SIGNATURE):
        return 8
    picture = PIL.Image.open(io.BytesIO(data))
    return 16 if picture.mode.startswith("I") or ";16" in str(picture.tile) else 8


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

    A `Jpeg` that was read from a file keeps that file's chroma and metadata. For `Pixels`, the suffix
    chooses a lossless format.
    """
    write_output(Path(path).absolute(), image_bytes(image, Path(path)))


def image_bytes(image: AnyImage, path: Path) -> bytes:
    """Return the file that `write_image` would write."""
    if isinstance(image, Jpeg | ColourJpeg):
        if path.suffix.lower() in FORMATS:
            raise SettingError(f"{image.name} is a JPEG, so {path.name} should end in .jpg")
        return jpeg_bytes(image)
    file = io.BytesIO()
    PIL.Image.fromarray(image.pixels).save(file, lossless_format(path))
    return file.getvalue()
