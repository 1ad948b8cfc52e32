"""The low-complexity linear classifier: regularised least squares, solved in a Krylov subspace.

One Lanczos run gives the solution at every penalty. Two runs, one without the validation pairs and one with
all of them, share each pass over the features, which are held in 16 bits because memory traffic is the limit.
Those that pass a gigabyte stay on disk.
"""

from numbers import Real

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.special import expit

import stegmeter
from stegmeter import Array, FeatureBlocks, kernel
from stegmeter_detectors.classifiers.base import BlockClassifier, Scaling
from stegmeter_detectors.classifiers.spool import HELD_BYTES, Spool, spool

_PENALTIES = np.logspace(2, -6, 33)
_VALIDATION_SHARE = 0.2
_STEPS_PER_CHECK = 20
_USUAL_STEPS = 300


class Ridge(BlockClassifier):
    """Ridge regression, with its penalty chosen on held-out training pairs.

    Each feature is divided by the square root of its standard deviation, and all by one factor.

    Parameters
    ----------
    penalty : float, optional
        Added to the diagonal of the scaled features' covariance matrix. The default is searched.
    max_steps : int
        The bound on passes over the features.
    random_state : int, optional

    Attributes
    ----------
    summary_ : dict
        ``penalty`` and ``steps``, which a run logs.
    """

    name = "ridge"
    citation = (
        "R. Cogranne, V. Sedighi, J. Fridrich and T. Pevný, Is ensemble classifier needed for steganalysis "
        "in high-dimensional feature spaces?, IEEE WIFS, 2015"
    )

    def __init__(self, penalty: float | None = None, max_steps: int = 1000, random_state: int | None = None) -> None:
        self.penalty = penalty
        self.max_steps = max_steps
        self.random_state = random_state

    def _learn(self, blocks: FeatureBlocks, is_stego: Array, groups: Array) -> None:
        self._require_positive("max_steps")
        self._require_positive("penalty", kind=Real)
        scaling = Scaling.of(blocks)
        self.mean_ = scaling.mean
        # Rare bins are noisy, so full standardisation weighs them too much: it cost a point of error.
        deviation = 1 / scaling.scale[scaling.scale > 0]
        scale = np.sqrt(scaling.scale / (deviation.mean() if deviation.size else 1))
        with spool(blocks.shape, blocks.scratch) as levels:
            for _, block in scaling.levels(blocks):
                levels.append(block)
            self.coef_ = scale * self._regress(levels, scale / scaling.gain, is_stego, groups)

    def _regress(self, levels: Spool, unit: Array, is_stego: Array, groups: Array) -> Array:
        """Return the weights of the scaled features, of which one level is worth `unit`, and set the threshold."""
        rank = np.random.default_rng(self.random_state).permutation(groups.max() + 1)[groups]
        held_out = rank < max(1, _VALIDATION_SHARE * (groups.max() + 1))
        lanczos = _Lanczos(levels, unit, np.stack([~held_out, np.ones_like(held_out)]), is_stego)
        penalties = np.array([self.penalty]) if self.penalty else _PENALTIES

        best, limit = 0, min(self.max_steps, *levels.shape)
        while lanczos.steps < limit and lanczos.advance(min(_STEPS_PER_CHECK, limit - lanczos.steps)):
            combinations, residuals = lanczos.solve(0, penalties)
            scores = lanczos.projections(0)[held_out] @ combinations
            best = int(_soft_error(scores, is_stego[held_out]).argmin())
            # A smaller penalty may only look worse because it has not converged.
            if residuals[best : best + 3].max() < (1e-4 if self.penalty else 0.1):
                break

        weights, self.threshold_ = np.zeros_like(unit), 0.0
        if lanczos.steps:
            combination = lanczos.solve(1, penalties[[best]])[0][:, 0].astype(np.float32)
            weights = combination @ lanczos.basis[1, : lanczos.steps]
            fitted = lanczos.projections(1) @ combination
            self.threshold_ = float(fitted[is_stego].mean() + fitted[~is_stego].mean()) / 2
        self.summary_ = {"penalty": float(penalties[best]), "steps": lanczos.steps}
        return weights

    def decision_function(self, X: Array) -> Array:
        """Return the regression's value, above 0 for stego."""
        return np.asarray((self._test_set(X) - self.mean_) @ self.coef_ - self.threshold_)

    def operations(self, pairs: int, features: int) -> float:
        """Estimate the floating-point operations of a fit, for dry runs."""
        return 16.0 * _USUAL_STEPS * pairs * features

    def memory(self, pairs: int, features: int) -> float:
        """Estimate the bytes of a fit: the features that are held, and both runs' vectors, which are copied to grow."""
        steps = min(self.max_steps, features, _USUAL_STEPS)
        return min(2.0 * 2 * pairs * features, HELD_BYTES) + 4 * 2 * steps * 2 * (features + 2 * pairs)


