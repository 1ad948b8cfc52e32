"""PGM, PNG, TIFF and BMP files to pixels and back."""

import io
import warnings
from pathlib import Path

import numpy as np
import PIL.Image

from stegmeter.errors import ImageError, SettingError
from stegmeter.files.limits import MAX_PIXELS, require_size

FORMATS = {
    ".png": "PNG",
    ".pgm": "PPM",
    ".ppm": "PPM",
    ".pnm": "PPM",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".bmp": "BMP",
}


def parse_lossless(data: bytes) -> PIL.Image.Image:
    """Return the decoded picture with 8 bits per channel. 16-bit samples are scaled."""
    try:
        with warnings.catch_warnings(action="ignore"):
            picture = PIL.Image.open(io.BytesIO(data), formats=sorted(set(FORMATS.values())))
            require_size(picture.height, picture.width)
            picture.load()
    except ImageError:
        raise
    except PIL.UnidentifiedImageError:
        raise ImageError("not a readable JPEG, PGM, PNG, TIFF or BMP image") from None
    except PIL.Image.DecompressionBombError:
        raise ImageError(f"too large: the limit is {MAX_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise ImageError(f"a truncated or damaged image ({error})") from None
    if "jpeg" in str(picture.info.get("compression")):
        raise ImageError("a TIFF with JPEG compression inside, so neither lossless nor a JPEG file")
    if picture.mode.startswith("I;16") or (picture.mode == "I" and picture.format == "PPM"):
        bits = getattr(picture, "tag_v2", {}).get(258, [16])[0]
        return PIL.Image.fromarray(np.rint(np.asarray(picture) * (255 / (2**bits - 1))).astype(np.uint8))
    if picture.mode in ("I", "F", "LAB"):
        raise ImageError(f"its samples (mode {picture.mode}) have no fixed grey range; save it with 8 or 16 bits")
    return picture


def to_grey(picture: PIL.Image.Image) -> PIL.Image.Image:
    """Return the luma (ITU-R 601). Transparency is ignored."""
    return (picture.convert("RGBA") if picture.mode == "P" else picture).convert("L")


def lossless_format(path: Path) -> str:
    """Return Pillow's name for the format that a file name asks for."""
    if path.suffix.lower() not in FORMATS:
        raise SettingError(f"pixels need a lossless file, so {path.name} must end in one of {', '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]
