"""The checks of payloads, lattices and detectors that train themselves."""

import numpy as np
import pytest

import stegmeter
from stegmeter.extensions.checks import run_checks


class Bare(stegmeter.Embedder):
    name, domain = "bare", stegmeter.Pixels
    share: float = 0.5
    boasts: bool = False

    def embed(self, image, analysis, bits, rng):
        values = image.values ^ (rng.random(image.shape) < self.share)
        return stegmeter.Embedding(values, bits) if self.boasts else values


@pytest.mark.parametrize("boasts", [False, True])
def test_too_few_changes_fail_whatever_the_embedder_says(boasts):
    assert "can carry at most" in run_checks(Bare(share=0.02, boasts=boasts)).failures["achieved payload"]


def test_a_bare_arrays_payload_is_not_called_achieved():
    report = stegmeter.check(Bare)
    assert "achieved payload" in report.unchecked.keys() - report.outcomes.keys()


def test_parts_that_depend_on_the_values_fail():
    class Parity(type(stegmeter.embedder("cmd"))):
        def parts(self, image):
            return image.values % 2

    assert list(run_checks(Parity()).failures) == ["readable by a receiver"]


class Counter(stegmeter.TrainedDetector):
    """Stegos of uniform embedding have more non-zero coefficients in the last mode."""

    name, domain = "counter", stegmeter.Jpeg
    sign: int = 1

    def train(self, training, validation, context):
        counts = [self.count(image) for index in range(len(training)) for image in training.pair(index)]
        return {"threshold": np.mean(counts, keepdims=True)}

    def scorer(self, weights, device):
        return lambda image, probabilities: self.sign * (self.count(image) - weights["threshold"][0])

    def count(self, image):
        return np.mean(image.values[:, :, 6:, 6:] != 0)


def test_a_sound_trained_detector_passes():
    assert stegmeter.check(Counter).outcomes["direction"] is None


@pytest.mark.parametrize(
    ("members", "failure"),
    [
        ({"sign": -1}, "direction"),
        ({"train": lambda *_: {"threshold": np.random.rand(1)}}, "determinism"),
        ({"train": lambda *_: {"threshold": [object()]}}, "weights"),
        ({"count": lambda self, image: image.values[7, 7, 0, 0]}, "odd sizes"),
    ],
)
def test_each_fault_of_a_trained_detector_fails_its_check(members, failure):
    assert failure in run_checks(type("Faulty", (Counter,), members)()).failures


@pytest.mark.parametrize("kind", ["wrapper", "side_informed", "lattice"])
def test_a_new_embedder_of_each_kind_meets_the_contract(cli, tmp_path, kind):
    cli("new-plugin", "idea", "--kind", kind)
    base = "wow" if kind == "lattice" else "uerd"
    said = cli("check", "-p", tmp_path / "idea/stegmeter_idea.py", "idea", "--set", f"base={base}").stdout
    assert "ok     achieved payload" in said
