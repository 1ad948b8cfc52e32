"""balanced against its definition, with a covernet that has trained for a few steps."""

import numpy as np
import pytest
from scipy.optimize import brentq

import stegmeter
from support import entropy, evaluate, jpeg, make_covers

pytest.importorskip("torch")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("balanced")
    covers = make_covers(folder / "covers", 8, first=100)
    # The control needs to learn nothing, and the cover model trains on changes of its own.
    detector = stegmeter.detector("covernet", effort=0.005, crop=32)
    stegmeter.train(embedder="uerd", detector=detector, covers=covers, payload=0, workers=1, output=folder / "model")
    return folder / "model"


@pytest.mark.parametrize("pull", [1, 2])
def test_the_odds_are_the_bases_times_barkers_function_of_the_likelihood_ratio(model, pull):
    cover, saved = jpeg(), stegmeter.load_model(model)
    lower, higher = (side.clip(-6, 4) for side in saved.detector.cover_model(saved.weights)(cover))
    costs = np.stack(stegmeter.equivalent_costs(stegmeter.embedder("crf"), cover, 0.4))
    own, opposite = np.exp([higher, lower]), np.exp([lower, higher])
    ratio = own * (own / opposite) ** ((pull - 1) / 2)

    def tilted(multiplier):
        odds = np.exp(-multiplier * costs) * 2 * ratio / (1 + ratio)
        return odds / (1 + odds.sum(axis=0))

    expected = tilted(brentq(lambda multiplier: entropy(*tilted(multiplier)) - 0.4 * cover.payload_base, 0.1, 10))
    found = stegmeter.probabilities(stegmeter.embedder("balanced", model=model, pull=pull), cover, 0.4)
    assert np.abs(lower - higher).max() > 0.01
    assert np.abs(found - expected).sum() < 1e-3 * expected.sum()


def test_with_the_true_model_each_change_is_as_likely_as_the_change_back():
    levels = np.arange(256)
    cover, log_chance = stegmeter.Pixels(levels.reshape(16, 16)), lambda level: -0.005 * (level - 128.0) ** 2
    balanced = stegmeter.embedder("balanced", base="hill", pull=1)
    ratios = [log_chance(cover.values + step) - log_chance(cover.values) for step in (-1, 1)]
    vars(balanced)["_cover_model"] = lambda image: ratios
    up, down = (log_chance(levels) + side.ravel() for side in balanced.tilt(cover))
    assert np.allclose(up[:-1], down[1:])


def test_it_meets_the_contract_and_its_receiver_needs_no_model(model):
    balanced = stegmeter.embedder("balanced", model=model)
    stegmeter.check(balanced)
    stego = stegmeter.hide(balanced, jpeg(0, 128, 128), b"at noon", b"key")
    assert stegmeter.reveal(stegmeter.embedder("balanced"), stego, b"key") == b"at noon"


def test_a_run_needs_a_model_that_has_not_seen_its_covers(model, jpeg_covers):
    balanced = stegmeter.embedder("balanced", model=model)
    result = evaluate(jpeg_covers, embedder=balanced, detector="sca_dctr")
    assert result.metrics["achieved_payload"] == pytest.approx(0.4, rel=1e-3)
    with pytest.raises(stegmeter.SettingError, match="has learned from"):
        evaluate(model.with_name("covers"), embedder=balanced)
    with pytest.raises(stegmeter.PairingError, match=r"needs embedder\.model"):
        evaluate(jpeg_covers, embedder="balanced")
