"""Embedders that modify another."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from stegmeter.core.colour import AnyImage
from stegmeter.core.domains import DOMAINS, domains, takes
from stegmeter.core.embedders import ProbabilityEmbedder
from stegmeter.core.laws import Energy, Law, Progress, has_multiplier, law_of
from stegmeter.core.managed import ManagedEmbedder, require_codable
from stegmeter.core.outputs import ArrayOrPair, checked_pair, shaped_pair
from stegmeter.core.precover import AnyPrecover
from stegmeter.core.simulator import Directions, Solution
from stegmeter.core.views import View, view_of
from stegmeter.errors import PairingError, PluginError


class Modifier(ManagedEmbedder):
    """An embedder that builds on its parameter `base`, if it has one.

    It takes its base's domain, unless it declares one, and its base's random draws, limit and need of a precover.
    """

    domain: ClassVar[Any] = DOMAINS

    def __init__(self, **parameters: Any) -> None:
        super().__init__(**parameters)
        base = base_of(self)
        if base is None:
            if self.domain is DOMAINS:
                raise PluginError(f"{self.name} needs a `domain`, or a parameter `base` to take it from")
            return
        require_codable(base, self.name)
        if self.domain is DOMAINS:
            vars(self)["domain"] = base.domain
        elif not takes(base, self.domain):
            raise PairingError(
                f"{self.name} works on {self.domain.__name__}, but its base {base.name} on {domains(base)[0].__name__}"
            )
        if self.max_payload is None and base.max_payload is not None:
            vars(self)["max_payload"] = base.max_payload

    @property
    def needs_precover(self) -> bool:
        """Whether its base does."""
        base = base_of(self)
        return base is not None and base.needs_precover

    @property
    def seed_name(self) -> str:
        """Its base's, so that the two differ only where their probabilities do."""
        base = base_of(self)
        return self.name if base is None else base.seed_name


def base_of(embedder: Modifier) -> ProbabilityEmbedder | None:
    """Return the embedder that a modifier builds on."""
    base = getattr(embedder, "base", None)
    if base is not None and "base" not in embedder.plugin_parameters():
        raise PluginError(f'{embedder.name} must declare its base as `base: stegmeter.ProbabilityEmbedder = "NAME"`')
    return base


class Wrapper(Modifier):
    """An embedder that adjusts the costs of another, or tilts its odds.

    The odds of a change become ``exp(tilt - multiplier * adjusted cost)``, with the multiplier that meets the
    payload. A change that the base forbids stays forbidden. One that changes nothing gives its base's very stegos.

    Parameters
    ----------
    base : ProbabilityEmbedder
        A subclass gives the default, which may be a name.
    """

    base: ProbabilityEmbedder

    def adjust(self, image: Any, costs: tuple[Any, Any]) -> ArrayOrPair:
        """Return new costs, given copies of the base's (+1, -1) costs.

        Of a base that has only probabilities, they are the equivalent costs at the payload in hand.
        """
        return costs

    def tilt(self, image: Any) -> ArrayOrPair | None:
        """Return what to add to the log-odds of +1 and of -1, at every payload. It is asked once per image."""
        return None


def own_copies(costs: Directions) -> Directions:
    """Return costs that a plugin may edit in place, in one direction alone."""
    return Directions(costs.plus.copy(), costs.minus.copy())


def adjusted_costs(view: View, outputs: Sequence[ArrayOrPair], given: Directions) -> Directions:
    """Return a modifier's costs for each piece as one checked pair, in which `given` infinities stay."""
    pairs = [shaped_pair(output, piece, "costs") for output, piece in zip(outputs, view.pieces, strict=True)]
    sides = zip(view.join_pairs(pairs, math.inf), given, strict=True)
    plus, minus = (new if old.max() < math.inf else np.where(old == math.inf, old, new) for new, old in sides)
    return checked_pair((plus, minus), view.image, "costs")


def _is_same(first: Directions, second: Directions) -> bool:
    return all(map(np.array_equal, first, second, strict=True))


class _WrapperLaw(Law):
    def __init__(self, embedder: Wrapper, image: AnyImage, precover: AnyPrecover | None) -> None:
        self._embedder, self._view = embedder, view_of(embedder, image)
        self._base = law_of(embedder.base, image, precover)
        self._adjusted: dict[Energy, Energy] = {}
        self.image, self.analysis = image, self
        self.has_costs, self.partitions = self._base.has_costs, self._base.partitions

    def energy(self, bits: float, progress: Progress | None = None) -> Energy:
        given = self._base.energy(bits, progress)
        if given not in self._adjusted:
            self._adjusted = {given: self._adjust(given)}
        return self._adjusted[given]

    def solve(self, bits: float) -> Solution:
        energy = self.energy(bits)
        # Solving equivalent costs again would meet the payload a little differently.
        return self._base.solve(bits) if energy in self._adjusted else energy.solve(bits)

    def _adjust(self, given: Energy) -> Energy:
        """Return the new energy, which is `given` itself if nothing changes."""
        pairs = zip(self._view.pieces, self._view.split_pair(given.costs), strict=True)
        outputs = [self._embedder.adjust(piece, own_copies(costs)) for piece, costs in pairs]
        costs = adjusted_costs(self._view, outputs, given.costs)
        if self._tilt is None:
            return given if _is_same(costs, given.costs) else Energy(self.image, costs, given.tilt)
        tilt = self._tilt if given.tilt is None else Directions(*map(np.add, self._tilt, given.tilt, strict=True))
        return Energy(self.image, costs, tilt)

    @cached_property
    def _tilt(self) -> Directions | None:
        tilt = self._view.join_pairs([self._tilt_of(piece) for piece in self._view.pieces], 0.0)
        if not all(np.isfinite(side).all() for side in tilt):
            raise PluginError("a tilt must be finite; forbid a change by a cost of inf")
        return tilt if tilt.plus.any() or tilt.minus.any() else None

    def _tilt_of(self, piece: AnyImage) -> Directions:
        output = self._embedder.tilt(piece)
        return shaped_pair(np.zeros(piece.values.shape) if output is None else output, piece, "a tilt")


@law_of.register
def _law(embedder: Wrapper, image: AnyImage, precover: AnyPrecover | None) -> Law:
    return _WrapperLaw(embedder, image, precover)


@has_multiplier.register
def _has_multiplier(embedder: Modifier) -> bool:
    base = base_of(embedder)
    return base is None or has_multiplier(base)
