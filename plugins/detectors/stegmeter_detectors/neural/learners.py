"""What the training loop trains."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from stegmeter_detectors.neural.planes import Probabilities
from stegmeter_detectors.neural.stream import CropPair


class Learner(nn.Module, ABC):
    """A network together with what it minimises.

    Attributes
    ----------
    is_replayable : bool
        Whether `losses` runs the same operations on every batch, and never waits for a value.
    """

    is_replayable: ClassVar[bool] = False

    @abstractmethod
    def losses(self, batch: CropPair[Any]) -> dict[str, Tensor]:
        """Return the `loss` to minimise, and anything else that should have a learning curve."""


class ScoringLearner(Learner):
    """A learner that ends as a detector."""

    @abstractmethod
    def score(self, image: Any, probabilities: Probabilities | None, device: torch.device) -> float:
        """Return the log-odds that a whole image is a stego."""
