"""The classes that feature detectors derive from. Each computes on one image; the framework does the rest."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import FiniteFloat

from stegmeter.core.arrays import Array
from stegmeter.core.blame import blame
from stegmeter.core.colour import AnyImage, ColourJpeg, ColourPixels, planes_of
from stegmeter.core.domains import Domain, domains
from stegmeter.core.images import MIN_SIDE, Jpeg, Pixels
from stegmeter.core.parameters import Plugin
from stegmeter.errors import PluginError

_KINDS = {Jpeg: "JPEG", Pixels: "lossless", ColourJpeg: "colour JPEG", ColourPixels: "lossless colour"}


class Detector(Plugin, ABC):
    """A feature extractor.

    Attributes
    ----------
    domain : `Jpeg`, `Pixels`, or a tuple of both
        The kinds of image that it reads.
    classifier : str
        The name of its usual classifier.
    """

    domain: ClassVar[Domain | tuple[Domain, ...]]
    classifier: ClassVar[str] = "fld_ensemble"

    @abstractmethod
    def extract(self, image: Any) -> Array:
        """Return a flat vector of finite features, of the same length for every image."""


class AwareDetector(Plugin, ABC):
    """A feature extractor that knows the embedder's change probabilities. Attributes are as in `Detector`.

    Parameters
    ----------
    probabilities_from : "image" or "cover"
        By default they are computed from the image under test, as a real warden would. "cover" gives a
        stego its cover's.
    """

    domain: ClassVar[Domain | tuple[Domain, ...]]
    classifier: ClassVar[str] = "fld_ensemble"
    probabilities_from: Literal["image", "cover"] = "image"

    @abstractmethod
    def extract(self, image: Any, probabilities: tuple[Array, Array]) -> Array:
        """Return a flat vector of finite features, given P(+1) and P(-1) shaped like ``image.values``."""


@dataclass(frozen=True)
class Assessment:
    """What an attack makes of one image.

    Attributes
    ----------
    score : float or None
        Higher for stego. None if the attack does not take such an image.
    payload : float or None
        The estimated payload in the image's unit, if the attack has an estimate.
    verdict : "stego", "cover" or "unknown"
    reason : str
    """

    score: float | None
    payload: float | None
    verdict: Literal["stego", "cover", "unknown"]
    reason: str


class Attack(Detector):
    """A detector of one feature, which judges an image with no training.

    Parameters
    ----------
    threshold : float
        `assess` calls an image above it a stego. A run learns its own instead.
    """

    classifier: ClassVar[str] = "threshold"
    threshold: FiniteFloat = 0.0

    @abstractmethod
    def statistic(self, image: Any) -> float:
        """Return a finite number, which is higher for stegos."""

    def obstacle(self, image: Any) -> str | None:
        """Return why the statistic says nothing about this image, if that is so."""
        return None

    def limit(self, image: Any) -> float:
        """Return the highest statistic that passes for a cover like this image."""
        return self.threshold

    def payload(self, statistic: float) -> float | None:
        """Return the payload that a statistic suggests, if it suggests one."""
        return None

    def extract(self, image: Any) -> Array:
        """Return the statistic as a vector."""
        return np.array([self.statistic(image)], np.float32)

    def assess(self, image: AnyImage) -> Assessment:
        """Judge an image: a lossless colour one by the mean over its planes, and a colour JPEG by its luminance."""
        parts = self._parts(image)
        if not isinstance(parts[0], domains(self)):
            kinds = " or ".join(_KINDS[domain] for domain in domains(self))
            return Assessment(None, None, "unknown", f"{self.name} takes {kinds} images only")
        if min(image.shape) < MIN_SIDE:
            return Assessment(None, None, "unknown", f"it is smaller than {MIN_SIDE} x {MIN_SIDE}")
        with blame(self.name, image.name):
            score = float(np.mean([self.statistic(part) for part in parts]))
            if not math.isfinite(score):
                raise PluginError(f"the statistic must be finite, not {score}")
            for part in parts:
                if obstacle := self.obstacle(part):
                    return Assessment(score, None, "unknown", obstacle)
            limit, payload = self.limit(parts[0]), self.payload(score)
        if score > limit:
            return Assessment(score, payload, "stego", f"the score is above the threshold, {limit:.4g}")
        return Assessment(score, payload, "cover", f"the score is not above the threshold, {limit:.4g}")

    def _parts(self, image: AnyImage) -> tuple[AnyImage, ...]:
        if isinstance(image, domains(self)):
            return (image,)
        return image.planes if isinstance(image, ColourPixels) else planes_of(image)[:1]


FeatureDetector = Detector | AwareDetector
