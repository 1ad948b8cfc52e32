"""A picture's samples as its file stores them, and the 8-bit levels that methods work on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import PIL.Image

from stegmeter.core.arrays import Array
from stegmeter.errors import ImageError

WHITE, DEEP_WHITE = 255, 65535

# Cameras and scanners put up to this many bits into 16-bit files without saying so.
_DEEPEST_SENSOR = 14


@dataclass(frozen=True, eq=False)
class Raster:
    """A decoded picture.

    Attributes
    ----------
    samples : uint8 or uint16 ``(height, width, channels)``
        Grey or red, green and blue, and then any others, such as opacity.
    is_colour : bool
    white : int
        The sample of full brightness.
    """

    samples: Array
    is_colour: bool
    white: int = WHITE

    @property
    def shown(self) -> Array:
        """The grey or the colour channels' samples."""
        return self.samples[..., : 3 if self.is_colour else 1]

    @property
    def has_other_channels(self) -> bool:
        """Whether there is opacity, or the like."""
        return self.samples.shape != self.shown.shape

    @cached_property
    def levels(self) -> Array:
        """The grey or the colour channels as uint8."""
        return self._levels_of(self.shown)

    def grey(self) -> Array:
        """Return the luma (ITU-R 601) as uint8 ``(height, width)``."""
        if not self.is_colour:
            return self.levels[..., 0]
        return np.asarray(PIL.Image.fromarray(self.levels).convert("L"))

    def samples_with(self, levels: Array) -> Array:
        """Return the samples that have these levels. A deep sample moves by whole levels, and keeps its finer part."""
        if self.white == WHITE and not self.has_other_channels:
            return levels
        samples = self.samples.copy()
        if self.white == WHITE:
            samples[..., : levels.shape[2]] = levels
            return samples
        changed = np.nonzero(levels != self.levels)
        step = self.white / WHITE
        finer_part = self.shown[changed] - self.levels[changed] * step
        # Rounding to a whole sample must not reach the next level.
        reach = (step - 1) / 2 * (1 - 1e-9)
        samples[changed] = np.rint(levels[changed] * step + finer_part.clip(-reach, reach)).clip(0, self.white)
        return samples

    def _levels_of(self, samples: Array) -> Array:
        if self.white == WHITE and samples.dtype == np.uint8:
            return samples
        if samples.max() > self.white:
            raise ImageError(f"a damaged image: it has a sample of {samples.max()}, above its maximum of {self.white}")
        return np.asarray(np.rint(np.arange(self.white + 1) / self.white * WHITE).astype(np.uint8)[samples])


def raster_of(picture: PIL.Image.Image) -> Raster:
    """Return the raster of a picture with up to 8 bits. A palette is looked up, and is grey if all its colours are."""
    if picture.mode in ("I", "F", "LAB"):
        raise ImageError(f"its samples (mode {picture.mode}) have no fixed grey range; save it with 8 or 16 bits")
    has_palette = picture.mode in ("P", "PA")
    is_colour = picture.mode not in ("1", "L", "LA")
    if has_palette:
        is_colour = bool(np.ptp(np.reshape(picture.getpalette() or [0] * 3, (-1, 3)), axis=1).any())
    has_opacity = picture.mode.endswith("A") or (has_palette and picture.has_transparency_data)
    mode = "RGB" if is_colour else "L"
    if has_opacity:
        mode += "A"
    if picture.mode != mode:
        picture = picture.convert("RGBA").convert(mode)
    return Raster(np.atleast_3d(np.asarray(picture)), is_colour)


def require_known_depth(raster: Raster) -> Raster:
    """Refuse a 16-bit raster that may hold fewer bits, if scaling its whole range would merge its levels.

    Nothing tells 12-bit data from a dark 16-bit picture, and a guess would scale the files of one set differently.
    """
    brightest = int(raster.shown.max())
    if brightest.bit_length() <= _DEEPEST_SENSOR and len(np.unique(raster.shown)) > len(np.unique(raster.levels)):
        raise ImageError(
            f"a 16-bit file whose samples reach only {brightest}, like {brightest.bit_length()}-bit data or a very "
            f"dark picture, so that 8 bits would leave {int(raster.levels.max()) + 1} grey levels at most; "
            "scale it to the full range, or save it as a PGM or PPM file with its true maximum"
        )
    return raster
