"""Fitting a classifier to features, and asking it for scores."""

import inspect
from typing import Any

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.errors import PluginError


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
