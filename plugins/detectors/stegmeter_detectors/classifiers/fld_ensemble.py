"""The ensemble of Fisher linear discriminants on random subspaces.

The leading block of a Cholesky factor is the factor of the leading block. So one factorisation, at the largest
subspace, gives a learner at every smaller one, and the whole search for the dimension costs one ensemble.
"""

from typing import Any, Self

import numpy as np
from scipy.linalg import blas, lapack

import stegmeter
from stegmeter import Array, kernel
from stegmeter_detectors.classifiers.base import PairedClassifier, best_thresholds, standardisation

_MIN_LEARNERS, _MAX_LEARNERS = 25, 500
# The dimensions tried, as shares of the largest.
_SHARES = np.array([0.25, 0.5, *range(1, 13)]) / 12
_CHUNK = 200


class FldEnsemble(PairedClassifier):
    """Fisher linear discriminants vote, each trained on random features and a bootstrap sample of pairs.

    Parameters
    ----------
    d_sub : int, optional
        Features per learner. The default is the number with the least out-of-bag error.
    learners : int, optional
        The default adds learners until the out-of-bag error settles.
    max_d_sub : int
        The bound of the search for `d_sub`.
    random_state : int, optional

    Attributes
    ----------
    summary_ : dict
        ``d_sub``, ``L`` and ``oob_error``, which a run logs.
    """

    name = "fld_ensemble"
    citation = (
        "J. Kodovský, J. Fridrich and V. Holub, Ensemble classifiers for steganalysis of digital media, "
        "IEEE TIFS 7(2), 2012"
    )

    def __init__(
        self,
        d_sub: int | None = None,
        learners: int | None = None,
        max_d_sub: int = 2400,
        random_state: int | None = None,
    ) -> None:
        self.d_sub = d_sub
        self.learners = learners
        self.max_d_sub = max_d_sub
        self.random_state = random_state

    def fit(self, X: Array, y: Array, groups: Array | None = None) -> Self:
        """Train. Rows of one group enter or miss each bootstrap sample together."""
        self._require_positive("d_sub", "learners", "max_d_sub")
        X, is_stego, groups = self._training_set(X, y, groups)
        rng = np.random.default_rng(self.random_state)
        self.mean_, scale = standardisation(X)
        varying = np.flatnonzero(scale) if scale.any() else np.arange(1)
        covers_first = np.argsort(is_stego, kind="stable")
        is_stego, groups, pairs = is_stego[covers_first], groups[covers_first], int(groups.max()) + 1
        by_feature = np.empty(X.shape[::-1], np.float32)
        _transpose(X, covers_first, self.mean_, scale, by_feature)
        sizes = self._sizes(varying.size, pairs)

        votes = np.zeros((sizes.size, is_stego.size), np.int32)
        learners: list[tuple[Array, Array, Array]] = []
        history: list[Array] = []
        while not self._finished(history, pairs):
            draws = np.bincount(rng.integers(pairs, size=pairs), minlength=pairs)[groups]
            if not (draws[is_stego].any() and draws[~is_stego].any()):
                continue
            features = rng.choice(varying, sizes[-1], replace=False)
            weights = _discriminants(by_feature, features, draws, is_stego, sizes)
            projections: Any = sum(
                weights[start : start + _CHUNK].T @ by_feature[features[start : start + _CHUNK]]
                for start in range(0, features.size, _CHUNK)
            )
            thresholds = best_thresholds(projections, draws, is_stego)
            votes += np.sign(projections - thresholds[:, None]).astype(np.int32) * (draws == 0)
            # A tied vote is a coin toss, so it counts as half an error.
            history.append((1 - np.sign(np.where(is_stego, votes, -votes)).mean(axis=1)) / 2)
            learners.append((features, weights, thresholds))
            if len(learners) == _MIN_LEARNERS:
                # The best size creeps up as learners are added, but not by half. Larger ones cost the most.
                kept = sizes <= 1.5 * sizes[history[-1].argmin()]
                sizes, votes, history = sizes[kept], votes[kept], [errors[kept] for errors in history]

        best = int(history[-1].argmin())
        self.coef_ = np.zeros((len(learners), X.shape[1]), np.float32)
        for row, (features, weights, _) in zip(self.coef_, learners, strict=True):
            row[features] = weights[:, best] * scale[features]
        self.thresholds_ = np.array([thresholds[best] for _, _, thresholds in learners])
        self.summary_ = {"d_sub": int(sizes[best]), "L": len(learners), "oob_error": float(history[-1][best])}
        return self

    def decision_function(self, X: Array) -> Array:
        """Return the mean vote, from -1 (cover) to 1 (stego)."""
        projections = (self._test_set(X) - self.mean_) @ self.coef_.T
        return np.asarray(np.sign(projections - self.thresholds_).mean(axis=1))

    def operations(self, pairs: int, features: int) -> float:
        """Estimate the floating-point operations of a fit, for dry runs."""
        size = float(self._sizes(features, pairs)[-1])
        return (self.learners or 90) * size**2 * (1.26 * pairs + size / 3)

    def _sizes(self, features: int, pairs: int) -> Array:
        if self.d_sub:
            return np.array([min(self.d_sub, features)])
        # A bootstrap sample has about 1.26 distinct rows per pair, which bounds the scatter's rank.
        return np.unique(np.ceil(min(self.max_d_sub, features, pairs) * _SHARES).astype(int))

    def _finished(self, history: list[Array], pairs: int) -> bool:
        if self.learners or not _MIN_LEARNERS <= len(history) < _MAX_LEARNERS:
            return len(history) >= (self.learners or _MAX_LEARNERS)
        recent = np.array(history[-50:])[:, history[-1].argmin()]
        # The authors' 0.005 suits 5,000 pairs. With fewer, the out-of-bag error is noisier than that.
        return bool(np.ptp(np.convolve(recent, np.ones(5) / 5, "valid")) < max(0.005, 0.35 / np.sqrt(pairs)))


