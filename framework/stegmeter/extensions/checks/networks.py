"""The checks of detectors that train themselves, on a few small pairs in memory."""

import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.blame import blame
from stegmeter.core.colour import AnyImage
from stegmeter.core.domains import domains
from stegmeter.core.simulator import Directions, gibbs_probabilities, sample_changes
from stegmeter.core.training import Pairs, Probabilities, Scorer, TrainedDetector, Training, Weights
from stegmeter.errors import TrainingError
from stegmeter.extensions.checks import samples
from stegmeter.extensions.checks.suite import Check, NotCheckedError, Suite, require

_SIDE, _TRAINING_COVERS, _HELD_OUT_COVERS = 64, 16, 8
_EASY_PAYLOAD = 1.0
_CLEAR_ACCURACY = 0.75
_DEVICE = "cpu"


@dataclass(frozen=True)
class _MemoryPairs(Pairs):
    """Every value is as likely to change as any other."""

    covers: Sequence[AnyImage]
    rate: float

    def __len__(self) -> int:
        return len(self.covers)

    @property
    def payload(self) -> float:
        return self.rate

    @property
    def has_probabilities(self) -> bool:
        return True

    def cover(self, index: int) -> AnyImage:
        return self.covers[index]

    def pair(self, index: int, draw: int = 0) -> tuple[AnyImage, AnyImage]:
        cover = self.covers[index]
        uniform = np.random.default_rng([index, draw]).random(cover.values.size)
        return cover, cover.with_values(sample_changes(cover.values, self.probabilities(cover), cover.limits, uniform))

    def probabilities(self, image: AnyImage) -> Directions:
        if self.rate == 0:
            return Directions(np.zeros(image.values.shape), np.zeros(image.values.shape))
        ones = np.ones(image.values.shape)
        return gibbs_probabilities(Directions(ones, ones), self.rate * image.payload_base).probabilities

    def at(self, payload: float) -> Pairs:
        return replace(self, rate=payload)


@dataclass
class _ScratchTraining(Training):
    folder: Path
    seed: int = 0
    device: str = _DEVICE

    def log(self, step: int, **metrics: float) -> None:
        pass

    def progress(self, done: int, total: int) -> None:
        pass

    def shared(self, name: str, train: Callable[[Training], Weights]) -> Weights:
        return train(_ScratchTraining(Path(tempfile.mkdtemp(dir=self.folder))))


class NetworkSuite(Suite):
    """The mechanics are tried on the control, whose stegos are its covers, since that training cannot fail."""

    timed_work = "image of 512 x 512 scored"

    def __init__(self, plugin: TrainedDetector) -> None:
        plugin.prepare(_DEVICE)
        super().__init__(plugin.trial())
        self._domain = domains(plugin)[0]
        count = _TRAINING_COVERS + _HELD_OUT_COVERS
        covers = [samples.textured(_SIDE, _SIDE, seed=seed).image(self._domain) for seed in range(count)]
        self._training = _MemoryPairs(covers[:_TRAINING_COVERS], 0.0)
        self._held_out = _MemoryPairs(covers[_TRAINING_COVERS:], 0.0)
        self.large = samples.textured(512, 512).image(self._domain)

    def checks(self) -> Iterator[Check]:
        yield Check("weights", lambda: self._control)
        yield from super().checks()
        yield Check("odd sizes", partial(self._finite, samples.odd_sizes()))
        yield Check("flat regions", partial(self._finite, [samples.half_flat()]))
        yield Check("finite values", partial(self._finite, [samples.saturated()]))
        yield Check("direction", self._direction)

    def timed(self) -> None:
        self._score(self._control, self.large)

    def run(self, plugin: Any, sample: Any = None) -> Array:
        return self._held_out_scores(self._trained(plugin, 0.0))

    def _deterministic(self) -> None:
        require(
            np.array_equal(self.run(self.plugin), self._held_out_scores(self._control)),
            "the same pairs and seed gave two models; draw only from `context.seed`, and keep no state between calls",
        )

    def _picklable(self) -> None:
        same = np.array_equal(self.run(self.pickled_copy()), self._held_out_scores(self._control))
        require(same, "a pickled copy gives another result")

    @cached_property
    def _control(self) -> Scorer:
        return self._trained(self.plugin, 0.0)

    def _trained(self, plugin: TrainedDetector, payload: float) -> Scorer:
        with blame(self.name, f"{_TRAINING_COVERS} small pairs"), tempfile.TemporaryDirectory() as folder:
            context = _ScratchTraining(Path(folder))
            weights = plugin.train(self._training.at(payload), self._held_out.at(payload), context)
            for name, array in weights.items():
                is_plain = isinstance(name, str) and not np.asarray(array).dtype.hasobject
                require(is_plain, f"weights are stored as named arrays, without pickling, and {name!r} is none")
            return plugin.scorer({name: np.array(array) for name, array in weights.items()}, _DEVICE)

    def _score(self, scorer: Scorer, image: AnyImage) -> float:
        known: Probabilities | None = None
        if self.plugin.is_aware(has_probabilities=True):
            known = self._held_out.at(_EASY_PAYLOAD).probabilities(image)
        with blame(self.name, image.name):
            score = float(scorer(image, known))
            require(math.isfinite(score), f"scores must be finite, not {score}")
            return score

    def _held_out_scores(self, scorer: Scorer) -> Array:
        """Return a row for each cover: its score, and that of an easy stego."""
        easy = self._held_out.at(_EASY_PAYLOAD)
        return np.array([[self._score(scorer, image) for image in easy.pair(index)] for index in range(len(easy))])

    def _finite(self, pictures: Sequence[samples.Picture]) -> None:
        for picture in pictures:
            self._score(self._control, picture.image(self._domain))

    def _direction(self) -> None:
        too_short = NotCheckedError(f"a trial on {_TRAINING_COVERS} small pairs did not learn enough to tell")
        try:
            scorer = self._trained(self.plugin, _EASY_PAYLOAD)
        except TrainingError:
            raise too_short from None
        accuracy = np.mean((self._held_out_scores(scorer) > 0) == [False, True])
        explanation = f"scores above 0 must mean stego, but are right for {accuracy:.0%} of an easy set"
        require(accuracy > 1 - _CLEAR_ACCURACY, explanation)
        if accuracy < _CLEAR_ACCURACY:
            raise too_short
