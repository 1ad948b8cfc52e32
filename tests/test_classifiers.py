import numpy as np
import pytest
from scipy.stats import norm
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

import stegmeter
from stegmeter_detectors.classifiers import gram
from stegmeter_detectors.classifiers.base import Scaling, best_thresholds
from stegmeter_detectors.classifiers.discriminants import Columns

MULTIVARIATE = ["fld_ensemble", "ridge", "svm"]
NAMES = [*MULTIVARIATE, "threshold"]


def pairs(count, features=30, distance=2.0, seed=0):
    """Gaussian classes whose best possible error is Phi(-distance / 2), with unequal scales and a constant."""
    rows = np.random.default_rng(seed).normal(size=(2 * count, features))
    rows[1::2] += distance / np.sqrt(features)
    rows = np.column_stack([rows * np.linspace(0.1, 1, features) + 5, np.ones(2 * count)]).astype(np.float32)
    return rows, np.arange(2 * count) % 2, np.arange(2 * count) // 2


def seeded(name, **parameters):
    return stegmeter.classifier(name, **parameters, **({} if name in ("svm", "threshold") else {"random_state": 0}))


@pytest.mark.parametrize("name", MULTIVARIATE)
def test_error_nears_the_optimum(name):
    rows, labels, _ = pairs(3000, seed=1)
    error = np.mean(seeded(name).fit(*pairs(400)).predict(rows) != labels)
    assert error == pytest.approx(norm.cdf(-1), abs=0.03)


@pytest.mark.parametrize("name", MULTIVARIATE)
def test_identical_classes_teach_nothing(name):
    rows, labels, groups = pairs(50)
    unseen = pairs(200, seed=1)[0]
    untaught = seeded(name).fit(rows[::2].repeat(2, axis=0), labels, groups=groups)
    taught = seeded(name).fit(rows, labels, groups=groups)
    assert np.abs(untaught.decision_function(unseen)).max() < 1e-6
    assert taught.decision_function(unseen).std() > 0.1


@pytest.mark.parametrize("name", NAMES)
def test_only_two_classes_and_only_after_a_fit(name):
    rows, _, groups = pairs(30)
    assert not get_tags(seeded(name)).classifier_tags.multi_class
    for method in "predict", "decision_function":
        with pytest.raises(NotFittedError):
            getattr(seeded(name), method)(rows)
    with pytest.raises(ValueError, match="two classes, cover and stego, but has 3"):
        seeded(name).fit(rows, groups % 3)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_scikit_learns_own_checks(name):
    outcomes = check_estimator(seeded(name, **({"folds": 2} if name == "svm" else {})), on_skip=None)
    assert sum(outcome["status"] == "passed" for outcome in outcomes) > 40


@pytest.mark.parametrize("name", NAMES)
def test_two_pairs_and_constant_features_are_enough_to_run(name):
    rows, labels, groups = pairs(2)
    for features in rows, np.ones_like(rows):
        assert np.isfinite(seeded(name).fit(features, labels, groups=groups).decision_function(rows)).all()


def test_one_factorisation_gives_the_fisher_discriminant_at_every_size():
    rows, labels, groups = pairs(200)
    rows, is_stego = (rows[:, :-1] - 5) / np.linspace(0.1, 1, 30, dtype=np.float32), labels == 1
    draws = np.random.default_rng(0).integers(0, 3, 200)[groups]
    features, sizes = np.random.default_rng(0).permutation(30), np.array([3, 17, 30])
    blocks = stegmeter.FeatureBlocks.of(rows)
    scaling = Scaling.of(blocks)
    columns = Columns.of(blocks, scaling, is_stego)
    of_levels = columns.discriminants(features, draws, sizes)
    weights = of_levels * scaling.gain[features, None]
    for size, found in zip(sizes, weights.T, strict=True):
        covers, stegos = (rows[side][:, features[:size]].repeat(draws[side], axis=0) for side in (~is_stego, is_stego))
        scatter = np.cov(covers.T, bias=True) + np.cov(stegos.T, bias=True)
        assert np.allclose(found[:size], np.linalg.solve(scatter, stegos.mean(0) - covers.mean(0)), atol=1e-4)
        assert not found[size:].any()
    expected = (rows - rows.mean(axis=0))[:, features] @ weights
    assert np.allclose(columns.project(features, of_levels, sizes).T, expected, atol=1e-3)


