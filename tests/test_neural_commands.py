"""Networks as ordinary detectors."""

import json
import subprocess
import sys

import numpy as np
import pytest

import stegmeter
from neural_support import ShortCoverNet, same_weights, smooth
from support import ROOT, cells, save

pytest.importorskip("torch")
pytestmark = pytest.mark.slow


@pytest.fixture
def covers(tmp_path):
    for number, cover in enumerate(smooth(30)):
        save(cover.pixels, tmp_path / "covers" / f"{number}.png")
    return tmp_path / "covers"


def test_no_test_cover_reaches_any_stage_of_training(covers, monkeypatch):
    from stegmeter_detectors.neural import patches, verdict
    from stegmeter_detectors.neural.trainer import Trainer

    seen, patches_of, scorer = [set()], patches.patches_of, Trainer.scorer

    def spy(image, probabilities):
        seen[-1].add(image.name)
        return patches_of(image, probabilities)

    def end_of_training(*arguments):
        seen.append(set())
        return scorer(*arguments)

    monkeypatch.setattr(patches, "patches_of", spy)
    monkeypatch.setattr(verdict, "patches_of", spy)
    monkeypatch.setattr(Trainer, "scorer", end_of_training)
    options = {"embedder": "hill", "payload": 0, "workers": 1, "test_size": 12, "validation_size": 3}
    result = stegmeter.evaluate(covers=covers, detector=ShortCoverNet(effort=4), **options)
    assert result.p_e == 0.5
    in_training, *later = seen
    assert len(in_training) == 18
    assert len(set().union(*later) - in_training) == 12


def test_the_example_network_trains_and_detects(cli, covers, tmp_path):
    plugin = ROOT / "examples/my_network.py"
    keys = ["detector=small", "detector.effort=0.05", "detector.batch=4", "detector.rate=10", "workers=1"]
    cli("train", "-p", plugin, *keys, "embedder=lsbm", "payload=1", f"covers.path={covers}", "-o", "model")
    cover = smooth(1, first=500)[0]
    save(cover.pixels, tmp_path / "suspects/clean.png")
    save(stegmeter.embed(stegmeter.embedder("lsbm"), cover, 1.0).pixels, tmp_path / "suspects/marked.png")
    clean, marked = json.loads(cli("detect", "-p", plugin, "model", "suspects", "--format", "json").stdout)
    assert clean["score"] < 0 < marked["score"]


LOADED = """
import stegmeter
from small import Small

class Loaded(Small):
    name = "loaded"
    loaders: int = 0

    def train(self, training, validation, context):
        from stegmeter_detectors.neural import loop

        loop.loader_count = lambda device: self.loaders
        return super().train(training, validation, context)

class Flat(stegmeter.CostEmbedder):
    name = "flat"
    domain = stegmeter.Pixels

    def costs(self, image):
        return 0.0 * image.values + 1

@stegmeter.hookimpl
def stegmeter_detectors():
    return [Loaded]

@stegmeter.hookimpl
def stegmeter_embedders():
    return [Flat]
"""
SCRIPT = """
print("started")
detector = Loaded(loaders=1, effort=0.05, batch=4, rate=10)
model = stegmeter.train(detector=detector, embedder=Flat, payload=1, covers="covers", workers=1, output="by_script")
"""


def test_loader_processes_serve_a_plugin_file_and_a_script_without_a_main_guard(cli, covers, tmp_path):
    (tmp_path / "small.py").write_text((ROOT / "examples/my_network.py").read_text())
    (tmp_path / "loaded.py").write_text(LOADED)
    keys = ["detector=loaded", "detector.loaders=1", "detector.effort=0.05", "detector.batch=4", "detector.rate=10"]
    cli("train", "-p", "loaded.py", *keys, "embedder=flat", "payload=1", f"covers.path={covers}", "-o", "by_command")
    (tmp_path / "script.py").write_text(LOADED + SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == "started\n"
    first, second = (np.load(tmp_path / name / "arrays.npz") for name in ("by_command", "by_script"))
    assert same_weights(first, second)


def test_a_failed_training_leaves_no_result(cli, covers):
    keys = ["detector=xunet", "detector.effort=0.00001", "detector.batch=2", "embedder=hill", "payload=0.01"]
    failed = cli("run", *keys, f"covers.path={covers}", "validation_size=10", "workers=1", status=1)
    assert "xunet failed to learn" in failed.stderr.splitlines()[-2]
    assert not cells(cli)


def test_a_run_that_would_take_days_says_so(cli, covers):
    keys = ["detector=xunet", "detector.effort=1000", "embedder=hill", f"covers.path={covers}", "workers=1"]
    done = cli("run", *keys, "dry_run=true")
    assert "days" in done.stdout + done.stderr
