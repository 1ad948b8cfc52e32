"""A feature detector at work on one image."""

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.blame import blame
from stegmeter.core.colour import AnyImage, ColourImage, planes_of
from stegmeter.core.detectors import AwareDetector, FeatureDetector
from stegmeter.core.domains import domains, require_domain
from stegmeter.core.training import Probabilities
from stegmeter.errors import PluginError


def extract(detector: FeatureDetector, image: AnyImage, probabilities: Probabilities | None = None) -> Array:
    """Return a detector's features, checked, as float32. Aware detectors need the change probabilities.

    A grey detector gives the features of a colour image's planes, end to end.
    """
    if isinstance(image, ColourImage) and not isinstance(image, domains(detector)):
        return _plane_by_plane(detector, image, probabilities)
    require_domain(detector, image)
    with blame(detector.name, image.name):
        if isinstance(detector, AwareDetector):
            assert probabilities is not None
            output = detector.extract(image, probabilities)
        else:
            output = detector.extract(image)
        with np.errstate(over="ignore"):
            # A copy, since a detector may hand out the same buffer every time.
            features = np.array(output, np.float32)
        if features.ndim != 1 or not features.size:
            raise PluginError(f"features must be a flat vector, not of shape {features.shape}")
        if not np.isfinite(features).all():
            raise PluginError(f"features must be finite, but {np.sum(~np.isfinite(features))} are not")
        return features


def require_length(detector: str, length: int, expected: int, image: str) -> None:
    """Refuse features whose number depends on the image."""
    if length != expected:
        raise PluginError(f"{detector} gives {length} features for {image}, but {expected} for another image")


def _plane_by_plane(detector: FeatureDetector, image: ColourImage, probabilities: Probabilities | None) -> Array:
    if probabilities is None:
        return np.concatenate([extract(detector, plane) for plane in planes_of(image)])
    plus, minus = map(image.split, probabilities)
    planes = zip(planes_of(image), zip(plus, minus, strict=True), strict=True)
    return np.concatenate([extract(detector, plane, own_probabilities) for plane, own_probabilities in planes])