@pytest.mark.parametrize("has_avx2", [True, False])
@pytest.mark.parametrize(("count", "length"), [(1, 1), (7, 33), (101, 4700), (198, 64)])
def test_gram_matrices_of_the_longest_rows_do_not_overflow(count, length, has_avx2, monkeypatch):
    monkeypatch.setitem(gram._PROCESSOR, "avx2", has_avx2)
    directions = np.random.default_rng(count).standard_cauchy((count, length))
    directions[0] = 1
    whole = np.rint(gram.MAX_NORM * directions / np.linalg.norm(directions, axis=1, keepdims=True))
    rows = gram.zero_rows(count, length)
    rows[:count, :length] = whole
    # Integer sums are rounded once for each part of a row, and BLAS's at every term.
    roundings = 3 if has_avx2 else length
    tolerance = roundings * np.finfo(np.float32).eps * gram.MAX_NORM**2
    assert np.allclose(np.tril(gram.gram(rows, count)), np.tril(whole @ whole.T), 0, tolerance)


def test_the_threshold_is_the_middle_of_the_first_best_gap():
    projections = np.array([[0.0, 1, 2, 5, 2, 4, 6, 9]])
    assert best_thresholds(projections, np.ones(8, int), np.arange(8) >= 4) == [1.5]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_threshold_takes_the_best_feature_and_ignores_outliers(sign):
    useful, useless = [0, 4, 1, 5, 2, 6, 1e6, 7], [1, 1, 2, 2, 3, 3, 4, 4]
    model = seeded("threshold").fit(sign * np.array([useless, useful]).T, np.arange(8) % 2)
    assert model.summary_ == {"feature": 1, "threshold": 3 * sign, "sign": sign}
    assert model.decision_function(sign * np.array([[9, 2.5], [0, 5]])).tolist() == [-0.5, 2]


@pytest.mark.slow
def test_the_out_of_bag_error_predicts_the_test_error():
    model = seeded("fld_ensemble").fit(*pairs(1000, features=200))
    rows, labels, _ = pairs(3000, features=200, seed=1)
    assert model.summary_["oob_error"] == pytest.approx(np.mean(model.predict(rows) != labels), abs=0.025)
    assert 25 <= model.summary_["L"] < 500


def test_the_bootstrap_keeps_pairs_together():
    # A stego is nearly its cover, so a learner that saw one of a pair without the other misjudges that other.
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(100, 300)).repeat(2, axis=0) + 0.01 * rng.normal(size=(200, 300))
    labels, ensemble = np.arange(200) % 2, seeded("fld_ensemble", d_sub=80, learners=60)
    assert ensemble.fit(rows, labels, groups=np.arange(200) // 2).summary_["oob_error"] == pytest.approx(0.5, abs=0.05)
    assert ensemble.fit(rows, labels).summary_["oob_error"] > 0.8


def test_ridge_is_ridge_regression():
    rows, labels, groups = pairs(151)
    rows = rows[:, :-1]
    scale = 1 / np.sqrt(rows.std(axis=0) * rows.std(axis=0).mean())
    expected = Ridge(alpha=0.3 * len(rows)).fit(rows * scale, 2 * labels - 1).predict(rows * scale)
    scores = seeded("ridge", penalty=0.3).fit(rows, labels, groups=groups).decision_function(rows)
    assert np.allclose(scores, expected, atol=1e-3)


def test_bad_parameters_are_named():
    with pytest.raises(stegmeter.SettingError, match="learners must be a positive whole number"):
        seeded("fld_ensemble", learners=-3).fit(*pairs(10))
    with pytest.raises(stegmeter.SettingError, match="did you mean learners"):
        stegmeter.classifier("fld_ensemble", learner=3)
