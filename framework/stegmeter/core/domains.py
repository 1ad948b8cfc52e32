"""The kinds of image that a plugin takes."""

from typing import Any

from stegmeter.core.colour import AnyImage, ColourJpeg, ColourPixels
from stegmeter.core.images import Jpeg, Pixels
from stegmeter.errors import PairingError, PluginError

Domain = type[Jpeg] | type[Pixels] | type[ColourJpeg] | type[ColourPixels]

DOMAINS: tuple[Domain, ...] = (Jpeg, Pixels, ColourJpeg, ColourPixels)


def domains(plugin: Any) -> tuple[Domain, ...]:
    """Return the kinds of image that an embedder or a detector takes, given as a class or an instance."""
    return tuple(plugin.domain) if isinstance(plugin.domain, tuple | list) else (plugin.domain,)


def require_declared_domain(plugin: Any) -> None:
    """Refuse a class whose `domain` is not one kind of image or, for a detector, a tuple of them.

    `DOMAINS` itself marks an embedder that takes its base's.
    """
    declared = domains(plugin) if hasattr(plugin, "domain") else ()
    if declared and set(declared) <= set(DOMAINS):
        is_single = plugin.domain is declared[0]
        if is_single or plugin.domain is DOMAINS or getattr(plugin, "_kind", None) != "embedder":
            return
    choices = ", ".join(f"stegmeter.{domain.__name__}" for domain in DOMAINS)
    raise PluginError(f"{plugin.name} needs a `domain`, which is one of {choices}")


def plane_kind(kind: Domain) -> type[Jpeg] | type[Pixels]:
    """Return the kind of a colour image's planes, or of a grey image itself."""
    return Jpeg if issubclass(kind, Jpeg | ColourJpeg) else Pixels


def takes(plugin: Any, kind: Domain) -> bool:
    """Return whether a plugin reads images of this kind, whole or plane by plane."""
    return issubclass(kind, domains(plugin)) or plane_kind(kind) in domains(plugin)


def require_domain(plugin: Any, image: AnyImage) -> None:
    """Refuse an image that the plugin takes neither whole nor plane by plane."""
    if takes(plugin, type(image)):
        return
    planes = plane_kind(type(image))
    if planes in map(plane_kind, domains(plugin)):
        raise PairingError(f"{plugin.name} takes colour images, but {image.name} is grey, or was read as grey")
    if planes is Pixels:
        raise PairingError(f"{plugin.name} takes JPEG images, but {image.name} is lossless; compress it first")
    raise PairingError(
        f"{plugin.name} takes lossless images, but {image.name} is a JPEG: changes to decoded pixels are "
        "trivial to detect, and do not survive compression"
    )
