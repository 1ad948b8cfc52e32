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


class Directions(NamedTuple):
    """One array for changes by +1 and one for -1. Symmetric ones are the same object."""

    plus: Array
    minus: Array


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
    for iteration in range(200):
        multiplier = math.exp(origin + position)
        reached = entropy(multiplier)
        gap = math.log(reached) - math.log(bits) if reached > 0 else -math.inf
        if abs(gap) <= PAYLOAD_TOLERANCE / 5:
            return multiplier, slope
        low, high = (position, high) if gap > 0 else (low, position)
        if math.isfinite(gap - last_gap):
            slope = min((gap - last_gap) / (position - last_position), -1e-12)
        last_position, last_gap = position, gap
        position += max(-reach, min(reach, -gap / slope))
        reach *= 2
        if math.isfinite(high - low) and (not low < position < high or (iteration > 6 and iteration % 2)):
            position = (low + high) / 2
        position = max(-740 - origin, min(709 - origin, position))
        if position == last_position:
            break
    raise CapacityError(reached)


def gibbs_probabilities(costs: Directions, bits: float) -> tuple[Directions, float]:
    """Return the probabilities of least expected cost that carry `bits`, and their entropy.

    Costs are positive float64.
    """
    symmetric = costs.plus is costs.minus
    stride = _SAMPLE_STRIDE if costs.plus.size > 8192 else 1
    sample = Directions(*(np.ascontiguousarray(side.ravel()[::stride]) for side in costs))
    share = sample.plus.size / costs.plus.size
    plus = np.empty(costs.plus.shape)
    probabilities = Directions(plus, plus if symmetric else np.empty_like(plus))
    carried = 0.0

    def entropy_of(part: Directions, multiplier: float) -> float:
        nonlocal carried
        minus = (None, None) if symmetric else (part.minus.ravel(), probabilities.minus.ravel())
        carried = _gibbs(multiplier, part.plus.ravel(), plus.ravel(), *minus)
        return carried

    finite = [cost for cost in sample.plus[:: sample.plus.size // 31 + 1].tolist() if cost < math.inf]
    typical = max(sorted(finite)[len(finite) // 8], 1e-300) if finite else 1.0
    search_multiplier(
        lambda multiplier: entropy_of(costs, multiplier),
        bits,
        start=3 / typical,
        estimate=(lambda multiplier: entropy_of(sample, multiplier) / share) if stride > 1 else None,
    )
    return probabilities, carried


@kernel
def _boltzmann(energy: float) -> float:
    """exp(-energy), and 0 from 80 on, in operations that vectorise: a short series, squared eight times."""
    x = energy / -256
    weight = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    for _ in range(8):
        weight *= weight
    return weight if energy < 80 else 0.0


@kernel
def _gibbs(multiplier: float, up: Array, plus: Array, down: Array | None, minus: Array | None) -> float:
    """Fill in the probabilities and return their entropy in bits. `down` is None for symmetric costs."""
    nats = 0.0
    for start in range(0, up.size, 512):
        # One logarithm serves 512 partition sums: their product is at most 3**512.
        product, expected = 1.0, 0.0
        for offset in range(min(512, up.size - start)):
            i = np.uint64(start + offset)
            energy_up = min(multiplier * up[i], 80.0)
            energy_down = energy_up if down is None else min(multiplier * down[i], 80.0)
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
    loss = np.maximum(-(plus + minus), np.float32(2**-24 - 1))
    return -(changed + _dot(1 + loss, np.log1p(loss))) / math.log(2)


@kernel
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for i in range(first.size):
        total += first[i] * second[i]
    return total


def sample_changes(
    values: Array, probabilities: Directions, limits: tuple[int, int], rng: np.random.Generator
) -> Array:
    """Draw one change per value. A change that would leave `limits` goes the other way."""
    plus, minus = (side.ravel() for side in probabilities)
    return _apply(values.ravel(), plus, minus, rng.random(values.size), *limits).reshape(values.shape)


@kernel
def _apply(values: Array, plus: Array, minus: Array, uniform: Array, low: int, high: int) -> Array:
    changed = np.empty(values.size, np.int32)
    for i in range(values.size):
        step = 1 if values[i] <= low or (uniform[i] < plus[i] and values[i] < high) else -1
        changed[i] = values[i] + (step if uniform[i] < plus[i] + minus[i] else 0)
    return changed
