"""What the built-in classifiers share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from stegmeter import Array, SettingError, kernel


class PairedClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A binary classifier whose `fit` takes ``groups``: the cover that each row came from."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def decision_function(self, X: Array) -> Array:
        """Return scores, above 0 for stego."""
        raise NotImplementedError

    def predict(self, X: Array) -> Array:
        """Return the classes."""
        is_stego = self.decision_function(X) > 0
        return np.asarray(self.classes_[is_stego.astype(int)])

    def _training_set(self, X: Array, y: Array, groups: Array | None) -> tuple[Array, Array, Array]:
        """Return float32 features, whether each row is a stego, and groups numbered from 0."""
        X, y = validate_data(self, X, y, dtype=np.float32, order="C")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError(
                "Only binary classification is supported. Training needs two classes, cover and stego, "
                f"but has {len(self.classes_)} class(es)"
            )
        if groups is not None and len(groups) != len(y):
            raise ValueError(f"there are {len(groups)} groups for {len(y)} rows")
        return (
            X,
            labels == 1,
            np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1],
        )

    def _test_set(self, X: Array) -> Array:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=np.float32, reset=False))

    def _require_positive(self, *names: str, kind: Any = int) -> None:
        for name in names:
            value = getattr(self, name)
            if value is not None and (not isinstance(value, kind) or value <= 0):
                whole = " whole" if kind is int else ""
                raise SettingError(f"{name} must be a positive{whole} number, not {value!r}")


def best_thresholds(projections: Array, draws: Array, is_stego: Array) -> Array:
    """Return, for each row, the middle of the first gap with the fewest errors; a column counts `draws` times."""
    drawn = projections[:, draws > 0]
    order = drawn.argsort(axis=1)
    ordered = np.take_along_axis(drawn, order, axis=1)
    errors = np.where(is_stego, draws, -draws)[draws > 0][order].cumsum(axis=1)[:, :-1]
    gap = np.where(ordered[:, 1:] > ordered[:, :-1], errors, draws.size).argmin(axis=1)
    rows = np.arange(len(ordered))
    return np.asarray((ordered[rows, gap] + ordered[rows, gap + 1]) / 2)


@kernel
def standardisation(X: Array) -> tuple[Array, Array]:
    """Return each feature's mean, and one over its standard deviation; 0 for a constant feature."""
    sums, squares = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    for i in range(len(X)):
        for j in range(X.shape[1]):
            # Measured from the first row, a constant feature is exactly 0.
            offset = np.float64(X[i, j] - X[0, j])
            sums[j] += offset
            squares[j] += offset * offset
    deviation = np.sqrt(np.maximum(squares / len(X) - (sums / len(X)) ** 2, 0))
    scale = np.where(deviation > 1e-30, 1 / deviation, 0)
    return (X[0] + sums / len(X)).astype(np.float32), scale.astype(np.float32)
