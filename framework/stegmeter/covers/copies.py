"""Finding the covers that are copies of one picture, from their signatures alone.

Copies agree in most signs of their detail. So the pictures are sorted by those signs, taken in many different orders,
and each is compared with the next few only (M. Charikar, Similarity estimation techniques from rounding algorithms,
STOC 2002). Signs that a whole set shares do not affect the order, so the work is the same for any pictures.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import xxhash

from stegmeter.core.arrays import Array, kernel
from stegmeter.covers.signatures import (
    DETAIL_SIZE,
    LAYOUT_UNITS_PER_GREY_LEVEL,
    SIGNATURE,
)

_ORDERS = 128
_NEIGHBOURS = 8
_KEY_SIGNS = 56

# The most that copies differ by. In layout: the root mean square.
_LAYOUT_DISTANCE = round(1.5 * LAYOUT_UNITS_PER_GREY_LEVEL)
# In detail: what compression adds to each stored value's square, for a square picture whose side is a power of two.
_DETAIL_NOISE = 72
# And as a percentage of both pictures' own detail. Unrelated detail gives 100, however faint it is.
_DETAIL_PERCENT = 30


def group_copies(signatures: Sequence[bytes]) -> Array:
    """Return, for each signature, the smallest index in its group. A copy of a copy is in the same group.

    The groups do not depend on the order of the signatures.
    """
    whole = np.frombuffer(b"".join(signatures), f"V{SIGNATURE.itemsize}")
    distinct, inverse = np.unique(whole, return_inverse=True)
    roots = _link_pictures(distinct.view(SIGNATURE))[inverse]
    _, smallest, group = np.unique(roots, return_index=True, return_inverse=True)
    return np.asarray(smallest[group])


def _link_pictures(records: Array) -> Array:
    """Return one member of each picture's group."""
    parents = np.arange(len(records))
    layouts = np.ascontiguousarray(records["layout"])
    # More pixels average more noise away.
    tolerances = DETAIL_SIZE * _DETAIL_NOISE * 4 ** records["octave"].astype(np.int64) // records["area"]
    for octave in np.unique(records["octave"]).tolist():
        own_size = np.flatnonzero(records["octave"] == octave)
        double_size = np.flatnonzero(records["octave"] == octave + 1)
        pictures = np.concatenate([own_size, double_size])
        details = np.concatenate([records["detail"][own_size], records["half_size_detail"][double_size]])
        for seed in range(_ORDERS):
            order = np.argsort(_sort_keys(details, _shuffled_places(seed)), kind="stable")
            _link_neighbours(order, pictures, len(own_size), layouts, details, tolerances, parents)
    return _roots(parents)


@cache
def _shuffled_places(seed: int) -> Array:
    # A hash shuffles alike in every version of NumPy.
    hashes = [xxhash.xxh3_64_intdigest(bytes([place]), seed) for place in range(DETAIL_SIZE)]
    return np.argsort(np.array(hashes, np.uint64))[:_KEY_SIGNS]


@kernel
def _sort_keys(details: Array, places: Array) -> Array:
    keys = np.zeros(len(details), np.int64)
    for picture in range(len(details)):
        for place in places:
            keys[picture] = 2 * keys[picture] + (1 if details[picture, place] > 0 else 0)
    return keys


@kernel
def _link_neighbours(
    order: Array,
    pictures: Array,
    own_size_count: int,
    layouts: Array,
    details: Array,
    tolerances: Array,
    parents: Array,
) -> None:
    for place in range(len(order)):
        for later in range(place + 1, min(place + 1 + _NEIGHBOURS, len(order))):
            one, other = order[place], order[later]
            # Two larger pictures are compared at their own size, where more tells them apart.
            if min(one, other) >= own_size_count:
                continue
            first, second = pictures[one], pictures[other]
            if not _same_layout(layouts[first], layouts[second]):
                continue
            if _same_detail(details[one], details[other], max(tolerances[first], tolerances[second])):
                parents[_root(parents, first)] = _root(parents, second)


@kernel
def _same_layout(first: Array, second: Array) -> bool:
    distance = 0
    for place in range(len(first)):
        distance += (np.int64(first[place]) - second[place]) ** 2
        if distance > _LAYOUT_DISTANCE**2:
            return False
    return True


@kernel
def _same_detail(first: Array, second: Array, tolerance: int) -> bool:
    distance = energy = np.int64(0)
    for place in range(len(first)):
        one, other = np.int64(first[place]), np.int64(second[place])
        distance += (one - other) ** 2
        energy += one**2 + other**2
    return bool(distance <= tolerance and 100 * distance < _DETAIL_PERCENT * energy)


@kernel
def _root(parents: Array, picture: int) -> int:
    while parents[picture] != picture:
        parents[picture] = parents[parents[picture]]
        picture = parents[picture]
    return picture


@kernel
def _roots(parents: Array) -> Array:
    return np.array([_root(parents, picture) for picture in range(len(parents))], np.int64)
