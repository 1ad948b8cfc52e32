"""The training loop, its batches and its verdict on a training."""

import dataclasses
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import stegmeter
from neural_support import Context, Killed, MemoryPairs, ShortCoverNet, Tiny, error, same_weights, scores, smooth
from stegmeter_detectors.neural import Recipe
from stegmeter_detectors.neural.judgement import Judge, Scores

torch = pytest.importorskip("torch")

from stegmeter_detectors.neural import loop, steppers, trainer  # noqa: E402
from stegmeter_detectors.neural.classifier import Classifier, PixelCrops  # noqa: E402
from stegmeter_detectors.neural.stream import Stream  # noqa: E402

TRAINING, VALIDATION, TEST = smooth(12), smooth(8, 100), smooth(10, 200)


def train(detector, context, **options):
    return detector.train(MemoryPairs(TRAINING, **options), MemoryPairs(VALIDATION, **options), context)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    context = Context(tmp_path_factory.mktemp("trained"))
    return train(Tiny(), context), context


def test_a_network_learns_and_draws_its_curves(trained):
    weights, context = trained
    assert error(Tiny(), weights, MemoryPairs(TEST)) <= 0.1
    assert list(context.curves["loss"]) == list(range(1, 61))
    assert context.curves["validation_loss"][60] < context.curves["loss"][1]


def test_a_score_depends_on_its_image_alone(trained):
    forwards = scores(Tiny(), trained[0], MemoryPairs(TEST))
    assert np.array_equal(forwards[:, ::-1], scores(Tiny(), trained[0], MemoryPairs(TEST[::-1])))


def test_the_seed_is_the_only_randomness_and_the_callers_is_left_alone(trained, tmp_path):
    torch.manual_seed(123)
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    assert same_weights(trained[0], train(Tiny(), Context(tmp_path / "same")))
    assert not same_weights(trained[0], train(Tiny(), Context(tmp_path / "other", seed=1)))
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == threads
    assert np.float32(1e-30) * np.float32(1e-10) > 0


class Averaged(Tiny):
    recipe = Recipe(rate=0.02, averaged_steps=5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("detector", "lifetimes"),
    [(Tiny(curriculum=(1.4,)), [7, 45, 8, 3]), (Averaged(), [57]), (ShortCoverNet(effort=3), [5, 9, 7])],
    ids=["curriculum", "averaged", "covernet"],
)
def test_a_killed_training_resumes_and_ends_the_same(detector, lifetimes, tmp_path, monkeypatch):
    monkeypatch.setattr(Judge, "require_learning", lambda *_: None)
    whole = Context(tmp_path / "whole")
    expected = train(detector, whole)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    for lifetime in lifetimes:
        with pytest.raises(Killed):
            train(detector, Context(tmp_path / "killed", lifetime=lifetime))
    last = Context(tmp_path / "killed")
    assert same_weights(expected, train(detector, last))
    assert last.moves == whole.moves - sum(lifetimes)
    assert last.curves["loss"].items() <= whole.curves["loss"].items()


def test_a_curriculum_descends_through_the_higher_payloads_with_fresh_stegos(tmp_path):
    training, validation = MemoryPairs(TRAINING), MemoryPairs(VALIDATION)
    Tiny(curriculum=(1.2, 0.5, 1.4, 9)).train(training, validation, Context(tmp_path))
    assert list(dict.fromkeys(payload for payload, _, _ in training.calls)) == [1.4, 1.2, 1.0]
    assert len(set(training.calls)) == len(training.calls)
    assert {draw for _, _, draw in validation.calls} == {0}


