"""Colour images: three planes, each of which is a grey image in its own right."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.images import Image, Jpeg, Pixels
from stegmeter.errors import ImageError

Plane = TypeVar("Plane", Jpeg, Pixels)

PLANES = 3


@dataclass(frozen=True, eq=False)
class _Colour(Generic[Plane]):
    planes: tuple[Plane, ...]

    def __post_init__(self) -> None:
        if len(self.planes) != PLANES:
            raise ImageError(f"a colour image has {PLANES} planes, not {len(self.planes)}")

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

    @classmethod
    def from_rgb(cls, pixels: Array, name: str = "the image") -> Self:
        """Make one from an array ``(height, width, 3)``."""
        return cls(tuple(Pixels(channel, name=name) for channel in np.moveaxis(pixels, -1, 0)))

    @property
    def pixels(self) -> Array:
        """The channels as uint8 ``(height, width, 3)``."""
        return np.dstack([plane.pixels for plane in self.planes])


ColourImage = ColourJpeg | ColourPixels
AnyImage = Image | ColourImage


def planes_of(image: AnyImage) -> tuple[Image, ...]:
    """Return a colour image's planes, or a grey image as the only one."""
    return image.planes if isinstance(image, ColourImage) else (image,)
