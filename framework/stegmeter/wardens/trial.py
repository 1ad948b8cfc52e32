"""One split of one cell: a warden is trained, and then tested on pairs that it has not seen."""

import operator
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.digests import digest
from stegmeter.extensions.framework_code import code_digest
from stegmeter.stegos.pairs import ShardedPairs
from stegmeter.stegos.sources import Measures
from stegmeter.storage.cache import Address, Arrays, decode, encode
from stegmeter.wardens.base import LearningCurves, Lesson, Trained, Warden
from stegmeter.workers import Workers


class Outcome(NamedTuple):
    """The scores ``(pairs, 2)`` of covers and stegos, and what the training reported."""

    test_scores: Array
    validation_scores: Array
    figures: Measures
    learning_curves: LearningCurves
    seconds: float


@dataclass(frozen=True, eq=False)
class Trial:
    """All that a worker needs for one split."""

    warden: Warden
    lesson: Lesson
    test: ShardedPairs

    @cached_property
    def address(self) -> Address:
        """Where its outcome is cached."""
        lesson = self.lesson
        pairs = lesson.training.key, lesson.validation.key, self.test.key
        return Address("scores", digest(self.warden.key, pairs, lesson.seed, lesson.split, code_digest(__name__)))

    def run(self) -> Outcome:
        """Return its outcome, from the cache if it is there."""
        entry = self.lesson.workspace.cache.load_or_compute(self.address, self._train_and_test)
        return _outcome(entry)

    def run_and_keep(self) -> tuple[Outcome, Trained]:
        """Return its outcome, and the very warden that gave it."""
        start = time.perf_counter()
        trained = self.warden.train(self.lesson)
        return _outcome(self._test(trained, start)), trained

    def _train_and_test(self) -> Arrays:
        start = time.perf_counter()
        return self._test(self.warden.train(self.lesson), start)

    def _test(self, trained: Trained, start: float) -> Arrays:
        validation = self.lesson.validation
        return {
            "test": trained.test(self.test),
            "validation": trained.test(validation) if len(validation) else np.empty((0, 2)),
            "figures": encode(trained.figures),
            "curves": encode(trained.learning_curves),
            "seconds": np.array(time.perf_counter() - start),
        }


def run_errands(trials: Sequence[Trial], workers: Workers, bytes_each: float, title: str) -> float:
    """Share out the slow parts of trials that have one kind of warden, so that running each finds them done.

    Return the seconds that this took.
    """
    start = time.perf_counter()
    for rounds in zip(*(trial.warden.errands(trial.lesson, trial.test) for trial in trials), strict=True):
        tasks = [task for errands in rounds for task in errands.tasks]
        name, unit = rounds[0].name, rounds[0].unit
        list(workers.map(operator.call, tasks, bytes_each=bytes_each, title=f"{title}: {name}", unit=unit))
    return time.perf_counter() - start


def _outcome(entry: Arrays) -> Outcome:
    return Outcome(
        test_scores=np.array(entry["test"]),
        validation_scores=np.array(entry["validation"]),
        figures=decode(entry["figures"]),
        learning_curves=decode(entry["curves"]),
        seconds=float(entry["seconds"]),
    )
