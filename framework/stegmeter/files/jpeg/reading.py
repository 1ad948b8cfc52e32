"""From a JPEG file to its planes."""

import re

from stegmeter.core.colour import PLANES, ColourJpeg
from stegmeter.core.dct import as_blocks
from stegmeter.core.images import Jpeg
from stegmeter.core.origins import JpegOrigin
from stegmeter.errors import ImageError
from stegmeter.files.errors import GreyImageError
from stegmeter.files.jpeg import libjpeg
from stegmeter.files.jpeg.layout import Layout, parse_layout
from stegmeter.files.jpeg.scans import read_scans
from stegmeter.files.jpeg.segments import damaged
from stegmeter.files.jpeg.tokens import coded
from stegmeter.files.jpeg.writing import rewrite

# A zero right after 0xFF is stuffing.
_FINAL_ZEROS = re.compile(rb"(?<![\x00\xff])\x00+\Z|(?<=\xff\x00)\x00+\Z")


def parse_jpeg(data: bytes, name: str, *, verify: bool = True) -> Jpeg:
    """Return the luminance plane. Only bytes that passed once before may skip the search for damage."""
    (luminance,) = _planes(parse_layout(data), 1, name, verify)
    _remember_file(luminance, data)
    return luminance


def parse_colour_jpeg(data: bytes, name: str, *, verify: bool = True) -> ColourJpeg:
    """Return all three planes."""
    layout = parse_layout(data)
    if len(layout.frame.components) < PLANES:
        raise GreyImageError
    luminance, *chroma = layout.frame.components
    if any(luminance.down % each.down or luminance.across % each.across for each in chroma):
        raise ImageError("a JPEG whose chroma is not subsampled by whole factors, so only its luminance can be used")
    image = ColourJpeg(_planes(layout, PLANES, name, verify))
    for plane in image.planes:
        _remember_file(plane, data)
    return image


def _remember_file(plane: Jpeg, data: bytes) -> None:
    """Fill the cached property, which an image with other values does not inherit."""
    vars(plane)["container"] = data


def _planes(layout: Layout, count: int, name: str, verify: bool) -> tuple[Jpeg, ...]:
    scan_data = layout.scan_data()
    picture = layout.bare_picture(scan_data)
    # jpegio would print a warning about padding at each reading.
    looks_padded = any(data.endswith(b"\0\0") for data in scan_data)
    if (verify or looks_padded) and libjpeg.complaint(picture):
        picture = _without_padding(layout)
    arrays = libjpeg.opened(picture).coef_arrays
    return tuple(
        Jpeg(
            as_blocks(arrays[index]),
            layout.tables[index].steps,
            layout.frame.shape(index),
            name=name,
            origin=JpegOrigin(layout.data, rewrite, index),
        )
        for index in range(count)
    )


def _without_padding(layout: Layout) -> bytes:
    """Return the bare picture of a file that libjpeg complains of, or refuse it as damaged.

    libjpeg says the same of padding as of damage, and simplejpeg turns down rare samplings.
    """
    if not layout.frame.is_arithmetic:
        pairs = zip(read_scans(layout), layout.scans, strict=True)
        return layout.bare_picture([coded(content.tokens, scan.tables) for content, scan in pairs])
    # An arithmetic decoder reads zeros past the end of a scan anyway.
    picture = layout.bare_picture([_FINAL_ZEROS.sub(b"", data) for data in layout.scan_data()])
    cause = libjpeg.complaint(picture)
    if cause is None:
        return picture
    if "subsampling" in cause:
        raise ImageError("an arithmetic-coded JPEG with a rare chroma sampling, which cannot be checked for damage")
    raise damaged(cause)
