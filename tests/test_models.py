"""`train` and `detect`, and the models between them."""

import csv
import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import stegmeter
from stegmeter import ModelError, SettingError
from stegmeter.storage.cache import encode
from stegmeter.wardens import estimators, model_folder
from support import QUICK, ROOT, cells, colour_photo, evaluate, jpeg, make_covers, photo, save

CELL = {"embedder": "nsf5", "detector": "spam", "classifier": "ridge", "payload": 1, "workers": 1}


@pytest.fixture(scope="module")
def covers(tmp_path_factory):
    return make_covers(tmp_path_factory.mktemp("many"), 120)


@pytest.fixture(scope="module")
def saved(covers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "model"
    stegmeter.train(covers=covers, output=folder, **CELL | {"detector": "dctr"})
    return folder


@pytest.fixture
def model(saved, tmp_path):
    return Path(shutil.copytree(saved, tmp_path / "moved (ž)"))


@pytest.mark.parametrize("classifier", ["ridge", "fld_ensemble", "svm", "threshold"])
def test_a_loaded_model_gives_the_scores_that_its_error_was_measured_with(jpeg_covers, classifier):
    options = CELL | {"classifier": classifier}
    stegmeter.train(covers=jpeg_covers, output="model", **options)
    model, result = stegmeter.load_model("model"), evaluate(jpeg_covers, splits=1, **options)
    scores = np.load(io.BytesIO(result.attachments["scores.npz"]))
    tested = ~np.isnan(scores["cover"][0])
    images = [stegmeter.read_image(jpeg_covers / name) for name in scores["names"][tested]]
    assert model.scores(images) == pytest.approx(scores["cover"][0, tested], abs=1e-5)
    assert model.p_e == result.estimate


@pytest.mark.parametrize(
    "classifier",
    [
        RandomForestClassifier(5),
        make_pipeline(StandardScaler(), LogisticRegression()),
        MLPClassifier(4, solver="lbfgs"),
    ],
    ids=lambda classifier: type(classifier).__name__,
)
def test_scikit_learns_classifiers_are_kept_without_a_pickle(classifier):
    rows = np.random.default_rng(0).normal(size=(40, 5)) + 3 * (np.arange(40) % 2)[:, None]
    classifier.fit(rows, np.arange(40) % 2)
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **estimators.to_arrays(classifier))
    restored = estimators.from_arrays(np.load(io.BytesIO(file.getvalue())), type(classifier))
    assert np.array_equal(restored.predict_proba(rows), classifier.predict_proba(rows))


def test_a_classifier_that_only_a_pickle_could_keep_is_refused_before_the_work(jpeg_covers, tmp_path):
    with pytest.raises(SettingError, match="only a pickle could keep"):
        stegmeter.train(
            covers=jpeg_covers, workspace=tmp_path, **CELL | {"classifier": HistGradientBoostingClassifier()}
        )
    assert not list(tmp_path.glob("cache/*/stegos"))


@pytest.mark.parametrize("kind", ["os:system", "subprocess:Popen", "sklearn.base:defaultdict", "sklearn.base:clone"])
def test_a_model_can_name_nothing_to_run(kind):
    with pytest.raises(ModelError, match="no class of scikit-learn's"):
        estimators.from_arrays({"classifier": encode({"class": kind, "state": {"dict": []}})}, LogisticRegression)


def test_the_threshold_keeps_its_false_alarms_on_unseen_covers(saved):
    model = stegmeter.load_model(saved)
    held_out = np.sort(model.arrays["held_out_scores"])
    # 60 covers leave 61 gaps, of which 3 and 12 may lie above.
    assert (model.threshold(), model.threshold(0.2)) == (held_out[-3], held_out[-12])
    unseen = model.scores([jpeg(seed) for seed in range(1000, 1300)])
    assert np.mean(unseen > model.threshold()) < 0.12
    assert 0.1 < np.mean(unseen > model.threshold(0.2)) < 0.33


