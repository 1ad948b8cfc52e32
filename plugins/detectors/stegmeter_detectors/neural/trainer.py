"""From a neural detector's parts to its weights, its scorer and its duration."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from stegmeter import Array, ModelError, Pairs, Training
from stegmeter_detectors.neural.devices import computing, find_device, memory_advice
from stegmeter_detectors.neural.judgement import Judge
from stegmeter_detectors.neural.learners import Learner, ScoringLearner
from stegmeter_detectors.neural.loop import Stage, fit
from stegmeter_detectors.neural.planes import Probabilities
from stegmeter_detectors.neural.steppers import stepper_for
from stegmeter_detectors.neural.stream import loader_count

NETWORK = "network."
THRESHOLD = "threshold"

_TRIAL_COVERS = 3
_TRIAL_SECONDS = 0.2


class Trainer:
    """Does a named detector's work on one device."""

    def __init__(self, name: str, device: str) -> None:
        self.name, self.device = name, find_device(device)

    def build[AnyLearner: Learner](self, make: Callable[[], AnyLearner], seed: int = 0) -> AnyLearner:
        """Make a learner whose first weights depend on the seed alone."""
        with memory_advice(self.name, self.device), computing(self.device):
            torch.manual_seed(seed)
            return make().to(self.device)

    def fit(self, learner: Learner, stages: Sequence[Stage], context: Training) -> None:
        """Train a learner, from its checkpoint if there is one."""
        with memory_advice(self.name, self.device):
            fit(learner, stages, context, self.device)

    def conclude(
        self, learner: ScoringLearner, stages: Sequence[Stage], validation: Pairs, is_aware: bool, context: Training
    ) -> dict[str, Array]:
        """Return a trained detector's weights and threshold, unless it has learned nothing."""
        judge = Judge(self.name, self._scorer(learner, 0.0), is_aware)
        scores = judge.scores(validation)
        context.log(sum(stage.steps for stage in stages), whole_validation_error=scores.error)
        judge.require_learning(validation, scores)
        return {**arrays_of(learner, NETWORK), THRESHOLD: np.array(scores.threshold)}

    def scorer(
        self, make: Callable[[], ScoringLearner], weights: Mapping[str, Array]
    ) -> Callable[[Any, Probabilities | None], float]:
        """Return the scorer of what `conclude` returned."""
        learner = self.build(make)
        load_arrays(learner, weights, NETWORK)
        return self._scorer(learner, float(weights[THRESHOLD]))

    def seconds(self, learner: Learner, stages: Sequence[Stage]) -> float:
        """Estimate how long the stages take, from a few steps that spoil the learner's weights."""
        stage, rng = stages[-1], np.random.default_rng(0)
        examples, embedding = [], []
        for index in range(_TRIAL_COVERS):
            start = time.perf_counter()
            examples += stage.cutter(stage.training, index % len(stage.training), 1, rng)
            embedding.append((time.perf_counter() - start) * stage.batch / stage.cutter.count)
        stepper = stepper_for(learner, stage.recipe, self.device)

        def step_seconds(pairs: int) -> float:
            start = time.perf_counter()
            stepper.step([examples[place % len(examples)] for place in range(pairs)], 0.0, 0)
            return time.perf_counter() - start

        with memory_advice(self.name, self.device):
            # The first step sets things up. On a CPU, a large network's whole batch would be a wait in itself.
            step_seconds(1)
            one = step_seconds(1)
            is_slow = one > _TRIAL_SECONDS and self.device.type == "cpu"
            learning = one * stage.batch if is_slow else min(step_seconds(stage.batch) for _ in range(2))
        loaders = loader_count(self.device)
        step = max(learning, min(embedding) / loaders) if loaders else learning + min(embedding)
        return step * sum(each.steps for each in stages)

    def scoring_seconds(self, learner: ScoringLearner, pairs: Pairs, is_aware: bool) -> float:
        """Time the scoring of one image, with the probabilities that it needs."""
        score, cover = self._scorer(learner, 0.0), pairs.cover(0)
        start = time.perf_counter()
        score(cover, pairs.probabilities(cover) if is_aware else None)
        return time.perf_counter() - start

    @contextmanager
    def inference(self) -> Iterator[None]:
        """Compute without gradients."""
        with memory_advice(self.name, self.device), computing(self.device), torch.inference_mode():
            yield

    def _scorer(self, learner: ScoringLearner, threshold: float) -> Callable[[Any, Probabilities | None], float]:
        learner.eval()

        def score(image: Any, probabilities: Probabilities | None) -> float:
            with self.inference():
                return learner.score(image, probabilities, self.device) - threshold

        return score


def arrays_of(network: torch.nn.Module, prefix: str = "") -> dict[str, Array]:
    """Return a copy of a network's weights."""
    return {prefix + name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}


def load_arrays(network: torch.nn.Module, weights: Mapping[str, Array], prefix: str = "") -> None:
    """Give a network those of the weights whose names have this prefix."""
    state = {name.removeprefix(prefix): torch.tensor(weights[name]) for name in weights if name.startswith(prefix)}
    try:
        network.load_state_dict(state)
    except RuntimeError:
        raise ModelError("the saved weights do not fit this version of the network; train it again") from None
