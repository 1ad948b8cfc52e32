"""Which images a model may judge. On others it would mistake the source for the embedding."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel

from stegmeter.core.colour import AnyImage
from stegmeter.covers.facts import LOSSLESS, CoverFile, quality_of, table_digest


class Looks(NamedTuple):
    """What is compared between an image and the training covers."""

    quality: str
    table: str
    height: int
    width: int

    @classmethod
    def of(cls, image: AnyImage) -> Looks:
        """Describe an image."""
        return cls(quality_of(image), table_digest(image), *image.shape)

    @classmethod
    def of_file(cls, file: CoverFile) -> Looks:
        """Describe a prepared cover."""
        return cls(file.quality, file.table, file.height, file.width)


class Familiar(BaseModel, frozen=True):
    """What the training covers were like.

    Attributes
    ----------
    colour : bool
        Whether the model reads three planes.
    from_colour_files : bool
        Whether it reads the luminance of colour JPEG files, or was trained on grey ones alone.
    qualities : dict
        The quality of each quantisation table, by its digest.
    short_sides, long_sides : (int, int)
        The least and the greatest.
    """

    colour: bool
    from_colour_files: bool
    qualities: dict[str, str]
    short_sides: tuple[int, int]
    long_sides: tuple[int, int]

    @classmethod
    def of(cls, covers: Sequence[CoverFile], *, colour: bool, from_colour_files: bool) -> Familiar:
        """Describe the training covers."""
        short = [min(cover.height, cover.width) for cover in covers]
        long = [max(cover.height, cover.width) for cover in covers]
        return cls(
            colour=colour,
            from_colour_files=from_colour_files,
            qualities={cover.table: cover.quality for cover in covers},
            short_sides=(min(short), max(short)),
            long_sides=(min(long), max(long)),
        )

    def objection(self, looks: Looks) -> str:
        """Say how an image is unlike the training covers, if it is."""
        qualities = sorted(set(self.qualities.values()))
        if (looks.quality == LOSSLESS) != (qualities == [LOSSLESS]):
            kind, usual = ("lossless", "JPEG") if looks.quality == LOSSLESS else ("a JPEG", "lossless")
            return f"it is {kind}, but the model was trained on {usual} images"
        if looks.table not in self.qualities:
            return (
                f"its quantisation table (quality {looks.quality}) is none that the model was trained on "
                f"(quality {', '.join(qualities)})"
            )
        short, long = sorted([looks.height, looks.width])
        if not (
            self.short_sides[0] <= short <= self.short_sides[1] and self.long_sides[0] <= long <= self.long_sides[1]
        ):
            ends = dict.fromkeys(f"{a} x {b}" for a, b in zip(self.long_sides, self.short_sides, strict=True))
            return f"its size is {looks.width} x {looks.height}, but the model was trained on {' to '.join(ends)}"
        return ""
