"""Intervals for P_E and for paired differences, and the secure payload.

Splits overlap, so they are not independent trials; pictures are. docs/statistics.md gives the measured coverage.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from stegmeter.core.arrays import Array
from stegmeter.errors import PairingError

if TYPE_CHECKING:
    from stegmeter.results.result import Result

UNTESTED = -1

# A cover also trains the classifiers that judge the others, which resampling test results cannot see. Over
# repeated draws, the true variance was mostly 1.05 to 1.55 times the resampled one, whatever the number of splits.
_TRAINING_FACTOR = 4 / 3


class Estimate(NamedTuple):
    """A value with its 95 % interval."""

    value: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        """For a difference: whether it is significant at 5 %."""
        return self.low > 0 or self.high < 0


class Trials(NamedTuple):
    """A cell's test, cover by cover.

    Attributes
    ----------
    mistakes : ``(splits, covers)``
        0, 1 or 2 mistakes on a cover and its stego, or `UNTESTED`.
    pictures : ``(covers,)``
        Equal for covers that are copies of one picture. They are one trial, not several.
    """

    mistakes: Array
    pictures: Array

    @classmethod
    def of_distinct(cls, mistakes: Array) -> Trials:
        """Return the trials of covers among which there are no copies."""
        return cls(mistakes, np.arange(mistakes.shape[1]))


class Difference(NamedTuple):
    """A paired difference in P_E, and the two-sided p-value of its being 0."""

    estimate: Estimate
    p_value: float


def error_rate(trials: Trials) -> Estimate:
    """Return P_E with its interval."""
    mean = _Mean.of(trials)
    rate = mean.value
    # Wilson's interval, for the number of trials that has this variance, stays honest near 0.
    spread = mean.margin**2 / (rate * (1 - rate)) if 0 < rate < 1 else mean.quantile**2 / mean.count
    centre = rate + spread / 2
    half_width = np.sqrt(spread * rate * (1 - rate) + spread**2 / 4)
    low, high = np.clip([(centre - half_width) / (1 + spread), (centre + half_width) / (1 + spread)], 0, 1).tolist()
    return Estimate(rate, min(low, rate), max(high, rate))


def paired_test(first: Trials, second: Trials) -> Difference:
    """Compare two cells on the same covers. One may have used only the first of the other's splits."""
    mean = _Mean.of(first).less(_Mean.of(second))
    estimate = Estimate(mean.value, mean.value - mean.margin, mean.value + mean.margin)
    return Difference(estimate, 2 * float(stdtr(mean.freedom, -abs(mean.value) / mean.standard_error)))


def difference(first: Trials, second: Trials) -> Estimate:
    """Return the first P_E less the second, with its paired interval."""
    return paired_test(first, second).estimate


def compare(first: Result, second: Result) -> Estimate:
    """Return ``first.p_e - second.p_e``, with a paired 95 % interval.

    Raises
    ------
    PairingError
        If the results differ in covers, seed or splits.
    """
    if first.trial != second.trial:
        raise PairingError("only results on the same covers, with the same seed and splits, can be compared")
    return difference(first.trials, second.trials)


@dataclass(frozen=True)
class _Mean:
    """A mean over splits, and how far each picture pulls it. That is what resampling gives, in closed form."""

    value: float
    pulls: Array
    tested: Array

    @classmethod
    def of(cls, trials: Trials) -> _Mean:
        tested = trials.mistakes != UNTESTED
        errors = np.where(tested, trials.mistakes / 2, 0)
        value = float(np.mean(errors.sum(axis=1) / tested.sum(axis=1)))
        weights = tested / (len(errors) * tested.sum(axis=1, keepdims=True))
        pulls = np.bincount(trials.pictures, ((errors - value) * weights).sum(axis=0))
        return cls(value, pulls, np.bincount(trials.pictures, tested.any(axis=0)) > 0)

    def less(self, other: _Mean) -> _Mean:
        return _Mean(self.value - other.value, self.pulls - other.pulls, self.tested | other.tested)

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.tested))

    @property
    def freedom(self) -> int:
        return max(self.count - 1, 1)

    @property
    def standard_error(self) -> float:
        resampled = np.square(self.pulls).sum() * self.count / self.freedom
        # Pictures that all agree do not prove that the next one would, so allow for one mistake more.
        one_more = (0.5 / self.count) ** 2
        return float(np.sqrt(_TRAINING_FACTOR * (resampled + one_more)))

    @property
    def quantile(self) -> float:
        return float(stdtrit(self.freedom, 0.975))

    @property
    def margin(self) -> float:
        return self.quantile * self.standard_error


def secure_payload(curve: Sequence[tuple[float, Estimate]], p_e: float) -> tuple[float | None, ...]:
    """Return the payload at which a curve first falls to `p_e`, and where its interval's two ends do.

    Lines join the measured points. A crossing outside them is None.

    >>> secure_payload([(0.0, Estimate(0.5, 0.4, 0.6)), (1.0, Estimate(0.25, 0.2, 0.5))], 0.375)[::2]
    (0.5, None)
    """

    def crossing(part: int) -> float | None:
        points = sorted((payload, estimate[part]) for payload, estimate in curve)
        if points[0][1] <= p_e:
            return points[0][0] if points[0][1] == p_e else None
        for (left, above), (right, below) in pairwise(points):
            if below <= p_e:
                return left + (right - left) * (above - p_e) / (above - below)
        return None

    return tuple(crossing(part) for part in range(3))