def _discriminants(by_feature: Array, features: Array, draws: Array, is_stego: Array, sizes: Array) -> Array:
    """Return one column of weights for each size: the discriminant on that many leading features."""
    drawn = np.flatnonzero(draws).astype(np.uint32)
    covers = int(np.sum(~is_stego[drawn]))
    shares = draws[drawn] / np.where(is_stego[drawn], draws[is_stego].sum(), draws[~is_stego].sum())
    centred = np.empty((features.size, drawn.size), np.float32)
    shift = _centre(by_feature, features, drawn, shares.astype(np.float32), covers, centred)
    scatter = blas.ssyrk(1.0, centred.T, trans=1, lower=1)
    diagonal = scatter.diagonal().copy()
    # Histograms that sum to 1 make the scatter singular, and float32 can then make it indefinite.
    for ridge in 10.0 ** np.arange(-5, 2):
        np.fill_diagonal(scatter, diagonal + ridge)
        factor, failed = lapack.spotrf(scatter, lower=1, clean=0)
        if not failed:
            break
    halfway = blas.strsv(factor, shift, lower=1)
    leading = halfway[:, None] * (np.arange(features.size)[:, None] < sizes)
    return np.asarray(blas.strsm(1.0, factor, leading, lower=1, trans_a=1))


@kernel
def _transpose(X: Array, rows: Array, mean: Array, scale: Array, by_feature: Array) -> None:
    for start in range(0, rows.size, 64):
        for j in range(X.shape[1]):
            for i in range(start, min(start + 64, rows.size)):
                by_feature[j, i] = (X[rows[i], j] - mean[j]) * scale[j]


@kernel
def _centre(by_feature: Array, features: Array, drawn: Array, shares: Array, covers: int, centred: Array) -> Array:
    """Fill `centred` with the drawn rows, centred by class and weighted. Return the stegos' mean less the covers'."""
    shift, roots = np.zeros(features.size, np.float32), np.sqrt(shares)
    for j in range(features.size):
        source = by_feature[features[j]]
        for sign, start, end in ((-1, 0, covers), (1, covers, drawn.size)):
            row, columns, share, root = (
                centred[j, start:end],
                drawn[start:end],
                shares[start:end],
                roots[start:end],
            )
            for i in range(row.size):
                row[i] = source[columns[i]]
            mean = np.float32(0)
            for i in range(row.size):
                mean += row[i] * share[i]
            for i in range(row.size):
                row[i] = (row[i] - mean) * root[i]
            shift[j] += sign * mean
    return shift


@stegmeter.hookimpl
def stegmeter_classifiers() -> list[type]:
    return [FldEnsemble]
