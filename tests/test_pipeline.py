import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import stegmeter
from stegmeter import workers
from stegmeter.storage.cache import Address, Cache
from support import ROOT, cache_files, evaluate, make_covers, photo, save


def scores(result):
    with np.load(io.BytesIO(result.attachments["scores.npz"])) as arrays:
        return np.stack([arrays["cover"], arrays["stego"]])


def same_scores(first, second):
    return np.array_equal(scores(first), scores(second), equal_nan=True)


def test_error_falls_from_one_half_as_the_payload_grows(jpeg_covers):
    control, heavy = evaluate(jpeg_covers, payload=[0, 3], classifier=None)
    assert control.p_e == 0.5
    assert heavy.p_e < 0.25
    assert heavy.metrics["achieved_payload"] == pytest.approx(3, rel=1e-3)
    assert heavy.metrics.keys() >= {"change_rate", "oob_error", "d_sub", "L", "seconds_analysis", "seconds_fit"}


@pytest.mark.slow
def test_workers_and_other_payloads_change_nothing(jpeg_covers):
    alone = evaluate(jpeg_covers, payload=0.4, classifier=None)
    assert same_scores(alone, evaluate(jpeg_covers, payload=[0.2, 0.4], workers=2, classifier=None)[1])
    assert not same_scores(alone, evaluate(jpeg_covers, payload=0.4, seed=1, classifier=None))


def test_splits_are_the_same_in_every_cell(jpeg_covers):
    first, second = evaluate(jpeg_covers), evaluate(jpeg_covers, embedder="nsf5", detector="spam", payload=0.1)
    assert np.array_equal(first.mistakes < 0, second.mistakes < 0)
    assert stegmeter.compare(first, second).value == pytest.approx(first.p_e - second.p_e)
    with pytest.raises(stegmeter.PairingError):
        stegmeter.compare(first, evaluate(jpeg_covers, seed=1))


class Identity(stegmeter.Detector):
    """The mean brightness, which nsF5 leaves alone, tells which cover an image is. The last feature sees changes."""

    name = "identity"
    domain = stegmeter.Jpeg

    def extract(self, image):
        return [*image.values[:, :, 0, 0].ravel(), image.payload_base]


class Suspicious(BaseEstimator):
    def fit(self, X, y, groups):
        assert np.array_equal(X[y == 0, :-1], X[y == 1, :-1])
        assert np.array_equal(groups[y == 0], groups[y == 1])
        self.seen_ = {row[:-1].tobytes() for row in X}

    def decision_function(self, X):
        return np.array([1.0 if row[:-1].tobytes() in self.seen_ else -1.0 for row in X])


def test_no_tested_image_was_trained_on(jpeg_covers, tmp_path):
    options = {"embedder": "nsf5", "detector": Identity(), "classifier": Suspicious(), "splits": 5}
    assert evaluate(jpeg_covers, **options).metrics["P_FA"] == 0
    overlapping = make_covers(tmp_path / "other", 20, ".png", first=12)
    mismatch = evaluate(jpeg_covers, test_covers=overlapping, **options)
    assert mismatch.metrics["P_FA"] == 0
    assert 8 < (mismatch.mistakes >= 0).sum(axis=1).min() < 20


class Recording(stegmeter.AwareDetector):
    name = "recording"
    domain = stegmeter.Jpeg

    def extract(self, image, probabilities):
        return [*probabilities[0].ravel()[:200], np.abs(image.values).sum()]


class AllButTheLast(BaseEstimator):
    def fit(self, X, y):
        pass

    def decision_function(self, X):
        return X[:, :-1].sum(axis=1)


def test_an_aware_detector_gets_the_probabilities_of_the_image_under_test(jpeg_covers):
    own, covers = (
        evaluate(jpeg_covers, detector=Recording(probabilities_from=source), classifier=AllButTheLast())
        for source in ("image", "cover")
    )
    assert not np.array_equal(*scores(own), equal_nan=True)
    assert np.array_equal(*scores(covers), equal_nan=True)
    assert covers.detector.label == "recording(probabilities_from=cover)"


