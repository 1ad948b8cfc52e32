"""An embedder bound to one image, with its payload in bits."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.colour import AnyImage
from stegmeter.core.embedders import Embedder, Embedding
from stegmeter.core.laws import Law, law_of
from stegmeter.core.managed import ManagedEmbedder, follows_law, require_probabilities
from stegmeter.core.parts import Part, parts_of, simulate
from stegmeter.core.precover import AnyPrecover
from stegmeter.core.simulator import Directions
from stegmeter.errors import ImageError, PluginError


class Scheme(ABC):
    """All that a sender asks of an embedder. Arrays are shaped like the image's values."""

    @property
    @abstractmethod
    def analysis(self) -> Any:
        """The work that all payloads share."""

    @abstractmethod
    def probabilities(self, bits: float) -> Directions:
        """Return P(+1) and P(-1)."""

    @abstractmethod
    def embed(self, bits: float, rng: np.random.Generator) -> Embedding:
        """Embed as the embedder does by itself. The bits are NaN if it does not report them."""

    @abstractmethod
    def parts(self, bits: float, values: Array) -> Iterator[Part]:
        """Yield the parts for a coder, which makes their changes in the flat `values`."""


@dataclass(frozen=True)
class OneMessage(Scheme):
    """One message for the whole image: a grey one, or a colour one under one multiplier."""

    embedder: Embedder
    image: AnyImage
    precover: AnyPrecover | None

    @cached_property
    def law(self) -> Law:
        """The embedder's law on the image."""
        return law_of(require_probabilities(self.embedder, "this"), self.image, self.precover)

    @cached_property
    def analysis(self) -> Any:
        if follows_law(self.embedder) or isinstance(self.embedder, ManagedEmbedder):
            return self.law.analysis
        return self.embedder.analyze(self.image)

    def probabilities(self, bits: float) -> Directions:
        return self.law.solve(bits).probabilities

    def embed(self, bits: float, rng: np.random.Generator) -> Embedding:
        if follows_law(self.embedder):
            return simulate(self.law, bits, rng)
        output = self.embedder.embed(self.image, self.analysis, bits, rng)
        return output if isinstance(output, Embedding) else Embedding(output, math.nan)

    def parts(self, bits: float, values: Array) -> Iterator[Part]:
        return parts_of(self.law, bits, values)


def legal_stego(cover: Any, values: Array) -> Any:
    """Return the image with an embedder's values, if they are legal."""
    try:
        return cover.with_values(values)
    except ImageError as error:
        raise PluginError(f"its stego is not legal: {error}") from None


def most_bits(embedder: Embedder, samples: int, payload_base: int) -> float:
    """Return the bits that an embedder may be asked for, in an image of this size."""
    if embedder.max_payload is not None:
        return embedder.max_payload * payload_base
    return math.log2(3) * samples if payload_base > 0 else 0.0
