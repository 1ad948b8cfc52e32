"""The checks of classifiers."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.blame import blame
from stegmeter.core.classification import classify, train
from stegmeter.extensions.checks.suite import Check, Suite, require
from stegmeter.extensions.registry import require_classifier


class ClassifierSuite(Suite):
    """Fits on a few dozen rows."""

    timed_work = "fit on 200 pairs"

    def __init__(self, plugin: Any) -> None:
        require_classifier(type(plugin))
        super().__init__(plugin)
        self.small, self.large = _pairs(60, 10), _pairs(200, 100)

    def run(self, plugin: Any, sample: Array) -> Array:
        with blame(self.name, f"{len(sample) // 2} pairs of {sample.shape[1]} features"):
            return classify(train(plugin, sample, seed=0), sample)

    def checks(self) -> Iterator[Check]:
        yield from super().checks()
        yield Check("input untouched", self._untouched)
        yield Check("finite values", partial(self.run, self.plugin, np.pad(self.small, [(0, 0), (0, 2)])))
        yield Check("identical classes", partial(self.run, self.plugin, self.small[::2].repeat(2, axis=0)))
        yield Check("direction", self._direction)

    def _untouched(self) -> None:
        features = self.small.copy()
        self.run(self.plugin, features)
        require(np.array_equal(features, self.small), "it changed its input; work on a copy")

    def _direction(self) -> None:
        accuracy = np.mean((self.run(self.plugin, self.small) > 0) == np.arange(len(self.small)) % 2)
        require(
            accuracy > 0.75,
            f"scores above 0 must mean stego, but are right for {accuracy:.0%} of an easy set",
        )


def _pairs(count: int, features: int) -> Array:
    """Covers in even rows; their stegos, well apart, in odd ones."""
    rows = np.random.default_rng(count).normal(size=(2 * count, features)).astype(np.float32)
    rows[1::2] += 2
    return rows
