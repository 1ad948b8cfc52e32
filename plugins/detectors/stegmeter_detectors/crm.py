"""CRM: the colour rich model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

import stegmeter
from stegmeter import Array, ColourPixels
from stegmeter_detectors.cooccurrence import cooccurrence, merge_extremes, merge_linear
from stegmeter_detectors.residuals import extremes, families, squares

_LIMIT = 3


@dataclass(frozen=True)
class _Linear:
    """A submodel that pools the residuals of some directions. The weights are those of the authors' program."""

    directions: str
    weight: int

    def features(self, levels: dict[str, Array]) -> Array:
        counts = [_across_channels(levels[direction]) for direction in self.directions]
        return self.weight * merge_linear(_frequencies(counts))


@dataclass(frozen=True)
class _MinMax:
    """A submodel that pools the minima and maxima over each of some sets of directions."""

    sets: str
    weight: int

    def features(self, levels: dict[str, Array]) -> Array:
        counts = [[_across_channels(plane) for plane in extremes(levels, names)] for names in self.sets.split()]
        minima, maxima = map(_frequencies, zip(*counts, strict=True))
        return self.weight * merge_extremes(minima, maxima)


_Layout = dict[str, _Linear | _MinMax]


def _directional(corner_weight: int) -> _Layout:
    return {
        "minmax22c": _MinMax("46 28", 2),
        "spam14c": _Linear("68", 2),
        "minmax24c": _MinMax("68 84 42 26", 2),
        "minmax34hvc": _MinMax("684 842 426 268", 2),
        "minmax41c": _MinMax("2468", 1),
        "minmax34c": _MinMax("698 874 412 236", corner_weight),
        "minmax48c": _MinMax("6987 9874 8741 7412 4123 1236 2369 3698", 2),
        "minmax54c": _MinMax("98741 74123 12369 36987", corner_weight),
    }


_SECOND_ORDER: _Layout = {
    "spam12c": _Linear("68", 2),
    "minmax21c": _MinMax("68", 1),
    "minmax41c": _MinMax("6893", 1),
    "minmax32c": _MinMax("689 683", 1),
    "minmax24c": _MinMax("69 63 89 83", 2),
}
_EDGE: _Layout = {
    "spam14c": _Linear("2468", 2),
    "minmax24c": _MinMax("68 84 42 26", 1),
    "minmax22c": _MinMax("46 28", 2),
    "minmax41c": _MinMax("2468", 1),
}
_LAYOUTS = {"s1": _directional(2), "s2": _SECOND_ORDER, "s3": _directional(1), "s3x3": _EDGE, "s5x5": _EDGE}


class Crm(stegmeter.Detector):
    """5,404 co-occurrence bins of SRM's residuals across the red, green and blue of each pixel."""

    name = "crm"
    domain = ColourPixels
    citation = "M. Goljan, J. Fridrich and R. Cogranne, Rich model for steganalysis of color images, IEEE WIFS, 2014"

    def extract(self, image: ColourPixels) -> Array:
        return np.concatenate([features for _, features in self.submodels(image)], dtype=np.float32)

    def submodels(self, image: ColourPixels) -> Iterator[tuple[str, Array]]:
        """Yield each submodel under the authors' name, in the order of `extract`."""
        pixels = np.array([plane.values for plane in image.planes], np.int16)
        for family in families(pixels):
            levels = family.levels(1, _LIMIT)
            for name, submodel in _LAYOUTS[family.name].items():
                yield f"{family.name}_{name}_q1", submodel.features(levels)
        whole = [_Linear("5", 1).features(square.levels(1, _LIMIT)) for square in squares(pixels)]
        yield "s35_spam11c_q1", np.concatenate(whole)


def _frequencies(parts: Sequence[Array]) -> Array:
    counts = np.sum(parts, axis=0)
    return np.asarray(counts / max(counts.sum(), 1))


def _across_channels(levels: Array) -> Array:
    """The joint counts of the three channels of a residual ``(3, height, width)``."""
    channels, height, width = levels.shape
    return cooccurrence(levels.reshape(channels * height, width), 2 * _LIMIT + 1, channels, (height, 0))


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [Crm]
