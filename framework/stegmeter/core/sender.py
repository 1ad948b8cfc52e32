"""An embedder at work on one image: payload units, probabilities and stegos."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Generic, TypeVar

import numpy as np
import xxhash

from stegmeter.core import trellis
from stegmeter.core.arrays import Array
from stegmeter.core.blame import blame
from stegmeter.core.domains import require_domain
from stegmeter.core.embedders import Embedder, Embedding, ProbabilityEmbedder
from stegmeter.core.images import Image
from stegmeter.core.precover import Precover
from stegmeter.core.simulator import CapacityError, Directions
from stegmeter.errors import ImageError, PairingError, PayloadError, PluginError

SameImage = TypeVar("SameImage", bound=Image)

_UNITS = {"bpnzac": "bpnzac (bits per non-zero AC coefficient)", "bpp": "bpp (bits per pixel)"}


def require_probabilities(embedder: Embedder, purpose: str) -> ProbabilityEmbedder:
    """Refuse an embedder that has no change probabilities."""
    if not isinstance(embedder, ProbabilityEmbedder):
        raise PairingError(f"{purpose} needs change probabilities, and {embedder.name} has none")
    return embedder


def require_payload(embedder: Embedder, payload: float, samples: int, payload_base: int, name: str) -> None:
    """Refuse a payload that is negative, or more than an image of this many samples could carry."""
    capacity = embedder.max_payload or (math.log2(3) * samples / payload_base if payload_base else 0.0)
    if not isinstance(payload, Real) or not 0 <= payload <= capacity:
        raise PayloadError(
            f"payload {payload!r} is impossible: the unit is {_UNITS[embedder.domain.unit]}, not percent, "
            f"and with {embedder.name} the capacity of {name} allows 0 to {capacity:.4g}"
        )


@dataclass(frozen=True)
class Sender(Generic[SameImage]):
    """An embedder at work on one image. One analysis serves every payload."""

    embedder: Embedder
    image: SameImage
    precover: Precover | None = None

    def __post_init__(self) -> None:
        require_domain(self.embedder, self.image)

    @cached_property
    def analysis(self) -> Any:
        """The embedder's analysis of the image."""
        with blame(self.embedder.name, self.image.name):
            return self.embedder.analyze(self.image)

    def probabilities(self, payload: float) -> Directions:
        """Return P(+1) and P(-1) at a payload."""
        embedder = require_probabilities(self.embedder, "this")
        if not (bits := self._bits(payload)):
            nothing = np.zeros(self.image.values.shape)
            return Directions(nothing, nothing)
        with self._embedding(payload) as analysis:
            return embedder.checked_probabilities(self.image, analysis, bits)[0]

    def embed(self, payload: float, rng: np.random.Generator, height: int | None = None) -> tuple[SameImage, Embedding]:
        """Return the stego, and what it achieved. A constraint `height` codes a real random message."""
        if not (bits := self._bits(payload)):
            return self.image, Embedding(self.image.values, 0.0)
        chances = self.probabilities(payload) if height else None
        with self._embedding(payload) as analysis:
            output: Array | Embedding
            if chances and height:
                output = trellis.embed_random_message(self.image, chances, round(bits), height, rng)
            else:
                output = self.embedder.embed(self.image, analysis, bits, rng)
            embedding = output if isinstance(output, Embedding) else Embedding(output, math.nan)
            try:
                stego: Any = self.image.with_values(embedding.values)
            except ImageError as error:
                raise PluginError(f"its stego is not legal: {error}") from None
            return stego, embedding

    def _bits(self, payload: float) -> float:
        image = self.image
        require_payload(self.embedder, payload, image.values.size, image.payload_base, image.name)
        return float(payload) * image.payload_base

    @contextmanager
    def _embedding(self, payload: float) -> Iterator[Any]:
        analysis = self.analysis
        with blame(self.embedder.name, self.image.name):
            try:
                yield analysis
            except CapacityError as error:
                raise PayloadError(
                    f"payload {payload:g} {_UNITS[self.image.unit]} cannot be met; "
                    f"the capacity is {error.reached / self.image.payload_base:.4g}"
                ) from None


def probabilities(embedder: Embedder, image: Image, payload: float) -> tuple[Array, Array]:
    """Return P(+1) and P(-1), each shaped like ``image.values``, at `payload` bits per ``payload_base``."""
    return Sender(embedder, image).probabilities(payload)


def equivalent_costs(embedder: Embedder, image: Image, payload: float) -> tuple[Array, Array]:
    """Return the costs ln(P(0) / P(+1)) and ln(P(0) / P(-1)) under which a coder follows the embedder."""
    return trellis.costs_of(Sender(embedder, image).probabilities(payload))


def embed(embedder: Embedder, image: SameImage, payload: float, seed: int = 0, height: int | None = None) -> SameImage:
    """Return a stego that carries `payload` bits per ``image.payload_base``.

    The draws depend on `seed` and on the image, so one seed can serve a whole folder. With a constraint
    `height` from 7 to 12, a random message is embedded by syndrome-trellis coding instead of simulated.
    """
    rng = np.random.default_rng([seed, xxhash.xxh3_64_intdigest(image.values.data)])
    return Sender(embedder, image).embed(payload, rng, height)[0]
