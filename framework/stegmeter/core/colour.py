"""Colour images: three planes, each of which is a grey image in its own right."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.dct import libjpeg_encode
from stegmeter.core.images import Image, Jpeg, Pixels
from stegmeter.core.tables import standard_chroma_table, standard_table
from stegmeter.core.ycbcr import SUBSAMPLINGS, Subsampling, downsample, to_rgb, to_ycbcr, upsample
from stegmeter.errors import ImageError, SettingError

PLANES = 3


@dataclass(frozen=True, eq=False)
class _Colour[Plane: (Jpeg, Pixels)]:
    planes: tuple[Plane, ...]

    def __post_init__(self) -> None:
        if len(self.planes) != PLANES:
            raise ImageError(f"a colour image has {PLANES} planes, not {len(self.planes)}")

    def __getstate__(self) -> dict[str, Any]:
        # Without `values`, which would double the size and come back writable.
        return {"planes": self.planes}

    @property
    def name(self) -> str:
        """What error messages call the image."""
        return self.planes[0].name

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width in pixels."""
        return self.planes[0].shape

    @cached_property
    def values(self) -> Array:
        """The planes' values end to end, as one read-only vector."""
        values = np.concatenate([plane.values.ravel() for plane in self.planes])
        values.flags.writeable = False
        return values

    @property
    def payload_base(self) -> int:
        """That of all planes together."""
        return sum(plane.payload_base for plane in self.planes)

    def split(self, values: Array) -> list[Array]:
        """Cut a vector like `values` into one array for each plane, shaped like that plane's values."""
        if np.shape(values) != self.values.shape:
            raise ImageError(f"values must have shape {self.values.shape}, not {np.shape(values)}")
        ends = np.cumsum([plane.values.size for plane in self.planes])
        parts = np.split(values, ends[:-1])
        return [part.reshape(plane.values.shape) for part, plane in zip(parts, self.planes, strict=True)]

    def with_values(self, values: Array) -> Self:
        """Return an image like this one, with another vector of values."""
        pairs = zip(self.planes, self.split(values), strict=True)
        return replace(self, planes=tuple(plane.with_values(part) for plane, part in pairs))


@dataclass(frozen=True, eq=False)
class ColourJpeg(_Colour[Jpeg]):
    """A read-only colour JPEG image.

    Attributes
    ----------
    planes : tuple of Jpeg
        Y, Cb and Cr, each at its own size and with its own table.
    """

    unit: ClassVar[str] = "bpnzac"
    limits: ClassVar[tuple[int, int]] = Jpeg.limits

    def __post_init__(self) -> None:
        super().__post_init__()
        expected = _chroma_shape(self.shape, self.subsampling)
        if any(plane.shape != expected for plane in self.planes[1:]):
            shapes = [plane.shape for plane in self.planes]
            raise ImageError(f"planes of shapes {shapes} are no luminance with two equally subsampled chroma planes")
        object.__setattr__(self, "planes", tuple(self._member(index) for index in range(PLANES)))

    def _member(self, index: int) -> Jpeg:
        """Return a plane that knows the file's quality, and whose `container` holds the other planes as they are."""
        origin = self.planes[0].origin
        if origin is not None:
            content = {place: plane.coefficients for place, plane in enumerate(self.planes)}
            origin = replace(origin, index=index, planes=content)
        return self.planes[index].placed(origin, None if index == 0 else self.quality)

    @property
    def quality(self) -> int:
        """The quality whose standard table is nearest to the luminance table."""
        return self.planes[0].quality

    @property
    def has_standard_table(self) -> bool:
        """Whether all three tables are libjpeg's at `quality`."""
        return all(plane.has_standard_table for plane in self.planes)

    @property
    def subsampling(self) -> Subsampling:
        """How many pixels, down and across, share one chroma sample."""
        sides = zip(self.shape, self.planes[1].shape, strict=True)
        return Subsampling(*(-(-side // chroma_side) for side, chroma_side in sides))

    @property
    def container(self) -> bytes:
        """The image's own file, or nothing if it came from none."""
        return self.planes[0].container

    @property
    def pixels(self) -> Array:
        """libjpeg's decoding to RGB, as uint8 ``(height, width, 3)``."""
        height, width = self.shape
        luma, *chroma = (plane.pixels.astype(np.int32) for plane in self.planes)
        return to_rgb(luma, *(upsample(plane, self.subsampling)[:height, :width] for plane in chroma))


@dataclass(frozen=True, eq=False)
class ColourPixels(_Colour[Pixels]):
    """A read-only lossless colour image.

    Attributes
    ----------
    planes : tuple of Pixels
        Red, green and blue.
    """

    unit: ClassVar[str] = "bpc"
    limits: ClassVar[tuple[int, int]] = Pixels.limits

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(plane.shape != self.shape for plane in self.planes):
            raise ImageError(f"channels must have one shape, not {[plane.shape for plane in self.planes]}")

    @classmethod
    def from_rgb(cls, pixels: Array, name: str = "the image") -> Self:
        """Make one from an array ``(height, width, 3)``."""
        return cls(tuple(Pixels(channel, name=name) for channel in np.moveaxis(pixels, -1, 0)))

    @property
    def pixels(self) -> Array:
        """The channels as uint8 ``(height, width, 3)``."""
        return np.dstack([plane.pixels for plane in self.planes])

    def compress(self, quality: int, subsampling: str = "4:2:0") -> ColourJpeg:
        """Compress exactly as libjpeg does at this quality, with chroma at "4:2:0", "4:2:2" or "4:4:4"."""
        if subsampling not in SUBSAMPLINGS:
            raise SettingError(f"subsampling must be one of {', '.join(SUBSAMPLINGS)}, not {subsampling!r}")
        factors = SUBSAMPLINGS[subsampling]
        luma, *chroma = to_ycbcr(*(plane.values for plane in self.planes))
        planes = [Jpeg.from_pixels(luma, standard_table(quality), self.name)]
        table = standard_chroma_table(quality)
        for plane in chroma:
            values = libjpeg_encode(downsample(plane, factors), table)
            planes.append(Jpeg(values, table, _chroma_shape(self.shape, factors), name=self.name))
        return ColourJpeg(tuple(planes))


def _chroma_shape(shape: tuple[int, int], subsampling: Subsampling) -> tuple[int, int]:
    return -(-shape[0] // subsampling.down), -(-shape[1] // subsampling.across)


ColourImage = ColourJpeg | ColourPixels
AnyImage = Image | ColourImage


def planes_of(image: AnyImage) -> tuple[Image, ...]:
    """Return a colour image's planes, or a grey image as the only one."""
    return image.planes if isinstance(image, ColourImage) else (image,)