def test_the_best_or_the_mean_weights_are_kept(tmp_path):
    class Climber(loop.Learner):
        """Its one weight counts the steps, and it validates best at 12."""

        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.zeros(()))

        def losses(self, batch):
            return {"loss": -self.weight if self.training else (self.weight - 12).abs()}

    def kept(name, **options):
        recipe = Recipe(lambda network: torch.optim.SGD(network.parameters()), 1.0, lambda _: 1.0, **options)
        pairs, learner = MemoryPairs(TRAINING), Climber()
        stage = loop.Stage(pairs, pairs, PixelCrops(32, False), recipe, steps=30, batch=1)
        loop.fit(learner, [stage], Context(tmp_path / name), torch.device("cpu"))
        return learner.weight.item()

    assert [kept("last"), kept("best", best_from=0), kept("late", best_from=0.5)] == [30, 12, 18]
    assert kept("mean", averaged_steps=3) == pytest.approx(29)


def stream(covers=TRAINING, steps=6):
    return Stream(MemoryPairs(covers), PixelCrops(32, False), batch=2, steps=steps, seed=0)


def distances(batch):
    return [np.abs(pair.cover.pixels - pair.stego.pixels).max() for pair in batch]


def test_pairs_are_turned_together_and_parted_late():
    batches = list(stream().batches(0, unpaired_from=0.5, loaders=0))
    assert [set(distances(batch)) == {1} for batch in batches] == [True] * 3 + [False] * 3


def test_every_flip_and_turn_is_drawn_on_the_block_grid():
    cover = stegmeter.Pixels(np.arange(40 * 32).reshape(40, 32) % 251)
    rng, pairs = np.random.default_rng(0), MemoryPairs([cover])
    seen = {PixelCrops(32, False)(pairs, 0, 0, rng)[0].cover.pixels.tobytes() for _ in range(150)}
    squares = [cover.values[top : top + 32].astype(np.float32) for top in (0, 8)]
    assert seen == {np.rot90(each, turn).tobytes() for s in squares for each in (s, s.T) for turn in range(4)}


@pytest.mark.slow
def test_loader_processes_change_no_batch_and_no_message():
    def pixels(loaders):
        return np.array([[pair.stego.pixels for pair in batch] for batch in stream(steps=70).batches(3, 1, loaders)])

    assert np.array_equal(pixels(0), pixels(2))
    impossible = dataclasses.replace(stream(), pairs=MemoryPairs(TRAINING, payload=9))
    with pytest.raises(stegmeter.PayloadError, match=r"^payload 9 is impossible"):
        next(impossible.batches(0, 1, 1))


def test_memory_does_not_grow_with_the_covers():
    def peak(count):
        batches = stream(TRAINING[:1] * count, steps=count // 2).batches(0, 1, 0)
        tracemalloc.start()
        assert sum(map(len, batches)) == count
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    assert peak(512) < 1.2 * peak(128)


def test_the_control_gives_one_half_and_is_no_failure(tmp_path):
    for detector in Tiny(curriculum=(0.4,)).trial(), ShortCoverNet():
        weights = train(detector, Context(tmp_path / detector.name), payload=0)
        assert error(detector, weights, MemoryPairs(TEST, payload=0)) == 0.5


class Stalled(Tiny):
    def network(self):
        return torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(1, 2))


@pytest.mark.parametrize("options", [{"payload": 1.0}, {"payload": 0.1}, {"premade": True}])
def test_a_stalled_training_is_a_failure_and_keeps_its_checkpoint(options, tmp_path):
    with pytest.raises(stegmeter.TrainingError, match=r"tiny failed to learn.*says nothing about the embedder"):
        train(Stalled(effort=0.1), Context(tmp_path), **options)
    assert (tmp_path / "checkpoint.pt").exists()


def test_a_secure_embedder_is_no_failure(trained):
    judge, secure = Judge("tiny", Tiny().scorer(trained[0], "cpu"), False), MemoryPairs(VALIDATION, payload=0.01)
    found = judge.scores(secure)
    assert found.change_rate > 0
    assert found.area < 0.6
    judge.require_learning(secure, found)
    assert 0.8 < secure.calls[-1][0] < 1.4


