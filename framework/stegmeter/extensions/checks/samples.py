"""The pictures that plugins are checked on."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from stegmeter.core.arrays import Array
from stegmeter.core.colour import AnyImage, ColourPixels
from stegmeter.core.domains import Domain, plane_kind
from stegmeter.core.images import Jpeg, Pixels


class Picture(NamedTuple):
    """Red, green and blue as ``(height, width, 3)``, and the quality that they are compressed at where need be."""

    rgb: Array
    name: str
    quality: int = 75

    def lossless(self, domain: Domain) -> Pixels | ColourPixels:
        """Return it uncompressed, with as many planes as the domain has. The grey one is the first channel."""
        if plane_kind(domain) is domain:
            return Pixels(self.rgb[:, :, 0], name=self.name)
        return ColourPixels.from_rgb(self.rgb, self.name)

    def image(self, domain: Domain) -> AnyImage:
        """Return it as an image of this kind."""
        lossless = self.lossless(domain)
        return lossless.compress(self.quality) if plane_kind(domain) is Jpeg else lossless


def textured(height: int, width: int, name: str = "a textured image", seed: int = 0) -> Picture:
    """Return smooth shading, with noise that grows from left to right."""
    rng = np.random.default_rng(height + seed)

    def channel() -> Array:
        shading = gaussian_filter(rng.normal(size=(height, width)), 4) * 400
        noise = rng.normal(size=(height, width)) * np.linspace(3, 25, width)
        return np.asarray((128 + shading + noise).clip(0, 255), np.uint8)

    return Picture(np.dstack([channel(), channel(), channel()]), name)


def odd_sizes() -> list[Picture]:
    """Return one that is not whole blocks, and the smallest that is allowed."""
    return [textured(77, 101, "a 101 x 77 image"), textured(32, 32, "a 32 x 32 image")]


def half_flat() -> Picture:
    """Return one whose left half is one grey."""
    picture = textured(96, 96, "a half flat image")
    picture.rgb[:, :48] = 128
    return picture


def saturated() -> Picture:
    """Return one whose pixels and coefficients reach their limits."""
    picture = textured(96, 96, "an image with black and white regions")
    picture.rgb[:32] = 0
    picture.rgb[64:] = 255
    return picture._replace(quality=100)


def some_probabilities(image: AnyImage) -> tuple[Array, Array]:
    """Return plausible change probabilities for an aware detector."""
    chance = np.random.default_rng(0).random(image.values.shape) / 10 * (image.values != 0)
    return chance, chance
