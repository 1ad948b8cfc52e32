"""From a file's bytes to the cover that an embedder gets."""

from dataclasses import dataclass, field

import numpy as np
import PIL.Image

from stegmeter.core.arrays import Array
from stegmeter.core.colour import AnyImage, ColourPixels
from stegmeter.core.images import Pixels
from stegmeter.core.precover import AnyPrecover, precover_of
from stegmeter.errors import ImageError
from stegmeter.files.images import parse_colour_image, parse_image
from stegmeter.files.jpeg.new_files import with_container

DEFAULT_QUALITY = 75

Lossless = Pixels | ColourPixels


@dataclass(frozen=True, eq=False)
class Cover:
    """A prepared image, the digest of the file that it came from and, for side information, its precover."""

    image: AnyImage
    identity: str
    precover: AnyPrecover | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Preparation:
    """What is done to a lossless cover, in this order. JPEG covers are used as they are.

    Attributes
    ----------
    resize : int, optional
        The length of the shorter side, by antialiased bicubic interpolation.
    crop : int, optional
        The side of a central square.
    quality : int, optional
        The JPEG quality to compress at.
    colour : bool
        Whether files are read with all three planes.
    """

    resize: int | None = None
    crop: int | None = None
    quality: int | None = None
    colour: bool = False

    def read(self, data: bytes, name: str, *, verify: bool = True) -> AnyImage:
        """Return the image in a file, not yet prepared."""
        parse = parse_colour_image if self.colour else parse_image
        return parse(data, name, verify=verify)

    def cover(self, original: AnyImage, identity: str) -> Cover:
        """Prepare an image."""
        if not isinstance(original, Lossless):
            return Cover(original, identity)
        return self._compressed(self._cropped(self._resized(original)), identity)

    def _resized(self, image: Lossless) -> Lossless:
        if not self.resize:
            return image
        height, width = (round(side * self.resize / min(image.shape)) for side in image.shape)
        resized = PIL.Image.fromarray(image.pixels).resize((width, height), PIL.Image.Resampling.BICUBIC)
        return _like(image, np.asarray(resized))

    def _cropped(self, image: Lossless) -> Lossless:
        if not self.crop:
            return image
        if min(image.shape) < self.crop:
            raise ImageError(f"too small to crop to {self.crop}: {image.shape[1]} x {image.shape[0]} pixels")
        top, left = ((side - self.crop) // 2 for side in image.shape)
        return _like(image, image.pixels[top : top + self.crop, left : left + self.crop])

    def _compressed(self, image: Lossless, identity: str) -> Cover:
        return Cover(with_container(image.compress(self.quality)) if self.quality else image, identity)


class SideInformedPreparation(Preparation):
    """Compression that keeps the unrounded coefficients, for an embedder that uses them."""

    def _compressed(self, image: Lossless, identity: str) -> Cover:
        assert self.quality is not None
        precover = precover_of(image, self.quality)
        return Cover(with_container(precover.cover), identity, precover)


def _like(image: Lossless, pixels: Array) -> Lossless:
    if isinstance(image, ColourPixels):
        return ColourPixels.from_rgb(pixels, image.name)
    return Pixels(pixels, name=image.name)
