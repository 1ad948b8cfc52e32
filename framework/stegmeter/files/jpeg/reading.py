"""From a JPEG file to its planes."""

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
    luminance, blue, red = layout.frame.components
    is_alike = (blue.down, blue.across) == (red.down, red.across)
    if not is_alike or luminance.down % blue.down or luminance.across % blue.across:
        raise ImageError("a JPEG with an irregular chroma sampling, so that only its luminance can be used")
    image = ColourJpeg(_planes(layout, PLANES, name, verify))
    for plane in image.planes:
        _remember_file(plane, data)
    return image


def _remember_file(plane: Jpeg, data: bytes) -> None:
    """Fill the cached property, which an image with other values does not inherit."""
    vars(plane)["container"] = data


def _planes(layout: Layout, count: int, name: str, verify: bool) -> tuple[Jpeg, ...]:
    scan_data = layout.scan_data()
    # jpegio would print a warning about padding at each reading.
    looks_padded = any(data.endswith(b"\0\0") for data in scan_data)
    if (verify or looks_padded) and (complaint := libjpeg.complaint(layout.bare_picture(scan_data))):
        scan_data = _without_padding(layout, complaint)
    arrays = libjpeg.opened(layout.bare_picture(scan_data, count)).coef_arrays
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


def _without_padding(layout: Layout, complaint: str) -> list[bytes]:
    """Return the scans' data of a file that libjpeg complains of, or refuse it as damaged.

    libjpeg says the same of padding as of damage, and simplejpeg turns down rare samplings.
    """
    if layout.frame.is_arithmetic:
        if "subsampling" in complaint:
            raise ImageError("an arithmetic-coded JPEG with a rare chroma sampling, which cannot be checked for damage")
        raise damaged(complaint)
    contents = read_scans(layout)
    if any(content.has_leftovers for content in contents):
        raise damaged("picture data is left over after the last block")
    pairs = zip(contents, layout.scans, strict=True)
    return [coded(content.tokens, scan.tables) for content, scan in pairs]
