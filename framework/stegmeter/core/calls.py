"""Calling plugins on one image: payload units, checks, and errors that say who failed on what."""

import inspect
import math
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import xxhash

from stegmeter.core import trellis
from stegmeter.core.arrays import Array
from stegmeter.core.contract import (
    AnyDetector,
    AwareDetector,
    Embedder,
    Embedding,
    ProbabilityEmbedder,
    domains,
)
from stegmeter.core.images import Image, Jpeg, Pixels
from stegmeter.core.simulator import CapacityError, Directions
from stegmeter.errors import ImageError, PairingError, PayloadError, PluginError, StegmeterError

SameImage = TypeVar("SameImage", bound=Image)

_UNITS = {"bpnzac": "bpnzac (bits per non-zero AC coefficient)", "bpp": "bpp (bits per pixel)"}
_FRAMEWORK = Path(__file__).parents[1]


def plugin_traceback(error: BaseException) -> str:
    """Format an exception without the frames of the framework and of the import machinery."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        frame
        for frame in frames
        if not Path(frame.filename).is_relative_to(_FRAMEWORK)
        and not frame.filename.endswith("contextlib.py")
        and "importlib" not in frame.filename
    ]
    lines = ["Traceback (most recent call last):\n", *traceback.format_list(own)] if own else []
    return "".join(lines + traceback.format_exception_only(error)).rstrip()


@contextmanager
def blame(plugin: str, subject: str) -> Iterator[None]:
    """Name the plugin and what it was given in whatever goes wrong inside."""
    try:
        yield
    except StegmeterError as error:
        raise type(error)(f"{plugin} on {subject}: {error}") from None
    except (Exception, SystemExit) as error:
        raise PluginError(f"{plugin} failed on {subject}:\n{plugin_traceback(error)}") from error


def require_domain(plugin: Embedder | AnyDetector, image: Image) -> None:
    """Refuse an image of a kind that the plugin does not take."""
    if isinstance(image, domains(plugin)):
        return
    if isinstance(image, Pixels):
        raise PairingError(f"{plugin.name} takes JPEG images, but {image.name} is lossless; compress it first")
    raise PairingError(
        f"{plugin.name} takes lossless images, but {image.name} is a JPEG: changes to decoded pixels are "
        "trivial to detect, and do not survive compression"
    )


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


def extract(detector: AnyDetector, image: Image, chances: tuple[Array, Array] | None = None) -> Array:
    """Return a detector's features, checked, as float32. Aware detectors need the change probabilities."""
    require_domain(detector, image)
    with blame(detector.name, image.name):
        if isinstance(detector, AwareDetector):
            assert chances is not None
            output = detector.extract(image, chances)
        else:
            output = detector.extract(image)
        with np.errstate(over="ignore"):
            features = np.asarray(output, np.float32)
        if features.ndim != 1 or not features.size:
            raise PluginError(f"features must be a flat vector, not of shape {features.shape}")
        if not np.isfinite(features).all():
            raise PluginError(f"features must be finite, but {np.sum(~np.isfinite(features))} are not")
        return features


def psnr(cover: Image, stego: Image) -> float:
    """Return the peak signal-to-noise ratio in dB, for JPEG images before rounding. Infinite if equal."""
    change = (stego.values - cover.values).astype(np.float32)
    if isinstance(cover, Jpeg):
        change *= cover.table
    error = float(np.square(change).mean())
    return 10 * math.log10(255**2 / error) if error else math.inf


def train(classifier: Any, features: Array, seed: int) -> Any:
    """Fit a copy of a classifier on alternating rows: each cover, then its stego."""
    from sklearn.base import clone  # Slow to import, and embedding does not need it.

    model = clone(classifier)
    unseeded = [key for key, value in model.get_params().items() if key.endswith("random_state") and value is None]
    model.set_params(**dict.fromkeys(unseeded, seed))
    rows = np.arange(len(features))
    pairs = {"groups": rows // 2} if "groups" in inspect.signature(model.fit).parameters else {}
    model.fit(features, rows % 2, **pairs)
    return model


def classify(model: Any, features: Array) -> Array:
    """Return a fitted classifier's scores, above 0 for stego."""
    if hasattr(model, "decision_function"):
        scores = np.asarray(model.decision_function(features), float)
    else:
        scores = np.asarray(model.predict_proba(features), float)[:, 1] - 0.5
    if scores.size != len(features) or not np.isfinite(scores).all():
        raise PluginError(f"it must give one finite score for each of {len(features)} rows")
    return scores.ravel()