def test_detect_judges_what_is_like_the_training_covers_and_explains_the_rest(cli, model, tmp_path):
    save(photo(500), tmp_path / "images/=cover.jpg")
    stegmeter.write_image(stegmeter.embed(stegmeter.embedder("nsf5"), jpeg(501), 1), tmp_path / "images/stego.jpg")
    save(photo(502), tmp_path / "images/quality.jpg", quality=90)
    save(photo(503, 64, 200), tmp_path / "images/size.jpg")
    save(photo(504), tmp_path / "images/lossless.png")
    save(colour_photo(505), tmp_path / "images/colour.jpg")
    save(np.zeros((64, 64), np.uint8), tmp_path / "images/flat.jpg")
    (tmp_path / "images/cut.jpg").write_bytes((tmp_path / "images/stego.jpg").read_bytes()[:600])
    rows = {row["name"]: row for row in json.loads(cli("detect", model, "images", "--format", "json").stdout)}
    assert [rows.pop(name)["verdict"] for name in ("=cover.jpg", "stego.jpg")] == ["cover", "stego"]
    reasons = {"quality.jpg": "quality 90", "size.jpg": "200 x 64", "lossless.png": "lossless", "colour.jpg": "colour"}
    for name, reason in (reasons | {"flat.jpg": "flat", "cut.jpg": "truncated"}).items():
        assert (rows[name]["verdict"], rows[name]["score"]) == ("unknown", None)
        assert reason in rows[name]["reason"]

    table = list(csv.reader(io.StringIO(cli("detect", model, "images/=cover.jpg", "--format", "csv").stdout)))
    assert (table[0], table[1][0]) == (["name", "score", "verdict", "reason"], "'=cover.jpg")
    assert "stego" in cli("detect", model, "images/=cover.jpg", "--false-alarms", "0.99").stdout.splitlines()[-1]
    assert stegmeter.load_model(model).detect("images/stego.jpg").verdict == "stego"


@pytest.mark.slow
def test_an_archive_in_parallel_gives_the_folders_verdicts(cli, model, covers, tmp_path):
    with zipfile.ZipFile(tmp_path / "covers.zip", "w") as archive:
        for file in covers.iterdir():
            archive.write(file, file.name)
    parallel = cli("detect", model, "covers.zip", "--workers", "2", "--format", "csv")
    assert parallel.stdout == cli("detect", model, covers, "--workers", "1", "--format", "csv").stdout
    assert "Judging" in parallel.stderr


def edit_card(folder, **fields):
    card = folder / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | fields))


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda folder: edit_card(folder, format=2), "format 2, but this stegmeter reads up to 1"),
        (lambda folder: edit_card(folder, metrics={"P_E": 0.0}), "damaged"),
        (lambda folder: (folder / "model.json").write_text("[1"), "damaged"),
        (lambda folder: (folder / "model.json").write_text("[1]"), "damaged"),
        (lambda folder: (folder / "arrays.npz").write_bytes(b"PK"), "damaged"),
        (lambda folder: (folder / "arrays.npz").unlink(), "arrays.npz is missing"),
        (shutil.rmtree, "is no model"),
    ],
)
def test_a_damaged_or_newer_model_gets_one_line(cli, model, covers, damage, expected):
    damage(model)
    [line] = cli("detect", model, covers, status=1).stderr.splitlines()
    assert expected in line


def test_a_model_saved_in_format_1_opens_whole():
    folder = ROOT / "tests/stored/model1"
    expected = json.loads((folder.parent / "model1.json").read_text())
    model = stegmeter.load_model(folder)
    assert model.scores([jpeg(seed) for seed in range(3)]) == pytest.approx(expected["scores"], abs=1e-4)
    assert (model.threshold(0.2), model.p_e.value) == (expected["threshold"], expected["p_e"])
    assert model.detect(save(photo(1), Path("a.jpg"))).verdict != "unknown"


