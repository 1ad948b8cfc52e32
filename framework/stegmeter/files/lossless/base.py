"""What all lossless formats have in common."""

import io
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import PIL.Image
import PIL.ImageFile

from stegmeter.core.arrays import Array
from stegmeter.errors import ImageError
from stegmeter.files.limits import MAX_PIXELS, require_size
from stegmeter.files.lossless.rasters import Raster

UNREADABLE = "not a readable JPEG, PGM, PNG, TIFF or BMP image"


class LosslessFile(ABC):
    """A file's bytes with its first picture.

    Attributes
    ----------
    sample_bits : int
        The bits that it stores for each sample.
    is_rewritable : bool
        Whether `with_samples` works. Other files must be converted first.
    """

    format: ClassVar[str]
    signatures: ClassVar[tuple[bytes, ...]]

    raster: Raster
    sample_bits = 8
    is_rewritable = True

    def __init__(self, data: bytes) -> None:
        self.data = data

    @abstractmethod
    def with_samples(self, samples: Array) -> bytes:
        """Return this file with other samples in its raster's place, and everything else kept."""

    @abstractmethod
    def bound_content(self) -> list[str]:
        """Name what this file holds, beside its raster and its `portable_metadata`, that converting would lose."""

    def portable_metadata(self) -> dict[str, Any]:
        """Return the colour profile, Exif and resolution, as options for saving with Pillow."""
        picture = decoded(self.data, self.format)
        return {key: picture.info[key] for key in ("icc_profile", "exif", "dpi") if picture.info.get(key)}

    def with_levels(self, levels: Array) -> bytes:
        """Return this file with other 8-bit levels, shaped like its raster's."""
        return self.with_samples(self.raster.samples_with(levels))


def decoded(data: bytes, format: str) -> PIL.Image.Image:
    """Return Pillow's picture."""
    picture = opened(data, format)
    with decoding():
        picture.load()
    return picture


def opened(data: bytes, format: str) -> PIL.ImageFile.ImageFile:
    """Return Pillow's picture, of which only the header is read so far."""
    with decoding():
        picture = PIL.Image.open(io.BytesIO(data), formats=[format])
    require_size(picture.height, picture.width)
    return picture


@contextmanager
def decoding() -> Iterator[None]:
    """Turn whatever a library raises on a file into an `ImageError`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ImageError, ImportError, MemoryError:
        raise
    except PIL.UnidentifiedImageError:
        raise ImageError(UNREADABLE) from None
    except PIL.Image.DecompressionBombError:
        raise ImageError(f"too large: the limit is {MAX_PIXELS:,} pixels") from None
    except Exception as error:
        raise ImageError(f"a truncated or damaged image ({error})") from None
