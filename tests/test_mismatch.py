"""Testing on other stegos than those of the training, unions of feature sets, and colour."""

import io

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import stegmeter
from support import cache_files, colour_photo, evaluate, save


class Projection(BaseEstimator):
    """A score that no training changes, so that a cell's scores show which features it tested."""

    def fit(self, X, y):
        self.summary_ = {"features": X.shape[1], "trained_on": float(X[y == 1].sum(dtype=float) + X[y == 1].std())}

    def decision_function(self, X):
        return X @ np.cos(np.arange(X.shape[1]))


def stego_scores(result):
    return np.load(io.BytesIO(result.attachments["scores.npz"]))["stego"]


def same(first, second):
    return np.array_equal(stego_scores(first), stego_scores(second), equal_nan=True)


@pytest.fixture
def measure(jpeg_covers, tmp_path):
    return lambda **options: evaluate(jpeg_covers, classifier=Projection(), workspace=tmp_path, **options)


def test_training_and_test_stegos_are_those_of_their_own_cells(measure):
    trained, tested = measure(payload=0.4), measure(embedder="nsf5", payload=0.2)
    crossed = measure(payload=0.4, test_embedder="nsf5", test_payload=0.2)
    assert crossed.metrics["trained_on"] == trained.metrics["trained_on"] != tested.metrics["trained_on"]
    assert same(crossed, tested)
    assert not same(crossed, trained)
    assert (crossed.tested_on.embedder.name, crossed.tested_on.payload) == ("nsf5", 0.2)
    assert crossed.metrics["change_rate"] == tested.metrics["change_rate"]
    assert stegmeter.compare(crossed, trained).value == pytest.approx(crossed.p_e - trained.p_e)


def test_the_diagonal_of_a_matrix_is_the_plain_cell(measure):
    diagonal = measure(test_embedder="uerd", test_payload=0.4)
    assert (diagonal.key, diagonal.tested_on) == (measure().key, None)


class Expected(stegmeter.AwareDetector):
    name = "expected"
    domain = stegmeter.Jpeg

    def extract(self, image, probabilities):
        return [np.add(*probabilities).sum(), np.abs(image.values).sum()]


def test_an_aware_detector_keeps_the_embedder_and_payload_that_it_was_trained_for(cli, measure, jpeg_covers):
    cli("embed", jpeg_covers, "-o", "stegos", "--embedder", "nsf5", "--payload", "0.9")
    result = measure(detector=Expected(), payload=0.4, test_embedder="nsf5", test_payload=0.9)
    scores = np.load(io.BytesIO(result.attachments["scores.npz"]))
    for name, score in zip(scores["names"], scores["stego"][0], strict=True):
        if not np.isnan(score):
            stego = stegmeter.read_image(f"stegos/{name}")
            features = Expected().extract(stego, stegmeter.probabilities(stegmeter.embedder("uerd"), stego, 0.4))
            assert score == pytest.approx(Projection().decision_function(np.array([features]))[0], rel=1e-5)
    from_files = measure(detector=Expected(), test_embedder=stegmeter.embedder("premade", path="stegos"), payload=0.4)
    assert same(from_files, result)
    assert from_files.tested_on.payload is None


def test_a_union_is_its_parts_cached_features_end_to_end(measure, jpeg_covers, tmp_path):
    measure(detector="spam"), measure(detector="sca_dctr")
    before = [cache_files(tmp_path, stage) for stage in ("cover_features", "stego_features")]
    union = measure(detector="spam+sca_dctr")
    assert [cache_files(tmp_path, stage) for stage in ("cover_features", "stego_features")] == before
    assert (union.detector.name, union.metrics["features"]) == ("spam+sca_dctr", 686 + 8000)

    scores = np.load(io.BytesIO(union.attachments["scores.npz"]))
    index = np.flatnonzero(~np.isnan(scores["cover"][0]))[0]
    cover = stegmeter.read_image(jpeg_covers / scores["names"][index])
    chances = stegmeter.probabilities(stegmeter.embedder("uerd"), cover, 0.4)
    row = np.concatenate(
        [stegmeter.detector("spam").extract(cover), stegmeter.detector("sca_dctr").extract(cover, chances)]
    )
    assert scores["cover"][0, index] == pytest.approx(Projection().decision_function(row[None])[0], rel=1e-5)
    with pytest.raises(stegmeter.SettingError, match="twice"):
        measure(detector="dctr+dctr")


@pytest.fixture(scope="module")
def colour_covers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colour")
    for seed in range(8):
        save(colour_photo(seed), folder / f"{seed}.png")
    for seed in range(8, 12):
        save(colour_photo(seed)[..., 0], folder / f"grey{seed}.png")
    return {"path": folder, "colour": True}


@pytest.mark.parametrize(
    ("options", "features"),
    [
        ({"detector": "sca_dctr"}, 24_000),
        ({"embedder": "si_uerd", "height": 7}, 24_000),
        ({"embedder": "hill", "detector": "spam", "spread": "equal"}, 3 * 686),
        ({"embedder": "lsbm", "detector": "crm"}, 5404),
    ],
)
def test_colour_goes_through_the_whole_run(colour_covers, options, features):
    result = evaluate(colour_covers, classifier=Projection(), **options)
    assert (result.metrics["features"], result.covers.count, result.covers.colour) == (features, 8, True)
    assert result.metrics["achieved_payload"] == pytest.approx(0.4, rel=0.01)
    assert sorted(result.covers.left_out) == sorted(f"grey{seed}.png" for seed in range(8, 12))


def test_a_payload_counts_in_its_unit(lossless_covers):
    in_bits = evaluate(lossless_covers, payload=410, payload_unit="bits")
    per_pixel = evaluate(lossless_covers, payload=0.1, payload_unit="bpp")
    assert (in_bits.unit, in_bits.metrics["achieved_payload"]) == ("bits", pytest.approx(410, rel=1e-3))
    assert in_bits.metrics["change_rate"] == pytest.approx(per_pixel.metrics["change_rate"], rel=0.1)
    assert per_pixel.curve != evaluate(lossless_covers, payload=0.1).curve


def test_side_information_shares_its_rivals_splits_and_needs_lossless_covers(lossless_covers, jpeg_covers):
    informed, plain = (evaluate(lossless_covers, embedder=name, detector="sca_dctr") for name in ("si_uerd", "uerd"))
    assert stegmeter.compare(informed, plain).value == pytest.approx(informed.p_e - plain.p_e)
    with pytest.raises(stegmeter.PairingError, match="JPEG"):
        evaluate(jpeg_covers, embedder="si_uerd")
