"""What the first release hid and measured. Its files in ``stored`` were made from the tests' own pictures."""

import io
import json

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import stegmeter
from support import ROOT, make_covers

STORED = ROOT / "tests/stored"
CELLS = {
    "jpeg": {"embedder": "uerd", "detector": "dctr", "payload": 1.0},
    "aware": {"embedder": "juniward", "detector": "sca_dctr", "payload": 1.0},
    "pixels": {"embedder": "hill", "detector": "spam", "payload": 0.8},
    "coded": {"embedder": "uerd", "detector": "dctr", "payload": 0.5, "height": 8},
    "other covers": {"embedder": "nsf5", "detector": "dctr", "payload": 0.5, "test_covers": "other"},
}


@pytest.mark.parametrize("file", ["juniward.jpg", "hill.png", "ssis_additive.png"])
def test_messages_of_format_1_are_revealed(file):
    stego = STORED / "messages1" / file
    message = stegmeter.reveal(stegmeter.embedder(stego.stem), stegmeter.read_image(stego), b"correct horse")
    assert message == b"Hidden by the first release."


@pytest.fixture
def measure(tmp_path):
    make_covers(tmp_path / "covers", 16, ".pgm")
    make_covers(tmp_path / "other", 8, ".pgm", first=12)
    return lambda **options: stegmeter.evaluate(covers="covers", splits=2, seed=7, workers=1, **options)


@pytest.mark.parametrize("cell", CELLS)
def test_a_cell_keeps_its_stegos_splits_and_scores(measure, cell):
    expected = json.loads((STORED / "cells1.json").read_text())[cell]
    result = measure(classifier=stegmeter.classifier("ridge", penalty=1.0), **CELLS[cell])
    scores = np.load(io.BytesIO(result.attachments["scores.npz"]))
    assert scores["names"].tolist() == expected["names"].split()
    assert result.covers.digest == expected["covers_digest"]
    assert result.metrics["change_rate"] == pytest.approx(expected["change_rate"], abs=1e-12)
    for kind in "cover", "stego":
        # NaN marks the covers that trained, so this pins the splits too.
        np.testing.assert_allclose(scores[kind], np.loadtxt(expected[kind]), atol=1e-4)
    assert result.estimate == pytest.approx(expected["estimate"], abs=1e-12)


class SeedReporter(BaseEstimator):
    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        self.summary_ = {"seed": self.random_state}

    def decision_function(self, X):
        return X[:, 0]


def test_classifiers_keep_their_seeds(measure):
    assert measure(embedder="uerd", detector="dctr", classifier=SeedReporter()).metrics["seed"] == 1446285883
