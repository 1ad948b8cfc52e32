"""Fits on more features than memory holds."""

import tracemalloc

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import stegmeter
from stegmeter import FeatureBlocks, SettingError
from stegmeter.pipeline import footprint
from stegmeter.workers import WORKER_BYTES
from stegmeter_detectors.classifiers import spool
from stegmeter_detectors.classifiers.ridge import Ridge
from support import cache_files, evaluate


def block(number, rows=40, features=50):
    values = np.random.default_rng(number).normal(size=(rows, features)).astype(np.float32)
    values[1::2] += 0.2
    return values


def fitted(name, blocks):
    pairs, labels = np.divmod(np.arange(blocks.shape[0]), 2)
    return stegmeter.classifier(name, random_state=0).fit_blocks(blocks, labels, pairs)


@pytest.mark.parametrize("name", ["ridge", "fld_ensemble"])
def test_blocks_give_what_the_whole_matrix_gives(name):
    parts = [block(number, rows) for number, rows in enumerate([2, 300, 40, 6])]
    whole = np.concatenate(parts)
    pairs, labels = np.divmod(np.arange(len(whole)), 2)
    expected = stegmeter.classifier(name, random_state=0).fit(whole, labels, pairs).decision_function(block(9))
    assert np.array_equal(fitted(name, FeatureBlocks(whole.shape, lambda: parts)).decision_function(block(9)), expected)


def test_ridge_keeps_what_does_not_fit_on_disk_and_ends_the_same(tmp_path, monkeypatch):
    shape = 200 * 40, 2000
    parts = [block(number, features=shape[1]) for number in range(200)]
    blocks = FeatureBlocks(shape, lambda: parts, tmp_path)
    in_memory = fitted("ridge", blocks)

    monkeypatch.setattr(spool, "HELD_BYTES", 10**6)
    tracemalloc.start()
    on_disk = fitted("ridge", blocks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(on_disk.coef_, in_memory.coef_)
    assert peak < np.prod(shape) * np.int16().itemsize / 3
    assert not any(tmp_path.iterdir())


def test_a_run_never_gathers_the_matrix_for_ridge(jpeg_covers, monkeypatch):
    monkeypatch.delattr(FeatureBlocks, "matrix")
    assert evaluate(jpeg_covers, payload=3).p_e < 0.25


class Contrary(Ridge):
    def fit(self, X, y, groups=None):
        return super().fit(X, 1 - y, groups)


def test_a_subclass_with_its_own_fit_is_not_bypassed(jpeg_covers):
    assert evaluate(jpeg_covers, payload=3, classifier=Contrary()).p_e > 0.75


@pytest.mark.parametrize(
    ("classifier", "room", "remedy"),
    [
        (LogisticRegression(), 4 * 2 * 7 * 8000, "7 training pairs .*, or classifier=ridge"),
        ("fld_ensemble", 10**6, "What would fit: classifier=ridge"),
        ("ridge", 10**3, "What would fit: fewer features"),
    ],
)
def test_a_fit_that_cannot_fit_is_refused_before_the_work(classifier, room, remedy, jpeg_covers, monkeypatch):
    monkeypatch.setattr(footprint, "memory_limit", lambda: 2 * WORKER_BYTES + room)
    with pytest.raises(SettingError, match=f"GB of memory for 12 pairs of 8,000 features.*{remedy}"):
        evaluate(jpeg_covers, classifier=classifier, workspace="here")
    assert not cache_files("here", "stegos")
