"""Fitting a classifier to features, and asking it for scores."""

from typing import Any

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.feature_blocks import FeatureBlocks
from stegmeter.core.parameters import arguments_of
from stegmeter.errors import PluginError


def train(classifier: Any, features: Array | FeatureBlocks, seed: int) -> Any:
    """Fit a copy of a classifier on alternating rows: each cover, then its stego."""
    from sklearn.base import clone  # Slow to import, and embedding does not need it.

    model = clone(classifier)
    unseeded = [key for key, value in model.get_params().items() if key.endswith("random_state") and value is None]
    model.set_params(**dict.fromkeys(unseeded, seed))
    pairs, labels = np.divmod(np.arange(features.shape[0]), 2)
    if isinstance(features, FeatureBlocks):
        if _takes_blocks(model):
            model.fit_blocks(features, labels, pairs)
            return model
        features = features.matrix()
    groups = {"groups": pairs} if "groups" in arguments_of(model.fit) else {}
    model.fit(features, labels, **groups)
    return model


def _takes_blocks(classifier: Any) -> bool:
    """Tell whether it has `fit_blocks`, and no subclass has since put a `fit` of its own in front of that."""
    for base in type(classifier).__mro__:
        if "fit_blocks" in vars(base):
            return True
        if "fit" in vars(base):
            return False
    return False


def classify(model: Any, features: Array) -> Array:
    """Return a fitted classifier's scores, above 0 for stego."""
    if hasattr(model, "decision_function"):
        scores = np.asarray(model.decision_function(features), float)
    else:
        scores = np.asarray(model.predict_proba(features), float)[:, 1] - 0.5
    if scores.size != len(features) or not np.isfinite(scores).all():
        raise PluginError(f"it must give one finite score for each of {len(features)} rows")
    return scores.ravel()
