"""Syndrome-trellis codes: binary, and ternary in two layers.

T. Filler, J. Judas and J. Fridrich, "Minimizing additive distortion in steganography using syndrome-trellis
codes", IEEE TIFS 6(3), 2011.
"""

import math
from itertools import pairwise

import numpy as np
import scipy

from stegmeter.core.arrays import Array, kernel
from stegmeter.core.simulator import Directions, search_multiplier, ternary_entropy
from stegmeter.errors import MessageError, PayloadError, SettingError

HEIGHTS = range(7, 13)
DEFAULT_HEIGHT = 10
ATTEMPTS = 8

# Longer covers are coded piece by piece, which bounds the memory for the path.
_SEGMENT = 2**19
# A flip that the model expects in under one of 3,000 elements is rarely worth a trellis step.
_NEGLIGIBLE_COST = 8.0


def costs_of(probabilities: Directions) -> Directions:
    """Return the costs whose Gibbs distribution at multiplier 1 is `probabilities`."""
    unchanged = np.maximum(1 - probabilities.plus - probabilities.minus, 1e-30)
    with np.errstate(divide="ignore", over="ignore"):
        return probabilities.map(lambda side: np.log(unchanged / side))


def within_limits(values: Array, probabilities: Directions, limits: tuple[int, int]) -> Directions:
    """Return the probabilities of flat values, with a change that would leave `limits` going the other way."""
    low, high = limits
    plus, minus = (side.ravel() for side in probabilities)
    return Directions(
        np.where(values >= high, 0, np.where(values <= low, plus + minus, plus)),
        np.where(values <= low, 0, np.where(values >= high, plus + minus, minus)),
    )


def syndrome(bits: Array, size: int, height: int) -> Array:
    """Return the `size` message bits that a vector of bits carries."""
    parts = _segments(bits.size, size)
    return np.concatenate([_syndrome(bits[cover], part.stop - part.start, height) for cover, part in parts])


def encode(bits: Array, flip: Array, message: Array, height: int) -> Array:
    """Return the likeliest bits whose syndrome is `message`. Each bit flips with probability `flip`.

    Raises
    ------
    MessageError
        If every solution needs a flip of probability 0, or omits one of probability 1.
    """
    if height not in HEIGHTS:
        raise SettingError(f"the constraint height must be from 7 to 12, not {height!r}")
    likeliest = (bits ^ (flip > 0.5)).astype(np.uint8)
    with np.errstate(divide="ignore"):
        costs = np.abs(np.log1p(-flip) - np.log(flip)).astype(np.float32)
    for cover, part in _segments(bits.size, message.size):
        wanted = message[part] ^ _syndrome(likeliest[cover], part.stop - part.start, height)
        for ceiling in (_NEGLIGIBLE_COST + _rarity(costs[cover], wanted.size), math.inf):
            flips, solved = _viterbi(costs[cover], wanted, height, ceiling)
            if solved:
                likeliest[cover] ^= flips
                break
        else:
            raise MessageError("the code has no solution that avoids the forbidden changes")
    return likeliest


def _rarity(costs: Array, size: int) -> float:
    """The cost below which there is one element per message bit. It grows as the payload falls."""
    return float(np.partition(costs, size)[size]) if size < costs.size else math.inf


def encode_ternary(values: Array, probabilities: Directions, message: Array, height: int) -> tuple[Array, int]:
    """Change values by at most 1 so that they carry `message`.

    Returns the new values, and how many bits went into the second-lowest bit plane. The rest are in the
    lowest.
    """
    if not np.minimum(*probabilities).any():
        # Where each value can go only one way, its lowest bit says it all, and one code loses less than two.
        changed = encode(values & 1, probabilities.plus + probabilities.minus, message, height) != (values & 1)
        return values + changed * np.where(probabilities.plus > 0, 1, -1), 0
    odd = (values & 1).astype(bool)
    # Of a value's two neighbours, one differs from it in the second-lowest bit.
    far = np.where(odd, probabilities.plus, probabilities.minus)
    near = np.where(odd, probabilities.minus, probabilities.plus)
    upper_bits = (scipy.special.entr(far) + scipy.special.entr(1 - far)).sum() / math.log(2)
    upper_share = upper_bits / max(ternary_entropy(probabilities), 1e-30)
    split = min(round(upper_share * message.size), message.size)
    upper = (values >> 1) & 1
    moved_far = encode(upper, far, message[:split], height) != upper
    flip = np.where(moved_far, 1.0, np.minimum(near / np.maximum(1 - far, 1e-30), 1))
    changed = encode(values & 1, flip, message[split:], height) != (values & 1)
    return values + changed * np.where(odd == moved_far, 1, -1), split


def decode_ternary(values: Array, size: int, split: int, height: int) -> Array:
    """Return the `size` bits that `encode_ternary` put in."""
    layers = ((values >> 1) & 1, split), (values & 1, size - split)
    return np.concatenate([syndrome(plane.astype(np.uint8), count, height) for plane, count in layers])


def encode_random_message(
    values: Array, probabilities: Directions, size: int, height: int, rng: np.random.Generator
) -> Array:
    """Return flat values changed so that they carry `size` random bits."""
    message = rng.integers(0, 2, size, dtype=np.uint8)
    coded = np.empty_like(values)
    for _ in range(ATTEMPTS):
        order = rng.permutation(values.size)
        try:
            coded[order] = encode_ternary(values[order], probabilities.at(order), message, height)[0]
        except MessageError:
            continue
        return coded
    raise PayloadError(f"a trellis of height {height} cannot code {size} bits here; lower the payload")


