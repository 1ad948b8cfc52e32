"""What the validation covers say of a trained network: where its threshold lies, and whether it learned at all."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from scipy.special import expit

from stegmeter import Array, Pairs, PayloadError, TrainingError

# The area under the ROC curve from which a network plainly detects. It is an error of about 35 %.
CLEAR_AREA = 0.7
# Changes for each unit of `payload_base` that any working network finds. They take about one bit for each.
EASY_CHANGE_RATE = 0.2
MAX_PAIRS = 500

# Random filters respond to noise too, and may put covers that are alike in order. But their log-odds hardly move.
_CLEAR_GAP, _LEAST_GAP = 0.2, 0.02
_PROBED_PAIRS = 100
_LEAST_RISE = 1.5
_STANDARD_ERRORS = 3
# A payload grows about as this power of the change rate.
_PAYLOAD_EXPONENT = 0.85


@dataclass(frozen=True)
class Scores:
    """The scores of covers and of their stegos, and the stegos' changes for each unit of `payload_base`."""

    covers: Array
    stegos: Array
    change_rate: float

    @property
    def area(self) -> float:
        """The area under the ROC curve."""
        return float(np.sign(self.stegos[:, None] - self.covers).mean() + 1) / 2

    @property
    def threshold(self) -> float:
        """The threshold of least logistic loss, which few pairs give more steadily than that of fewest errors."""
        both = np.concatenate([self.covers, self.stegos])
        low, high = both.min() - 1, both.max() + 1
        return float(scipy.optimize.brentq(lambda shift: expit(both - shift).mean() - 0.5, low, high))

    @property
    def error(self) -> float:
        """P_E at the threshold."""
        threshold = self.threshold
        return float(np.mean(self.covers > threshold) + np.mean(self.stegos <= threshold)) / 2

    @property
    def gap(self) -> float:
        """How far stegos' log-odds lie above covers' on average."""
        return float(np.mean(self.stegos - self.covers))

    @property
    def is_clear(self) -> bool:
        """Whether the network plainly detects, and knows that it does."""
        return self.area >= CLEAR_AREA and self.gap >= _CLEAR_GAP

    @property
    def beats_chance(self) -> bool:
        """Whether the area is beyond what a blind detector could get by luck."""
        luck = _STANDARD_ERRORS / math.sqrt(6 * len(self.covers))
        return self.area - 0.5 > luck and self.gap >= _LEAST_GAP


@dataclass(frozen=True)
class Judge:
    """Scores whole validation images as test images will be: one at a time, each with its own probabilities."""

    name: str
    score: Callable[[Any, tuple[Array, Array] | None], float]
    is_aware: bool

    def scores(self, pairs: Pairs, limit: int = MAX_PAIRS) -> Scores:
        """Score the first pairs."""
        rows, changes, base = [], 0, 0
        for index in range(min(len(pairs), limit)):
            cover, stego = pairs.pair(index)
            changes += int(np.count_nonzero(cover.values != stego.values))
            base += cover.payload_base
            rows.append([self._score(pairs, image) for image in (cover, stego)])
        if not np.isfinite(rows).all():
            raise TrainingError(f"{self.name} failed to train: its scores are not finite; try a lower detector.rate")
        covers, stegos = np.transpose(rows)
        return Scores(covers, stegos, changes / base)

    def require_learning(self, validation: Pairs, scores: Scores) -> None:
        """Tell a stalled training from a secure embedder, and raise `TrainingError` for the first.

        Both give errors near 50 %. But a network that learned what the embedder does also finds a much higher
        payload, and a stalled one finds nothing. Where stegos equal their covers, 50 % is the right answer.
        """
        if not scores.change_rate or scores.is_clear:
            return
        if easy := self._easy_scores(validation, scores.change_rate):
            if easy.is_clear:
                return
            evidence = "nor does it plainly find a much higher payload"
        elif scores.beats_chance:
            return
        else:
            evidence = "and there is no higher payload to try"
        raise TrainingError(
            f"{self.name} failed to learn: it does not plainly find the validation stegos, {evidence}. That says "
            "nothing about the embedder; raise detector.effort, or begin at a higher payload with detector.curriculum"
        )

    def _score(self, pairs: Pairs, image: Any) -> float:
        return self.score(image, pairs.probabilities(image) if self.is_aware else None)

    def _easy_scores(self, validation: Pairs, change_rate: float) -> Scores | None:
        """Score an easy payload, or what the covers carry of it, if that is well above their own."""
        if validation.payload is None:
            return None
        # By the change rate, since payloads come in several units.
        payload = validation.payload * (EASY_CHANGE_RATE / change_rate) ** _PAYLOAD_EXPONENT
        while payload >= _LEAST_RISE * validation.payload:
            try:
                return self.scores(validation.at(payload), _PROBED_PAIRS)
            except PayloadError:
                payload *= 0.8
        return None
