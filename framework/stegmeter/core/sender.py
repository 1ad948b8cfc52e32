"""An embedder at work on one image: payload units, probabilities and stegos."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, overload

import numpy as np
import xxhash

from stegmeter.core import trellis
from stegmeter.core.arrays import Array
from stegmeter.core.blame import blame
from stegmeter.core.colour import AnyImage, ColourJpeg, ColourPixels
from stegmeter.core.domains import plane_kind, require_domain
from stegmeter.core.embedders import Embedder, Embedding
from stegmeter.core.images import Jpeg, Pixels
from stegmeter.core.managed import require_codable as require_codable
from stegmeter.core.managed import require_probabilities as require_probabilities
from stegmeter.core.parts import code_random_message
from stegmeter.core.precover import AnyPrecover, precover_of
from stegmeter.core.schemes import Scheme, legal_stego, most_bits
from stegmeter.core.side_information import require_precover as require_precover
from stegmeter.core.simulator import CapacityError, Directions
from stegmeter.core.spread import Spread, scheme_of
from stegmeter.core.units import DESCRIPTIONS, Unit, image_payload_base
from stegmeter.errors import PairingError, PayloadError


def require_payload(
    embedder: Embedder,
    payload: float,
    samples: int,
    payload_base: int,
    name: str,
    unit: str | None = None,
    unit_base: int | None = None,
) -> None:
    """Refuse a payload that is negative, or more than an image of this many samples could carry.

    `payload_base` is the image's own. A payload in another `unit` needs `unit_base`, the base of that unit.
    """
    base = payload_base if unit_base is None else unit_base
    capacity = most_bits(embedder, samples, payload_base) / base if base > 0 else 0.0
    if not isinstance(payload, Real) or not 0 <= payload <= capacity:
        described = DESCRIPTIONS[embedder.domain.unit if unit is None else unit]
        raise PayloadError(
            f"payload {payload!r} is impossible: the unit is {described}, not percent, "
            f"and with {embedder.name} the capacity of {name} allows 0 to {capacity:.4g}"
        )


@dataclass(frozen=True)
class Sender[SameImage: AnyImage]:
    """An embedder at work on one image. One analysis serves every payload.

    Attributes
    ----------
    precover : optional
        What `image` was rounded from. Without it, a side-informed embedder cannot embed, and its probabilities
        are those that a warden would assume.
    spread : "joint", "equal" or "luminance"
        How a grey embedder spreads its message over a colour image.
    unit : optional
        That of payloads. The default is the image's own.
    """

    embedder: Embedder
    image: SameImage
    precover: AnyPrecover | None = None
    spread: Spread = "joint"
    unit: Unit | None = None

    def __post_init__(self) -> None:
        require_domain(self.embedder, self.image)

    @cached_property
    def analysis(self) -> Any:
        """The embedder's analysis of the image."""
        scheme = self._scheme
        with blame(self.embedder.name, self.image.name):
            return scheme.analysis

    def probabilities(self, payload: float) -> Directions:
        """Return P(+1) and P(-1) at a payload."""
        require_probabilities(self.embedder, "this")
        bits = self._bits(payload)
        if bits == 0:
            nothing = np.zeros(self.image.values.shape)
            return Directions(nothing, nothing)
        with self._embedding(payload) as scheme:
            return scheme.probabilities(bits)

    def embed(self, payload: float, rng: np.random.Generator, height: int | None = None) -> tuple[SameImage, Embedding]:
        """Return the stego, and what it achieved. A constraint `height` codes a real random message."""
        if self.precover is None:
            require_precover(self.embedder, self.image.name)
        if height is not None:
            require_codable(self.embedder)
        bits = self._bits(payload)
        if bits == 0:
            return self.image, Embedding(self.image.values, 0.0)
        with self._embedding(payload) as scheme:
            if height is None:
                embedding = scheme.embed(bits, rng)
            else:
                values = self.image.values.flatten()
                embedding = code_random_message(self.image, values, scheme.parts(bits, values), height, rng)
            return legal_stego(self.image, embedding.values), embedding

    @cached_property
    def _scheme(self) -> Scheme:
        return scheme_of(self.embedder, self.image, self.precover, self.spread)

    @property
    def _unit(self) -> str:
        return self.image.unit if self.unit is None else self.unit

    def _bits(self, payload: float) -> float:
        image, base = self.image, image_payload_base(self._unit, self.image)
        require_payload(self.embedder, payload, image.values.size, image.payload_base, image.name, self._unit, base)
        return float(payload) * base

    @contextmanager
    def _embedding(self, payload: float) -> Iterator[Scheme]:
        scheme = self._scheme
        with blame(self.embedder.name, self.image.name):
            try:
                yield scheme
            except CapacityError as error:
                raise PayloadError(
                    f"payload {payload:g} {DESCRIPTIONS[self._unit]} cannot be met; "
                    f"the capacity is {error.reached / image_payload_base(self._unit, self.image):.4g}"
                ) from None