def coding_loss(changes: Array, probabilities: Directions, bits: int) -> float:
    """Return the share of payload lost against an optimal coder with the same distortion."""
    costs = np.stack(costs_of(probabilities))
    distortion = float(costs[0, changes > 0].sum() + costs[1, changes < 0].sum())
    # Changes this unlikely add nothing to the entropy or to the distortion.
    costs = costs.compress(costs.min(axis=0) < 25, axis=1).clip(max=80).astype(np.float32)

    def optimal(multiplier: float) -> Array:
        weights = np.exp(np.minimum(-np.float32(min(multiplier, 1e30)) * costs, 80))
        return np.asarray(weights / (1 + weights.sum(axis=0)))

    try:
        multiplier = search_multiplier(lambda m: float((optimal(m) * costs).sum()), max(distortion, 1e-30))
    except PayloadError:
        # No optimal coder has this distortion, as when a message of a few bits needs no change.
        return math.nan
    bound = ternary_entropy(Directions(*optimal(multiplier)))
    return 1 - bits / bound if distortion > 0 else math.nan


def _segments(length: int, size: int) -> list[tuple[slice, slice]]:
    """Pair equal pieces of a cover with equal pieces of a message."""
    count = -(-length // _SEGMENT)
    return [
        (slice(a * length // count, b * length // count), slice(a * size // count, b * size // count))
        for a, b in pairwise(range(count + 1))
    ]


@kernel
def _column(index: int, height: int) -> int:
    """Column `index` of the parity-check matrix's band: pseudo-random (SplitMix64), with both ends set."""
    x = np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(x >> np.uint64(64 - height)) | 1 | (1 << (height - 1)))


@kernel
def _row_end(row: int, length: int, size: int, height: int) -> int:
    """Where the columns that begin at this row end. The first row gets more, so that all states open."""
    return (row + 1 + height // 2) * length // (size + height // 2)


@kernel
def _syndrome(bits: Array, size: int, height: int) -> Array:
    message = np.empty(size, np.uint8)
    state, start = 0, 0
    for row in range(size):
        end = _row_end(row, bits.size, size, height)
        for i in range(start, end):
            state ^= _column(i, height) * bits[i]
        message[row] = state & 1
        state, start = state >> 1, end
    return message


@kernel
def _viterbi(costs: Array, message: Array, height: int, ceiling: float) -> tuple[Array, bool]:
    """Find the cheapest flips whose syndrome is `message`, among elements that cost less than `ceiling`."""
    states = 1 << height
    eighth = states // 8
    weights = np.full(states, np.inf, np.float32)
    weights[0] = 0
    flipped = np.empty(states, np.float32)
    # Read as little-endian pairs, the weights of states 2s and 2s + 1 are told apart by a shift, which vectorises.
    pairs, survivors, upper_half = weights.view(np.uint64), flipped.view(np.uint32), weights[states // 2 :]
    # Bit b of path[step, s] says whether state b * eighth + s was reached by a flip.
    path = np.zeros((np.count_nonzero(costs < ceiling), eighth), np.uint8)
    step, start = 0, 0
    for row in range(message.size):
        end = _row_end(row, costs.size, message.size, height)
        for i in range(start, end):
            if costs[i] < ceiling:
                _relax(weights, flipped, _column(i, height), costs[i], path[step])
                step += 1
        start = end
        # States that disagree with the message bit die; the band moves down one row.
        for s in range(states // 2):
            survivors[s] = pairs[s] >> np.uint64(32 * message[row])
        lowest = flipped[: states // 2].min() if row % 64 == 0 else np.float32(0)
        if lowest == np.inf:
            return np.zeros(costs.size, np.uint8), False
        for s in range(states // 2):
            weights[s] = flipped[s] - lowest
        for s in range(states // 2):
            upper_half[s] = np.inf

    flips = np.zeros(costs.size, np.uint8)
    state = int(weights.argmin())
    if weights[state] == np.inf:
        return flips, False
    for row in range(message.size - 1, -1, -1):
        state = 2 * state + message[row]
        start = _row_end(row - 1, costs.size, message.size, height) if row else 0
        for i in range(_row_end(row, costs.size, message.size, height) - 1, start - 1, -1):
            if costs[i] < ceiling:
                step -= 1
                if path[step, state % eighth] >> (state // eighth) & 1:
                    flips[i] = 1
                    state ^= _column(i, height)
    return flips, True


@kernel
def _relax(weights: Array, flipped: Array, column: int, cost: float, decisions: Array) -> None:
    """Let every state be reached by a flip where that is cheaper."""
    # flipped[s] = weights[s ^ column], two at a time. A column's lowest bit is set, so each pair changes places.
    pairs, flipped_pairs = weights.view(np.uint64), flipped.view(np.uint64)
    for s in range(pairs.size):
        pair = pairs[np.uint64(s ^ (column >> 1))]
        flipped_pairs[s] = (pair << np.uint64(32)) | (pair >> np.uint64(32))
    for bit in range(8):
        for offset in range(decisions.size):
            i = np.uint64(bit * decisions.size + offset)
            candidate = flipped[i] + cost
            decisions[offset] |= np.uint8(1 << bit) if candidate < weights[i] else np.uint8(0)
            weights[i] = candidate if candidate < weights[i] else weights[i]