def test_the_tutorials_embedder_gives_one_result_at_any_scale_under_sca_gfr(jpeg_covers, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    from my_cost import Busy

    class Scaled(Busy):
        factor: float = 1.0

        def costs(self, image):
            return super().costs(image) * self.factor

    plain = evaluate(jpeg_covers, embedder=Busy(), detector="sca_gfr")
    for factor in 1e-12, 1e12:
        assert same_scores(plain, evaluate(jpeg_covers, embedder=Scaled(factor=factor), detector="sca_gfr"))


def test_pixel_embedders_log_their_strength_and_divergences(lossless_covers):
    metrics = evaluate(lossless_covers, embedder="ssis_additive", detector="markov", classifier=None, payload=1).metrics
    assert (metrics["strength"], metrics["achieved_payload"]) == pytest.approx((4.42, 1))
    assert metrics["PSNR"] == pytest.approx(20 * np.log10(255 / 4.42), abs=0.2)
    assert 0 < metrics["divergence_order_0"] < metrics["divergence_order_1"]


def test_real_coding_changes_more_and_logs_its_loss(jpeg_covers):
    coded, simulated = evaluate(jpeg_covers, height=8), evaluate(jpeg_covers)
    assert (coded.coding, simulated.coding) == ("stc(h=8)", "simulated")
    assert coded.metrics["change_rate"] > simulated.metrics["change_rate"]
    assert 0 < coded.metrics["coding_loss"] < 0.25


def test_cover_features_and_stegos_are_computed_once(jpeg_covers, tmp_path):
    evaluate(jpeg_covers, workspace=tmp_path)
    covers, stegos = cache_files(tmp_path, "cover_features"), cache_files(tmp_path, "stegos")
    evaluate(jpeg_covers, workspace=tmp_path, detector="spam")
    assert cache_files(tmp_path, "stegos") == stegos
    evaluate(jpeg_covers, workspace=tmp_path, embedder="nsf5")
    assert cache_files(tmp_path, "cover_features").items() >= covers.items()
    assert len(cache_files(tmp_path, "cover_features")) == 2 * len(covers) > 0


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-40], lambda data: data[:300] + b"!" + data[301:]]
)
def test_damaged_cache_files_are_recomputed(jpeg_covers, tmp_path, damage):
    before = evaluate(jpeg_covers, workspace=tmp_path)
    for path in tmp_path.glob("cache/*/*/*.npy"):
        path.write_bytes(damage(path.read_bytes()))
    assert same_scores(before, evaluate(jpeg_covers, workspace=tmp_path))


def test_a_cache_cleared_at_every_step_only_costs_time(jpeg_covers, monkeypatch):
    expected, store = evaluate(jpeg_covers), Cache._store

    def store_and_clear(self, *arguments, **options):
        entry = store(self, *arguments, **options)
        Cache(self.folder, limit=0).trim()
        return entry

    monkeypatch.setattr(Cache, "_store", store_and_clear)
    assert same_scores(expected, evaluate(jpeg_covers))


def test_trimming_drops_what_is_cheap_and_unlikely_to_be_reused(tmp_path):
    costs = {("stego_features", "cheap"): 1, ("stego_features", "dear"): 9, ("cover_features", "cheap"): 1}
    for address, seconds in costs.items():
        Cache(tmp_path)._store(Address(*address), {"data": np.zeros(10_000, np.uint8)}, seconds)
    for limit, left in (25_000, list(costs)[1:]), (15_000, list(costs)[2:]):
        Cache(tmp_path, limit).trim()
        assert {entry.address for entry in Cache(tmp_path).entries()} == set(left)


def test_workers_respect_slurm_and_cgroups(tmp_path, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1300")
    assert [workers.Workers().count(size) for size in (0, 3e8, 1e12)] == [3, 2, 1]
    assert workers.Workers(jobs_at_once=2).count() == 1
    if Path("/proc/self/cgroup").exists():
        (tmp_path / "memory.max").write_text("12345\n")
        assert workers.usable_memory(tmp_path) == 12345


@pytest.mark.slow
def test_the_python_functions_import_neither_hydra_nor_mlflow(tmp_path):
    save(photo(), tmp_path / "a.png")
    make_covers(tmp_path / "covers", 4)
    script = """
import sys, stegmeter
for name in stegmeter.__all__:
    getattr(stegmeter, name)
stegmeter.embed(stegmeter.embedder("hill"), stegmeter.read_image("a.png"), 0.4)
stegmeter.evaluate(covers="covers", embedder="uerd", detector="dctr", splits=1, workers=1)
print(sorted({"hydra", "mlflow", "numba"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['numba']\n"