class Cover(NamedTuple):
    """The image that an embedder changes, and its precover if the embedder needs one."""

    image: AnyImage
    precover: AnyPrecover | None = None


def cover_for(embedder: Embedder, image: AnyImage, quality: int | None) -> Cover:
    """Return the image itself or, given a quality, its compression."""
    if quality is None:
        if embedder.needs_precover and isinstance(image, Pixels | ColourPixels):
            raise PairingError(f"{embedder.name} compresses {image.name} itself, so it needs a JPEG quality")
        return Cover(image)
    if plane_kind(embedder.domain) is not Jpeg:
        raise PairingError(f"{embedder.name} changes pixels, so it takes no JPEG quality")
    if isinstance(image, Jpeg | ColourJpeg):
        require_precover(embedder, image.name)
        raise PairingError(f"a quality compresses a lossless image, but {image.name} is already a JPEG")
    if not embedder.needs_precover:
        return Cover(image.compress(quality))
    precover = precover_of(image, quality)
    return Cover(precover.cover, precover)


def probabilities(
    embedder: Embedder,
    image: AnyImage,
    payload: float,
    *,
    quality: int | None = None,
    spread: Spread = "joint",
    unit: Unit | None = None,
) -> Directions:
    """Return P(+1) and P(-1), each shaped like the stego's values. The options are those of `embed`.

    A side-informed embedder that is given a JPEG answers as a warden would, who has no precover.
    """
    return Sender(embedder, *cover_for(embedder, image, quality), spread, unit).probabilities(payload)


def equivalent_costs(
    embedder: Embedder,
    image: AnyImage,
    payload: float,
    *,
    quality: int | None = None,
    spread: Spread = "joint",
    unit: Unit | None = None,
) -> tuple[Array, Array]:
    """Return the costs ln(P(0) / P(+1)) and ln(P(0) / P(-1)) under which a coder follows the embedder."""
    return trellis.costs_of(probabilities(embedder, image, payload, quality=quality, spread=spread, unit=unit))


@overload
def embed[SameImage: AnyImage](
    embedder: Embedder,
    image: SameImage,
    payload: float,
    seed: int = 0,
    height: int | None = None,
    *,
    quality: None = None,
    spread: Spread = "joint",
    unit: Unit | None = None,
) -> SameImage: ...
@overload
def embed(
    embedder: Embedder,
    image: Pixels | ColourPixels,
    payload: float,
    seed: int = 0,
    height: int | None = None,
    *,
    quality: int,
    spread: Spread = "joint",
    unit: Unit | None = None,
) -> Jpeg | ColourJpeg: ...
def embed(
    embedder: Embedder,
    image: AnyImage,
    payload: float,
    seed: int = 0,
    height: int | None = None,
    *,
    quality: int | None = None,
    spread: Spread = "joint",
    unit: Unit | None = None,
) -> AnyImage:
    """Return a stego that carries `payload`.

    Parameters
    ----------
    seed : int
        The draws depend on it and on the image, so one seed can serve a whole folder.
    height : int, optional
        A constraint height from 7 to 12 embeds a random message by syndrome-trellis coding, instead of simulating.
    quality : int, optional
        Compresses a lossless image first. A side-informed embedder needs it.
    spread : "joint", "equal" or "luminance"
        On a colour image: one multiplier for all planes, one rate for all, or the whole message in Y.
    unit : "bpnzac", "bpp", "bpc" or "bits", optional
        The default is bits per ``payload_base``.
    """
    cover = cover_for(embedder, image, quality)
    rng = np.random.default_rng([seed, xxhash.xxh3_64_intdigest(cover.image.values.data)])
    return Sender(embedder, cover.image, cover.precover, spread, unit).embed(payload, rng, height)[0]
