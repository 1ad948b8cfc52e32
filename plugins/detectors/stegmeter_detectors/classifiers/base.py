"""What the built-in classifiers share."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from stegmeter import Array, FeatureBlocks, SettingError, kernel

_TINY = 1e-30
_ROWS_AT_ONCE = 128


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
        return X, *self._labels(y, groups)

    def _labels(self, y: Array, groups: Array | None) -> tuple[Array, Array]:
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError(
                "Only binary classification is supported. Training needs two classes, cover and stego, "
                f"but has {len(self.classes_)} class(es)"
            )
        if groups is not None and len(groups) != len(y):
            raise ValueError(f"there are {len(groups)} groups for {len(y)} rows")
        return labels == 1, np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]

    def _test_set(self, X: Array) -> Array:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=np.float32, reset=False))

    def _require_positive(self, *names: str, kind: Any = int) -> None:
        for name in names:
            value = getattr(self, name)
            if value is not None and (not isinstance(value, kind) or value <= 0):
                whole = " whole" if kind is int else ""
                raise SettingError(f"{name} must be a positive{whole} number, not {value!r}")


class BlockClassifier(PairedClassifier):
    """One that reads its training features a block at a time, so that a run need not hold them whole."""

    def fit(self, X: Array, y: Array, groups: Array | None = None) -> Self:
        """Train. Rows of one group are drawn or held out together."""
        X, y = validate_data(self, X, y, dtype=np.float32, order="C")
        return self.fit_blocks(FeatureBlocks.of(X), y, groups)

    def fit_blocks(self, blocks: FeatureBlocks, y: Array, groups: Array | None = None) -> Self:
        """Train as `fit` does, and to the same result."""
        self.n_features_in_ = blocks.shape[1]
        self._learn(blocks, *self._labels(y, groups))
        return self

    def _learn(self, blocks: FeatureBlocks, is_stego: Array, groups: Array) -> None:
        raise NotImplementedError


class Scaling(NamedTuple):
    """Each feature's mean, one over its standard deviation (0 if it is constant), and the gain that fills int16."""

    mean: Array
    scale: Array
    gain: Array

    @classmethod
    def of(cls, blocks: FeatureBlocks) -> Scaling:
        """Measure the features in one pass."""
        count, features = blocks.shape
        # Measured from the first row, a constant feature is exactly 0.
        origin = next(iter(blocks))[1][0].copy()
        sums, squares, low, high = np.zeros(features), np.zeros(features), origin.copy(), origin.copy()
        for _, block in blocks:
            _accumulate(block, origin, sums, squares, low, high)
        deviation = np.sqrt(np.maximum(squares / count - (sums / count) ** 2, 0))
        scale = np.divide(1, deviation, out=np.zeros(features), where=deviation > _TINY)
        mean = (origin + sums / count).astype(np.float32)
        reach = np.maximum(high - mean, mean - low).clip(min=_TINY)
        return cls(mean, scale.astype(np.float32), np.float32(np.iinfo(np.int16).max) / reach)

    def levels(self, blocks: FeatureBlocks) -> Iterator[tuple[slice, Array]]:
        """Yield the features less their means, times their gains, as blocks of int16."""
        for rows, block in blocks:
            for start in range(0, len(block), _ROWS_AT_ONCE):
                part, first = block[start : start + _ROWS_AT_ONCE], rows.start + start
                yield slice(first, first + len(part)), _quantised(part, self.mean, self.gain)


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
def _accumulate(block: Array, origin: Array, sums: Array, squares: Array, low: Array, high: Array) -> None:
    for i in range(len(block)):
        for j in range(block.shape[1]):
            offset = np.float64(block[i, j] - origin[j])
            sums[j] += offset
            squares[j] += offset * offset
        for j in range(block.shape[1]):
            low[j], high[j] = min(low[j], block[i, j]), max(high[j], block[i, j])


@kernel
def _quantised(block: Array, mean: Array, gain: Array) -> Array:
    levels = np.empty(block.shape, np.int16)
    for i in range(len(block)):
        for j in range(block.shape[1]):
            levels[i, j] = np.int16(np.rint((block[i, j] - mean[j]) * gain[j]))
    return levels
