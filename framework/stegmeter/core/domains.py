"""The kinds of image that a plugin takes."""

from typing import Any

from stegmeter.core.colour import AnyImage, ColourJpeg, ColourPixels
from stegmeter.core.images import Jpeg, Pixels
from stegmeter.errors import PairingError

Domain = type[Jpeg] | type[Pixels] | type[ColourJpeg] | type[ColourPixels]


def domains(plugin: Any) -> tuple[Domain, ...]:
    """Return the kinds of image that an embedder or a detector takes, given as a class or an instance."""
    return tuple(plugin.domain) if isinstance(plugin.domain, tuple | list) else (plugin.domain,)


def require_domain(plugin: Any, image: AnyImage) -> None:
    """Refuse an image of a kind that the plugin does not take."""
    if isinstance(image, domains(plugin)):
        return
    if isinstance(image, Pixels):
        raise PairingError(f"{plugin.name} takes JPEG images, but {image.name} is lossless; compress it first")
    raise PairingError(
        f"{plugin.name} takes lossless images, but {image.name} is a JPEG: changes to decoded pixels are "
        "trivial to detect, and do not survive compression"
    )
