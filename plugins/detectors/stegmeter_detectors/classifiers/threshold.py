"""A threshold on one feature."""

from typing import Self

import numpy as np

import stegmeter
from stegmeter import Array
from stegmeter_detectors.classifiers.base import PairedClassifier, best_thresholds

_SIGNS = np.array([1.0, -1.0])


class Threshold(PairedClassifier):
    """The cut with the fewest training errors, for detectors of one feature. Of several, it takes the best.

    Attributes
    ----------
    summary_ : dict
        ``feature``, ``threshold`` and ``sign``, which is -1 if stegos lie below the threshold. A run logs them.
    """

    name = "threshold"
    citation = "W. Iba and P. Langley, Induction of one-level decision trees, ICML, 1992"

    def fit(self, X: Array, y: Array, groups: Array | None = None) -> Self:
        """Train."""
        X, is_stego, _ = self._training_set(X, y, groups)
        once = np.ones(len(X), int)
        cuts, errors = np.empty((X.shape[1], _SIGNS.size)), np.empty((X.shape[1], _SIGNS.size))
        for feature, values in enumerate(X.T):
            signed = np.outer(_SIGNS, values)
            cuts[feature] = best_thresholds(signed, once, is_stego)
            errors[feature] = np.sum((signed > cuts[feature, :, None]) != is_stego, axis=1)
        best, side = np.unravel_index(errors.argmin(), errors.shape)
        self.feature_, self.sign_ = int(best), float(_SIGNS[side])
        self.threshold_ = self.sign_ * float(cuts[best, side])
        self.summary_ = {"feature": self.feature_, "threshold": self.threshold_, "sign": self.sign_}
        return self

    def decision_function(self, X: Array) -> Array:
        """Return the distance from the threshold, above 0 for stego."""
        values = self._test_set(X)[:, self.feature_].astype(float)
        return np.asarray(self.sign_ * (values - self.threshold_))


@stegmeter.hookimpl
def stegmeter_classifiers() -> list[type]:
    return [Threshold]
