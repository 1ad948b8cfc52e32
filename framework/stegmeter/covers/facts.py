"""What is known of a cover file without reading it again."""

from typing import NamedTuple

import numpy as np
import PIL.Image
import xxhash

from stegmeter.core.colour import AnyImage, ColourJpeg, ColourPixels, planes_of
from stegmeter.core.digests import digest_bytes
from stegmeter.core.images import Image, Jpeg, Pixels, require_content
from stegmeter.covers.preparation import Preparation
from stegmeter.covers.signatures import signature
from stegmeter.covers.sources import Source
from stegmeter.errors import ImageError
from stegmeter.files.errors import GreyImageError

LOSSLESS = "lossless"

_SKETCH_SIDE = 4
# Grey levels by which a region of a stego may differ from its cover's.
_SKETCH_TOLERANCE = 8


class CoverFile(NamedTuple):
    """The facts about one file. Sizes and counts are those of the prepared image.

    Attributes
    ----------
    problem : str
        Why it is unusable. If set, nothing else is known but its name and `lacks_colour`.
    identity, content, prepared : str
        Digests of its bytes, of its decoded image, and of that image as prepared.
    quality : str
        "lossless", "75", or "~75" for a custom table near that quality.
    table, chroma : str
        Digests of the quantisation tables, and of what a grey reading would leave out.
    sketch : list of int
        The mean brightness of 4 x 4 regions, which tells a cover's stego from another picture.
    signatures : list of str
        What its copies are found by, in hexadecimal: that of the file, and that of its crop if it has one.
    """

    name: str
    problem: str = ""
    lacks_colour: bool = False
    identity: str = ""
    content: str = ""
    prepared: str = ""
    is_jpeg: bool = False
    height: int = 0
    width: int = 0
    samples: int = 0
    payload_base: int = 0
    quality: str = ""
    table: str = ""
    chroma: str = ""
    sketch: list[int] = []  # noqa: RUF012
    signatures: list[str] = []  # noqa: RUF012

    def resembles(self, other: CoverFile) -> bool:
        """Return whether the two are as alike, region by region, as a cover and its stego."""
        return bool(np.abs(np.subtract(self.sketch, other.sketch)).max() <= _SKETCH_TOLERANCE)


def inspect_file(source: Source, name: str, preparation: Preparation) -> CoverFile:
    """Read, check and prepare a file, and keep the facts."""
    try:
        data = source.read(name)
        original = preparation.read(data, name)
        cover = preparation.cover(original, digest_bytes(data))
        require_content(planes_of(cover.image)[0])
    except ImageError as error:
        return CoverFile(name, str(error), lacks_colour=isinstance(error, GreyImageError))
    image = cover.image
    content = _content_digest(original)
    views = [original, image] if preparation.crop else [original]
    return CoverFile(
        name=name,
        identity=cover.identity,
        content=content,
        prepared=content if image is original else _content_digest(image),
        is_jpeg=isinstance(original, Jpeg | ColourJpeg),
        height=image.shape[0],
        width=image.shape[1],
        samples=image.values.size,
        payload_base=image.payload_base,
        quality=quality_of(image),
        table=table_digest(image),
        chroma=_chroma_digest(image),
        sketch=_sketch(brightness_of(image)),
        signatures=[signature(brightness_of(view)).hex() for view in views],
    )


def brightness_of(image: AnyImage) -> Image:
    """Return the grey image that a colour one would be read as."""
    if isinstance(image, ColourPixels):
        return Pixels(np.asarray(PIL.Image.fromarray(image.pixels).convert("L")), name=image.name)
    return planes_of(image)[0]


def quality_of(image: AnyImage) -> str:
    """Return `CoverFile.quality`."""
    first = planes_of(image)[0]
    if not isinstance(first, Jpeg):
        return LOSSLESS
    return str(first.quality) if first.has_standard_table else f"~{first.quality}"


def table_digest(image: AnyImage) -> str:
    """Identify an image's quantisation tables. A lossless image gives empty text."""
    return "".join(xxhash.xxh3_64_hexdigest(plane.table.data) for plane in planes_of(image) if isinstance(plane, Jpeg))


def _content_digest(image: AnyImage) -> str:
    return f"{xxhash.xxh3_128_hexdigest(image.values.data)}{table_digest(image)}{image.shape[1]:x}"


def _chroma_digest(image: AnyImage) -> str:
    if isinstance(image, ColourJpeg):
        return "".join(map(_content_digest, image.planes[1:]))
    if isinstance(image, ColourPixels):
        red, green, blue = (plane.values for plane in image.planes)
        return xxhash.xxh3_128_hexdigest(np.stack([red - green, blue - green]).data)
    return ""


def _sketch(image: Image) -> list[int]:
    brightness = image.values[:, :, 0, 0] * image.table[0, 0] / 8 if isinstance(image, Jpeg) else image.values
    rows, columns = (side // _SKETCH_SIDE for side in brightness.shape)
    whole_regions = brightness[: _SKETCH_SIDE * rows, : _SKETCH_SIDE * columns]
    means = whole_regions.reshape(_SKETCH_SIDE, rows, _SKETCH_SIDE, columns).mean(axis=(1, 3))
    return [round(mean) for mean in means.ravel().tolist()]
