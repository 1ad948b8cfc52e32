"""covernet: a network that learns from every simulated change, and so trains on a laptop.

A classifier of whole images gets one bit from each. But a simulation knows which values it changed, and a network
that must name them gets thousands of labels from each image and cannot stall. To name them it has to learn what
covers look like, which serves every embedder and payload. A verdict on whole images is then added, and each cell only
fine-tunes both.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import AfterValidator

import stegmeter
from stegmeter import Array, Duration, Jpeg, ModelError, Pairs, Training, planes_of
from stegmeter_detectors.neural.base import Count, NeuralDetector, Side
from stegmeter_detectors.neural.planes import BLOCK, Probabilities, crop_side, typical_side
from stegmeter_detectors.neural.recipe import Recipe
from stegmeter_detectors.neural.reference import Reference
from stegmeter_embedders.juniward import JUniward
from stegmeter_embedders.suniward import SUniward

if TYPE_CHECKING:
    from torch import nn
    from torch.optim import Optimizer

    from stegmeter_detectors.neural.learners import Learner
    from stegmeter_detectors.neural.loop import Stage
    from stegmeter_detectors.neural.verdict import AwareVerdict, ChangeFinder

_FIRST_STAGE = "first_stage."
_DESIGN = "design"
_AWARE = "aware"


def _soap(network: nn.Module) -> Optimizer:
    from stegmeter_detectors.neural.soap import Soap

    return Soap(network.parameters())


# There is no batch normalisation, so pairs cannot leak through a batch and need not be parted.
_RECIPE = Recipe(_soap, rate=1.0, max_gradient=1.0, unpaired_from=1.0)
_CELL_RATE, _CELL_CROPS = 0.0005, 2
_MAX_CROPS = 32
_LEAST_SCALED_EFFORT = 0.25
# At this, further looks add a third to the scoring, and gain as much as four looks at every image.
_DOUBT = 0.75


class _Lesson(NamedTuple):
    """A stage that all cells share. It takes so many `crops` of each cover; see `Reference` for its `flattening`."""

    steps: int
    rate: float
    flattening: float
    crops: int


# Changes to pixels are far harder to see, and at 0.4 bpp a small crop teaches next to nothing.
_FOR_JPEG, _FOR_PIXELS = Reference(JUniward(), 0.4), Reference(SUniward(), 0.8)


def _require_odd(layers: int) -> int:
    if layers % 2 == 0:
        raise ValueError("it must be odd")
    return layers


class _Design(NamedTuple):
    """What fixes the shapes of the weights."""

    side: int
    guides: int
    layers: int

    @classmethod
    def stored_in(cls, weights: Mapping[str, Array]) -> _Design:
        if _DESIGN not in weights:
            raise ModelError("these are not the weights of a covernet")
        return cls(*weights[_DESIGN].tolist())

    def reads_like(self, other: _Design) -> bool:
        """Return whether both are for the same kind of image."""
        return (self.side, self.guides) == (other.side, other.guides)

    def finder(self) -> ChangeFinder:
        from stegmeter_detectors.neural.cover_model import CoverModel
        from stegmeter_detectors.neural.verdict import ChangeFinder

        return ChangeFinder(CoverModel(self.side, self.guides, self.layers))

    def verdict(self, is_aware: bool = True, effort: float = 1.0) -> AwareVerdict:
        from stegmeter_detectors.neural.verdict import AwareVerdict, BlindVerdict

        return (AwareVerdict if is_aware else BlindVerdict)(self.finder().cover_model, _DOUBT * effort)


class _Start(NamedTuple):
    """The weights that a cell's own training begins with."""

    first_stage: Mapping[str, Array]
    verdict: Mapping[str, Array]

    @classmethod
    def saved_in(cls, folder: Path, design: _Design) -> _Start:
        from stegmeter_detectors.neural.trainer import NETWORK

        model = stegmeter.load_model(folder)
        weights = model.weights
        if _DESIGN not in weights:
            raise stegmeter.SettingError(f"detector.start needs a covernet, but {folder} holds {model.detector.name}")
        saved = _Design.stored_in(weights)
        if not saved.reads_like(design):
            raise stegmeter.PairingError(f"the model {folder} was trained on another kind of image than these covers")
        if saved != design:
            raise stegmeter.SettingError(f"to start from the model {folder}, say detector.layers={saved.layers}")
        return cls(
            first_stage={name: array for name, array in weights.items() if name.startswith(_FIRST_STAGE)},
            verdict={name.removeprefix(NETWORK): array for name, array in weights.items() if name.startswith(NETWORK)},
        )


