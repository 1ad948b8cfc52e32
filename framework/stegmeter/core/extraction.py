"""A feature detector at work on one image."""

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.blame import blame
from stegmeter.core.detectors import AwareDetector, FeatureDetector
from stegmeter.core.domains import require_domain
from stegmeter.core.images import Image
from stegmeter.errors import PluginError


def extract(detector: FeatureDetector, image: Image, chances: tuple[Array, Array] | None = None) -> Array:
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
