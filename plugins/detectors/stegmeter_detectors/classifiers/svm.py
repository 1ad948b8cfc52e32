"""A Gaussian support vector machine, with its parameters searched inside the training set."""

from typing import Self

import numpy as np
import sklearn  # Its parts load when they are first used, which spares every other run half a second.

import stegmeter
from stegmeter import Array
from stegmeter_detectors.classifiers.base import PairedClassifier

_PENALTIES = (1.0, 10.0, 100.0, 1000.0)
# Times one over the number of features.
_WIDTHS = (1.0, 1 / 4, 1 / 16, 1 / 64)


class Svm(PairedClassifier):
    """scikit-learn's SVC on standardised features; C and gamma come from folds that keep pairs together.

    Parameters
    ----------
    folds : int
        Folds of the search.

    Attributes
    ----------
    summary_ : dict
        ``C`` and ``gamma``, which a run logs.
    """

    name = "svm"
    citation = "C.-C. Chang and C.-J. Lin, LIBSVM: a library for support vector machines, ACM TIST 2(3), 2011"

    def __init__(self, folds: int = 5) -> None:
        self.folds = folds

    def fit(self, X: Array, y: Array, groups: Array | None = None) -> Self:
        """Search, then train on all rows."""
        self._require_positive("folds")
        X, is_stego, groups = self._training_set(X, y, groups)
        self.scaler_ = sklearn.preprocessing.StandardScaler().fit(X)
        scaled = self.scaler_.transform(X)
        splitter = sklearn.model_selection.StratifiedGroupKFold(min(self.folds, groups.max() + 1))
        folds = list(splitter.split(scaled, is_stego, groups))
        # Every fold and parameter shares these distances, which a generic grid search would recompute.
        distances = sklearn.metrics.euclidean_distances(scaled, squared=True).astype(float)
        correct: dict[tuple[float, float], int] = {}
        for gamma in np.array(_WIDTHS) / X.shape[1]:
            similarity = np.exp(-gamma * distances)
            for train, test in folds:
                among, across = similarity[np.ix_(train, train)], similarity[np.ix_(test, train)]
                for penalty in _PENALTIES:
                    machine = sklearn.svm.SVC(C=penalty, kernel="precomputed").fit(among, is_stego[train])
                    predicted = machine.predict(across)
                    correct[penalty, gamma] = correct.get((penalty, gamma), 0) + np.sum(predicted == is_stego[test])
        penalty, gamma = max(correct, key=correct.__getitem__)
        self.machine_ = sklearn.svm.SVC(C=penalty, gamma=gamma).fit(scaled, is_stego)
        self.summary_ = {"C": penalty, "gamma": float(gamma)}
        return self

    def memory(self, pairs: int, features: int) -> float:
        """Estimate the bytes of a fit: three copies of the features, and of the distances between all rows."""
        return 3.0 * 2 * pairs * (4 * features + 8 * 2 * pairs)

    def decision_function(self, X: Array) -> Array:
        """Return the signed distance from the boundary, above 0 for stego."""
        X = self._test_set(X)
        return np.asarray(self.machine_.decision_function(self.scaler_.transform(X)))


@stegmeter.hookimpl
def stegmeter_classifiers() -> list[type]:
    return [Svm]