def test_premade_stegos_need_only_beat_chance():
    rng, judge, premade = np.random.default_rng(0), Judge("net", None, False), MemoryPairs([], premade=True)
    covers = rng.normal(size=500)
    judge.require_learning(premade, Scores(covers, covers + 0.4, 0.1))
    # Every stego is ahead of its cover, but by nothing that a threshold could use.
    with pytest.raises(stegmeter.TrainingError, match="no higher payload"):
        judge.require_learning(premade, Scores(covers, covers + 0.01, 0.1))


def test_a_network_that_only_happens_to_rank_stegos_has_failed():
    judge, premade = Judge("net", None, False), MemoryPairs([], premade=True)
    with pytest.raises(stegmeter.TrainingError):
        judge.require_learning(premade, Scores(np.zeros(50), np.full(50, 1e-4), 0.1))


def test_the_threshold_follows_the_scores():
    found = Scores(np.array([4.0, 6.0]), np.array([8.0, 10.0]), 0.1)
    assert (found.threshold, found.error, found.area) == (pytest.approx(7), 0, 1)


def with_forward(forward):
    class Module(torch.nn.Linear):
        def forward(self, pixels):
            return forward(self.bias.expand(len(pixels), 2))

    class Detector(Tiny):
        def network(self):
            return Module(1, 2)

    return Detector()


@pytest.mark.parametrize(
    ("forward", "kind", "message"),
    [
        (lambda logits: logits * torch.nan, stegmeter.TrainingError, "diverged"),
        (
            lambda logits: torch.empty(2**60, dtype=torch.uint8),
            stegmeter.TrainingError,
            "tiny ran out of memory on cpu",
        ),
        (lambda logits: logits[:, 0], stegmeter.PluginError, r"shape \(batch, 2\), not \(8,\)"),
    ],
)
def test_what_goes_wrong_gets_one_line(forward, kind, message, tmp_path):
    with pytest.raises(kind, match=message) as raised:
        train(with_forward(forward), Context(tmp_path))
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("device", ["cuda:99", "gpu", "meta", "xla", ""])
def test_a_missing_device_gets_one_line(device):
    with pytest.raises(stegmeter.SettingError, match=f"^device '{device}' is not available [^\n]*$"):
        Tiny().prepare(device)


def test_weights_of_another_network_are_refused(trained):
    with pytest.raises(stegmeter.ModelError, match="do not fit"):
        Stalled().scorer(trained[0], "cpu")


def test_mixed_precision_runs_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(steppers, "uses_half_precision", lambda _: True)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Judge, "require_learning", lambda *_: None)
    with pytest.raises(Killed):
        train(ShortCoverNet(), Context(tmp_path / "killed", lifetime=8))
    resumed = train(ShortCoverNet(), Context(tmp_path / "killed"))
    assert same_weights(resumed, train(ShortCoverNet(), Context(tmp_path / "whole")))


def test_the_duration_counts_every_step_of_the_curriculum_and_the_scoring(monkeypatch):
    clock = [0.0]

    def losses(self, batch):
        clock[0] += len(batch.cover.pixels)
        return {"loss": self(batch.joined()).mean()}

    def score(*_):
        clock[0] += 7
        return 0.0

    monkeypatch.setattr(Classifier, "losses", losses)
    monkeypatch.setattr(Classifier, "score", score)
    monkeypatch.setattr(trainer.time, "perf_counter", lambda: clock[0])
    assert Tiny(effort=1000, curriculum=(1.2,)).duration(MemoryPairs(TRAINING), "cpu") == (4 * 75_000, 0, 7)


@pytest.mark.slow
def test_without_pytorch_the_networks_are_listed_and_say_what_to_install():
    program = """
import sys, stegmeter
detectors = [stegmeter.detector(name) for name in ("covernet", "srnet", "efficientnet")]
assert "torch" not in sys.modules
sys.modules["torch"] = None
detectors[0].prepare("auto")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "SettingError: covernet needs torch: install the extra `neural`" in done.stderr.splitlines()[-1]
