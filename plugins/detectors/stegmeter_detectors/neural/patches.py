"""What covernet reads: one plane as blocks of values, and the crops of it that it trains on."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from stegmeter import Array, Jpeg, Pairs, planes_of
from stegmeter_detectors.neural.planes import (
    BLOCK,
    Plane,
    Probabilities,
    by_plane,
    levels,
    random_start,
    resample,
    window,
)
from stegmeter_detectors.neural.reference import Reference
from stegmeter_detectors.neural.stream import CropPair

PIXEL_BLOCK = 4
ROLES = 3

_MID_GREY = 128
_CANDIDATE_CROPS = 2


class Patch(NamedTuple):
    """A part of a plane as arrays, or a batch of such parts as tensors.

    Attributes
    ----------
    values : ``(rows, columns, side, side)``
        Blocks of DCT coefficients, or of pixels less 128.
    chances : like `values`
        The mean of P(+1) and P(-1), or 0 if they are unknown.
    leans : like `values`
        How far P(+1) lies above that mean, and P(-1) below it.
    guides : ``(rows, columns, planes, side, side)``
        The pixels, less 128, of a colour image's other planes.
    table : ``(side, side)``
        The quantisation steps, which are 1 for pixels.
    role : ``(3,)``
        Which plane it is, one-hot.
    """

    values: Any
    chances: Any
    leans: Any
    guides: Any
    table: Any
    role: Any

    def part(self, rows: slice, columns: slice) -> Patch:
        """Return a rectangle of its blocks."""
        return self._replace(**{name: getattr(self, name)[rows, columns] for name in _SPATIAL})

    def crop(self, top: int, left: int, side: int) -> Patch:
        """Return a copy of a square of its blocks."""
        return self._replace(**{name: window(getattr(self, name), top, left, side) for name in _SPATIAL})


_SPATIAL = ("values", "chances", "leans", "guides")


def block_side(image: Any) -> int:
    """Return the side of the blocks that an image is read in."""
    return BLOCK if isinstance(planes_of(image)[0], Jpeg) else PIXEL_BLOCK


def patches_of(image: Any, probabilities: Probabilities | None) -> list[Patch]:
    """Return each whole plane of an image."""
    planes, side = planes_of(image), block_side(image)
    plus, minus = np.zeros((2, *image.values.shape), np.float32) if probabilities is None else probabilities
    chances = by_plane(image, np.asarray((plus + minus) / 2, np.float32))
    leans = by_plane(image, np.asarray((plus - minus) / 2, np.float32))
    patches = []
    for number, (plane, chance, lean) in enumerate(zip(planes, chances, leans, strict=True)):
        if isinstance(plane, Jpeg):
            values, table = plane.values, plane.table
        else:
            values, table = _blocks(plane.values - _MID_GREY, side, "edge"), np.ones((side, side))
            chance, lean = _blocks(chance, side, "constant"), _blocks(lean, side, "constant")
        others = planes[number + 1 :] + planes[:number]
        guides = np.empty((*values.shape[:2], len(others), side, side), np.float32)
        for place, other in enumerate(others):
            guides[:, :, place] = _blocks(resample(levels(other), other, plane) - _MID_GREY, side, "edge")
        patches.append(Patch(values.astype(np.int16), chance, lean, guides, table, np.eye(ROLES)[number]))
    return patches


def as_values(blocks: Array, plane: Plane) -> Array:
    """Lay out an array that is shaped like a whole patch's values as the plane's own values are."""
    if isinstance(plane, Jpeg):
        return blocks
    height, width = plane.shape
    return blocks.swapaxes(1, 2).reshape(PIXEL_BLOCK * len(blocks), -1)[:height, :width]


def mirrored(patch: Patch, axis: int) -> Patch:
    """Flip a patch upside down (axis 0) or left to right (axis 1)."""
    guides = np.flip(patch.guides, (axis, axis + 3))
    axes: tuple[int, ...]
    signs: Array
    if len(patch.table) == PIXEL_BLOCK:
        axes, signs = (axis, axis + 2), np.ones(1, np.int16)
    else:
        # Inside a block, a flip negates the odd modes and moves none.
        axes, signs = (axis,), np.expand_dims((-1) ** np.arange(BLOCK, dtype=np.int16), 1 - axis)
    values, chances, leans = (np.flip(blocks, axes) for blocks in (patch.values, patch.chances, patch.leans))
    return patch._replace(values=values * signs, chances=chances, leans=leans * signs, guides=guides)


def transposed(patch: Patch) -> Patch:
    """Swap the rows and columns of a patch, and so of its table."""
    swapped = {name: getattr(patch, name).swapaxes(0, 1).swapaxes(-2, -1) for name in _SPATIAL}
    return patch._replace(**swapped, table=patch.table.T)


@dataclass(frozen=True)
class EmbeddedCrops:
    """Crops of real stegos and their covers. Each image comes with its own probabilities, as a test image does."""

    side: int
    is_aware: bool
    count: int

    def __call__(self, pairs: Pairs, index: int, draw: int, rng: np.random.Generator) -> list[CropPair[Patch]]:
        covers, stegos = (
            patches_of(image, pairs.probabilities(image) if self.is_aware else None)
            for image in pairs.pair(index, draw)
        )
        activity = [(one.values != other.values).sum((2, 3)) for one, other in zip(covers, stegos, strict=True)]
        crops = []
        for _ in range(self.count):
            place = _Place.choose(activity, self.side, rng)
            crops.append(CropPair(place.cut(covers), place.cut(stegos)))
        return crops


@dataclass(frozen=True)
class SimulatedCrops:
    """Crops of covers, each with fresh changes where a reference embedder would make them."""

    side: int
    reference: Reference
    flattening: float
    count: int

    def __call__(self, pairs: Pairs, index: int, draw: int, rng: np.random.Generator) -> list[CropPair[Patch]]:
        cover = pairs.cover(index)
        chances = np.concatenate([self.reference.chances(plane, self.flattening).ravel() for plane in planes_of(cover)])
        chances = chances.reshape(cover.values.shape)
        patches = patches_of(cover, (chances, chances))
        activity = [patch.chances.sum((2, 3)) for patch in patches]
        crops = []
        for _ in range(self.count):
            crop = _Place.choose(activity, self.side, rng).cut(patches)
            uniform = rng.random(crop.values.shape, np.float32)
            changes = (uniform < crop.chances).astype(np.int16) - (uniform > 1 - crop.chances)
            crops.append(CropPair(crop, crop._replace(values=crop.values + changes)))
        return crops


class _Place(NamedTuple):
    """Where a crop lies, and how it is turned."""

    plane: int
    top: int
    left: int
    side: int
    flips: tuple[int, ...] = ()
    is_transposed: bool = False

    @classmethod
    def choose(cls, activity: list[Array], side: int, rng: np.random.Generator) -> _Place:
        """Take the busiest of a few random places, since one without changes teaches nothing."""
        candidates = []
        for plane in rng.integers(len(activity), size=_CANDIDATE_CROPS):
            top, left = (random_start(length, side, rng) for length in activity[plane].shape)
            candidates.append(cls(int(plane), top, left, side))
        best = max(candidates, key=lambda place: window(activity[place.plane], place.top, place.left, side).sum())
        flips = tuple(axis for axis in (0, 1) if rng.random() < 0.5)
        return best._replace(flips=flips, is_transposed=rng.random() < 0.5)

    def cut(self, patches: list[Patch]) -> Patch:
        patch = patches[self.plane].crop(self.top, self.left, self.side)
        for axis in self.flips:
            patch = mirrored(patch, axis)
        # Under a table that is not symmetric, a transposed image is one that the source never makes.
        if self.is_transposed and np.array_equal(patch.table, patch.table.T):
            patch = transposed(patch)
        return patch


def _blocks(pixels: Array, side: int, padding: Any) -> Array:
    padded = np.pad(pixels, [(0, -length % side) for length in pixels.shape], padding)
    return np.asarray(padded.reshape(len(padded) // side, side, -1, side).swapaxes(1, 2))
