"""The demo set."""

import importlib.resources
import io
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import PIL.Image

from stegmeter.covers.sources.base import Source, stamp_of

# Those photographs in scikit-image's wheel that show no JPEG grid.
_PHOTOGRAPHS = ("astronaut", "camera", "brick", "gravel", "coffee", "clock_motion", "motorcycle_left")
_DEMO_SIDE, _DEMO_STRIDE = 128, 43


@dataclass(frozen=True)
class Demo(Source):
    """Overlapping crops of a few photographs, which need no download."""

    @property
    def label(self) -> str:
        return "demo"

    def names(self) -> list[str]:
        return sorted(
            f"{name}-{x}-{y}.pgm"
            for name in _PHOTOGRAPHS
            for x in range(0, _photograph(name).width - _DEMO_SIDE + 1, _DEMO_STRIDE)
            for y in range(0, _photograph(name).height - _DEMO_SIDE + 1, _DEMO_STRIDE)
        )

    def read(self, name: str) -> bytes:
        photograph, *corner = name.removesuffix(".pgm").split("-")
        x, y = map(int, corner)
        file = io.BytesIO()
        _photograph(photograph).crop((x, y, x + _DEMO_SIDE, y + _DEMO_SIDE)).save(file, "PPM")
        return file.getvalue()

    def stamp(self, name: str) -> object:
        return stamp_of(_photograph_path(name.partition("-")[0]))


def _photograph_path(name: str) -> Path:
    return Path(str(importlib.resources.files("skimage")), "data", f"{name}.png")


@cache
def _photograph(name: str) -> PIL.Image.Image:
    with PIL.Image.open(_photograph_path(name)) as picture:
        return picture.convert("L")
