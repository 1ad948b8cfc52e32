"""What embedders return, checked and made ready for the simulator."""

import math

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.colour import AnyImage
from stegmeter.core.simulator import PAYLOAD_TOLERANCE, Directions, Solution, ternary_entropy
from stegmeter.errors import PluginError

ArrayOrPair = Array | tuple[Array, Array]

# A free change costs this share of the cheapest other one, but no less than a float64 can hold and invert.
_FREE_SHARE, _LEAST_COST = 1e-12, 1e-305
_ROUND_OFF = 1e-6


def shaped_pair(output: ArrayOrPair, image: AnyImage, what: str) -> Directions:
    """Return a plugin's array or pair as float64 arrays shaped like the image's values."""

    def shaped(side: Array) -> Array:
        if np.shape(side) != image.values.shape:
            raise PluginError(f"{what} must have the shape {image.values.shape}, not {np.shape(side)}")
        return np.ascontiguousarray(side, np.float64)

    if isinstance(output, tuple | list) and len(output) == 2:
        return Directions(*output).map(shaped)
    return Directions(output, output).map(shaped)


def checked_pair(output: ArrayOrPair, image: AnyImage, what: str) -> Directions:
    """Return `shaped_pair`, once it is known to hold no negative number and no NaN."""

    def checked(side: Array) -> Array:
        if not (lowest := side.min()) >= 0:
            raise PluginError(f"{what} must not be negative or NaN, but hold {'NaN' if np.isnan(lowest) else lowest}")
        return side

    return shaped_pair(output, image, what).map(checked)


def checked_solution(pair: Directions, bits: float) -> Solution:
    """Return a plugin's probabilities with their entropy, once they are known to carry `bits`."""
    highest = 2 * pair.plus.max() if pair.plus is pair.minus else (pair.plus + pair.minus).max()
    if not highest <= 1 + _ROUND_OFF:
        raise PluginError(f"P(+1) + P(-1) must be at most 1, but reaches {highest:.6g}")
    if not math.isclose(carried := ternary_entropy(pair), bits, rel_tol=PAYLOAD_TOLERANCE):
        raise PluginError(f"its probabilities carry {carried:.6g} bits, where {bits:.6g} were asked for")
    return Solution(pair, carried)


def legal_costs(costs: Directions, image: AnyImage) -> Directions:
    """Return positive costs, with changes that would leave the legal range forbidden."""
    plus, minus = costs
    cheapest = plus.min() if plus is minus else min(plus.min(), minus.min())
    if cheapest == math.inf:
        raise PluginError("costs are all inf, which forbids every change")
    if cheapest == 0:
        # Free changes are the limit of very cheap ones, and only that limit can meet a small payload.
        floor = _FREE_SHARE * min(side[side > 0].min(initial=np.finfo(float).max) for side in costs)
        plus, minus = (np.where(side > 0, side, max(floor, _LEAST_COST)) for side in costs)
    low, high = image.limits
    if image.values.max() >= high:
        plus = np.where(image.values >= high, np.inf, plus)
    if image.values.min() <= low:
        minus = np.where(image.values <= low, np.inf, minus)
    return Directions(plus, minus)