def test_a_detector_that_changed_since_the_training_is_refused(jpeg_covers):
    def detector(power):
        class Moments(stegmeter.Detector):
            name = "moments"
            domain = stegmeter.Jpeg

            def extract(self, image):
                return (np.abs(image.values) ** power).mean(axis=(0, 1)).ravel()

        return Moments

    stegmeter.train(covers=jpeg_covers, output="model", **CELL | {"detector": detector(1)})
    assert stegmeter.load_model("model", [detector(1)]).scores([jpeg()]).shape == (1,)
    with pytest.raises(ModelError, match="no longer computes"):
        stegmeter.load_model("model", [detector(2)]).scores([jpeg()])


@pytest.mark.slow
def test_the_command_saves_an_aware_union_and_its_result_reaches_the_reports(cli, jpeg_covers, tmp_path):
    keys = *QUICK[:2], "detector=sca_dctr+spam", "detector.conditional=true", "workers=1", f"covers.path={jpeg_covers}"
    said = cli("train", *keys, "test_size=8", "-o", "model").stdout
    model = stegmeter.load_model("model")
    [cell] = cells(cli)
    assert f"P_E {100 * cell['p_e']:.2f} %" in said
    assert (cell["p_e"], model.arrays["held_out_scores"].size) == (model.p_e.value, 8)
    assert model.card.detectors[1].parameters == {"conditional": True}
    assert model.detect(jpeg_covers / "0.jpg").score is not None

    assert "--overwrite" in cli("train", *keys, "-o", "model", status=1).stderr
    assert "other files" in cli("train", *keys, "-o", jpeg_covers, "--overwrite", status=1).stderr
    for key, expected in {"payload=[0.2,0.4]": "one payload", "splits=3": "one split", "-m": "no sweep"}.items():
        assert expected in cli("train", *keys, key, *["seed=0,1"] * (key == "-m"), "-o", "new", status=1).stderr
    cli("train", *keys, "-o", "model", "--overwrite")
    assert stegmeter.load_model("model").arrays["held_out_scores"].size == 12
    assert sorted(path.name for path in tmp_path.glob("model/*")) == [model_folder.ARRAYS, model_folder.CARD]


class Asking(stegmeter.CostEmbedder):
    name = "asking"
    domain = stegmeter.Jpeg
    model: Path = Path("model")

    def costs(self, image):
        [score] = stegmeter.load_model(self.model).scores([image])
        return image.table + np.abs(score * image.values)


def test_an_embedder_may_ask_a_model_only_about_covers_that_it_has_not_learned_from(covers, tmp_path):
    stegmeter.train(covers={"path": covers, "part": [0, 0.8]}, output="model", **CELL)
    assert evaluate({"path": covers, "part": [0.8, 1], "limit": 6}, embedder=Asking()).covers.count == 6
    for seed in range(24):
        save(photo(seed)[:, ::-1], tmp_path / f"mirrored/{seed}.jpg")
    with pytest.raises(SettingError, match=r"has learned from \d+ of this run's test covers"):
        evaluate("mirrored", embedder=Asking())


def test_an_attack_needs_no_model_and_estimates_the_payload(cli, tmp_path):
    cover = stegmeter.Pixels(photo(0, 256, 256, grain=0.3))
    stegmeter.write_image(cover, tmp_path / "images/cover.png")
    stegmeter.write_image(stegmeter.embed(stegmeter.embedder("lsbr"), cover, 0.6), tmp_path / "images/stego.png")
    save(photo(), tmp_path / "images/z.jpg")
    rows = json.loads(cli("detect", "ws", "images", "--format", "json").stdout)
    assert [row["verdict"] for row in rows] == ["cover", "stego", "unknown"]
    assert rows[1]["payload"] == pytest.approx(0.6, abs=0.05)
    assert "must be trained first" in cli("detect", "dctr", "images", status=1).stderr
