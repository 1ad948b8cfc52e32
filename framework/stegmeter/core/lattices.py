"""Non-additive embedders: they embed in one part of the image after another."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.colour import AnyImage, ColourImage
from stegmeter.core.embedders import Embedder
from stegmeter.core.laws import Energy, Law, Partition, Progress, law_of
from stegmeter.core.outputs import ArrayOrPair, checked_pair
from stegmeter.core.precover import AnyPrecover
from stegmeter.core.simulator import Directions
from stegmeter.core.views import Planes, View, Whole, sees_whole, view_of
from stegmeter.core.wrappers import Modifier, adjusted_costs, base_of, own_copies
from stegmeter.errors import PluginError

# Each part costs a pass over the image, and a place in a real message's header.
MAX_PARTS = 256


@dataclass(frozen=True)
class Step:
    """What a `LatticeEmbedder` knows before it embeds in a part. Arrays are shaped like ``image.values``.

    Attributes
    ----------
    image
        The cover.
    changes : array
        The changes made so far: -1, 0 or +1.
    part : bool array
        The values that are next. Only their costs count.
    """

    image: Any
    changes: Array
    part: Array
    _cover_costs: Directions = field(repr=False)
    _current_costs: Callable[[], Directions] = field(repr=False)

    @cached_property
    def costs(self) -> tuple[Array, Array]:
        """Copies of the base's (+1, -1) costs, or equivalent costs, on the cover. Without a base they are all 1."""
        return own_copies(self._cover_costs)

    @cached_property
    def current_costs(self) -> tuple[Array, Array]:
        """`costs`, computed anew on the image as it is now."""
        return own_copies(self._current_costs())


class LatticeEmbedder(Modifier):
    """An embedder whose costs for each part depend on the changes in the parts before it.

    The framework shares out the message, and simulates or codes each part. With a parameter `base`, it adjusts
    that embedder's costs as a `Wrapper` does; if the base has parts too, they subdivide its own. An aware
    detector gets the probabilities that hold before any change.
    """

    @abstractmethod
    def parts(self, image: Any) -> Array:
        """Return the number of each value's part, from 0 in the order of embedding.

        It may be any array that broadcasts to ``image.values``. The receiver calls this on the stego, so it must
        not depend on the values.
        """

    def shares(self, image: Any) -> Array | None:
        """Return a weight for each value, so that a part carries bits in proportion to the sum of its weights.

        By default it carries the entropy that embedding the whole message at once would give it.
        """
        return None

    @abstractmethod
    def costs(self, step: Step) -> ArrayOrPair:
        """Return costs as a `CostEmbedder` does, for the next part."""


def partitions_of(embedder: Embedder | None, image: AnyImage) -> list[Partition]:
    """Return the partitions of an embedder and its bases, outermost first, from the image's shape alone."""
    if not isinstance(embedder, Modifier):
        return []
    inner = partitions_of(base_of(embedder), image)
    return [Partition(_numbers(embedder, image), None), *inner] if isinstance(embedder, LatticeEmbedder) else inner


def _numbers(embedder: LatticeEmbedder, image: AnyImage) -> Array:
    view: View = Whole(image)
    if isinstance(image, ColourImage) and not sees_whole(embedder, image):
        # Flat planes too: a receiver cannot tell which were flat in the cover.
        view = Planes(image, range(len(image.planes)))
    numbers = view.join([_broadcast(embedder.parts(piece), piece, "parts") for piece in view.pieces], 0).ravel()
    if numbers.dtype.kind not in "biu" or numbers.min() < 0 or numbers.max() >= MAX_PARTS:
        raise PluginError(f"parts must be whole numbers from 0 to {MAX_PARTS - 1}")
    return numbers.astype(np.int16)


def _broadcast(output: Array, image: AnyImage, what: str) -> Array:
    try:
        return np.broadcast_to(output, image.values.shape)
    except ValueError:
        raise PluginError(f"{what} must broadcast to the shape {image.values.shape}, not {np.shape(output)}") from None


class _UnitLaw(Law):
    """The base of a lattice embedder that has none."""

    has_costs = True

    def __init__(self, image: AnyImage) -> None:
        ones = np.ones(image.values.shape)
        self._energy = Energy(image, Directions(ones, ones))

    def energy(self, bits: float, progress: Progress | None = None) -> Energy:
        return self._energy


class _LatticeLaw(Law):
    def __init__(self, embedder: LatticeEmbedder, image: AnyImage, precover: AnyPrecover | None) -> None:
        self._embedder, self._view, self._precover = embedder, view_of(embedder, image), precover
        self._base = self._base_law(image)
        self.image, self.analysis, self.has_costs = image, self, self._base.has_costs
        self.partitions = [Partition(_numbers(embedder, image), self._shares()), *self._base.partitions]

    def _base_law(self, image: AnyImage) -> Law:
        base = base_of(self._embedder)
        return _UnitLaw(image) if base is None else law_of(base, image, self._precover)

    def _shares(self) -> Array | None:
        shares = []
        for piece in self._view.pieces:
            if (weights := self._embedder.shares(piece)) is None:
                return None
            shares.append(checked_pair(_broadcast(weights, piece, "shares"), piece, "shares").plus)
        joined = self._view.join(shares, 0.0).ravel()
        if not 0 < joined.sum() < math.inf:
            raise PluginError("shares must be finite, and not all 0")
        return joined

    @cached_property
    def _start(self) -> Progress:
        size = self.image.values.size
        return Progress(np.zeros(size, np.int32), np.arange(size))

    def energy(self, bits: float, progress: Progress | None = None) -> Energy:
        given = self._base.energy(bits, progress)
        steps = self._steps(given, bits, self._start if progress is None else progress)
        costs = adjusted_costs(self._view, [self._embedder.costs(step) for step in steps], given.costs)
        return Energy(self.image, costs, given.tilt)

    def _steps(self, given: Energy, bits: float, progress: Progress) -> list[Step]:
        view, cover = self._view, self.image
        part = np.zeros(cover.values.size, bool)
        part[progress.places] = True

        @cache
        def current_costs() -> list[Directions]:
            if not progress.changes.any():
                return view.split_pair(given.costs)
            current = cover.with_values(cover.values + progress.changes.reshape(cover.values.shape))
            return view.split_pair(self._base_law(current).energy(bits, progress).costs)

        def step(index: int) -> Step:
            changes, costs = view.split(progress.changes)[index], view.split_pair(given.costs)[index]
            return Step(view.pieces[index], changes, view.split(part)[index], costs, lambda: current_costs()[index])

        return [step(index) for index in range(len(view.pieces))]


@law_of.register
def _law(embedder: LatticeEmbedder, image: AnyImage, precover: AnyPrecover | None) -> Law:
    return _LatticeLaw(embedder, image, precover)
