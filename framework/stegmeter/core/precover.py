"""Side information: the uncompressed image that a JPEG cover is made from."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import xxhash

from stegmeter.core.arrays import Array
from stegmeter.core.colour import ColourJpeg, ColourPixels
from stegmeter.core.dct import block_dct
from stegmeter.core.images import Jpeg, Pixels
from stegmeter.core.tables import standard_chroma_table, standard_table
from stegmeter.core.ycbcr import SUBSAMPLINGS, downsample, to_ycbcr

# Exact halves and zeros are common, and the DCT's round-off, which varies with the processor, must not decide them.
_EXACT_DECIMALS = 9
# Small enough to change no cost, and not 0, so that every coefficient has a direction.
_GUESSED_ERROR = 1e-6


class _Rounding:
    """What follows from the unrounded coefficients and their cover."""

    @property
    def unrounded(self) -> Array:
        raise NotImplementedError

    @property
    def cover(self) -> Jpeg | ColourJpeg:
        raise NotImplementedError

    @cached_property
    def errors(self) -> Array:
        """The unrounded coefficients less the cover's: from -0.5 to 0.5."""
        return np.asarray(self.unrounded - self.cover.values)

    @cached_property
    def towards(self) -> Array:
        """The change, +1 or -1, that rounds each coefficient the other way. Where there is no error, a fair coin."""
        coins = np.random.default_rng(xxhash.xxh3_64_intdigest(self.cover.values.data))
        towards = np.sign(self.errors).astype(np.int32)
        exact = towards == 0
        towards[exact] = coins.choice([-1, 1], np.count_nonzero(exact))
        return towards

    def by_direction(self, towards: Array | float, away: Array | float) -> tuple[Array, Array]:
        """Return the (+1, -1) costs, given those of rounding the other way and of the opposite change."""
        up = self.towards > 0
        return np.where(up, towards, away), np.where(up, away, towards)


@dataclass(frozen=True, eq=False)
class Precover(_Rounding):
    """A lossless image, and the quantisation table that it is about to be compressed with.

    It is never part of an image, or a stego would carry it to the detector.
    """

    image: Pixels
    table: Array = field(repr=False)

    @cached_property
    def pixels(self) -> Array:
        """The grey levels over whole blocks, with the edges repeated."""
        return np.pad(self.image.values, [(0, -side % 8) for side in self.image.shape], mode="edge")

    @cached_property
    def unrounded(self) -> Array:
        """The exact DCT coefficients over their steps, shaped like the cover's values."""
        return np.asarray(np.round(block_dct(self.pixels - 128) / self.table, _EXACT_DECIMALS))

    @cached_property
    def cover(self) -> Jpeg:
        """The rounded coefficients. libjpeg's integer DCT would differ in a few, which a detector could learn."""
        rounded = np.trunc(self.unrounded + np.copysign(0.5, self.unrounded))
        return Jpeg(rounded.astype(np.int32), self.table, self.image.shape, name=self.image.name)


@dataclass(frozen=True, eq=False)
class ColourPrecover(_Rounding):
    """The precovers of Y, Cb and Cr. Its arrays lie end to end, as the cover's values do."""

    planes: tuple[Precover, ...]

    @cached_property
    def unrounded(self) -> Array:
        """The exact DCT coefficients over their steps."""
        return np.concatenate([plane.unrounded.ravel() for plane in self.planes])

    @cached_property
    def cover(self) -> ColourJpeg:
        """The rounded coefficients."""
        return ColourJpeg(tuple(plane.cover for plane in self.planes))


@dataclass(frozen=True, eq=False)
class _Guess(Precover):
    """All that a JPEG tells of its precover: the decoded pixels, and no rounding error."""

    jpeg: Jpeg

    @cached_property
    def unrounded(self) -> Array:
        return np.asarray(self.jpeg.values + np.copysign(_GUESSED_ERROR, self.jpeg.values))

    @cached_property
    def cover(self) -> Jpeg:
        return self.jpeg


AnyPrecover = Precover | ColourPrecover


def precover_of(image: Pixels | ColourPixels, quality: int, subsampling: str = "4:2:0") -> AnyPrecover:
    """Return a lossless image as the precover of its compression. Y, Cb and Cr are libjpeg's 8-bit planes."""
    if isinstance(image, Pixels):
        return Precover(image, standard_table(quality))
    luma, *chroma = to_ycbcr(*(plane.values for plane in image.planes))
    factors = SUBSAMPLINGS[subsampling]
    # Subsampling pads the columns to whole blocks.
    width = math.ceil(image.shape[1] / factors.across)
    planes = [Precover(Pixels(luma, name=image.name), standard_table(quality))]
    for plane in chroma:
        small = Pixels(downsample(plane, factors)[:, :width], name=image.name)
        planes.append(Precover(small, standard_chroma_table(quality)))
    return ColourPrecover(tuple(planes))


def guessed_precover(image: Jpeg | ColourJpeg) -> AnyPrecover:
    """Return the precover that a warden, who has only the JPEG, would assume."""
    planes = image.planes if isinstance(image, ColourJpeg) else (image,)
    guesses = tuple(_Guess(Pixels(plane.pixels, name=plane.name), plane.table, plane) for plane in planes)
    return ColourPrecover(guesses) if isinstance(image, ColourJpeg) else guesses[0]
