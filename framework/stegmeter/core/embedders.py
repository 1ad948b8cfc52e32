"""The classes that embedders derive from. Each computes on one image; the framework does the rest."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.colour import AnyImage
from stegmeter.core.domains import Domain
from stegmeter.core.keystream import Key
from stegmeter.core.outputs import ArrayOrPair, checked_pair, checked_solution, legal_costs
from stegmeter.core.parameters import Plugin
from stegmeter.core.simulator import Directions, draw_changes, gibbs_probabilities

HEADER_BYTES = 16


@dataclass(frozen=True)
class Embedding:
    """What `Embedder.embed` may return in place of bare values.

    Attributes
    ----------
    values : array
        The stego's values.
    bits : float
        The payload achieved.
    measures : mapping
        Other figures about this image. A run logs their means.
    """

    values: Array
    bits: float
    measures: Mapping[str, float] = field(default_factory=dict)


class Channel(ABC):
    """Carries real bytes in an image, for `hide` and `reveal`. Encryption is the framework's.

    A message is a header of `HEADER_BYTES`, placed by `key`, and a body, placed by `body_key`, which the
    receiver derives from the header.
    """

    @abstractmethod
    def capacity(self, image: Any, key: Key) -> int:
        """Return how many bytes of body the image takes."""

    @abstractmethod
    def write(self, image: Any, header: bytes, key: Key, body: bytes, body_key: Key) -> Array:
        """Return the stego's values. Raise `MessageError` if another `body_key` might do better."""

    @abstractmethod
    def read_header(self, image: Any, key: Key) -> bytes:
        """Return the header, or raise `MessageError`."""

    @abstractmethod
    def read_body(self, image: Any, key: Key, size: int, body_key: Key) -> bytes:
        """Return the body's `size` bytes, or raise `MessageError`."""


class Embedder(Plugin, ABC):
    """Any way to turn a cover into a stego.

    Attributes
    ----------
    domain : `Jpeg`, `Pixels`, `ColourJpeg` or `ColourPixels`
        The kind of image that it takes and returns. A grey one gets a colour image plane by plane.
    max_payload : float, optional
        The largest payload. The default is a ternary change in every value.
    """

    _kind = "embedder"
    domain: ClassVar[Domain]
    max_payload: ClassVar[float | None] = None

    @property
    def needs_precover(self) -> bool:
        """Whether it must see the image that its cover was compressed from."""
        return False

    @property
    def seed_name(self) -> str:
        """The name that its random draws are seeded by."""
        return self.name

    def require_ready(self) -> None:
        """Raise `PairingError` if it lacks something that embedding needs. A sweep then skips it before any work."""

    def analyze(self, image: Any) -> Any:
        """Do the work that all payloads share. The default passes the image on."""
        return image

    @abstractmethod
    def embed(self, image: Any, analysis: Any, bits: float, rng: np.random.Generator) -> Array | Embedding:
        """Return the values of a stego that carries `bits`, drawing from `rng` alone."""

    def channel(self) -> Channel | None:
        """Return this embedder's own way to carry real messages, if it has one."""
        return None


class ProbabilityEmbedder(Embedder):
    """An embedder that changes values by +1 or -1, independently, with probabilities of its choice."""

    @abstractmethod
    def probabilities(self, analysis: Any, bits: float) -> ArrayOrPair:
        """Return P(+1) and P(-1), or one array for both, with an entropy of `bits` within 0.1 %."""

    def joint_probabilities(self, analyses: Sequence[Any], bits: float) -> Sequence[ArrayOrPair]:
        """Return `probabilities` for several planes that carry `bits` together, under one multiplier.

        It is optional. Without it, the planes of a colour image are embedded at equal rates.
        """
        raise NotImplementedError

    def embed(self, image: Any, analysis: Any, bits: float, rng: np.random.Generator) -> Embedding:
        """Simulate optimal coding."""
        pair = checked_pair(self.probabilities(analysis, bits), image, "probabilities")
        carried = checked_solution(pair, bits).bits
        return Embedding(draw_changes(image.values, pair, image.limits, rng), carried)


class CostEmbedder(ProbabilityEmbedder):
    """An embedder that minimises the sum of its changes' costs."""

    @abstractmethod
    def costs(self, image: Any) -> ArrayOrPair:
        """Return costs shaped like ``image.values``: one array, or a (+1, -1) pair.

        Their scale does not matter. ``inf`` forbids a change.
        """

    def analyze(self, image: AnyImage) -> Directions:
        """Return the checked costs, with changes that would leave the legal range forbidden."""
        return legal_costs(checked_pair(self.costs(image), image, "costs"), image)

    def probabilities(self, analysis: Directions, bits: float) -> Directions:
        """Return the Gibbs distribution that carries `bits`."""
        return gibbs_probabilities(analysis, bits).probabilities


def definer(embedder: Embedder, method: str) -> type:
    """Return the class whose definition of a method an embedder uses."""
    return next(parent for parent in type(embedder).__mro__ if method in vars(parent))
