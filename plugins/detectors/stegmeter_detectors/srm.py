"""SRM: the spatial rich model."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np

import stegmeter
from stegmeter import Array, Image, Jpeg, Pixels
from stegmeter_detectors.cooccurrence import Run, count_runs, merge_extremes, merge_linear
from stegmeter_detectors.residuals import extremes, families, squares

LIMIT = 2
LEVELS = 2 * LIMIT + 1
ROW: Run = ((0, 0), (0, 1), (0, 2), (0, 3))
COLUMN: Run = ((0, 0), (1, 0), (2, 0), (3, 0))

Steps = Literal["all", "q1"]
# The co-occurrences in a plane of levels.
Count = Callable[[Array], Array]

_STEPS = {"all": (1, 1.5, 2), "q1": (1,)}
_TRANSPOSE = str.maketrans("62849137", "26481937")

# For each submodel, the sets of residuals whose minimum and maximum are scanned horizontally. Their
# transposes are scanned vertically.
_DIRECTIONAL = {
    "minmax22h": "46",
    "minmax34h": "468 462",
    "minmax22v": "28",
    "minmax24": "68 62 48 42",
    "minmax34v": "284 286",
    "minmax41": "2468",
    "minmax34": "698 874 412 236",
    "minmax48h": "6987 9874 4123 1236",
    "minmax48v": "8741 7412 2369 3698",
    "minmax54": "36987 98741 74123 12369",
}
# Second differences look both ways, so 6 stands for 4 too.
_SECOND_ORDER = {
    "minmax21": "62",
    "minmax41": "6239",
    "minmax32": "623 629",
    "minmax24h": "63 69",
    "minmax24v": "23 29",
}
_EDGE = {"minmax24": "68 62 48 42", "minmax22h": "28", "minmax22v": "46", "minmax41": "2468"}


@dataclass(frozen=True)
class _Layout:
    """A family's submodels: those of extremes, and the linear one with its residuals and their transposes."""

    extremes: dict[str, str]
    linear: str
    directions: str
    transposes: str


_LAYOUTS = {
    "s1": _Layout(_DIRECTIONAL, "spam14hv", "6", "8"),
    "s2": _Layout(_SECOND_ORDER, "spam12hv", "6", "8"),
    "s3": _Layout(_DIRECTIONAL, "spam14hv", "6", "8"),
    "s3x3": _Layout(_EDGE, "spam14hv", "82", "46"),
    "s5x5": _Layout(_EDGE, "spam14hv", "82", "46"),
}


class Srm(stegmeter.Detector):
    """34,671 fourth-order co-occurrence bins of linear and min-max noise residuals.

    Parameters
    ----------
    steps : "all" or "q1"
        "q1" keeps the finest quantisation only: the 12,753 features of SRMQ1.
    """

    name = "srm"
    domain = (Pixels, Jpeg)
    citation = "J. Fridrich and J. Kodovský, Rich models for steganalysis of digital images, IEEE TIFS 7(3), 2012"
    steps: Steps = "all"

    def extract(self, image: Image) -> Array:
        return np.concatenate([features for _, features in self.submodels(image)], dtype=np.float32)

    def submodels(self, image: Image) -> Iterator[tuple[str, Array]]:
        """Yield each submodel under the authors' name, in the order of `extract`."""
        scans = Scans(lambda levels: count_runs(levels, LEVELS, ROW), lambda levels: count_runs(levels, LEVELS, COLUMN))
        return submodels(image.pixels, self.steps, scans)


@dataclass(frozen=True)
class Scans:
    """How runs are counted along rows, and along columns."""

    across: Count
    down: Count

    def frequencies(self, across: Iterable[Array], down: Iterable[Array]) -> Array:
        """The co-occurrences of some planes along rows, plus those of others along columns, each summing to 1."""
        parts = [reduce(np.add, map(self.across, across)), reduce(np.add, map(self.down, down))]
        return np.asarray(sum(part / max(part.sum(), 1e-300) for part in parts))

    def minmax(self, levels: dict[str, Array], sets: list[str]) -> Array:
        """The submodel of the extremes of each set of directions."""
        across = [extremes(levels, names) for names in sets]
        down = [extremes(levels, names.translate(_TRANSPOSE)) for names in sets]
        minima, maxima = map(self.frequencies, zip(*across, strict=True), zip(*down, strict=True), strict=True)
        return merge_extremes(minima, maxima)

    def spam(self, across: list[Array], down: list[Array]) -> Array:
        """Half of the submodel of linear residuals."""
        return merge_linear(self.frequencies(across, down))


def submodels(pixels: Array, steps: Steps, scans: Scans) -> Iterator[tuple[str, Array]]:
    """Yield each submodel of 8-bit pixels under the authors' name."""
    pixels = pixels.astype(np.int16)
    whole = squares(pixels)
    for family in families(pixels):
        layout = _LAYOUTS[family.name]
        # First differences are integers, and steps 1 and 1.5 would differ too little.
        for step in (step for step in _STEPS[steps] if (family.name, step) != ("s1", 1.5)):
            levels, suffix = family.levels(step, LIMIT), f"q{step}".replace(".", "")
            for name, sets in layout.extremes.items():
                yield f"{family.name}_{name}_{suffix}", scans.minmax(levels, sets.split())
            if family.name == "s5x5":
                both = [square.levels(step, LIMIT)["5"] for square in whole]
                yield f"s35_spam11_{suffix}", np.concatenate([scans.spam([plane], [plane]) for plane in both])
            planes, transposes = ([levels[name] for name in names] for names in (layout.directions, layout.transposes))
            halves = [scans.spam(planes, transposes), scans.spam(transposes, planes)]
            yield f"{family.name}_{layout.linear}_{suffix}", np.concatenate(halves)


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [Srm]
