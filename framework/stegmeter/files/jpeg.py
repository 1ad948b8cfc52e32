"""JPEG files to coefficients and back."""

import io
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jpegio
import PIL.Image
import simplejpeg

from stegmeter.core.colour import ColourJpeg
from stegmeter.core.dct import as_blocks, as_plane
from stegmeter.core.images import Jpeg
from stegmeter.core.origins import Coefficients, JpegOrigin
from stegmeter.errors import ImageError
from stegmeter.files.limits import require_size

SIGNATURE = b"\xff\xd8"

_DCT_FRAMES = {0xC0, 0xC1, 0xC2, 0xC9, 0xCA}
_OTHER_FRAMES = {0xC3, 0xC5, 0xC6, 0xC7, 0xCB, 0xCD, 0xCE, 0xCF}
# libjpeg's J_COLOR_SPACE values that have no luminance plane.
_NO_LUMINANCE = {0: "of an unknown colour space", 2: "stored as RGB", 4: "CMYK", 5: "CMYK (YCCK)"}


def parse_jpeg(data: bytes, name: str, *, verify: bool = True, count: int = 1) -> list[Jpeg]:
    """Return the first planes. Only bytes that passed once before may skip the search for damage."""
    _check_frame(data)
    if verify:
        _check_whole(data)
    file = _open(data)
    if file.jpeg_color_space in _NO_LUMINANCE:
        raise ImageError(f"a JPEG {_NO_LUMINANCE[file.jpeg_color_space]}, which has no luminance plane")
    # jpegio drops unused table slots, so the slot's number is only an index among those in use.
    slots = sorted(_table_slots(data))
    planes = []
    for index, plane in enumerate(file.comp_info[:count]):
        table = file.quant_tables[slots.index(plane.quant_tbl_no)]
        shape = plane.downsampled_height, plane.downsampled_width
        origin = JpegOrigin(data, _rewrite, index)
        planes.append(Jpeg(as_blocks(file.coef_arrays[index]), table, shape, origin=origin, name=name))
    return planes


def jpeg_bytes(image: Jpeg | ColourJpeg) -> bytes:
    """Return a file with the coefficients, inside the image's own container if it has one."""
    if image.container:
        return image.container
    planes = image.planes if isinstance(image, ColourJpeg) else [image]
    return _rewrite(_blank(image), {index: plane.coefficients for index, plane in enumerate(planes)})


def _rewrite(data: bytes, planes: Mapping[int, Coefficients]) -> bytes:
    file = _open(data)
    slots = sorted(_table_slots(data))
    for index, plane in planes.items():
        file.coef_arrays[index][...] = as_plane(plane.values)
        file.quant_tables[slots.index(file.comp_info[index].quant_tbl_no)][...] = plane.table
    # The cover's Huffman tables may lack a code that the stego needs, which corrupts the file silently.
    file.optimize_coding = True
    with _scratch() as path:
        try:
            file.write(path)
        except RuntimeError as error:
            raise OSError(f"cannot write a JPEG: {error}") from None
        return path.read_bytes()


def _segments(data: bytes) -> list[tuple[int, bytes]]:
    """Return the marker and content of each segment before the first scan."""
    segments: list[tuple[int, bytes]] = []
    position = 2
    while (position := data.find(b"\xff", position)) >= 0 and position + 4 <= len(data):
        marker = data[position + 1]
        if marker == 0xDA:
            return segments
        if marker in (0x00, 0x01, 0xFF) or 0xD0 <= marker <= 0xD8:
            position += 1
            continue
        end = position + 2 + int.from_bytes(data[position + 2 : position + 4])
        segments.append((marker, data[position + 4 : end]))
        position = end
    raise ImageError("a truncated or damaged JPEG: its header is incomplete")


def _check_frame(data: bytes) -> None:
    for marker, content in _segments(data):
        if marker in _OTHER_FRAMES:
            raise ImageError("a lossless or hierarchical JPEG, which has no plain DCT coefficients")
        if marker in _DCT_FRAMES and len(content) >= 6:
            if content[0] != 8:
                raise ImageError(f"a {content[0]}-bit JPEG; only 8-bit ones are supported")
            require_size(int.from_bytes(content[1:3]), int.from_bytes(content[3:5]))
            if content[5] == 4:
                raise ImageError("a CMYK JPEG, which has no luminance plane")
            return
    raise ImageError("a damaged JPEG: it has no frame header")


def _table_slots(data: bytes) -> set[int]:
    slots = set()
    for marker, content in _segments(data):
        while marker == 0xDB and content:
            slots.add(content[0] & 15)
            content = content[129 if content[0] >> 4 else 65 :]
    return slots


def _check_whole(data: bytes) -> None:
    """jpegio fills missing blocks with zeros and says nothing; a strict decoder notices."""
    try:
        simplejpeg.decode_jpeg(data, colorspace="GRAY", strict=True, min_factor=8, min_height=1, min_width=1)
    except ValueError as error:
        if "subsampling" in str(error):
            raise ImageError("a JPEG with a rare chroma sampling, which cannot be checked for damage") from None
        raise ImageError(f"a truncated or damaged JPEG ({error})") from None


@contextmanager
def _scratch() -> Iterator[Path]:
    """jpegio reads and writes only by path. On Linux a file in memory does, in a quarter of the time."""
    if hasattr(os, "memfd_create"):
        with os.fdopen(os.memfd_create("image.jpg"), "rb") as file:
            yield Path(f"/proc/self/fd/{file.fileno()}")
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, "image.jpg")


def _open(data: bytes) -> Any:
    with _scratch() as path:
        path.write_bytes(data)
        try:
            return jpegio.read(path)
        except RuntimeError as error:
            raise ImageError(f"a damaged JPEG ({error})") from None


def _blank(image: Jpeg | ColourJpeg) -> bytes:
    file = io.BytesIO()
    if isinstance(image, Jpeg):
        PIL.Image.new("L", image.shape[::-1]).save(file, "JPEG")
    else:
        PIL.Image.new("RGB", image.shape[::-1]).save(file, "JPEG", subsampling=sum(image.subsampling) - 2)
    return file.getvalue()
