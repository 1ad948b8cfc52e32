"""What neural detectors share, and the base of those that are a plain network. Nothing here imports PyTorch."""

import importlib.util
from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

import stegmeter
from stegmeter import Array, ColourJpeg, ColourPixels, Duration, Jpeg, Pairs, Pixels, SettingError, Training
from stegmeter_detectors.neural.planes import Probabilities, crop_side
from stegmeter_detectors.neural.recipe import Recipe

if TYPE_CHECKING:
    from torch import nn

    from stegmeter_detectors.neural.classifier import Classifier
    from stegmeter_detectors.neural.loop import Stage
    from stegmeter_detectors.neural.stream import Cutter
    from stegmeter_detectors.neural.trainer import Trainer

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]
Side = Annotated[int, Field(ge=32, multiple_of=8)]

_KIND = "kind"
_KINDS = (Jpeg, Pixels, ColourJpeg, ColourPixels)
_TRIAL_STEPS = 2
_LATER_STAGES_SHARE = 0.25


class NeuralDetector(stegmeter.TrainedDetector):
    """The parameters and the checks of every neural detector.

    Parameters
    ----------
    effort : float
        Multiplies the number of steps.
    batch : int
        The pairs in a step.
    crop : int
        The side, in pixels, of the squares that it trains on. Test images are scored whole.
    rate : float
        Multiplies the learning rate.
    curriculum : tuple of float
        Higher payloads to train at first, from the highest down. Those not above the cell's own are left out.
    """

    domain = _KINDS
    libraries: ClassVar[tuple[str, ...]] = ("torch",)
    steps: ClassVar[int]

    effort: Positive = 1.0
    batch: Count = 16
    crop: Side = 256
    rate: Positive = 1.0
    curriculum: tuple[Positive, ...] = ()

    def prepare(self, device: str) -> str:
        return str(self._trainer(device).device)

    def trial(self) -> Self:
        return type(self)(**self.get_params() | {"effort": _TRIAL_STEPS / self.steps, "batch": 2, "crop": 64})

    def _trainer(self, device: str) -> Trainer:
        if missing := [name for name in self.libraries if importlib.util.find_spec(name) is None]:
            raise SettingError(
                f"{self.name} needs {' and '.join(missing)}: install the extra `neural`, "
                "with `make neural` or `pip install '.[neural]'` in stegmeter's folder"
            )
        from stegmeter_detectors.neural.trainer import Trainer

        return Trainer(self.name, device)

    def _scaled(self, steps: float) -> int:
        return max(round(steps * self.effort), 1)

    def _stages(self, training: Pairs, validation: Pairs, cutter: Cutter, recipe: Recipe) -> list[Stage]:
        """Return a stage for each payload of the curriculum. All but the first only adapt, and are shorter."""
        from stegmeter_detectors.neural.loop import Stage

        higher = [payload for payload in sorted(set(self.curriculum), reverse=True) if _is_lesson(payload, validation)]
        lessons = [(training.at(payload), validation.at(payload)) for payload in higher]
        lessons.append((training, validation))
        lengths = [self.steps, *[self.steps * _LATER_STAGES_SHARE] * len(higher)]
        return [
            Stage(*lesson, cutter, recipe.faster(self.rate), self._scaled(length), self.batch)
            for lesson, length in zip(lessons, lengths, strict=True)
        ]


class NetworkDetector(NeuralDetector):
    """A detector that is a `torch.nn.Module`. A subclass has a `name`, and defines `network`.

    Attributes
    ----------
    steps : int
        The optimiser's steps at an effort of 1.
    recipe : Recipe
        The optimiser and its schedule.
    aware : bool
        Whether the network takes a second argument: a map of how far the embedder would move each pixel.
    """

    steps: ClassVar[int] = 10_000
    recipe: ClassVar[Recipe] = Recipe()
    aware: ClassVar[bool] = False

    @abstractmethod
    def network(self) -> nn.Module:
        """Return a new network from grey images ``(batch, 1, height, width)`` to logits ``(batch, 2)``.

        Pixels are float32 on the scale of 0 to 255, and the images' size varies. The second logit means stego.
        """

    def colour_network(self) -> nn.Module:
        """Return a new network for three planes. The default adds up the grey network's logits for each."""
        from stegmeter_detectors.neural.classifier import PlaneByPlane

        return PlaneByPlane(self.network())

    def initialise(self, network: nn.Module) -> None:
        """Load the weights that training starts from, if they are not random. A saved model needs none."""

    def is_aware(self, has_probabilities: bool) -> bool:
        return self.aware

    def duration(self, training: Pairs, device: str) -> Duration:
        trainer = self._trainer(device)
        learner = trainer.build(partial(self._classifier, type(training.cover(0))))
        cell = trainer.seconds(learner, self._plan(training, training))
        return Duration(cell, image=trainer.scoring_seconds(learner, training, self.aware))

    def train(self, training: Pairs, validation: Pairs, context: Training) -> Mapping[str, Array]:
        trainer, kind = self._trainer(context.device), type(training.cover(0))

        def initialised() -> Classifier:
            classifier = self._classifier(kind)
            self.initialise(classifier.network)
            return classifier

        learner, stages = trainer.build(initialised, context.seed), self._plan(training, validation)
        trainer.fit(learner, stages, context)
        weights = trainer.conclude(learner, stages, validation, self.aware, context)
        return {**weights, _KIND: np.array(_KINDS.index(kind))}

    def scorer(self, weights: Mapping[str, Array], device: str) -> Callable[[Any, Probabilities | None], float]:
        return self._trainer(device).scorer(partial(self._classifier, _KINDS[int(weights[_KIND])]), weights)

    def _classifier(self, kind: type) -> Classifier:
        from stegmeter_detectors.neural.classifier import Classifier

        return Classifier(self._network_for(kind))

    def _network_for(self, kind: type) -> nn.Module:
        return self.network() if kind in (Jpeg, Pixels) else self.colour_network()

    def _plan(self, training: Pairs, validation: Pairs) -> list[Stage]:
        from stegmeter_detectors.neural.classifier import PixelCrops

        return self._stages(training, validation, PixelCrops(crop_side(training, self.crop), self.aware), self.recipe)


def _is_lesson(payload: float, pairs: Pairs) -> bool:
    """Return whether a payload is easier than that of the pairs, and one that their embedder can carry."""
    if not pairs.payload or payload <= pairs.payload:
        return False
    try:
        pairs.at(payload).pair(0)
    except stegmeter.PayloadError:
        return False
    return True
