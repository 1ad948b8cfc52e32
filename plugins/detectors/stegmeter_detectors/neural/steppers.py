"""One step of an optimiser, in the way that is fastest for a learner on its device."""

import math
import statistics
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from stegmeter import TrainingError
from stegmeter_detectors.neural.devices import computing, uses_half_precision
from stegmeter_detectors.neural.learners import Learner
from stegmeter_detectors.neural.recipe import Recipe
from stegmeter_detectors.neural.stream import CropPair, stack

Losses = dict[str, Tensor]

# Libraries choose their kernels and allocate their workspaces in these, which cannot be recorded.
_RUNS_BEFORE_RECORDING = 3


class Stepper:
    """Takes optimiser steps, in mixed precision where that is faster."""

    def __init__(self, learner: Learner, recipe: Recipe, device: torch.device) -> None:
        self.learner, self.recipe, self.device = learner, recipe, device
        self.optimiser = recipe.optimiser(learner)
        self.scaler = torch.GradScaler(device.type, enabled=self._mixes_precision())

    def step(self, examples: list[CropPair[Any]], done: float, seed: int) -> dict[str, float]:
        """Learn from a batch, with a share `done` of the schedule behind."""
        with computing(self.device):
            torch.manual_seed(seed)
            self.learner.train()
            losses = self._differentiate(stack(examples, self.device))
            for group in self.optimiser.param_groups:
                group["lr"] = self.recipe.rate * self.recipe.schedule(done)
            self.scaler.step(self.optimiser)
            self.scaler.update()
        # Reading a value waits for the device, so it comes after all work has been sent.
        values = {name: value.item() for name, value in losses.items()}
        if not math.isfinite(values["loss"]):
            raise TrainingError("the training diverged: its loss is not finite; try a lower detector.rate")
        return values

    def validate(self, batches: list[list[CropPair[Any]]]) -> dict[str, float]:
        """Return the mean losses of fixed batches."""
        with computing(self.device), torch.no_grad():
            self.learner.eval()
            losses = [self._losses(stack(batch, self.device)) for batch in batches]
        sizes = [len(batch) for batch in batches]
        return {name: statistics.fmean([each[name].item() for each in losses], sizes) for name in losses[0]}

    def _mixes_precision(self) -> bool:
        return uses_half_precision(self.device)

    def _losses(self, batch: CropPair[Any]) -> Losses:
        with torch.autocast(self.device.type, torch.float16, enabled=self.scaler.is_enabled()):
            return self.learner.losses(batch)

    def _differentiate(self, batch: CropPair[Any]) -> Losses:
        """Leave the clipped gradients in the learner."""
        self.learner.zero_grad()
        losses = self._losses(batch)
        self.scaler.scale(losses["loss"]).backward()  # type: ignore[no-untyped-call]
        self.scaler.unscale_(self.optimiser)
        if math.isfinite(self.recipe.max_gradient):
            nn.utils.clip_grad_norm_(self.learner.parameters(), self.recipe.max_gradient)
        return {name: value.detach() for name, value in losses.items()}


class _Recording(NamedTuple):
    """A graph of kernels, and the tensors that it reads and writes."""

    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    losses: Losses


class ReplayingStepper(Stepper):
    """For a small network on CUDA, where launching its kernels takes longer than they do.

    It records them once, and then launches them all at a time. Half precision would only add kernels.
    """

    _recording: _Recording | None = None

    def _mixes_precision(self) -> bool:
        return False

    def _differentiate(self, batch: CropPair[Any]) -> Losses:
        inputs = [*batch.cover, *batch.stego]
        if self._recording is None or _shapes(inputs) != _shapes(self._recording.inputs):
            self._recording = self._record(batch)
        for recorded, given in zip(self._recording.inputs, inputs, strict=True):
            recorded.copy_(given)
        self._recording.graph.replay()
        return self._recording.losses

    def _record(self, batch: CropPair[Any]) -> _Recording:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(self.device)  # type: ignore[no-untyped-call]
        torch.cuda.synchronize(self.device)
        with torch.cuda.stream(stream):
            for _ in range(_RUNS_BEFORE_RECORDING):
                super()._differentiate(batch)
            with torch.cuda.graph(graph, stream=stream):
                losses = super()._differentiate(batch)
        return _Recording(graph, [*batch.cover, *batch.stego], losses)


def stepper_for(learner: Learner, recipe: Recipe, device: torch.device) -> Stepper:
    """Return the fastest stepper that suits a learner."""
    kind = ReplayingStepper if learner.is_replayable and device.type == "cuda" else Stepper
    return kind(learner, recipe, device)


def _shapes(tensors: list[Tensor]) -> list[torch.Size]:
    return [tensor.shape for tensor in tensors]
