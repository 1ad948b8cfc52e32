"""The warden that trains itself on images, as a neural network does."""

import io
import json
import math
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.blame import blame
from stegmeter.core.colour import AnyImage
from stegmeter.core.digests import digest, digest_bytes
from stegmeter.core.training import Duration, Scorer, TrainedDetector, Training, Weights
from stegmeter.errors import PairingError, PluginError, TrainingError
from stegmeter.extensions.framework_code import code_digest
from stegmeter.extensions.methods import Method, MethodRecord
from stegmeter.files.atomic import locked
from stegmeter.stegos.pairs import Part, ShardedPairs
from stegmeter.stegos.shards import read_covers
from stegmeter.stegos.sources import Measures, SelectionChannel
from stegmeter.storage.cache import Address, Arrays, Cache, decode, encode
from stegmeter.wardens.base import Appetite, Errands, LearningCurves, Lesson, Trained, Warden
from stegmeter.workers import Workers, progress_bar

# PyTorch, and a batch's activations.
_TRAINING_BYTES = 2e9
_WEIGHTS = "weights"


@dataclass(frozen=True)
class SelfTrainedWarden(Warden):
    """A `TrainedDetector`, and the device that it works on."""

    detectors: tuple[Method]
    device: str
    channel: SelectionChannel | None = None

    usual_splits = 1
    needs_validation = True
    may_take_days = True

    @property
    def detector(self) -> TrainedDetector:
        """This process's instance."""
        detector: TrainedDetector = self.detectors[0].build()
        return detector

    @property
    def record(self) -> MethodRecord:
        return self.detectors[0].record

    @cached_property
    def key(self) -> str:
        # The device changes round-off only, as another BLAS kernel does.
        return digest(self.detectors[0].key, self.channel.key if self.channel else None, code_digest(__name__))

    def against(self, embedder: str, channel: SelectionChannel | None) -> Self:
        is_aware = self.detector.is_aware(channel is not None)
        if is_aware and channel is None:
            raise PairingError(f"{self.record.name} needs change probabilities, and {embedder} has none")
        return replace(self, channel=channel if is_aware else None)

    def require_ready(self) -> None:
        self._real_device()

    @contextmanager
    def trainers(self, workers: Workers) -> Iterator[Workers]:
        if (device := self._real_device()) == "cpu":
            yield workers
            return
        # Two trainings on one GPU would each be slower than in turn, and could run out of memory.
        card = digest(os.environ.get("CUDA_VISIBLE_DEVICES"), device)
        with locked(Path(tempfile.gettempdir(), f"stegmeter-{card}.lock")), workers.alone() as worker:
            yield worker

    def train(self, lesson: Lesson) -> Learned:
        context = _Context(self, lesson, self._training_key(lesson), title=f"{self.record.name}, split {lesson.split}")
        entry = context.stored(lambda context: self.detector.train(lesson.training, lesson.validation, context))
        return Learned(self, _weights(entry), {"seconds_fit": float(entry["seconds"])}, decode(entry["curves"]))

    def errands(self, lesson: Lesson, test: ShardedPairs) -> list[Errands]:
        stored = _StoredWeights(lesson.workspace.models, self._training_key(lesson), self.device, self)
        parts = [*test.parts(), *lesson.validation.parts()]
        return [
            Errands("training", "fit", [partial(self._train_ahead, lesson)]),
            Errands("testing", "shard", [partial(stored.test_ahead, part) for part in parts]),
        ]

    def restore(self, weights: Weights) -> Learned:
        return Learned(self, weights)

    def training_bytes(self, pairs: int, appetite: Appetite) -> float:
        return _TRAINING_BYTES

    def training_time(self, training: ShardedPairs, appetite: Appetite) -> Duration:
        with blame(self.record.name, "a trial of its speed"):
            duration = self.detector.duration(training, self.device)
        return Duration(0.0) if duration is None else duration

    def _training_key(self, lesson: Lesson) -> str:
        return digest(self.key, lesson.training.key, lesson.validation.key, lesson.seed, lesson.split)

    def _train_ahead(self, lesson: Lesson) -> None:
        self.train(lesson)

    def _real_device(self) -> str:
        with blame(self.record.name, f"device {self.device}"):
            return self.detector.prepare(self.device)


