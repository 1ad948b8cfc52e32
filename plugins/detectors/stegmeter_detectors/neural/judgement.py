"""What the validation covers say of a trained network: where its threshold lies, and whether it learned at all."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from stegmeter import Array, PairingError, Pairs, PayloadError, TrainingError

# The area under the ROC curve from which a network plainly detects. It is an error of about 35 %.
CLEAR_AREA = 0.7
EASY_PAYLOAD = 1.0
MAX_PAIRS = 500

_PROBED_PAIRS = 100
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Scores:
    """The scores of covers and of their stegos, and whether any of those differs from its cover."""

    covers: Array
    stegos: Array
    has_changes: bool

    @property
    def area(self) -> float:
        """The area under the ROC curve."""
        return float(np.sign(self.stegos[:, None] - self.covers).mean() + 1) / 2

    @property
    def threshold(self) -> float:
        """The threshold of least logistic loss, which few pairs give more steadily than that of fewest errors."""
        both = np.concatenate([self.covers, self.stegos])
        return float(brentq(lambda shift: expit(both - shift).mean() - 0.5, both.min() - 1, both.max() + 1))

    @property
    def error(self) -> float:
        """P_E at the threshold."""
        threshold = self.threshold
        return float(np.mean(self.covers > threshold) + np.mean(self.stegos <= threshold)) / 2

    @property
    def beats_chance(self) -> bool:
        """Whether the area is beyond what a blind detector could get by luck."""
        return self.area - 0.5 > _STANDARD_ERRORS / math.sqrt(6 * len(self.covers))


@dataclass(frozen=True)
class Judge:
    """Scores whole validation images as test images will be: one at a time, each with its own probabilities."""

    name: str
    score: Callable[[Any, tuple[Array, Array] | None], float]
    is_aware: bool

    def scores(self, pairs: Pairs, limit: int = MAX_PAIRS) -> Scores:
        """Score the first pairs."""
        rows, has_changes = [], False
        for index in range(min(len(pairs), limit)):
            cover, stego = pairs.pair(index)
            has_changes = has_changes or not np.array_equal(cover.values, stego.values)
            rows.append([self._score(pairs, image) for image in (cover, stego)])
        if not np.isfinite(rows).all():
            raise TrainingError(f"{self.name} failed to train: its scores are not finite; try a lower detector.rate")
        covers, stegos = np.transpose(rows)
        return Scores(covers, stegos, has_changes)

    def require_learning(self, validation: Pairs, scores: Scores) -> None:
        """Tell a stalled training from a secure embedder, and raise `TrainingError` for the first.

        Both give errors near 50 %. But a network that learned what the embedder does also finds a much higher
        payload, and a stalled one finds nothing. Where stegos equal their covers, 50 % is the right answer.
        """
        if not scores.has_changes or scores.area >= CLEAR_AREA:
            return
        if easy := self._easy_scores(validation):
            if easy.area >= CLEAR_AREA:
                return
            evidence = f"and {easy.error:.0%} at a much higher payload"
        elif scores.beats_chance:
            return
        else:
            evidence = "and there is no higher payload to try"
        raise TrainingError(
            f"{self.name} failed to learn: its validation error is {scores.error:.0%}, {evidence}. That says nothing "
            "about the embedder; raise detector.effort, or begin at a higher payload with detector.curriculum"
        )

    def _score(self, pairs: Pairs, image: Any) -> float:
        return self.score(image, pairs.probabilities(image) if self.is_aware else None)

    def _easy_scores(self, validation: Pairs) -> Scores | None:
        """Score the highest payload that the covers carry, out of a few, if it is at least twice their own."""
        payload = EASY_PAYLOAD
        while validation.payload and payload >= 2 * validation.payload:
            try:
                return self.scores(validation.at(payload), _PROBED_PAIRS)
            except PayloadError:
                payload *= 0.8
            except PairingError:
                break
        return None
