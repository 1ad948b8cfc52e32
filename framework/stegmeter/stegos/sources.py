"""The two ways to get a cover's stego: run an embedder, or read a file that another program made."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from stegmeter.core.coding import Coding
from stegmeter.core.colour import AnyImage
from stegmeter.core.digests import digest, generator
from stegmeter.core.embedders import ProbabilityEmbedder
from stegmeter.core.precover import AnyPrecover
from stegmeter.core.sender import Sender
from stegmeter.core.spread import Spread
from stegmeter.core.training import Probabilities
from stegmeter.core.units import Unit, image_payload_base
from stegmeter.covers.facts import CoverFile
from stegmeter.covers.preparation import Cover
from stegmeter.covers.survey import Survey
from stegmeter.errors import PairingError
from stegmeter.extensions.methods import Method, MethodRecord

Measures = dict[str, float]


class Stego(NamedTuple):
    """A stego, and the figures about it whose means a run logs."""

    image: AnyImage
    measures: Measures


class StegoSource(ABC):
    """Gives every cover its stego. It is small and picklable, and computes nothing until it is asked."""

    @property
    @abstractmethod
    def method(self) -> Method:
        """The plugin behind it."""

    @property
    @abstractmethod
    def payload(self) -> float | None:
        """The payload, if it is known."""

    @property
    @abstractmethod
    def key(self) -> str:
        """Identifies its stegos, given the covers."""

    @property
    @abstractmethod
    def coding(self) -> Coding:
        """How its stegos come about."""

    @property
    def record(self) -> MethodRecord:
        """The plugin as a result remembers it."""
        return self.method.record

    @property
    def channel(self) -> SelectionChannel | None:
        """What a warden can know of where it embeds, if anything."""
        return None

    @property
    def spread(self) -> Spread | None:
        """How it divides a message among colour planes, if that is known."""
        return None

    @abstractmethod
    def stego(self, cover: Cover, draw: int = 0) -> Stego:
        """Return a cover's stego. Draw 0 is the one that is tested; a network draws others to train on."""

    @abstractmethod
    def at(self, payload: float) -> StegoSource:
        """Return the same source at another payload."""

    def only_for(self, covers: Sequence[CoverFile]) -> Self:
        """Return it without what it holds for other covers, to be sent to a worker."""
        return self


@dataclass(frozen=True, eq=False)
class Sending:
    """An embedder, and how its payload is counted and divided among colour planes."""

    method: Method
    spread: Spread = "joint"
    unit: Unit | None = None

    @cached_property
    def key(self) -> str:
        """Identifies what it does at any payload."""
        return digest(self.method.key, self.spread, self.unit)

    # Covers are always the outer loop, so a cover's analysis and its stego's serve every payload.
    @lru_cache(maxsize=2)  # noqa: B019
    def sender(self, image: AnyImage, precover: AnyPrecover | None) -> Sender[Any]:
        """Return the embedder at work on an image."""
        return Sender(self.method.build(), image, precover, self.spread, self.unit)


@dataclass(frozen=True)
class SelectionChannel:
    """An embedder's change probabilities at one payload, as a warden computes them: with no precover."""

    sending: Sending
    payload: float

    @property
    def key(self) -> str:
        """Identifies the probabilities, given the image."""
        return digest(self.sending.key, self.payload)

    def probabilities(self, image: AnyImage) -> Probabilities:
        """Return P(+1) and P(-1)."""
        return self.sending.sender(image, None).probabilities(self.payload)


@dataclass(frozen=True)
class Embedded(StegoSource):
    """An embedder at one payload. With a constraint `height`, it codes real random messages."""

    sending: Sending
    rate: float
    seed: int
    height: int | None = None

    @property
    def method(self) -> Method:
        return self.sending.method

    @property
    def payload(self) -> float:
        return self.rate

    @cached_property
    def key(self) -> str:
        return digest(self.sending.key, self.rate, self.seed, self.height)

    @property
    def coding(self) -> Coding:
        if self.height:
            return Coding(kind="stc", height=self.height)
        return Coding(kind="simulated" if self.channel else "direct")

    @property
    def channel(self) -> SelectionChannel | None:
        has_probabilities = isinstance(self.method.build(), ProbabilityEmbedder)
        return SelectionChannel(self.sending, self.rate) if has_probabilities else None

    @property
    def spread(self) -> Spread:
        return self.sending.spread

    def stego(self, cover: Cover, draw: int = 0) -> Stego:
        sender = self.sending.sender(cover.image, cover.precover)
        analysis_seconds = _analysis_seconds(sender)
        start = time.perf_counter()
        image, embedding = sender.embed(self.rate, self._generator(sender, cover, draw), self.height)
        measures = {name: float(value) for name, value in embedding.measures.items()}
        measures["seconds_embedding"] = time.perf_counter() - start
        measures["seconds_analysis"] = analysis_seconds
        unit = cover.image.unit if self.sending.unit is None else self.sending.unit
        measures["achieved_payload"] = embedding.bits / image_payload_base(unit, cover.image)
        return Stego(image, measures)

    def at(self, payload: float) -> Embedded:
        return replace(self, rate=float(payload))

    def _generator(self, sender: Sender[Any], cover: Cover, draw: int) -> np.random.Generator:
        """It depends on nothing else, least of all on the order of work."""
        first_draw = ("embed", self.seed, cover.identity, sender.embedder.seed_name, self.rate)
        return generator(*first_draw, draw) if draw else generator(*first_draw)


@dataclass(frozen=True, eq=False)
class PremadeStegos(StegoSource):
    """Files made elsewhere. `partners` holds each one under the identity of its cover."""

    plugin: Method
    stated_payload: float | None
    stegos: Survey
    partners: Mapping[str, CoverFile]

    @property
    def method(self) -> Method:
        return self.plugin

    @property
    def payload(self) -> float | None:
        return self.stated_payload

    @cached_property
    def key(self) -> str:
        return digest([stego.identity for stego in self.partners.values()])

    @property
    def coding(self) -> Coding:
        return Coding(kind="premade")

    @property
    def record(self) -> MethodRecord:
        # The stegos' contents take the place of the files that other embedders' parameters name.
        return self.plugin.record.model_copy(update={"inputs": self.key})

    def stego(self, cover: Cover, draw: int = 0) -> Stego:
        return Stego(self.stegos.load(self.partners[cover.identity]).image, {})

    def at(self, payload: float) -> StegoSource:
        raise PairingError("premade stegos have one payload")

    def only_for(self, covers: Sequence[CoverFile]) -> Self:
        partners = {cover.identity: self.partners[cover.identity] for cover in covers}
        return replace(self, stegos=self.stegos.of([]), partners=partners)


@lru_cache(maxsize=1)
def _analysis_seconds(sender: Sender[Any]) -> float:
    """Analyse the image now, so that this is timed apart from the payloads that share it."""
    start = time.perf_counter()
    _ = sender.analysis
    return time.perf_counter() - start
