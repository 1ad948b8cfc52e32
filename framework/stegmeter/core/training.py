"""Detectors that learn from the images themselves, and what the framework gives them to learn from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from stegmeter.core.arrays import Array
from stegmeter.core.domains import Domain
from stegmeter.core.parameters import Plugin

Weights = Mapping[str, Array]
Probabilities = tuple[Array, Array]
# From an image, and its probabilities if the detector is aware, to a score that is above 0 for a stego.
Scorer = Callable[[Any, Probabilities | None], float]


class Pairs(ABC):
    """Covers and their stegos. Nothing is read or embedded until it is asked for, and nothing is kept."""

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of covers."""

    @property
    @abstractmethod
    def payload(self) -> float | None:
        """The payload, unless the stegos are premade and it is unknown."""

    @property
    @abstractmethod
    def has_probabilities(self) -> bool:
        """Whether the embedder's change probabilities are known."""

    @abstractmethod
    def cover(self, index: int) -> Any:
        """Return a cover."""

    @abstractmethod
    def pair(self, index: int, draw: int = 0) -> tuple[Any, Any]:
        """Return a cover and a stego. Draw 0 is the stego that every detector gets; other draws are fresh ones.

        Premade stegos are the same in every draw.
        """

    @abstractmethod
    def probabilities(self, image: Any) -> Probabilities:
        """Return P(+1) and P(-1) as a warden would compute them from this cover or stego."""

    @abstractmethod
    def at(self, payload: float) -> Pairs:
        """Return the same covers with stegos of another payload. Premade stegos raise `PairingError`."""


class Training(ABC):
    """What one training may use, apart from its images.

    Attributes
    ----------
    seed : int
        The only source of randomness.
    device : str
        "auto", "cpu" or a PyTorch device.
    folder : Path
        For checkpoints and scratch files. It is this training's alone, it outlives a killed or failed run, and
        it is removed once the weights are stored.
    """

    seed: int
    device: str
    folder: Path

    @abstractmethod
    def log(self, step: int, **metrics: float) -> None:
        """Add points to the learning curves. After a resumption, a step that is logged again replaces the first."""

    @abstractmethod
    def progress(self, done: int, total: int) -> None:
        """Move the progress bar."""

    @abstractmethod
    def shared(self, name: str, train: Callable[[Training], Weights]) -> Weights:
        """Return weights that depend on the training covers and the detector alone, and so serve every cell.

        `train` is called once for all embedders and payloads, with a seed and a folder of its own.
        """


class Duration(NamedTuple):
    """Seconds on this machine: to train one cell, to train what cells share, and to score one image."""

    cell: float
    shared: float = 0.0
    image: float = 0.0


class TrainedDetector(Plugin, ABC):
    """A detector that trains itself on images, such as a neural network. It needs no classifier.

    Attributes
    ----------
    domain : a kind of image, or a tuple of them
        The kinds of image that it reads.
    training_only : tuple of str
        Parameters that `scorer` does not read, such as a file of first weights. A saved model leaves them out.
    """

    domain: ClassVar[Domain | tuple[Domain, ...]]
    training_only: ClassVar[tuple[str, ...]] = ()

    def is_aware(self, has_probabilities: bool) -> bool:
        """Return whether it uses change probabilities, given whether the embedder has any.

        One that says yes where there are none is refused for that embedder.
        """
        return False

    def prepare(self, device: str) -> str:
        """Return the device that it would use. Raise `SettingError` if a library, a file or the device is missing."""
        return "cpu"

    def trial(self) -> Self:
        """Return a detector like this one that trains for a moment only, for `check` to try."""
        return self

    def duration(self, training: Pairs, device: str) -> Duration | None:
        """Estimate the training from a trial of a few seconds, for dry runs and for a warning before a long one."""
        return None

    @abstractmethod
    def train(self, training: Pairs, validation: Pairs, context: Training) -> Weights:
        """Return all that `scorer` needs, as named arrays. Raise `TrainingError` if nothing was learned."""

    @abstractmethod
    def scorer(self, weights: Weights, device: str) -> Scorer:
        """Return the function that scores one image."""
