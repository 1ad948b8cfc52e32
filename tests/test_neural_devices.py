"""What a GPU needs of the networks. The tests that need one are skipped without it."""

import numpy as np
import pytest

import stegmeter
from neural_support import Context, MemoryPairs, ShortCoverNet, Tiny, scores, smooth
from stegmeter_detectors.neural.judgement import Judge
from support import jpeg

torch = pytest.importorskip("torch")

from stegmeter_detectors.neural import steppers  # noqa: E402
from stegmeter_detectors.neural.stream import stack  # noqa: E402

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
each_learner = pytest.mark.parametrize("learner", ["finder", "aware", "blind"])
each_kind = pytest.mark.parametrize("kind", ["jpeg", "pixels"])


def lesson(learner, kind):
    """Return how to make one of covernet's learners, its recipe, and some examples."""
    pairs = MemoryPairs([jpeg()], "uerd") if kind == "jpeg" else MemoryPairs(smooth(1))
    detector = ShortCoverNet()
    design, stage = detector._design(pairs), detector._shared_stage(pairs, detector.finding)
    make = design.finder if learner == "finder" else lambda: design.verdict(learner == "aware")
    return make, stage.recipe, stage.cutter(pairs, 0, 1, np.random.default_rng(0))


@each_kind
@each_learner
def test_a_replayable_step_reads_no_value_and_mixes_in_no_other_device(learner, kind, monkeypatch):
    """A tensor on the meta device has a shape and no values."""
    make, _, examples = lesson(learner, kind)
    autocast = torch.autocast
    monkeypatch.setattr(torch, "autocast", lambda _, **options: autocast("cpu", **options))
    network = make().to("meta")
    assert network.is_replayable
    network.losses(stack(examples, torch.device("meta")))["loss"].backward()
    assert all(parameter.grad.is_meta for parameter in network.parameters())


@needs_cuda
@each_kind
@each_learner
def test_replayed_steps_are_ordinary_steps(learner, kind, monkeypatch):
    monkeypatch.setattr(steppers, "uses_half_precision", lambda _: False)
    make, recipe, examples = lesson(learner, kind)
    trainer = ShortCoverNet()._trainer("cuda")

    def losses(stepper_type):
        stepper = stepper_type(trainer.build(make), recipe, trainer.device)
        return [stepper.step(examples[step : step + 2 + step // 4], 0.1, 0)["loss"] for step in range(6)]

    assert losses(steppers.ReplayingStepper) == pytest.approx(losses(steppers.Stepper), rel=1e-2)


@needs_cuda
@pytest.mark.slow
@pytest.mark.parametrize("detector", [Tiny(), ShortCoverNet()], ids=["network", "covernet"])
def test_what_a_gpu_trained_scores_alike_on_both_devices(detector, tmp_path, monkeypatch):
    monkeypatch.setattr(Judge, "require_learning", lambda *_: None)
    context, pairs = Context(tmp_path / "training"), MemoryPairs(smooth(4, 100))
    context.device = "cuda"
    weights = detector.train(MemoryPairs(smooth(12)), pairs, context)
    on_gpu, cover = detector.scorer(weights, "cuda"), pairs.cover(0)
    chances = stegmeter.probabilities(pairs.embedder, cover, 1.0) if detector.is_aware(True) else None
    assert on_gpu(cover, chances) == pytest.approx(scores(detector, weights, pairs)[0, 0], abs=0.05)