class CoverNet(NeuralDetector):
    """A cover model and a verdict that all cells share, and that each adapts to its embedder.

    Parameters
    ----------
    layers : int
        An odd number. More see further, and take longer.
    aware : bool
        Whether to use the embedder's change probabilities where it has any. Without, it learns to estimate them.
    start : Path, optional
        A saved covernet, which each cell adapts in place of the shared stages.
    """

    name = "covernet"
    training_only = ("start",)
    steps: ClassVar[int] = 500
    finding: ClassVar[_Lesson] = _Lesson(steps=5600, rate=0.003, flattening=0.5, crops=8)
    judging: ClassVar[_Lesson] = _Lesson(steps=3000, rate=0.001, flattening=0.9, crops=2)

    batch: Count = 8
    crop: Side = 128
    layers: Annotated[Count, AfterValidator(_require_odd)] = 5
    aware: bool = True
    start: Path | None = None

    def is_aware(self, has_probabilities: bool) -> bool:
        return self.aware and has_probabilities

    def duration(self, training: Pairs, device: str) -> Duration:
        trainer, design = self._trainer(device), self._design(training)

        def seconds(make: Callable[[], Learner], stages: list[Stage]) -> float:
            return trainer.seconds(trainer.build(make), stages)

        is_aware = self.is_aware(training.has_probabilities)
        verdict = trainer.build(partial(design.verdict, is_aware))
        cell = trainer.seconds(verdict, self._cell_stages(training, training))
        image = trainer.scoring_seconds(verdict, training, is_aware)
        if self.start is not None:
            return Duration(cell, image=image)
        finding = seconds(design.finder, [self._shared_stage(training, self.finding)])
        judging = seconds(design.verdict, [self._shared_stage(training, self.judging)])
        return Duration(cell, shared=finding + judging, image=image)

    def train(self, training: Pairs, validation: Pairs, context: Training) -> Mapping[str, Array]:
        trainer, design = self._trainer(context.device), self._design(training)
        from stegmeter_detectors.neural.trainer import arrays_of, load_arrays

        start = self._shared_start(training, context) if self.start is None else _Start.saved_in(self.start, design)
        is_aware = self.is_aware(training.has_probabilities)
        verdict = trainer.build(partial(design.verdict, is_aware, self.effort), context.seed)
        # A blind verdict has more weights, which may have to start afresh.
        load_arrays(verdict, {name: start.verdict.get(name, fresh) for name, fresh in arrays_of(verdict).items()})
        stages = self._cell_stages(training, validation)
        trainer.fit(verdict, stages, context)
        weights = trainer.conclude(verdict, stages, validation, is_aware, context)
        return {**weights, **start.first_stage, _DESIGN: np.array(design), _AWARE: np.array(is_aware)}

    def scorer(self, weights: Mapping[str, Array], device: str) -> Callable[[Any, Probabilities | None], float]:
        make = partial(_Design.stored_in(weights).verdict, bool(weights[_AWARE]), self.effort)
        return self._trainer(device).scorer(make, weights)

    def cover_model(self, weights: Mapping[str, Array], device: str = "cpu") -> Callable[[Any], tuple[Array, Array]]:
        """Return the first stage of a trained covernet, which knows no embedder, as a function of an image y.

        With e one step in one value, the function returns ln p(y - e) / p(y) and ln p(y + e) / p(y) for every
        value: the evidence that it was changed by +1, and by -1. Both are shaped like ``y.values``.
        """
        trainer, design = self._trainer(device), _Design.stored_in(weights)
        from stegmeter_detectors.neural.trainer import load_arrays

        finder = trainer.build(design.finder)
        load_arrays(finder.cover_model, weights, _FIRST_STAGE)

        def ratios(image: Any) -> tuple[Array, Array]:
            if not design.reads_like(self._design_for(image)):
                raise stegmeter.PairingError(f"this covernet was trained on another kind of image than {image.name}")
            with trainer.inference():
                return finder.ratios(image, trainer.device)

        return ratios

    def _shared_start(self, training: Pairs, context: Training) -> _Start:
        trainer, design = self._trainer(context.device), self._design(training)
        from stegmeter_detectors.neural.trainer import arrays_of, load_arrays

        def learn_to_find(shared: Training) -> Mapping[str, Array]:
            finder = trainer.build(design.finder, shared.seed)
            trainer.fit(finder, [self._shared_stage(training, self.finding)], shared)
            return arrays_of(finder.cover_model, _FIRST_STAGE)

        def learn_to_judge(shared: Training) -> Mapping[str, Array]:
            verdict = trainer.build(design.verdict, shared.seed)
            load_arrays(verdict.cover_model, first_stage, _FIRST_STAGE)
            trainer.fit(verdict, [self._shared_stage(training, self.judging)], shared)
            return arrays_of(verdict)

        first_stage = context.shared("cover model", learn_to_find)
        return _Start(first_stage, context.shared("verdict", learn_to_judge))

    def _design(self, training: Pairs) -> _Design:
        return self._design_for(training.cover(0))

    def _design_for(self, image: Any) -> _Design:
        from stegmeter_detectors.neural.patches import block_side

        return _Design(block_side(image), len(planes_of(image)) - 1, self.layers)

    def _crop_blocks(self, training: Pairs) -> int:
        """Pixels have smaller blocks, so their crops are smaller too, and a step costs the same."""
        return crop_side(training, self.crop) // BLOCK

    def _crop_count(self, training: Pairs, least: int) -> int:
        """Take more crops of covers that are over two crops wide, or embedding them would be most of the work."""
        crop = self._crop_blocks(training) * self._design(training).side
        return min(max(round(least * typical_side(training) / (2 * crop)), least), _MAX_CROPS)

    def _recipe(self, rate: float) -> Recipe:
        """Noise moves the weights by the rate times the root of the steps, so a longer run takes a lower rate."""
        return _RECIPE.faster(rate / math.sqrt(max(self.effort, _LEAST_SCALED_EFFORT)))

    def _shared_stage(self, training: Pairs, lesson: _Lesson) -> Stage:
        from stegmeter_detectors.neural.loop import Stage
        from stegmeter_detectors.neural.patches import SimulatedCrops

        reference = _FOR_JPEG if isinstance(planes_of(training.cover(0))[0], Jpeg) else _FOR_PIXELS
        count = self._crop_count(training, lesson.crops)
        cutter = SimulatedCrops(self._crop_blocks(training), reference, lesson.flattening, count)
        recipe = self._recipe(lesson.rate).faster(self.rate)
        return Stage(training, None, cutter, recipe, self._scaled(lesson.steps), self.batch)

    def _cell_stages(self, training: Pairs, validation: Pairs) -> list[Stage]:
        from stegmeter_detectors.neural.patches import EmbeddedCrops

        cutter = EmbeddedCrops(
            self._crop_blocks(training),
            self.is_aware(training.has_probabilities),
            self._crop_count(training, _CELL_CROPS),
        )
        return self._stages(training, validation, cutter, self._recipe(_CELL_RATE))


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [CoverNet]
