"""The training loop of every network."""

import math
import os
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stegmeter import Pairs, Training
from stegmeter_detectors.neural.learners import Learner
from stegmeter_detectors.neural.recipe import Recipe
from stegmeter_detectors.neural.steppers import Stepper, stepper_for
from stegmeter_detectors.neural.stream import CropPair, Cutter, Stream, in_batches, loader_count

CHECKPOINT_SECONDS = 30.0

_CURVE_POINTS = 100
_STEPS_PER_VALIDATION = 5000
_MIN_VALIDATIONS = 5
_VALIDATION_COVERS = 256


@dataclass(frozen=True)
class Stage:
    """One run of the optimiser from its start to its end: at one payload of a curriculum, for example."""

    training: Pairs
    validation: Pairs | None
    cutter: Cutter
    recipe: Recipe
    steps: int
    batch: int


@dataclass
class _Progress:
    """What a checkpoint holds beside the weights and the optimiser."""

    stage: int = 0
    step: int = 0
    recent: dict[str, list[float]] = field(default_factory=dict)
    least_loss: float = math.inf
    kept: dict[str, Tensor] = field(default_factory=dict)


def fit(learner: Learner, stages: Sequence[Stage], context: Training, device: torch.device) -> None:
    """Train through the stages, or through what the checkpoint in the context's folder has left of them."""
    _Loop(learner.to(device), stages, context, device).run()


class _Loop:
    def __init__(self, learner: Learner, stages: Sequence[Stage], context: Training, device: torch.device) -> None:
        self.learner, self.stages, self.context, self.device = learner, stages, context, device
        self.checkpoint = context.folder / "checkpoint.pt"
        self.saved_at = time.monotonic()
        self.progress = _Progress()

    def run(self) -> None:
        saved = torch.load(self.checkpoint, "cpu", weights_only=True) if self.checkpoint.exists() else None
        if saved:
            self.learner.load_state_dict(saved["weights"])
            self.progress = _Progress(**saved["progress"])
        for stage in self.stages[self.progress.stage :]:
            stepper = stepper_for(self.learner, stage.recipe, self.device)
            if saved and self.progress.step:
                stepper.optimiser.load_state_dict(saved["optimiser"])
                if saved["scaler"]:
                    stepper.scaler.load_state_dict(saved["scaler"])
            self._run_stage(stage, stepper)
            if self.progress.kept:
                self.learner.load_state_dict(self.progress.kept)
            self.progress = _Progress(stage=self.progress.stage + 1)
            self._save(stepper)

    def _run_stage(self, stage: Stage, stepper: Stepper) -> None:
        progress = self.progress
        earlier = sum(each.steps for each in self.stages[: progress.stage])
        total = sum(each.steps for each in self.stages)
        stream = Stream(stage.training, stage.cutter, stage.batch, stage.steps, self._seed(progress.stage))
        validation = self._validation_batches(stage)
        validations = max(_MIN_VALIDATIONS, stage.steps // _STEPS_PER_VALIDATION)
        for batch in stream.batches(progress.step, stage.recipe.unpaired_from, loader_count(self.device)):
            losses = stepper.step(batch, (progress.step + 0.5) / stage.steps, self._seed(progress.stage, progress.step))
            progress.step += 1
            for name, value in losses.items():
                progress.recent.setdefault(name, []).append(value)
            if _is_due(progress.step, stage.steps, _CURVE_POINTS):
                means = {name: statistics.fmean(values) for name, values in progress.recent.items()}
                self.context.log(earlier + progress.step, **means)
                progress.recent.clear()
            if validation and _is_due(progress.step, stage.steps, validations):
                means = stepper.validate(validation)
                self.context.log(earlier + progress.step, **{f"validation_{name}": means[name] for name in means})
                self._keep_best(stage, means["loss"])
            self._keep_mean(stage)
            if time.monotonic() - self.saved_at >= CHECKPOINT_SECONDS:
                self._save(stepper)
            self.context.progress(earlier + progress.step, total)

    def _seed(self, *place: int) -> int:
        return int(np.random.SeedSequence(self.context.seed, spawn_key=place).generate_state(1)[0])

    def _validation_batches(self, stage: Stage) -> list[list[CropPair[Any]]]:
        if stage.validation is None:
            return []
        rng = np.random.default_rng(self._seed())
        # All validations together must stay a small part of a short training.
        affordable = max(stage.steps // 50, 1) * stage.batch
        covers = range(min(len(stage.validation), _VALIDATION_COVERS, affordable))
        return in_batches([stage.cutter(stage.validation, index, 0, rng)[0] for index in covers], stage.batch)

    def _keep_best(self, stage: Stage, loss: float) -> None:
        is_candidate = stage.recipe.averaged_steps == 1 and self.progress.step >= stage.recipe.best_from * stage.steps
        if is_candidate and loss < self.progress.least_loss:
            self.progress.least_loss = loss
            self.progress.kept = self._weights()

    def _keep_mean(self, stage: Stage) -> None:
        span = min(stage.recipe.averaged_steps, stage.steps // 10)
        count = self.progress.step - (stage.steps - span)
        if span < 2 or count < 1:
            return
        for name, value in self._weights().items():
            mean = self.progress.kept.get(name, value)
            self.progress.kept[name] = mean.lerp(value, 1 / count) if value.is_floating_point() else value

    def _weights(self) -> dict[str, Tensor]:
        return {name: value.to("cpu", copy=True) for name, value in self.learner.state_dict().items()}

    def _save(self, stepper: Stepper) -> None:
        state = {
            "weights": self.learner.state_dict(),
            "optimiser": stepper.optimiser.state_dict(),
            "scaler": stepper.scaler.state_dict(),
            "progress": vars(self.progress),
        }
        partial = self.checkpoint.with_suffix(".partial")
        with partial.open("wb") as file:
            torch.save(state, file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.checkpoint)
        self.saved_at = time.monotonic()


def _is_due(step: int, steps: int, times: int) -> bool:
    """Return whether something that happens so many times, evenly and at the last step, happens at this one."""
    return step * times // steps > (step - 1) * times // steps
