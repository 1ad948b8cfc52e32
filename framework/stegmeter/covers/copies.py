"""Finding the covers that are copies of one picture, from their signatures alone.

Copies agree in most signs of their detail. So the pictures are sorted by those signs, taken in many different orders,
and each is compared with the next few only (M. Charikar, Similarity estimation techniques from rounding algorithms,
STOC 2002). Signs that a whole set shares do not affect the order, so the work is the same for any pictures.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import xxhash

from stegmeter.core.arrays import Array, kernel
from stegmeter.covers.signatures import (
    DETAIL_SIZE,
    LAYOUT_UNITS_PER_GREY_LEVEL,
    SIGNATURE,
    picture_position,
    signature,
)

__all__ = ["group_copies", "picture_position", "signature"]

_ORDERS = 48
_NEIGHBOURS = 8
_KEY_SIGNS = 56

# The most that copies differ by. Layout: the root of the summed squares, two grey levels. Detail: the mean square, in
# its stored units, and as a percentage of both pictures' own, which is 100 for unrelated detail.
_LAYOUT_DISTANCE = 2 * LAYOUT_UNITS_PER_GREY_LEVEL
_DETAIL_MEAN_SQUARE = 64
_DETAIL_PERCENT = 25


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
    for octave in np.unique(records["octave"]).tolist():
        own_size = np.flatnonzero(records["octave"] == octave)
        double_size = np.flatnonzero(records["octave"] == octave + 1)
        pictures = np.concatenate([own_size, double_size])
        details = np.concatenate([records["detail"][own_size], records["half_size_detail"][double_size]])
        for order in _orders(details):
            _link_neighbours(order, pictures, len(own_size), layouts, details, parents)
    return _roots(parents)


def _orders(details: Array) -> Iterator[Array]:
    signs = np.ascontiguousarray(details.T > 0)
    for seed in range(_ORDERS):
        # A hash shuffles alike in every version of NumPy.
        shuffled = sorted(range(DETAIL_SIZE), key=lambda place: xxhash.xxh3_64_intdigest(bytes([place]), seed))
        keys = np.zeros(len(details), np.uint64)
        for place in shuffled[:_KEY_SIGNS]:
            keys <<= 1
            keys |= signs[place]
        yield np.argsort(keys, kind="stable")


@kernel
def _link_neighbours(
    order: Array, pictures: Array, own_size_count: int, layouts: Array, details: Array, parents: Array
) -> None:
    for place in range(len(order)):
        for later in range(place + 1, min(place + 1 + _NEIGHBOURS, len(order))):
            one, other = order[place], order[later]
            # Two larger pictures are compared at their own size, where more tells them apart.
            if min(one, other) >= own_size_count:
                continue
            first, second = pictures[one], pictures[other]
            if _same_layout(layouts[first], layouts[second]) and _same_detail(details[one], details[other]):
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
def _same_detail(first: Array, second: Array) -> bool:
    distance, energy = 0, 0
    for place in range(len(first)):
        one, other = np.int64(first[place]), np.int64(second[place])
        distance += (one - other) ** 2
        energy += one**2 + other**2
    return distance <= _DETAIL_MEAN_SQUARE * len(first) and 100 * distance < _DETAIL_PERCENT * energy


@kernel
def _root(parents: Array, picture: int) -> int:
    while parents[picture] != picture:
        parents[picture] = parents[parents[picture]]
        picture = parents[picture]
    return picture


@kernel
def _roots(parents: Array) -> Array:
    return np.array([_root(parents, picture) for picture in range(len(parents))], np.int64)
