"""What the pipeline knows of a detector: a warden is trained on pairs, and then gives scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

from stegmeter.core.arrays import Array
from stegmeter.core.colour import AnyImage
from stegmeter.core.digests import generator
from stegmeter.core.training import Duration, Weights
from stegmeter.extensions.methods import Method, MethodRecord
from stegmeter.stegos.pairs import ShardedPairs
from stegmeter.stegos.shards import Shard
from stegmeter.stegos.sources import Measures, SelectionChannel
from stegmeter.storage.workspace import Workspace
from stegmeter.wardens.features import FeatureSet
from stegmeter.workers import Workers

LearningCurves = dict[str, list[tuple[int, float]]]

_SEEDS = 2**31


@dataclass(frozen=True, eq=False)
class Lesson:
    """What one split gives a warden to learn from. `seed` is the master seed."""

    training: ShardedPairs
    validation: ShardedPairs
    seed: int
    split: int
    workspace: Workspace

    def own_seed(self, purpose: str = "fit") -> int:
        """Return the seed of one training. It is the same in every cell."""
        return int(generator(purpose, self.seed, self.split).integers(_SEEDS))


class Appetite(NamedTuple):
    """What a warden takes for each image before it trains: features to cache, and the seconds for them."""

    features: int = 0
    seconds: float = 0.0


class Errands(NamedTuple):
    """Independent pieces of work, which leave their outputs in the workspace. A progress bar counts them in `unit`."""

    name: str
    unit: str
    tasks: Sequence[Callable[[], None]]


class Trained(ABC):
    """A warden after its training.

    Attributes
    ----------
    figures : dict
        What a run logs about the training.
    learning_curves : dict
        Figures step by step.
    """

    figures: Measures
    learning_curves: LearningCurves

    @abstractmethod
    def scores(self, images: Sequence[AnyImage]) -> Array:
        """Return a score for each image, above 0 for a stego."""

    @abstractmethod
    def test(self, pairs: ShardedPairs) -> Array:
        """Return the scores ``(pairs, 2)`` of the covers and their stegos."""

    @abstractmethod
    def weights(self) -> Weights:
        """Return what `Warden.restore` needs."""

    @abstractmethod
    def witness(self, image: AnyImage) -> Array:
        """Return numbers that show whether the plugins still compute what they did in training."""


class Warden(ABC):
    """A kind of detector.

    Attributes
    ----------
    usual_splits : int
        How many splits it trains on unless it is told.
    needs_validation : bool
        Whether it takes validation covers unasked.
    may_take_days : bool
        Whether a run should time it first.
    """

    usual_splits: ClassVar[int]
    needs_validation: ClassVar[bool]
    may_take_days: ClassVar[bool]

    detectors: tuple[Method, ...]
    channel: SelectionChannel | None

    @property
    @abstractmethod
    def record(self) -> MethodRecord:
        """The detector as a result remembers it."""

    @property
    def methods(self) -> list[Method]:
        """Its plugins."""
        return list(self.detectors)

    @property
    def classifier_record(self) -> MethodRecord | None:
        """The classifier, if it has one."""
        return None

    @property
    @abstractmethod
    def key(self) -> str:
        """Identifies its scores, given the pairs and the seed."""

    @abstractmethod
    def against(self, embedder: str, channel: SelectionChannel | None) -> Self:
        """Return it as it would be trained for an embedder. An aware one keeps the channel, or refuses."""

    @abstractmethod
    def train(self, lesson: Lesson) -> Trained:
        """Train on one split."""

    @abstractmethod
    def restore(self, weights: Weights) -> Trained:
        """Return it as it was after a training."""

    def require_ready(self) -> None:  # noqa: B027
        """Refuse, before any work, if something that training needs is missing."""

    def require_savable(self) -> None:  # noqa: B027
        """Refuse, before any work, if its training could not be saved."""

    def require_memory(self, pairs: int, appetite: Appetite, limit: float) -> None:  # noqa: B027
        """Refuse, before any work, if a training certainly needs more than `limit` bytes."""

    def trainers(self, workers: Workers) -> AbstractContextManager[Workers]:
        """Return the workers that may train at once, holding whatever they must not share with other jobs."""
        return nullcontext(workers)

    def errands(self, lesson: Lesson, test: ShardedPairs) -> list[Errands]:
        """Return the parts of a slow trial that workers should share beforehand, round by round."""
        return []

    def feature_sets(self, shard: Shard) -> list[FeatureSet]:
        """Return what workers should compute for a shard before any training."""
        return []

    def measures(self, shard: Shard) -> list[Measures]:
        """Return its figures about each pair of a shard, once `feature_sets` are computed."""
        return [{} for _ in range(len(shard))]

    def appetite(self, image: AnyImage) -> Appetite:
        """Try it on one image."""
        return Appetite()

    @abstractmethod
    def training_bytes(self, pairs: int, appetite: Appetite) -> float:
        """Estimate the memory that one training takes."""

    @abstractmethod
    def training_time(self, training: ShardedPairs, appetite: Appetite) -> Duration:
        """Estimate the seconds that one training takes."""
