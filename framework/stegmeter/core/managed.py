"""The parent of the bases whose probabilities the framework computes: wrappers, lattices and side information."""

from typing import Any, final

import numpy as np

from stegmeter.core.embedders import Embedder, Embedding, ProbabilityEmbedder, definer
from stegmeter.core.laws import Law, law_of
from stegmeter.core.parts import simulate
from stegmeter.core.simulator import Directions
from stegmeter.errors import PairingError, PluginError


class ManagedEmbedder(ProbabilityEmbedder):
    """Its analysis is its law."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for method in "analyze", "probabilities", "joint_probabilities":
            if method in vars(cls):
                raise PluginError(
                    f"{cls.__name__} defines {method}, which its base class never calls; derive it from "
                    "stegmeter.ProbabilityEmbedder to compute probabilities itself"
                )

    @final
    def analyze(self, image: Any) -> Law:
        """Do the work that all payloads share."""
        if self.needs_precover:
            raise PairingError(f"{self.name} needs the precover, which only a stegmeter.Wrapper passes on to its base")
        return law_of(self, image, None)

    @final
    def probabilities(self, analysis: Law, bits: float) -> Directions:
        """Return the probabilities that carry `bits`, before any change is made."""
        return analysis.solve(bits).probabilities

    def embed(self, image: Any, analysis: Law, bits: float, rng: np.random.Generator) -> Embedding:
        """Simulate optimal coding."""
        return simulate(analysis, bits, rng)


def follows_law(embedder: Embedder) -> bool:
    """Return whether an embedder's stegos come from its probabilities alone, with no `embed` of its own."""
    return definer(embedder, "embed") in (ProbabilityEmbedder, ManagedEmbedder)


def require_probabilities(embedder: Embedder, purpose: str) -> ProbabilityEmbedder:
    """Refuse an embedder that has no change probabilities."""
    if not isinstance(embedder, ProbabilityEmbedder):
        raise PairingError(f"{purpose} needs change probabilities, and {embedder.name} has none")
    return embedder


def require_codable(embedder: Embedder, purpose: str = "syndrome-trellis coding") -> ProbabilityEmbedder:
    """Refuse an embedder whose stegos would be another scheme's if they were made from its probabilities."""
    codable = require_probabilities(embedder, purpose)
    if not follows_law(embedder):
        raise PairingError(f"{purpose} follows the probabilities of {embedder.name}, and would skip its own `embed`")
    return codable
