"""covernet: a network that learns from every simulated change, and so trains on a laptop.

A classifier of whole images gets one bit from each. But a simulation knows which values it changed, and a network
that must name them gets thousands of labels from each image and cannot stall. To name them it has to learn what
covers look like, which serves every embedder and payload. Each cell then only adds a verdict and fine-tunes.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import AfterValidator

import stegmeter
from stegmeter import Array, Duration, Jpeg, ModelError, Pairs, Training
from stegmeter_detectors.neural.base import Count, NeuralDetector, Positive, Side
from stegmeter_detectors.neural.planes import BLOCK, Probabilities, crop_side, planes_of
from stegmeter_detectors.neural.recipe import Recipe
from stegmeter_embedders.juniward import JUniward
from stegmeter_embedders.suniward import SUniward

if TYPE_CHECKING:
    from torch import nn
    from torch.optim import Optimizer

    from stegmeter_detectors.neural.loop import Stage
    from stegmeter_detectors.neural.verdict import AwareVerdict, ChangeFinder

_FIRST_STAGE = "first_stage."
_DESIGN = "design"
_AWARE = "aware"


def _soap(network: "nn.Module") -> "Optimizer":
    from stegmeter_detectors.neural.soap import Soap

    return Soap(network.parameters())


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
    def stored_in(cls, weights: Mapping[str, Array]) -> "_Design":
        if _DESIGN not in weights:
            raise ModelError("these are not the weights of a covernet")
        return cls(*weights[_DESIGN].tolist())

    def finder(self) -> "ChangeFinder":
        from stegmeter_detectors.neural.cover_model import CoverModel
        from stegmeter_detectors.neural.verdict import ChangeFinder

        return ChangeFinder(CoverModel(self.side, self.guides, self.layers))

    def verdict(self, is_aware: bool) -> "AwareVerdict":
        from stegmeter_detectors.neural.verdict import AwareVerdict, BlindVerdict

        return (AwareVerdict if is_aware else BlindVerdict)(self.finder().cover_model)


class CoverNet(NeuralDetector):
    """A cover model that all cells share, and a verdict for each.

    Parameters
    ----------
    layers : int
        An odd number. More see further, and pay off at a high effort.
    aware : bool
        Whether to use the embedder's change probabilities where it has any. Without, it learns to estimate them.
    """

    name = "covernet"
    steps: ClassVar[int] = 1200
    cover_steps: ClassVar[int] = 8000
    cover_recipe: ClassVar[Recipe] = Recipe(_soap, rate=0.006, max_gradient=1.0, unpaired_from=1.0)
    recipe: ClassVar[Recipe] = Recipe(_soap, rate=0.002, max_gradient=1.0, unpaired_from=1.0)

    batch: Count = 4
    crop: Side = 128
    curriculum: tuple[Positive, ...] = ()
    layers: Annotated[Count, AfterValidator(_require_odd)] = 3
    aware: bool = True

    def is_aware(self, has_probabilities: bool) -> bool:
        return self.aware and has_probabilities

    def duration(self, training: Pairs, device: str) -> Duration:
        trainer, design = self._trainer(device), self._design(training)
        verdict = trainer.build(partial(design.verdict, self.is_aware(training.has_probabilities)))
        return Duration(
            cell=trainer.seconds(verdict, self._second_stages(training, training)),
            shared=trainer.seconds(trainer.build(design.finder), [self._first_stage(training)]),
        )

    def train(self, training: Pairs, validation: Pairs, context: Training) -> Mapping[str, Array]:
        trainer, design = self._trainer(context.device), self._design(training)
        from stegmeter_detectors.neural.trainer import arrays_of, load_arrays

        def train_cover_model(shared: Training) -> Mapping[str, Array]:
            finder = trainer.build(design.finder, shared.seed)
            trainer.fit(finder, [self._first_stage(training)], shared)
            return arrays_of(finder.cover_model, _FIRST_STAGE)

        first_stage = context.shared("cover model", train_cover_model)
        is_aware = self.is_aware(training.has_probabilities)
        verdict = trainer.build(partial(design.verdict, is_aware), context.seed)
        load_arrays(verdict.cover_model, first_stage, _FIRST_STAGE)
        stages = self._second_stages(training, validation)
        trainer.fit(verdict, stages, context)
        weights = trainer.conclude(verdict, stages, validation, is_aware, context)
        return {**weights, **first_stage, _DESIGN: np.array(design), _AWARE: np.array(is_aware)}

    def scorer(self, weights: Mapping[str, Array], device: str) -> Callable[[Any, Probabilities | None], float]:
        make = partial(_Design.stored_in(weights).verdict, bool(weights[_AWARE]))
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
            if self._design_for(image)._replace(layers=design.layers) != design:
                raise stegmeter.PairingError(f"this covernet was trained on another kind of image than {image.name}")
            with trainer.inference():
                return finder.ratios(image, trainer.device)

        return ratios

    def _design(self, training: Pairs) -> _Design:
        return self._design_for(training.cover(0))

    def _design_for(self, image: Any) -> _Design:
        from stegmeter_detectors.neural.patches import block_side

        return _Design(block_side(image), len(planes_of(image)) - 1, self.layers)

    def _crop_blocks(self, training: Pairs) -> int:
        """Pixels have smaller blocks, so their crops are smaller too, and a step costs the same."""
        return crop_side(training, self.crop) // BLOCK

    def _first_stage(self, training: Pairs) -> "Stage":
        from stegmeter_detectors.neural.loop import Stage
        from stegmeter_detectors.neural.patches import SimulatedCrops

        reference = JUniward() if isinstance(planes_of(training.cover(0))[0], Jpeg) else SUniward()
        cutter = SimulatedCrops(self._crop_blocks(training), reference)
        recipe = self.cover_recipe.faster(self.rate)
        return Stage(training, None, cutter, recipe, self._scaled(self.cover_steps), self.batch)

    def _second_stages(self, training: Pairs, validation: Pairs) -> list["Stage"]:
        from stegmeter_detectors.neural.patches import EmbeddedCrops

        cutter = EmbeddedCrops(self._crop_blocks(training), self.is_aware(training.has_probabilities))
        return self._stages(training, validation, cutter, self.recipe)


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [CoverNet]
