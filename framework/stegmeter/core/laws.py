"""An embedder's law on one image: the change probabilities that it gives at any payload.

A wrapper's law holds its base's, so embedders nest to any depth, and none has to pass on precovers or planes.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, singledispatch
from typing import Any, NamedTuple

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.colour import AnyImage
from stegmeter.core.embedders import CostEmbedder, ProbabilityEmbedder, definer
from stegmeter.core.outputs import ArrayOrPair, checked_pair, checked_solution, legal_costs
from stegmeter.core.precover import AnyPrecover
from stegmeter.core.simulator import Directions, Solution, gibbs_probabilities
from stegmeter.core.trellis import costs_of
from stegmeter.core.views import View, view_of
from stegmeter.errors import PluginError


@dataclass(frozen=True, eq=False)
class Energy:
    """The odds of each change in an image are exp(tilt - multiplier * cost)."""

    image: AnyImage
    costs: Directions
    tilt: Directions | None = None

    @cached_property
    def legal(self) -> Directions:
        """The costs as the simulator takes them."""
        return legal_costs(self.costs, self.image)

    def solve(self, bits: float) -> Solution:
        """Return the probabilities that carry `bits`."""
        return gibbs_probabilities(self.legal, bits, self.tilt)

    def solve_at(self, places: Array, bits: float) -> Solution:
        """Return the probabilities of the values at `places`, if they alone carry `bits`."""
        return gibbs_probabilities(self.legal.at(places), bits, None if self.tilt is None else self.tilt.at(places))


class Progress(NamedTuple):
    """How far an embedding in parts has come: the flat changes so far, and the places that are next."""

    changes: Array
    places: Array


class Partition(NamedTuple):
    """The number of each flat value's part, and its weight in the part's share of the bits, if it has one."""

    parts: Array
    shares: Array | None


class Law(ABC):
    """The work that all payloads share is done on construction.

    Attributes
    ----------
    analysis
        What the embedder's own `embed` is given.
    has_costs : bool
        Whether the energy is the same at every payload.
    partitions : sequence
        From the outermost lattice embedder to the innermost. An additive embedder has none.
    """

    image: AnyImage
    analysis: Any
    has_costs: bool
    partitions: Sequence[Partition] = ()

    @abstractmethod
    def energy(self, bits: float, progress: Progress | None = None) -> Energy:
        """Return the costs, or the equivalent costs for a message of `bits` in the whole image."""

    def solve(self, bits: float) -> Solution:
        """Return the probabilities that carry `bits`, before any change is made."""
        return self.energy(bits).solve(bits)


class CostLaw(Law):
    """Fixed costs. Those of several planes are put end to end as they are, so that one multiplier spans them."""

    has_costs = True

    def __init__(self, view: View, costs: Sequence[Directions]) -> None:
        self.image = view.image
        self._energy = Energy(view.image, view.join_pairs(costs, math.inf))
        self.analysis = self._energy.legal

    def energy(self, bits: float, progress: Progress | None = None) -> Energy:
        return self._energy


class ProbabilityLaw(Law):
    """An embedder's own probabilities."""

    has_costs = False

    def __init__(self, embedder: ProbabilityEmbedder, view: View) -> None:
        self.image, self._embedder, self._view = view.image, embedder, view
        self._analyses = [embedder.analyze(piece) for piece in view.pieces]
        self.analysis = self._analyses[0]
        self._latest: dict[float, Energy] = {}

    def solve(self, bits: float) -> Solution:
        pieces, outputs = self._view.pieces, self._outputs(bits)
        if len(outputs) != len(pieces):
            raise PluginError(f"joint_probabilities must return {len(pieces)} planes' arrays, not {len(outputs)}")
        pairs = [checked_pair(output, piece, "probabilities") for output, piece in zip(outputs, pieces, strict=True)]
        return checked_solution(self._view.join_pairs(pairs, 0.0), bits)

    def _outputs(self, bits: float) -> Sequence[ArrayOrPair]:
        embedder, analyses = self._embedder, self._analyses
        if len(analyses) == 1:
            return [embedder.probabilities(self.analysis, bits)]
        if has_multiplier(embedder):
            return embedder.joint_probabilities(analyses, bits)
        rate = bits / sum(piece.payload_base for piece in self._view.pieces)
        pairs = zip(analyses, self._view.pieces, strict=True)
        return [embedder.probabilities(analysis, rate * piece.payload_base) for analysis, piece in pairs]

    def energy(self, bits: float, progress: Progress | None = None) -> Energy:
        if bits not in self._latest:
            self._latest = {bits: self._equivalent(costs_of(self.solve(bits).probabilities))}
        return self._latest[bits]

    def _equivalent(self, costs: Directions) -> Energy:
        """A change that is likelier than none has a negative cost, which is a tilt."""
        if min(costs.plus.min(), costs.minus.min()) >= 0:
            return Energy(self.image, costs)
        tilt = costs.map(lambda side: np.maximum(-side, 0))
        return Energy(self.image, costs.map(lambda side: np.maximum(side, 0)), tilt)


@singledispatch
def law_of(embedder: ProbabilityEmbedder, image: AnyImage, precover: AnyPrecover | None) -> Law:
    """Return an embedder's law on an image. Without the precover, it is the law that a warden would assume."""
    view = view_of(embedder, image)
    if not isinstance(embedder, CostEmbedder) or definer(embedder, "probabilities") is not CostEmbedder:
        return ProbabilityLaw(embedder, view)
    # Wrappers get costs with no limits applied yet, since smoothing would spread those infinities.
    costs_in = embedder.costs if definer(embedder, "analyze") is CostEmbedder else embedder.analyze
    return CostLaw(view, [checked_pair(costs_in(piece), piece, "costs") for piece in view.pieces])


@singledispatch
def has_multiplier(embedder: ProbabilityEmbedder) -> bool:
    """Return whether one multiplier can span several planes."""
    single, joint = definer(embedder, "probabilities"), definer(embedder, "joint_probabilities")
    # An inherited joint solver would pass over a subclass's own `probabilities`.
    return single is CostEmbedder or (joint is not ProbabilityEmbedder and issubclass(joint, single))
