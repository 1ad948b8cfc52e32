"""Preparing one cover file, and finding out whether it is usable."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import PIL.Image
import xxhash

from stegmeter.core.digests import digest_bytes
from stegmeter.core.images import Image, Jpeg, Pixels, require_content
from stegmeter.covers.sources import Source
from stegmeter.errors import ImageError
from stegmeter.files.images import naming, parse_image

DEFAULT_QUALITY = 75
LOSSLESS = "lossless"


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
    """

    resize: int | None = None
    crop: int | None = None
    quality: int | None = None

    def apply(self, image: Image) -> Image:
        """Return the prepared image."""
        if isinstance(image, Jpeg):
            return image
        if self.resize:
            height, width = (round(side * self.resize / min(image.shape)) for side in image.shape)
            resized = PIL.Image.fromarray(image.pixels).resize((width, height), PIL.Image.Resampling.BICUBIC)
            image = Pixels(np.asarray(resized), name=image.name)
        if self.crop:
            if min(image.shape) < self.crop:
                raise ImageError(f"too small to crop to {self.crop}: {image.shape[1]} x {image.shape[0]} pixels")
            top, left = ((side - self.crop) // 2 for side in image.shape)
            image = Pixels(image.values[top : top + self.crop, left : left + self.crop], name=image.name)
        return image.compress(self.quality) if self.quality else image


class CoverFile(NamedTuple):
    """What is known of a file without reading it again.

    Attributes
    ----------
    problem : str
        Why it is unusable. If set, nothing else but the name is known.
    identity, content, prepared : str
        Digests of its bytes, of its decoded image, and of that image as prepared.
    quality : str
        Of the prepared image: "lossless", "75", or "~75" for a custom table near that quality.
    table : str
        A digest of the quantisation table.
    sketch : list of int
        The mean brightness of 4 x 4 regions, which tells a cover's stego from another picture.
    """

    name: str
    problem: str = ""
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
    sketch: list[int] = []  # noqa: RUF012


def inspect_file(source: Source, name: str, preparation: Preparation) -> CoverFile:
    """Read, check and prepare a file, and keep the facts."""
    try:
        data = source.read(name)
        original = parse_image(data, name)
        image = preparation.apply(original)
        require_content(image)
    except ImageError as error:
        return CoverFile(name, str(error))
    if isinstance(image, Jpeg):
        quality, table = f"{'' if image.has_standard_table else '~'}{image.quality}", _table_digest(image)
        brightness = image.values[:, :, 0, 0] * image.table[0, 0] / 8
    else:
        quality, table, brightness = LOSSLESS, "", image.values
    rows, columns = (side // 4 for side in brightness.shape)
    sketch = brightness[: 4 * rows, : 4 * columns].reshape(4, rows, 4, columns).mean(axis=(1, 3))
    return CoverFile(
        name=name,
        identity=digest_bytes(data),
        content=_content_digest(original),
        prepared=_content_digest(image),
        is_jpeg=isinstance(original, Jpeg),
        height=image.shape[0],
        width=image.shape[1],
        samples=image.values.size,
        payload_base=image.payload_base,
        quality=quality,
        table=table,
        sketch=sketch.round().astype(int).ravel().tolist(),
    )


def load_file(source: Source, file: CoverFile, preparation: Preparation) -> Image:
    """Return the prepared image of a file that was inspected."""
    with naming(file.name):
        data = source.read(file.name)
        if digest_bytes(data) != file.identity:
            raise ImageError("changed during the run; run the command again")
        return preparation.apply(parse_image(data, file.name, verify=False))


def _table_digest(image: Image) -> str:
    return xxhash.xxh3_64_hexdigest(image.table.data) if isinstance(image, Jpeg) else ""


def _content_digest(image: Image) -> str:
    return f"{xxhash.xxh3_128_hexdigest(image.values.data)}{_table_digest(image)}{image.shape[1]:x}"