@dataclass
class Learned(Trained):
    """The weights that a training ended with."""

    warden: SelfTrainedWarden
    arrays: Weights
    figures: Measures = field(default_factory=dict)
    learning_curves: LearningCurves = field(default_factory=dict)

    def scores(self, images: Sequence[AnyImage]) -> Array:
        return np.array([self._score(image) for image in images])

    def test(self, pairs: ShardedPairs) -> Array:
        parts = [self.test_part(part) for part in pairs.parts()]
        scores = np.concatenate([part["scores"] for part in parts])
        any_changed = any(part["is_changed"].any() for part in parts)
        if any_changed and np.array_equal(scores[:, 0], scores[:, 1]):
            raise TrainingError(
                f"{self.warden.record.name} gives every stego exactly its cover's score, so it does not see the changes"
            )
        return scores

    def test_part(self, part: Part) -> Arrays:
        """Return the `scores` of one shard's pairs, and which of them `is_changed`."""
        address = Address("scores", digest(self._key, part.shard.address.key, part.rows.tolist()))
        return part.shard.cache.load_or_compute(address, partial(self._test_part, part))

    def weights(self) -> Weights:
        return self.arrays

    def witness(self, image: AnyImage) -> Array:
        # Rounding in low precision moves a score near 0 by much of itself, but not by much of this.
        usual_size = 10.0
        return np.array([self._score(image), usual_size])

    @cached_property
    def _key(self) -> str:
        contents = {name: digest_bytes(array.tobytes()) for name, array in self.arrays.items()}
        return digest(self.warden.key, contents)

    def _test_part(self, part: Part) -> Arrays:
        covers, stegos = read_covers(part.shard.covers), part.shard.stegos()
        scores, is_changed = [], []
        for row in part.rows:
            cover, stego = covers[row].image, stegos[row]
            scores.append(self.scores([cover, stego]))
            is_changed.append(not np.array_equal(cover.values, stego.values))
        self.warden.detectors[0].require_unchanged()
        if self.warden.channel:
            self.warden.channel.sending.method.require_unchanged()
        return {"scores": np.array(scores), "is_changed": np.array(is_changed)}

    @cached_property
    def _scorer(self) -> Scorer:
        with blame(self.warden.record.name, "its weights"):
            return self.warden.detector.scorer(self.arrays, self.warden.device)

    def _score(self, image: AnyImage) -> float:
        scorer, channel = self._scorer, self.warden.channel
        probabilities = channel.probabilities(image) if channel else None
        with blame(self.warden.record.name, image.name):
            score = float(scorer(image, probabilities))
            if not math.isfinite(score):
                raise TrainingError(f"its score is {score}")
        return score


@dataclass(frozen=True)
class _StoredWeights:
    """Where a training leaves its weights. Workers read them there, once for all the parts that they test."""

    models: Cache
    key: str
    device: str
    warden: SelfTrainedWarden = field(compare=False)

    def test_ahead(self, part: Part) -> None:
        if learned := self._learned():
            learned.test_part(part)

    @lru_cache(maxsize=1)  # noqa: B019
    def _learned(self) -> Learned | None:
        entry = self.models.load(Address(_WEIGHTS, self.key))
        return None if entry is None else Learned(self.warden, _weights(entry))


class _Context(Training):
    """One training: a cell's own, or one that cells share."""

    def __init__(self, warden: SelfTrainedWarden, lesson: Lesson, key: str, title: str, purpose: str = "fit") -> None:
        self._warden, self._lesson, self._key, self._title = warden, lesson, key, title
        self.seed = lesson.own_seed(purpose)
        self.device = warden.device
        self.folder = lesson.workspace.checkpoints(key)
        self._journal = self.folder / "stegmeter-curves.jsonl"
        self._bar: Any = None

    def stored(self, train: Callable[[Training], Weights]) -> Arrays:
        """Return the entry with this training's weights, having trained if there was none."""
        entry = self._lesson.workspace.models.load_or_compute(Address(_WEIGHTS, self._key), lambda: self._run(train))
        shutil.rmtree(self.folder, ignore_errors=True)
        return entry

    def log(self, step: int, **metrics: float) -> None:
        # Each line is whole before the next begins, so a kill can cut only the last.
        with self._journal.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps([int(step), {name: float(value) for name, value in metrics.items()}]))

    def progress(self, done: int, total: int) -> None:
        if self._bar is None:
            self._bar = progress_bar(self._title, total, "step", done)
        self._bar.total = total
        self._bar.update(done - self._bar.n)

    def shared(self, name: str, train: Callable[[Training], Weights]) -> Weights:
        lesson, detector = self._lesson, self._warden.detectors[0]
        covers = lesson.training.covers_key, lesson.validation.covers_key
        key = digest(name, detector.key, covers, lesson.seed, lesson.split, code_digest(__name__))
        return _weights(_Context(self._warden, lesson, key, f"{detector.name}: {name}", purpose=name).stored(train))

    def _run(self, train: Callable[[Training], Weights]) -> Arrays:
        self.folder.mkdir(parents=True, exist_ok=True)
        start = time.perf_counter()
        try:
            with blame(self._warden.record.name, f"split {self._lesson.split}"):
                packed = _packed(train(self))
        finally:
            if self._bar is not None:
                self._bar.close()
        self._warden.detectors[0].require_unchanged()
        self._lesson.training.shards[0].source.method.require_unchanged()
        return {"weights": packed, "curves": encode(self._curves()), "seconds": np.array(time.perf_counter() - start)}

    def _curves(self) -> LearningCurves:
        points: dict[str, dict[int, float]] = {}
        lines = self._journal.read_text(encoding="utf-8").splitlines() if self._journal.exists() else []
        for step, metrics in (json.loads(line) for line in lines if line.endswith("]")):
            for name, value in metrics.items():
                if math.isfinite(value):
                    points.setdefault(name, {})[step] = value
        return {name: sorted(values.items()) for name, values in points.items()}


def _packed(weights: Weights) -> Array:
    arrays = {name: np.asarray(array) for name, array in weights.items()}
    if objects := [name for name, array in arrays.items() if array.dtype.hasobject]:
        raise PluginError(f"weights must be arrays of numbers, but {objects[0]!r} is not")
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return np.frombuffer(file.getvalue(), np.uint8)


def _weights(entry: Arrays) -> Weights:
    with np.load(io.BytesIO(entry["weights"].tobytes())) as arrays:
        return dict(arrays)
