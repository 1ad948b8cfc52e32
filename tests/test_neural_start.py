"""A covernet that starts from a saved one."""

import shutil

import numpy as np
import pytest

import stegmeter
from neural_support import Context, MemoryPairs, smooth
from stegmeter_detectors.neural.judgement import Judge
from support import jpeg, make_covers

pytest.importorskip("torch")
pytestmark = pytest.mark.slow


def covernet(**parameters):
    return stegmeter.detector("covernet", **{"effort": 0.002, "crop": 32, "layers": 1} | parameters)


def train_control(detector, covers, output):
    """At payload 0, a network need not have learned anything."""
    return stegmeter.train(embedder="uerd", detector=detector, covers=covers, payload=0, workers=1, output=output)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("start")
    train_control(covernet(aware=False), make_covers(folder / "covers", 8, first=100), folder / "model")
    return folder / "model"


@pytest.mark.parametrize("aware", [True, False])
def test_a_cell_adapts_the_saved_weights_and_trains_no_shared_stage(saved, aware, tmp_path, monkeypatch):
    monkeypatch.setattr(Judge, "require_learning", lambda *_: None)
    detector = covernet(start=saved, aware=aware, effort=0.01, rate=0.01)
    pairs, context = MemoryPairs([jpeg()], "uerd", 0.4), Context(tmp_path / "training", seed=7)
    before, after = stegmeter.load_model(saved).weights, detector.train(pairs, pairs, context)
    assert not context.store
    assert detector.duration(pairs, "cpu").shared == 0
    moves = {name: np.abs(after[name] - before[name]).max() for name in after if name not in ("aware", "threshold")}
    assert 0 < max(moves.values()) < 1e-3
    assert {move for name, move in moves.items() if name.startswith("first_stage.")} == {0}


def test_a_model_remembers_its_starts_covers_and_does_not_need_its_folder(saved, jpeg_covers, tmp_path):
    start = shutil.copytree(saved, tmp_path / "start")
    model = train_control(covernet(start=start), jpeg_covers, tmp_path / "adapted")
    scores = model.scores([jpeg()])
    shutil.rmtree(start)
    assert stegmeter.load_model(tmp_path / "adapted").scores([jpeg()]) == scores
    for folder in saved, tmp_path / "adapted":
        with pytest.raises(stegmeter.SettingError, match="has learned from"):
            stegmeter.evaluate(
                embedder="uerd", detector=covernet(start=folder), covers=saved.with_name("covers"), seed=1
            )


def test_a_start_that_does_not_fit_is_refused(saved, jpeg_covers, tmp_path):
    jpegs, context = MemoryPairs([jpeg()], "uerd"), Context(tmp_path / "training")
    with pytest.raises(stegmeter.SettingError, match=r"detector\.layers=1"):
        covernet(start=saved, layers=3).train(jpegs, jpegs, context)
    with pytest.raises(stegmeter.PairingError, match="another kind of image"):
        covernet(start=saved).train(MemoryPairs(smooth(1)), jpegs, context)
    with pytest.raises(stegmeter.ModelError, match="nowhere"):
        covernet(start="nowhere").train(jpegs, jpegs, context)
    stegmeter.train(embedder="uerd", detector="dctr", classifier="ridge", covers=jpeg_covers, workers=1, output="dctr")
    with pytest.raises(stegmeter.SettingError, match="holds dctr"):
        covernet(start="dctr").train(jpegs, jpegs, context)
