"""The payload-limited sender: from costs to change probabilities, and from those to changes."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from stegmeter.core.arrays import Array, kernel
from stegmeter.errors import PayloadError

PAYLOAD_TOLERANCE = 1e-3

# Coprime to 64, so that a subsample sees every DCT mode.
_SAMPLE_STRIDE = 13
# Up to this many values, solving a subsample first saves nothing.
_FEW_VALUES = 8192
# The search starts where a cheap change has this energy, which gives it a probability of about 5 %. The cheap
# change is the one an eighth of the way up a few dozen sorted costs.
_STARTING_ENERGY, _GUESS_VALUES, _CHEAP_SHARE = 3, 31, 8
# Dividing by less would overflow.
_LEAST_DIVISOR = 1e-300

_SEARCH_TOLERANCE = PAYLOAD_TOLERANCE / 5
_MAX_STEPS = 200
# After this many steps every other one bisects, which bounds the search on curves that mislead the secant.
_TRUSTED_STEPS = 6
# A slope must stay negative on a plateau, where the step is then the longest allowed.
_FLATTEST_SLOPE = -1e-12
# The logarithms of the least and the greatest multiplier that a float64 holds.
_LOG_RANGE = (-740, 709)

# From this energy on, a change has probability 0.
_FORBIDDEN_ENERGY = 80.0
# One logarithm serves the product of this many partition sums, each at most 3, and 3**512 is a float64.
_RUN = 512
# A tilted sum is at most 1 + 2 exp(20), of which only 32 fit. Odds of exp(20) already make a change certain.
_TILTED_RUN, _LOWEST_ENERGY = 32, -20.0
_DRAWS_AT_ONCE = 2**15


class Directions(NamedTuple):
    """One array for changes by +1 and one for -1. Symmetric ones are the same object."""

    plus: Array
    minus: Array

    def map(self, function: Callable[[Array], Array]) -> Directions:
        """Apply a function to both arrays, or once to symmetric ones."""
        plus = function(self.plus)
        return Directions(plus, plus if self.plus is self.minus else function(self.minus))

    def at(self, places: Array | slice) -> Directions:
        """Return the entries at these places of the flattened arrays."""
        return self.map(lambda side: side.ravel()[places])


class CapacityError(PayloadError):
    """No multiplier gives the payload. `reached` is the nearest that any did, in bits."""

    def __init__(self, reached: float) -> None:
        super().__init__(reached)
        self.reached = reached

    def __str__(self) -> str:
        return f"no multiplier meets the payload; the nearest carries {self.reached:.6g} bits"


def search_multiplier(
    entropy: Callable[[float], float],
    bits: float,
    start: float = 1.0,
    estimate: Callable[[float], float] | None = None,
) -> float:
    """Find the multiplier at which a falling function meets its target, within 0.02 %.

    Parameters
    ----------
    entropy : callable
        The payload in bits at a positive multiplier. Its last call is at the multiplier returned.
    bits : float
        The target.
    start : float
        A guess. Any order of magnitude works.
    estimate : callable, optional
        A cheap approximation of `entropy`, which is solved first.

    Raises
    ------
    PayloadError
        If no multiplier meets the target.

    Examples
    --------
    >>> round(search_multiplier(lambda multiplier: 100 / multiplier, 25), 2)
    4.0
    """
    slope = -1.0
    if estimate is not None:
        # A subsample may miss the few elements that carry everything.
        with suppress(CapacityError):
            start, slope = _secant(estimate, bits, start, slope)
    return _secant(entropy, bits, start, slope)[0]


def _secant(entropy: Callable[[float], float], bits: float, start: float, slope: float) -> tuple[float, float]:
    """Solve in logarithms of both sides, where the curve is nearly straight; a bracket is the safeguard."""
    low, high, reach = -math.inf, math.inf, 2.0
    position, last_position, last_gap = 0.0, math.nan, math.nan
    origin = math.log(start)
    lowest, highest = (limit - origin for limit in _LOG_RANGE)
    for iteration in range(_MAX_STEPS):
        multiplier = math.exp(origin + position)
        reached = entropy(multiplier)
        gap = math.log(reached) - math.log(bits) if reached > 0 else -math.inf
        if abs(gap) <= _SEARCH_TOLERANCE:
            return multiplier, slope
        low, high = (position, high) if gap > 0 else (low, position)
        if math.isfinite(gap - last_gap):
            slope = min((gap - last_gap) / (position - last_position), _FLATTEST_SLOPE)
        last_position, last_gap = position, gap
        position += max(-reach, min(reach, -gap / slope))
        reach *= 2
        bisection_is_due = iteration > _TRUSTED_STEPS and iteration % 2 == 1
        if math.isfinite(high - low) and (bisection_is_due or not low < position < high):
            position = (low + high) / 2
        position = max(lowest, min(highest, position))
        if position == last_position:
            break
    raise CapacityError(reached)


class Solution(NamedTuple):
    """Change probabilities, and their entropy in bits."""

    probabilities: Directions
    bits: float


def gibbs_probabilities(costs: Directions, bits: float, tilt: Directions | None = None) -> Solution:
    """Return the probabilities that carry `bits`, with odds of exp(tilt - multiplier * cost) for each change.

    Without a tilt they have the least expected cost. Costs are positive float64.
    """
    size = costs.plus.size
    symmetric = costs.plus is costs.minus and tilt is None
    plus = np.empty(costs.plus.shape)
    probabilities = Directions(plus, plus if symmetric else np.empty_like(plus))
    carried = 0.0

    def entropy_of_every(stride: int) -> Callable[[float], float]:
        up, down = _subsample(costs, stride)
        minus = (None, None) if symmetric else (down, probabilities.minus.ravel())
        tilts = (None, None) if tilt is None else _subsample(tilt, stride)

        def entropy(multiplier: float) -> float:
            nonlocal carried
            carried = _gibbs(multiplier, up, plus.ravel(), *minus, *tilts)
            return carried / (up.size / size)

        return entropy

    stride = _SAMPLE_STRIDE if size > _FEW_VALUES else 1
    estimate = entropy_of_every(stride) if stride > 1 else None
    search_multiplier(entropy_of_every(1), bits, _starting_multiplier(costs.plus.ravel()[::stride]), estimate)
    return Solution(probabilities, carried)


def _subsample(pair: Directions, stride: int) -> Directions:
    return pair.map(lambda side: np.ascontiguousarray(side.ravel()[::stride]))


def _starting_multiplier(costs: Array) -> float:
    finite = sorted(cost for cost in costs[:: costs.size // _GUESS_VALUES + 1].tolist() if cost < math.inf)
    cheap: float = finite[len(finite) // _CHEAP_SHARE] if finite else 1.0
    return _STARTING_ENERGY / max(cheap, _LEAST_DIVISOR)


@kernel
def _boltzmann(energy: float) -> float:
    """exp(-energy), and 0 from 80 on, in operations that vectorise: a short series, squared eight times."""
    x = energy / -256
    weight = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    for _ in range(8):
        weight *= weight
    return weight if energy < _FORBIDDEN_ENERGY else 0.0


@kernel
def _energy(multiplier: float, costs: Array, tilt: Array | None, i: np.uint64) -> float:
    energy: float = multiplier * costs[i]
    if tilt is not None:
        energy = max(energy - tilt[i], _LOWEST_ENERGY)
    return min(energy, _FORBIDDEN_ENERGY)


@kernel
def _gibbs(
    multiplier: float,
    up: Array,
    plus: Array,
    down: Array | None,
    minus: Array | None,
    tilt_up: Array | None,
    tilt_down: Array | None,
) -> float:
    """Fill in the probabilities and return their entropy in bits. `down` is None for symmetric costs."""
    nats = 0.0
    run = _RUN if tilt_up is None else _TILTED_RUN
    for start in range(0, up.size, run):
        product, expected = 1.0, 0.0
        for offset in range(min(run, up.size - start)):
            i = np.uint64(start + offset)
            energy_up = _energy(multiplier, up, tilt_up, i)
            energy_down = energy_up if down is None else _energy(multiplier, down, tilt_down, i)
            weight_up, weight_down = _boltzmann(energy_up), _boltzmann(energy_down)
            partition = 1 + weight_up + weight_down
            unchanged = 1 / partition
            plus[i] = weight_up * unchanged
            if minus is not None:
                minus[i] = weight_down * unchanged
            product *= partition
            expected += (weight_up * energy_up + weight_down * energy_down) * unchanged
        nats += expected + math.log(product)
    return nats / math.log(2)


def ternary_entropy(probabilities: Directions) -> float:
    """Return the payload, in bits, that these change probabilities carry.

    >>> third = np.full(4, 1 / 3)
    >>> round(ternary_entropy(Directions(third, third)) / math.log2(3), 4)
    4.0
    """
    # NumPy's logarithms are vectorised in float32, which is ample for a sum checked to 0.1 %.
    tiny = np.float32(1e-37)
    plus = probabilities.plus.ravel().astype(np.float32)
    symmetric = probabilities.plus is probabilities.minus
    minus = plus if symmetric else probabilities.minus.ravel().astype(np.float32)
    changed = _dot(plus, np.log(plus + tiny))
    changed += changed if symmetric else _dot(minus, np.log(minus + tiny))
    # The bound keeps the logarithm finite where a change is certain.
    loss = np.maximum(-(plus + minus), np.float32(2**-24 - 1))
    return -(changed + _dot(1 + loss, np.log1p(loss))) / math.log(2)


@kernel
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for i in range(first.size):
        total += first[i] * second[i]
    return total


def draw_changes(values: Array, probabilities: Directions, limits: tuple[int, int], rng: np.random.Generator) -> Array:
    """Do `sample_changes` with the generator's next draws, a few at a time so that they stay in the cache."""
    flat, (plus, minus) = values.ravel(), probabilities.at(slice(None))
    changed = np.empty(flat.size, np.int32)
    for start in range(0, flat.size, _DRAWS_AT_ONCE):
        part = slice(start, start + _DRAWS_AT_ONCE)
        _apply(flat[part], plus[part], minus[part], rng.random(flat[part].size), *limits, changed[part])
    return changed.reshape(values.shape)


def sample_changes(values: Array, probabilities: Directions, limits: tuple[int, int], uniform: Array) -> Array:
    """Change each value as its uniform draw says. A change that would leave `limits` goes the other way."""
    changed = np.empty(values.shape, np.int32)
    _apply(values.ravel(), *probabilities.at(slice(None)), uniform, *limits, changed.ravel())
    return changed


@kernel
def _apply(values: Array, plus: Array, minus: Array, uniform: Array, low: int, high: int, changed: Array) -> None:
    for i in range(values.size):
        # Unlike `and` and `or`, these do not branch, so the loop vectorises.
        goes_up = (values[i] <= low) | ((uniform[i] < plus[i]) & (values[i] < high))
        step = 1 if goes_up else -1
        changed[i] = values[i] + (step if uniform[i] < plus[i] + minus[i] else 0)
