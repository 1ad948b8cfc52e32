"""How a grey embedder's message is spread over the planes of a colour image."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, get_args

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.colour import AnyImage, ColourImage
from stegmeter.core.domains import plane_kind
from stegmeter.core.embedders import Embedder, Embedding, ProbabilityEmbedder
from stegmeter.core.images import Pixels
from stegmeter.core.laws import has_multiplier
from stegmeter.core.managed import follows_law
from stegmeter.core.parameters import unknown_choice
from stegmeter.core.parts import Part
from stegmeter.core.precover import AnyPrecover
from stegmeter.core.schemes import OneMessage, Scheme, legal_stego, most_bits
from stegmeter.core.simulator import PAYLOAD_TOLERANCE, CapacityError, Directions
from stegmeter.core.views import Planes, sees_whole, usable_planes
from stegmeter.errors import PairingError

Spread = Literal["joint", "equal", "luminance"]
SPREADS: tuple[Spread, ...] = get_args(Spread)


def require_spread(embedder: Embedder, spread: str) -> None:
    """Refuse a spread that this embedder cannot have on colour images."""
    if spread not in SPREADS:
        raise unknown_choice("spread", spread, SPREADS)
    if spread != "joint" and plane_kind(embedder.domain) is not embedder.domain:
        raise PairingError(f"{embedder.name} sees all planes and spreads its message itself, so spread must be joint")
    if spread == "luminance" and embedder.domain is Pixels:
        raise PairingError(f"{embedder.name} changes red, green and blue, none of which is a luminance plane")


def spans_planes(embedder: Embedder) -> bool:
    """Return whether a grey embedder can put one message in several planes, under one multiplier."""
    return isinstance(embedder, ProbabilityEmbedder) and follows_law(embedder) and has_multiplier(embedder)


def separate_planes(embedder: Embedder, image: AnyImage, spread: Spread) -> Planes | None:
    """Return the planes that each get a message of their own, or None if the image gets one as a whole."""
    if spread not in SPREADS:
        raise unknown_choice("spread", spread, SPREADS)
    if not isinstance(image, ColourImage):
        return None
    require_spread(embedder, spread)
    if sees_whole(embedder, image) or (spread == "joint" and spans_planes(embedder)):
        return None
    return Planes(image, [0]) if spread == "luminance" else usable_planes(image)


def plane_precovers(planes: Planes, precover: AnyPrecover | None) -> Sequence[AnyPrecover | None]:
    """Return each plane's precover, if there is one."""
    return [None] * len(planes.pieces) if precover is None else planes.precovers(precover)


class EqualRates(Scheme):
    """Each of some planes is embedded as a grey image, and all at one rate."""

    def __init__(self, embedder: Embedder, planes: Planes, precover: AnyPrecover | None) -> None:
        pairs = zip(planes.pieces, plane_precovers(planes, precover), strict=True)
        self._planes = planes
        self._schemes = [OneMessage(embedder, plane, known) for plane, known in pairs]
        self._payload_base = sum(plane.payload_base for plane in planes.pieces)

    @property
    def analysis(self) -> list[Any]:
        return [scheme.analysis for scheme in self._schemes]

    def probabilities(self, bits: float) -> Directions:
        pairs = []
        for scheme in self._schemes:
            with self._share(scheme, bits) as share:
                pairs.append(scheme.probabilities(share))
        return self._planes.join_pairs(pairs, 0.0)

    def embed(self, bits: float, rng: np.random.Generator) -> Embedding:
        """Embed in each plane. A measure is the mean of the planes' that report it."""
        values, embeddings = self._planes.image.values.copy(), []
        for scheme, target in zip(self._schemes, self._planes.split(values), strict=True):
            with self._share(scheme, bits) as share:
                embedding = scheme.embed(share, rng)
            target[...] = legal_stego(scheme.image, embedding.values).values
            embeddings.append(embedding)
        measures: dict[str, list[float]] = {}
        for embedding in embeddings:
            for name, measure in embedding.measures.items():
                measures.setdefault(name, []).append(measure)
        means = {name: float(np.mean(of_planes)) for name, of_planes in measures.items()}
        return Embedding(values, sum(embedding.bits for embedding in embeddings), means)

    def parts(self, bits: float, values: Array) -> Iterator[Part]:
        for scheme, span in zip(self._schemes, self._planes.spans, strict=True):
            places = np.arange(span.start, span.stop)
            with self._share(scheme, bits) as share:
                for part in scheme.parts(share, values[span]):
                    yield part._replace(places=places[part.places])

    @contextmanager
    def _share(self, scheme: OneMessage, bits: float) -> Iterator[float]:
        """Give a plane's bits, and tell its capacity as that of all planes at this rate."""
        plane = scheme.image
        if plane.payload_base == 0:
            raise CapacityError(0.0)
        fraction = plane.payload_base / self._payload_base
        most = most_bits(scheme.embedder, plane.values.size, plane.payload_base)
        try:
            if bits * fraction > most * (1 + PAYLOAD_TOLERANCE):
                raise CapacityError(most)
            yield min(bits * fraction, most)
        except CapacityError as error:
            raise CapacityError(error.reached / fraction) from None


def scheme_of(embedder: Embedder, image: AnyImage, precover: AnyPrecover | None, spread: Spread) -> Scheme:
    """Bind an embedder to an image."""
    planes = separate_planes(embedder, image, spread)
    return OneMessage(embedder, image, precover) if planes is None else EqualRates(embedder, planes, precover)
