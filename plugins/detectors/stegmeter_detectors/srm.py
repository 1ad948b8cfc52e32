"""SRM: the spatial rich model."""

from collections.abc import Iterator
from functools import cache, reduce
from typing import Literal

import numpy as np

import stegmeter
from stegmeter import Array, Image, Jpeg, Pixels, kernel
from stegmeter_detectors.cooccurrence import cooccurrence

_HORIZONTAL, _VERTICAL = (0, 1), (1, 0)

# Residuals are named by the direction in which they look, as on a numeric keypad: 6 is right, 8 is up.
_COMPASS = {
    "6": (0, 1),
    "9": (-1, 1),
    "8": (-1, 0),
    "7": (-1, -1),
    "4": (0, -1),
    "1": (1, -1),
    "2": (1, 0),
    "3": (1, 1),
}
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

_SQUARES = {
    3: np.array([[-1, 2, -1], [2, -4, 2], [-1, 2, -1]]),
    5: np.array([[-1, 2, -2, 2, -1], [2, -6, 8, -6, 2], [-2, 8, -12, 8, -2], [2, -6, 8, -6, 2], [-1, 2, -2, 2, -1]]),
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
    steps: Literal["all", "q1"] = "all"

    def extract(self, image: Image) -> Array:
        return np.concatenate([features for _, features in self.submodels(image)], dtype=np.float32)

    def submodels(self, image: Image) -> Iterator[tuple[str, Array]]:
        """Yield each submodel under the authors' name, in the order of `extract`."""
        pixels = image.pixels.astype(np.int16)
        steps = (1, 1.5, 2) if self.steps == "all" else (1,)
        families = [
            ("s1", _along_lines(pixels, {0: -1, 1: 1}), 1, _DIRECTIONAL, "spam14hv", ("6", "8")),
            ("s2", _along_lines(pixels, {-1: 1, 0: -2, 1: 1}), 2, _SECOND_ORDER, "spam12hv", ("6", "8")),
            (
                "s3",
                _along_lines(pixels, {-1: 1, 0: -3, 1: 3, 2: -1}),
                3,
                _DIRECTIONAL,
                "spam14hv",
                ("6", "8"),
            ),
            ("s3x3", _edges(pixels, 3), 4, _EDGE, "spam14hv", ("82", "46")),
            ("s5x5", _edges(pixels, 5), 12, _EDGE, "spam14hv", ("82", "46")),
        ]
        squares = [(_filter(pixels, _SQUARES[3]), 4), (_filter(pixels, _SQUARES[5]), 12)]
        for family, residuals, centre, extremes, linear, directions in families:
            # First differences are integers, and steps 1 and 1.5 would differ too little.
            for step in (step for step in steps if (family, step) != ("s1", 1.5)):
                levels = {name: _quantise(residual, centre * step) for name, residual in residuals.items()}
                suffix = f"q{step}".replace(".", "")
                for name, sets in extremes.items():
                    yield f"{family}_{name}_{suffix}", _minmax(levels, sets.split())
                if family == "s5x5":
                    both = [_quantise(residual, weight * step) for residual, weight in squares]
                    yield (
                        f"s35_spam11_{suffix}",
                        np.concatenate([_spam([square], [square]) for square in both]),
                    )
                planes, transposed = ([levels[name] for name in names] for names in directions)
                yield (
                    f"{family}_{linear}_{suffix}",
                    np.concatenate([_spam(planes, transposed), _spam(transposed, planes)]),
                )


def _filter(pixels: Array, taps: Array) -> Array:
    height, width = (side - len(taps) + 1 for side in pixels.shape)
    residual = np.zeros((height, width), np.int16)
    for y, x in np.argwhere(taps):
        residual += np.int16(taps[y, x]) * pixels[y : y + height, x : x + width]
    return residual


def _along_lines(pixels: Array, weights: dict[int, int]) -> dict[str, Array]:
    """The residual in each direction, given the weight at each distance along it."""
    reach, residuals = max(weights), {}
    for name, (down, right) in _COMPASS.items():
        taps = np.zeros((2 * reach + 1,) * 2, int)
        for distance, weight in weights.items():
            taps[reach + distance * down, reach + distance * right] = weight
        residuals[name] = _filter(pixels, taps)
    return residuals


def _edges(pixels: Array, size: int) -> dict[str, Array]:
    """The residuals of the upper, left, lower and right half of a square filter."""
    upper = _SQUARES[size] * (np.arange(size) <= size // 2)[:, None]
    return {name: _filter(pixels, np.rot90(upper, turns)) for turns, name in enumerate("8426")}


@kernel
def _quantise(residual: Array, step: float) -> Array:
    """Round half away from zero, clip to -2..2, and add 2."""
    one, two = np.int16(np.ceil(step / 2)), np.int16(np.ceil(3 * step / 2))
    levels = np.empty(residual.shape, np.uint8)
    for y in range(residual.shape[0]):
        for x in range(residual.shape[1]):
            value = residual[y, x]
            levels[y, x] = (
                np.uint8(value > -two) + np.uint8(value > -one) + np.uint8(value >= one) + np.uint8(value >= two)
            )
    return levels


def _scan(across: list[Array], down: list[Array]) -> Array:
    """The co-occurrences of some planes along rows, plus those of others along columns, each summing to 1."""
    counts = [
        sum(cooccurrence(plane, 5, 4, step) for plane in planes)
        for planes, step in ((across, _HORIZONTAL), (down, _VERTICAL))
    ]
    return np.asarray(sum(part / np.sum(part) for part in counts))


def _minmax(levels: dict[str, Array], sets: list[str]) -> Array:
    def extremes(extreme: np.ufunc) -> Array:
        both = sets, [names.translate(_TRANSPOSE) for names in sets]
        return _scan(*([reduce(extreme, map(levels.__getitem__, names)) for names in side] for side in both))

    # Negating the image turns a maximum into a minimum.
    return np.bincount(_symmetry_classes(signs=False), (extremes(np.minimum) + np.flip(extremes(np.maximum))).ravel())


def _spam(across: list[Array], down: list[Array]) -> Array:
    # The authors put the all-zero run first.
    return np.roll(np.bincount(_symmetry_classes(signs=True), _scan(across, down).ravel()), 1)


@cache
def _symmetry_classes(signs: bool) -> Array:
    """Number the cells, alike for a run and its reverse and, with `signs`, for their negatives."""
    cells = np.arange(625).reshape((5,) * 4)
    lowest = np.minimum(cells, cells.T)
    if signs:
        lowest = np.minimum(lowest, np.flip(lowest))
    return np.asarray(np.unique(lowest.ravel(), return_inverse=True)[1])


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [Srm]