def _soft_error(scores: Array, is_stego: Array) -> Array:
    """The error of each column of scores, with its step smoothed so that few pairs suffice to rank them."""
    margins = np.where(is_stego[:, None], scores, -scores)
    return np.asarray(expit(-4 * margins / np.maximum(np.abs(scores).mean(axis=0), 1e-30)).mean(axis=0))


class _Lanczos:
    """Two Lanczos runs on the covariance matrices of two sets of rows, from their label correlations."""

    def __init__(self, levels: Spool, unit: Array, members: Array, is_stego: Array) -> None:
        self._levels, self._unit = levels, unit
        self._weights = (members / np.maximum(members.sum(axis=1, keepdims=True), 1)).astype(np.float32)
        targets = np.where(is_stego, 1, -1) * members
        sums = np.zeros((2, unit.size), np.int64)
        for rows, part in levels:
            _add_signed(part, targets[:, rows].copy(), sums)
        self._next = sums * unit * self._weights.max(axis=1)[:, None]
        self.basis = np.empty((2, 0, unit.size), np.float32)
        self._diagonal: list[Array] = []
        self._norms = [np.linalg.norm(self._next, axis=1)]
        self._projections: list[Array] = []

    @property
    def steps(self) -> int:
        return len(self._diagonal)

    def advance(self, count: int) -> bool:
        """Take up to `count` steps. Return False if the subspace was exhausted already."""
        first = self.steps
        if first + count > self.basis.shape[1]:
            self.basis = np.pad(self.basis, [(0, 0), (0, first + count), (0, 0)])
        for step in range(first, first + count):
            if self._norms[-1][1] <= 1e-6 * self._norms[0][1]:
                break
            self.basis[:, step] = vectors = self._next / np.maximum(self._norms[-1], 1e-30)[:, None]
            projections, product = self._gram_product((vectors * self._unit).astype(np.float32))
            product *= self._unit
            self._diagonal.append(np.vecdot(product, vectors))
            for run, basis in enumerate(self.basis[:, : step + 1]):
                # The last two vectors hold most of the overlap; the rest is round-off, which would grow.
                for against in basis[-2:], basis:
                    product[run] -= against @ product[run] @ against
            self._next = product
            self._norms.append(np.linalg.norm(product, axis=1))
            self._projections.append(projections)
        return self.steps > first

    def _gram_product(self, vectors: Array) -> tuple[Array, Array]:
        """Return ``t = levels @ v`` and ``levels.T @ (weights * t)`` for two vectors v, in one pass."""
        projections, product = np.empty_like(self._weights), np.zeros_like(vectors)
        for rows, part in self._levels:
            projections[:, rows] = _add_gram_product(part, vectors, self._weights[:, rows].copy(), product)
        return projections, product

    def projections(self, run: int) -> Array:
        """Every row's projection on each basis vector."""
        return np.array([both[run] for both in self._projections]).T

    def solve(self, run: int, penalties: Array) -> tuple[Array, Array]:
        """Return each penalty's solution in the basis, and its relative residual."""
        norms = np.array(self._norms, float)[:, run]
        values, vectors = eigh_tridiagonal(np.array(self._diagonal, float)[:, run], norms[1:-1])
        unit_solutions = vectors @ (vectors[0][:, None] / (values.clip(min=0)[:, None] + penalties))
        return unit_solutions * norms[0], np.abs(unit_solutions[-1]) * norms[-1]


@kernel
def _add_signed(levels: Array, signs: Array, sums: Array) -> None:
    for i in range(len(levels)):
        for run in range(2):
            sign = np.int32(signs[run, i])
            for j in range(levels.shape[1]):
                sums[run, j] += sign * levels[i, j]


@kernel
def _add_gram_product(levels: Array, vectors: Array, weights: Array, product: Array) -> Array:
    """Add some rows' share to `product`, and return their projections."""
    rows, features = levels.shape
    projections = np.empty((2, rows), np.float32)
    # Rows go two at a time, which halves the traffic to the vectors. A last odd row is its own partner.
    for i in range(0, rows, 2):
        k = min(i + 1, rows - 1)
        a = b = c = d = np.float32(0)
        for j in range(features):
            first, second = np.float32(levels[i, j]), np.float32(levels[k, j])
            a += first * vectors[0, j]
            b += first * vectors[1, j]
            c += second * vectors[0, j]
            d += second * vectors[1, j]
        projections[0, i], projections[1, i], projections[0, k], projections[1, k] = a, b, c, d
        distinct = np.float32(k != i)
        a, b, c, d = (
            a * weights[0, i],
            b * weights[1, i],
            c * weights[0, k] * distinct,
            d * weights[1, k] * distinct,
        )
        for j in range(features):
            first, second = np.float32(levels[i, j]), np.float32(levels[k, j])
            product[0, j] += a * first + c * second
            product[1, j] += b * first + d * second
    return projections


@stegmeter.hookimpl
def stegmeter_classifiers() -> list[type]:
    return [Ridge]
