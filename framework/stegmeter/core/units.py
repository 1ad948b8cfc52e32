"""What a payload is counted in. Every unit counts all planes of a colour image."""

from typing import Literal

from stegmeter.core.colour import AnyImage, ColourJpeg
from stegmeter.core.images import Jpeg
from stegmeter.core.parameters import unknown_choice
from stegmeter.errors import PairingError

Unit = Literal["bpnzac", "bpp", "bpc", "bits"]

DESCRIPTIONS: dict[str, str] = {
    "bpnzac": "bpnzac (bits per non-zero AC coefficient)",
    "bpp": "bpp (bits per pixel)",
    "bpc": "bpc (bits per value of each plane)",
    "bits": "bits",
}


def payload_base(unit: str, *, pixels: int, values: int, nonzero_ac: int | None) -> int:
    """Return the bits that a payload of 1 stands for in an image.

    Parameters
    ----------
    pixels : int
        Height times width.
    values : int
        The pixels or DCT coefficients of all planes.
    nonzero_ac : int or None
        Those of all planes, or None if the image is lossless.

    Examples
    --------
    >>> payload_base("bpp", pixels=100, values=300, nonzero_ac=None)
    100
    """
    bases = {"bpnzac": nonzero_ac, "bpp": pixels, "bpc": values, "bits": 1}
    if unit not in bases:
        raise unknown_choice("payload unit", unit, bases)
    base = bases[unit]
    if base is None:
        raise PairingError("bpnzac counts a JPEG's coefficients, and a lossless image has none; use bpp, bpc or bits")
    return base


def image_payload_base(unit: str, image: AnyImage) -> int:
    """Return `payload_base` for an image in memory."""
    height, width = image.shape
    nonzero_ac = image.payload_base if isinstance(image, Jpeg | ColourJpeg) else None
    return payload_base(unit, pixels=height * width, values=image.values.size, nonzero_ac=nonzero_ac)
