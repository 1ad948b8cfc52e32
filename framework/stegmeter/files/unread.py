"""What a file holds beside the image that is read from it."""

import io

import numpy as np
import PIL.Image
import PIL.ImageSequence

from stegmeter.core.arrays import Array
from stegmeter.files.errors import GreyImageError
from stegmeter.files.images import is_jpeg, parse_colour_image
from stegmeter.files.lossless.formats import parse_lossless
from stegmeter.files.lossless.rasters import Raster


def has_colour(data: bytes) -> bool:
    """Return whether a grey reading of a file would leave out colour planes."""
    try:
        parse_colour_image(data, "", verify=False)
    except GreyImageError:
        return False
    return True


def unread_change(cover: bytes, stego: bytes) -> str | None:
    """Name the picture data that a lossless stego changes and reading drops, if there is any."""
    if is_jpeg(stego):
        return None
    before, after = parse_lossless(cover).raster, parse_lossless(stego).raster
    if before.shown.shape == after.shown.shape:
        moved = before.shown / before.white != after.shown / after.white
        if (moved & (before.levels == after.levels)).any():
            return "samples of more than 8 bits"
    # A program that drops transparency hides nothing there.
    if after.has_other_channels and not np.array_equal(_opacity(before), _opacity(after)):
        return "transparency"
    if (pages := _further_pages(stego)) and pages != _further_pages(cover):
        return "further pages"
    return None


def _opacity(raster: Raster) -> Array:
    if not raster.has_other_channels:
        return np.ones(raster.samples.shape[:2])
    return np.asarray(raster.samples[..., -1] / raster.white)


def _further_pages(data: bytes) -> list[bytes]:
    try:
        with PIL.Image.open(io.BytesIO(data)) as picture:
            return [page.tobytes() for page in PIL.ImageSequence.Iterator(picture)][1:]
    except PIL.UnidentifiedImageError:
        # A TIFF layout that tifffile alone reads.
        return []
