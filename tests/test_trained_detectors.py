"""The framework's side of a detector that trains itself. These need no PyTorch."""

import io

import numpy as np
import pytest

import stegmeter
from stegmeter.wardens.self_trained import Learned
from support import evaluate

CALLS = []


def zeros(image):
    return float(np.mean(image.values[:, :, :2, 1:3] == 0))


class Counter(stegmeter.TrainedDetector):
    """A threshold on the share of zeros, which notes all that it is given."""

    name = "counter"
    domain = stegmeter.Jpeg

    def train(self, training, validation, context):
        start = context.shared("covers", lambda context: self._start(training, context))
        resumed = (context.folder / "checkpoint").exists()
        (context.folder / "checkpoint").touch()
        context.log(1, loss=2.0 if resumed else 9.0)
        if not resumed and training.payload == 0.77:
            raise stegmeter.TrainingError("the loss stalled")
        context.log(2, loss=1.0)
        names = [[pairs.cover(index).name for index in range(len(pairs))] for pairs in (training, validation)]
        draws = [training.pair(0, draw)[1].values for draw in (0, 0, 1)]
        CALLS.append({"training": names[0], "validation": names[1], "draws": draws})
        stegos = np.mean([zeros(training.pair(index)[1]) for index in range(len(training))])
        return {"threshold": (start["covers"] + stegos) / 2}

    def _start(self, training, context):
        CALLS.append("shared")
        return {"covers": np.mean([zeros(training.cover(index)) for index in range(len(training))])}

    def scorer(self, weights, device):
        return lambda image, probabilities: zeros(image) - weights["threshold"]


@pytest.fixture
def measure(jpeg_covers, tmp_path):
    CALLS.clear()
    usual = {"embedder": "nsf5", "detector": Counter(), "splits": None, "workspace": tmp_path}
    return lambda **options: evaluate(jpeg_covers, **usual | options)


def test_it_trains_on_one_split_and_pairs_with_feature_detectors_on_ten(measure, jpeg_covers):
    network, features = measure(payload=1), measure(payload=1, detector="dctr")
    assert (network.splits, features.splits, network.classifier) == (1, 10, None)
    assert np.array_equal(network.mistakes[0] < 0, features.mistakes[0] < 0)
    assert stegmeter.compare(network, features).value == pytest.approx(network.p_e - features.p_e)
    assert network.p_e < 0.1

    seen = CALLS[1]
    names = np.load(io.BytesIO(network.attachments["scores.npz"]))["names"]
    assert (len(seen["training"]), len(seen["validation"])) == (11, 1)
    assert sorted(seen["training"] + seen["validation"]) == sorted(names[network.mistakes[0] < 0])
    first, again, fresh = seen["draws"]
    assert np.array_equal(first, again)
    assert not np.array_equal(first, fresh)


def test_shared_weights_serve_every_embedder_and_payload_but_no_other_split(measure):
    measure(payload=[0.5, 1]), measure(embedder="uerd", payload=2)
    assert (CALLS.count("shared"), len(CALLS)) == (1, 4)
    measure(payload=1, test_embedder="uerd")
    assert len(CALLS) == 4
    measure(payload=1, splits=2)
    assert (CALLS.count("shared"), len(CALLS)) == (2, 6)


def test_a_failed_training_is_no_result_and_its_checkpoint_is_there_next_time(measure, tmp_path):
    with pytest.raises(stegmeter.TrainingError, match="counter on split 0: the loss stalled"):
        measure(payload=0.77)
    assert measure(payload=0.77).learning_curves == {"loss": [(1, 2.0), (2, 1.0)]}
    assert not list(tmp_path.glob("models/checkpoints/*"))


def test_interrupted_testing_resumes_with_the_shards_that_are_left(measure, monkeypatch, tmp_path):
    scored, score = [], Learned._score

    def interrupting(learned, image):
        scored.append(image.name)
        if len(scored) == 15:
            raise KeyboardInterrupt
        return score(learned, image)

    monkeypatch.setattr(Learned, "_score", interrupting)
    with pytest.raises(KeyboardInterrupt):
        measure(payload=1)
    resumed = measure(payload=1)
    # There are 12 test pairs and 1 for validation, and a shard has at most 6.
    assert 2 * 13 < len(scored) <= 2 * (13 + 6)
    assert np.array_equal(resumed.mistakes, measure(payload=1, workspace=tmp_path / "unbroken").mistakes)


@pytest.mark.slow
def test_workers_share_the_testing_and_change_no_score(measure, tmp_path):
    alone, shared = (measure(payload=1, workers=count, workspace=tmp_path / str(count)) for count in (1, 2))
    assert alone.attachments["scores.npz"] == shared.attachments["scores.npz"]


class Constant(stegmeter.TrainedDetector):
    name = "constant"
    domain = stegmeter.Jpeg

    def train(self, training, validation, context):
        return {}

    def duration(self, training, device):
        return stegmeter.Duration(3 * 86400)

    def scorer(self, weights, device):
        return lambda image, probabilities: 0.0


def test_a_long_training_is_announced_and_constant_scores_are_no_security(measure, caplog):
    with pytest.raises(stegmeter.TrainingError, match="exactly its cover's score"):
        measure(detector=Constant())
    assert "about 3.0 days" in caplog.text
    assert measure(detector=Constant(), payload=0).p_e == 0.5


def test_the_announcement_counts_the_scoring(measure, caplog, monkeypatch):
    monkeypatch.setattr(Constant, "duration", lambda *_: stegmeter.Duration(0.0, image=86400))
    measure(detector=Constant(), payload=0, test_size=5, validation_size=2)
    assert "about 14.0 days" in caplog.text


def test_it_is_saved_and_loaded_like_any_model(jpeg_covers, tmp_path):
    model = stegmeter.train(embedder="nsf5", detector=Counter, covers=jpeg_covers, payload=1, workers=1, output="m")
    image = stegmeter.read_image(jpeg_covers / "0.jpg")
    assert stegmeter.load_model("m", [Counter]).scores([image]) == zeros(image) - model.weights["threshold"]
    with pytest.raises(stegmeter.ModelError, match="needs its detector"):
        stegmeter.load_model("m")
