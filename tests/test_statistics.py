import numpy as np
import pytest
from scipy.stats import bootstrap, norm
from sklearn.metrics import roc_curve

from stegmeter.results.metrics import detection_metrics, roc
from stegmeter.results.statistics import UNTESTED, Estimate, Trials, difference, error_rate, secure_payload

distinct = Trials.of_distinct

KEYS = "P_E", "P_E_min", "AUC", "weighted_AUC", "P_MD_at_FA5", "P_FA_at_D50"


@pytest.mark.parametrize(
    ("covers", "stegos", "expected"),
    [
        ([-2, -1], [1, 2], [0, 0, 1, 1, 0, 0]),
        ([1, 2], [-2, -1], [1, 0.5, 0, 0, 1, 1]),
        ([0, 0], [0, 0], [0.5, 0.5, 0.5, 0.82 / 1.4, 0.95, 0.5]),
        ([3, 3], [3, 3], [0.5, 0.5, 0.5, 0.82 / 1.4, 0.95, 0.5]),
        # The curve runs through (0, 0.5) and (0.5, 1).
        ([-1, 1], [1, 2], [0.25, 0.25, 0.875, 1.275 / 1.4, 0.45, 0]),
    ],
    ids=["perfect", "reversed", "zero", "constant", "tied"],
)
def test_metrics_by_hand(covers, stegos, expected):
    for order in 1, -1:
        metrics = detection_metrics(np.array(covers[::order], float), np.array(stegos[::order], float))
        assert [metrics[key] for key in KEYS] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_the_roc_curve_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    covers, stegos = rng.normal(size=40).round(1), rng.normal(1, size=30).round(1)
    expected = roc_curve([0] * 40 + [1] * 30, [*covers, *stegos], drop_intermediate=False)[:2]
    assert np.allclose(roc(covers, stegos), expected)


def test_the_variance_is_a_third_above_that_of_resampling_covers():
    mistakes = np.random.default_rng(0).binomial(2, 0.2, (1, 2000))
    resampled = bootstrap([mistakes[0] / 2], np.mean, n_resamples=2000, random_state=0).confidence_interval
    _, low, high = error_rate(distinct(mistakes))
    assert (high - low) / (resampled.high - resampled.low) == pytest.approx(np.sqrt(4 / 3), rel=0.05)


def test_covers_that_all_agree_still_leave_doubt():
    assert error_rate(distinct(np.zeros((1, 50), int))) == pytest.approx((0, 0, 0.075), abs=0.002)
    assert error_rate(distinct(np.ones((3, 50), int))) == pytest.approx((0.5, 0.477, 0.523), abs=0.001)


def simulate(rng, masks, covers, shift):
    """Train and test a mean-difference classifier. Return its mistakes, and its true error."""
    stegos = covers + shift + 0.7 * rng.normal(size=covers.shape)
    mistakes, errors = [], []
    for train in masks:
        weights = (stegos - covers)[train].mean(axis=0)
        threshold = (stegos + covers)[train].mean(axis=0) @ weights / 2
        wrong = (covers @ weights > threshold).astype(int) + (stegos @ weights <= threshold)
        mistakes.append(np.where(train, UNTESTED, wrong))
        size = np.linalg.norm(weights)
        errors.append(norm.cdf([-threshold / size, (threshold - shift * weights.sum()) / size / 1.49**0.5]).mean())
    return np.array(mistakes), np.mean(errors)


@pytest.mark.parametrize("splits", [1, 10])
@pytest.mark.parametrize("shift", [0.05, 0.25])
def test_intervals_cover_the_truth_and_equals_are_rarely_called_different(splits, shift):
    rng, intervals, truths, different = np.random.default_rng(0), [], [], []
    for _ in range(400):
        masks, covers = [rng.permutation(200) < 100 for _ in range(splits)], rng.normal(size=(200, 20))
        (first, truth), (second, _) = (simulate(rng, masks, covers, shift) for _ in range(2))
        intervals.append(error_rate(distinct(first)))
        truths.append(truth)
        different.append(difference(distinct(first), distinct(second)).excludes_zero)
    assert 0.92 <= np.mean([low <= np.mean(truths) <= high for _, low, high in intervals]) <= 0.985
    assert 0.02 <= np.mean(different) <= 0.09


def test_the_secure_payload_is_interpolated_and_never_extrapolated():
    curve = [(0.4, Estimate(0.2, 0.18, 0.22)), (0.2, Estimate(0.4, 0.38, 0.42))]
    assert secure_payload(curve, 0.3) == pytest.approx((0.3, 0.28, 0.32))
    assert secure_payload(curve, 0.45) == secure_payload(curve, 0.1) == (None, None, None)
    assert secure_payload(curve, 0.21)[2] is None
