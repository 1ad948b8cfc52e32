"""Intervals for P_E and for paired differences, and the secure payload.

Splits overlap, so they are not independent trials; covers are. docs/statistics.md gives the measured coverage.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import stdtrit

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


def error_rate(mistakes: Array) -> Estimate:
    """Return P_E from ``(splits, covers)`` counts of mistakes on a cover and its stego, or `UNTESTED`."""
    tested = mistakes != UNTESTED
    rate, margin, quantile = _mean_and_margin(mistakes / 2, tested)
    # Wilson's interval, for the number of trials that has this variance, stays honest near 0.
    spread = margin**2 / (rate * (1 - rate)) if 0 < rate < 1 else quantile**2 / tested.any(axis=0).sum()
    centre, half = rate + spread / 2, np.sqrt(spread * rate * (1 - rate) + spread**2 / 4)
    low, high = (float(np.clip(end / (1 + spread), 0, 1)) for end in (centre - half, centre + half))
    return Estimate(rate, min(low, rate), max(high, rate))


def difference(first: Array, second: Array) -> Estimate:
    """Return the first P_E less the second, from mistakes on the same covers and splits."""
    value, margin, _ = _mean_and_margin((first - second) / 2, first != UNTESTED)
    return Estimate(value, value - margin, value + margin)


def compare(first: "Result", second: "Result") -> Estimate:
    """Return ``first.p_e - second.p_e``, with a paired 95 % interval.

    Raises
    ------
    PairingError
        If the results differ in covers, seed or splits.
    """
    if first.trial != second.trial:
        raise PairingError("only results on the same covers, with the same seed and splits, can be compared")
    return difference(first.mistakes, second.mistakes)


def _mean_and_margin(errors: Array, tested: Array) -> tuple[float, float, float]:
    """Return the mean over splits, the half-width of its interval, and the quantile used."""
    splits = len(errors)
    errors = errors * tested
    weights = tested / (splits * tested.sum(axis=1, keepdims=True))
    mean = float(np.mean(errors.sum(axis=1) / tested.sum(axis=1)))
    covers = np.count_nonzero(tested.any(axis=0))
    # What resampling covers gives, in closed form.
    variance = np.square(((errors - mean) * weights).sum(axis=0)).sum() * covers / max(covers - 1, 1)
    # Covers that all agree do not prove that the next one would, so allow for one mistake more.
    variance += (0.5 / covers) ** 2
    quantile = float(stdtrit(max(covers - 1, 1), 0.975))
    return mean, quantile * float(np.sqrt(_TRAINING_FACTOR * variance)), quantile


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
