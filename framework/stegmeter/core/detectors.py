"""The classes that feature detectors derive from. Each computes on one image; the framework does the rest."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal

from stegmeter.core.arrays import Array
from stegmeter.core.domains import Domain
from stegmeter.core.parameters import Plugin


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


FeatureDetector = Detector | AwareDetector
