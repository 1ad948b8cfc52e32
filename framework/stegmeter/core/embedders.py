"""The classes that embedders derive from. Each computes on one image; the framework does the rest."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.domains import Domain
from stegmeter.core.images import Image
from stegmeter.core.keystream import Key
from stegmeter.core.parameters import Plugin
from stegmeter.core.simulator import Directions, gibbs_probabilities, sample_changes, ternary_entropy
from stegmeter.errors import PluginError

ArrayOrPair = Array | tuple[Array, Array]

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
    domain : `Jpeg` or `Pixels`
        The kind of image that it takes and returns.
    max_payload : float, optional
        The largest payload. The default is a ternary change in every value.
    """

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

    def embed(self, image: Any, analysis: Any, bits: float, rng: np.random.Generator) -> Embedding:
        """Simulate optimal coding."""
        probabilities, carried = self.checked_probabilities(image, analysis, bits)
        return Embedding(sample_changes(image.values, probabilities, image.limits, rng), carried)

    def checked_probabilities(self, image: Image, analysis: Any, bits: float) -> tuple[Directions, float]:
        """Return `probabilities` as a pair, and their entropy, once both are known to be right."""
        pair = _directions(self.probabilities(analysis, bits), image, "probabilities")
        highest = 2 * pair.plus.max() if pair.plus is pair.minus else (pair.plus + pair.minus).max()
        if not highest <= 1 + 1e-6:
            raise PluginError(f"P(+1) + P(-1) must be at most 1, but reaches {highest:.6g}")
        if not math.isclose(carried := ternary_entropy(pair), bits, rel_tol=1e-3):
            raise PluginError(f"its probabilities carry {carried:.6g} bits, where {bits:.6g} were asked for")
        return pair, carried


class CostEmbedder(ProbabilityEmbedder):
    """An embedder that minimises the sum of its changes' costs."""

    @abstractmethod
    def costs(self, image: Any) -> ArrayOrPair:
        """Return costs shaped like ``image.values``: one array, or a (+1, -1) pair.

        Their scale does not matter. ``inf`` forbids a change.
        """

    def analyze(self, image: Image) -> Directions:
        """Return the checked costs, with changes that would leave the legal range forbidden."""
        plus, minus = _directions(self.costs(image), image, "costs")
        cheapest = plus.min() if plus is minus else min(plus.min(), minus.min())
        if cheapest == math.inf:
            raise PluginError("costs are all inf, which forbids every change")
        if cheapest == 0:
            # Free changes are the limit of very cheap ones, and only that limit can meet a small payload.
            floor = 1e-12 * min(side[side > 0].min(initial=np.finfo(float).max) for side in (plus, minus))
            plus, minus = (np.where(side > 0, side, max(floor, 1e-305)) for side in (plus, minus))
        low, high = image.limits
        if image.values.max() >= high:
            plus = np.where(image.values >= high, np.inf, plus)
        if image.values.min() <= low:
            minus = np.where(image.values <= low, np.inf, minus)
        return Directions(plus, minus)

    def probabilities(self, analysis: Directions, bits: float) -> Directions:
        """Return the Gibbs distribution that carries `bits`."""
        return gibbs_probabilities(analysis, bits)[0]

    def checked_probabilities(self, image: Image, analysis: Any, bits: float) -> tuple[Directions, float]:
        """Return `probabilities` and their entropy. The simulator's own need no second check."""
        if type(self).probabilities is CostEmbedder.probabilities:
            return gibbs_probabilities(analysis, bits)
        return super().checked_probabilities(image, analysis, bits)


def _directions(output: ArrayOrPair, image: Image, what: str) -> Directions:
    """Return a plugin's array or pair as non-negative float64 arrays of the right shape."""
    sides = list(output) if isinstance(output, tuple | list) and len(output) == 2 else [output]
    checked = []
    for side in sides[:1] if sides[0] is sides[-1] else sides:
        if np.shape(side) != image.values.shape:
            raise PluginError(f"{what} must have the shape {image.values.shape}, not {np.shape(side)}")
        checked.append(np.ascontiguousarray(side, np.float64))
        if not (lowest := checked[-1].min()) >= 0:
            raise PluginError(f"{what} must not be negative or NaN, but hold {'NaN' if np.isnan(lowest) else lowest}")
    return Directions(checked[0], checked[-1])
