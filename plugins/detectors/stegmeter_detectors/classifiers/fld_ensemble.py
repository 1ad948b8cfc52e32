"""The ensemble of Fisher linear discriminants on random subspaces.

Each learner comes at every subspace size at once, so the whole search for the dimension costs one ensemble.
"""

import numpy as np

import stegmeter
from stegmeter import Array, FeatureBlocks
from stegmeter_detectors.classifiers.base import BlockClassifier, Scaling, best_thresholds
from stegmeter_detectors.classifiers.discriminants import Columns

_MIN_LEARNERS, _MAX_LEARNERS = 25, 500
# The dimensions tried, as shares of the largest.
_SHARES = np.array([0.25, 0.5, *range(1, 13)]) / 12
# The best size creeps up as learners are added, ever more slowly, and larger ones cost the most. So after these numbers
# of learners, sizes beyond this multiple of the best are dropped; but not the cheap ones, as the best may be a fluke.
_HEADROOM = {8: 2.0, 25: 1.25, 50: 1.0}
_ALWAYS_KEPT = 1 / 3
# The authors' range of the out-of-bag error at which to stop. It and the headroom suit about so many pairs.
_SETTLED, _USUAL_PAIRS = 0.005, 4900
# What one of the scatter's multiplications in 16 bits is worth in float32.
_INTEGER_COST = 0.4
_USUAL_SHARE = 0.75


class FldEnsemble(BlockClassifier):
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

    def _learn(self, blocks: FeatureBlocks, is_stego: Array, groups: Array) -> None:
        self._require_positive("d_sub", "learners", "max_d_sub")
        rng = np.random.default_rng(self.random_state)
        scaling = Scaling.of(blocks)
        self.mean_ = scaling.mean
        varying = np.flatnonzero(scaling.scale) if scaling.scale.any() else np.arange(1)
        columns, pairs = Columns.of(blocks, scaling, is_stego), int(groups.max()) + 1
        sizes = self._sizes(varying.size, pairs)
        always_kept = _ALWAYS_KEPT * sizes[-1]

        votes = np.zeros((sizes.size, is_stego.size), np.int32)
        learners: list[tuple[Array, Array, Array]] = []
        history: list[Array] = []
        while not self._finished(history, pairs):
            draws = np.bincount(rng.integers(pairs, size=pairs), minlength=pairs)[groups]
            if not (draws[is_stego].any() and draws[~is_stego].any()):
                continue
            features = rng.choice(varying, sizes[-1], replace=False)
            weights = columns.discriminants(features, draws, sizes)
            projections = columns.project(features, weights, sizes)
            thresholds = best_thresholds(projections, draws, is_stego)
            votes += np.sign(projections - thresholds[:, None]).astype(np.int32) * (draws == 0)
            # A tied vote is a coin toss, so it counts as half an error.
            history.append((1 - np.sign(np.where(is_stego, votes, -votes)).mean(axis=1)) / 2)
            learners.append((features, weights, thresholds))
            if headroom := _HEADROOM.get(len(learners)):
                kept = sizes <= max(headroom * _noisiness(pairs) * sizes[history[-1].argmin()], always_kept)
                sizes, votes, history = sizes[kept], votes[kept], [errors[kept] for errors in history]

        best = int(history[-1].argmin())
        self.coef_ = np.zeros((len(learners), blocks.shape[1]), np.float32)
        for row, (features, weights, _) in zip(self.coef_, learners, strict=True):
            row[features] = weights[:, best] * scaling.gain[features]
        self.thresholds_ = np.array([thresholds[best] for _, _, thresholds in learners])
        self.summary_ = {"d_sub": int(sizes[best]), "L": len(learners), "oob_error": float(history[-1][best])}

    def decision_function(self, X: Array) -> Array:
        """Return the mean vote, from -1 (cover) to 1 (stego)."""
        projections = (self._test_set(X) - self.mean_) @ self.coef_.T
        return np.asarray(np.sign(projections - self.thresholds_).mean(axis=1))

    def operations(self, pairs: int, features: int) -> float:
        """Estimate the floating-point operations of a fit, for dry runs."""
        size = float(self._sizes(features, pairs)[-1]) * (1 if self.d_sub else _USUAL_SHARE)
        return (self.learners or 90) * size**2 * (_INTEGER_COST * 1.26 * pairs + size / 3)

    def memory(self, pairs: int, features: int) -> float:
        """Estimate the bytes of a fit: the features in 16 bits, one learner's sample, and all learners' weights."""
        size = float(self._sizes(features, pairs)[-1])
        return 2 * pairs * (2 * features + 1.26 * size) + 4 * size**2 + 4 * (self.learners or _MAX_LEARNERS) * features

    def _sizes(self, features: int, pairs: int) -> Array:
        if self.d_sub:
            return np.array([min(self.d_sub, features)])
        # A bootstrap sample has about 1.26 distinct rows per pair, which bounds the scatter's rank.
        return np.unique(np.ceil(min(self.max_d_sub, features, pairs) * _SHARES).astype(int))

    def _finished(self, history: list[Array], pairs: int) -> bool:
        if self.learners or not _MIN_LEARNERS <= len(history) < _MAX_LEARNERS:
            return len(history) >= (self.learners or _MAX_LEARNERS)
        recent = np.array(history[-50:])[:, history[-1].argmin()]
        return bool(np.ptp(np.convolve(recent, np.ones(5) / 5, "valid")) < _SETTLED * _noisiness(pairs))


def _noisiness(pairs: int) -> float:
    """How many times noisier the out-of-bag error is than with the usual number of pairs, or 1 if it is not."""
    return max(float(np.sqrt(_USUAL_PAIRS / pairs)), 1.0)


@stegmeter.hookimpl
def stegmeter_classifiers() -> list[type]:
    return [FldEnsemble]
