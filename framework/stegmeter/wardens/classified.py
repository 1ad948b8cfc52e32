"""The warden that extracts features, and fits a classifier to them."""

import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from numbers import Real
from typing import Any, Self

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.blame import blame
from stegmeter.core.classification import classify, train
from stegmeter.core.colour import AnyImage
from stegmeter.core.detectors import AwareDetector
from stegmeter.core.digests import digest
from stegmeter.core.extraction import require_length
from stegmeter.core.feature_blocks import FeatureBlocks
from stegmeter.core.training import Duration, Weights
from stegmeter.errors import PairingError, SettingError
from stegmeter.extensions.framework_code import code_digest
from stegmeter.extensions.methods import Method, MethodRecord
from stegmeter.stegos.pairs import ShardedPairs
from stegmeter.stegos.shards import Shard
from stegmeter.stegos.sources import Measures, SelectionChannel
from stegmeter.wardens import estimators
from stegmeter.wardens.base import Appetite, LearningCurves, Lesson, Trained, Warden
from stegmeter.wardens.features import CoverFeatures, Extractor, FeatureSet, StegoFeatures, extract_together

UNION = "+"
FEATURE_BYTES = 4

# The training matrix, the classifier's working copy of it, and its own arrays.
_COPIES_IN_A_FIT = 2.4
_FRUGAL_CLASSIFIER = "ridge"
# The share of a plain matrix product's speed that a fit reaches, and what the smallest fit takes.
_FIT_EFFICIENCY = 0.7
_FIT_OVERHEAD_SECONDS = 0.1


@dataclass(frozen=True)
class FeatureWarden(Warden):
    """One feature set, or the union of several, and a classifier."""

    detectors: tuple[Method, ...]
    classifier: Method
    channel: SelectionChannel | None = None

    usual_splits = 10
    needs_validation = False
    may_take_days = False

    @cached_property
    def extractors(self) -> list[Extractor]:
        """One for each feature set. Each is cached apart, so a union reuses what its parts computed."""
        return [Extractor(detector, self.channel if _is_aware(detector) else None) for detector in self.detectors]

    @cached_property
    def record(self) -> MethodRecord:
        records = [detector.record for detector in self.detectors]
        if len(records) == 1:
            return records[0]
        return MethodRecord(
            name=UNION.join(record.name for record in records),
            parameters={f"{part.name}.{key}": value for part in records for key, value in part.parameters.items()},
            changed={f"{part.name}.{key}": value for part in records for key, value in part.changed.items()},
            code=digest([record.code for record in records]),
            inputs=digest([record.inputs for record in records]),
            citation="; ".join(dict.fromkeys(record.citation for record in records if record.citation)),
        )

    @property
    def methods(self) -> list[Method]:
        return [*self.detectors, self.classifier]

    @property
    def classifier_record(self) -> MethodRecord:
        return self.classifier.record

    @cached_property
    def key(self) -> str:
        return digest([extractor.key for extractor in self.extractors], self.classifier.key, code_digest(__name__))

    def against(self, embedder: str, channel: SelectionChannel | None) -> Self:
        aware = [detector.name for detector in self.detectors if _is_aware(detector)]
        if aware and channel is None:
            raise PairingError(f"{aware[0]} needs change probabilities, and {embedder} has none")
        return replace(self, channel=channel if aware else None)

    def train(self, lesson: Lesson) -> Fitted:
        blocks = self._blocks(lesson)
        start = time.perf_counter()
        with blame(self.classifier.name, f"split {lesson.split}"):
            estimator = train(self.classifier.build(), blocks, lesson.own_seed())
            summary = getattr(estimator, "summary_", {})
            figures = {str(name): float(value) for name, value in summary.items() if isinstance(value, Real)}
        figures["seconds_fit"] = time.perf_counter() - start
        self.classifier.require_unchanged()
        return Fitted(self, estimator, blocks.shape[1], figures)

    def restore(self, weights: Weights) -> Fitted:
        estimator = estimators.from_arrays(weights, type(self.classifier.build()))
        return Fitted(self, estimator, int(weights["features"]))

    def require_savable(self) -> None:
        estimators.require_savable(self.classifier.build(), self.classifier.name)

    def feature_sets(self, shard: Shard) -> list[FeatureSet]:
        return [kind(extractor, shard) for kind in (CoverFeatures, StegoFeatures) for extractor in self.extractors]

    def measures(self, shard: Shard) -> list[Measures]:
        entries = extract_together([StegoFeatures(extractor, shard) for extractor in self.extractors])
        seconds = np.sum([entry["seconds"] for entry in entries], axis=0)
        rows = self.rows(shard, np.arange(len(shard)))
        differences = np.count_nonzero(rows[0::2] != rows[1::2], axis=1)
        return [
            {"seconds_features": image_seconds, "differing_features": count}
            for image_seconds, count in zip(seconds.tolist(), differences.tolist(), strict=True)
        ]

    def appetite(self, image: AnyImage) -> Appetite:
        start = time.perf_counter()
        return Appetite(self.features(image).size, time.perf_counter() - start)

    def training_bytes(self, pairs: int, appetite: Appetite) -> float:
        stated = self._stated_bytes(pairs, appetite.features)
        return _COPIES_IN_A_FIT * _matrix_bytes(pairs, appetite.features) if stated is None else stated

    def require_memory(self, pairs: int, appetite: Appetite, limit: float) -> None:
        def least_bytes(count: int) -> float:
            stated = self._stated_bytes(count, appetite.features)
            return _matrix_bytes(count, appetite.features) if stated is None else stated

        if least_bytes(pairs) <= limit:
            return
        fitting = bisect_right(range(1, pairs), limit, key=least_bytes)
        remedies = [f"{fitting:,} training pairs (see covers.limit)"] if fitting else []
        if self.classifier.name != _FRUGAL_CLASSIFIER:
            remedies.append(f"classifier={_FRUGAL_CLASSIFIER}, which keeps its features on disk")
        raise SettingError(
            f"{self.classifier.name} needs {least_bytes(pairs) / 1e9:.3g} GB of memory for {pairs:,} pairs of "
            f"{appetite.features:,} features, and a fit can have {max(limit, 0) / 1e9:.3g} GB here. "
            f"What would fit: {', or '.join(remedies or ['fewer features'])}"
        )

    def training_time(self, training: ShardedPairs, appetite: Appetite) -> Duration:
        operations = getattr(self.classifier.build(), "operations", _gram_matrix_operations)
        seconds = operations(len(training), appetite.features) / (_FIT_EFFICIENCY * _operations_per_second())
        return Duration(seconds + _FIT_OVERHEAD_SECONDS)

    def features(self, image: AnyImage) -> Array:
        """Return the features of any image."""
        return np.concatenate([extractor.features(image) for extractor in self.extractors])

    def rows(self, shard: Shard, chosen: Array) -> Array:
        """Return the cached features of some of a shard's pairs: a cover's row, then its stego's."""
        matrices = [entry["features"] for entry in extract_together(self.feature_sets(shard))]
        of_covers, of_stegos = matrices[: len(self.extractors)], matrices[len(self.extractors) :]
        rows = np.empty((2 * chosen.size, sum(matrix.shape[1] for matrix in of_covers)), np.float32)
        start = 0
        for detector, covers, stegos in zip(self.detectors, of_covers, of_stegos, strict=True):
            require_length(detector.name, stegos.shape[1], covers.shape[1], f"the stego of {_first_name(shard)}")
            end = start + covers.shape[1]
            rows[0::2, start:end] = covers[chosen]
            rows[1::2, start:end] = stegos[chosen]
            start = end
        return rows

    def each_shard(self, pairs: ShardedPairs, length: int) -> Iterator[Array]:
        """Yield the `rows` of some pairs, shard by shard. All must have this length."""
        for shard, chosen in pairs.parts():
            rows = self.rows(shard, chosen)
            require_length(self.record.name, rows.shape[1], length, _first_name(shard))
            yield rows

    def _blocks(self, lesson: Lesson) -> FeatureBlocks:
        pairs = lesson.training
        length = self.rows(*next(pairs.parts())).shape[1]
        return FeatureBlocks((2 * len(pairs), length), partial(self.each_shard, pairs, length), lesson.workspace.path)

    def _stated_bytes(self, pairs: int, features: int) -> float | None:
        classifier = self.classifier.build()
        return float(classifier.memory(pairs, features)) if hasattr(classifier, "memory") else None


@dataclass
class Fitted(Trained):
    """A classifier that was fitted to this many features."""

    warden: FeatureWarden
    estimator: Any
    length: int
    figures: Measures = field(default_factory=dict)
    learning_curves: LearningCurves = field(default_factory=dict)

    def scores(self, images: Sequence[AnyImage]) -> Array:
        rows = [self.warden.features(image) for image in images]
        for image, row in zip(images, rows, strict=True):
            require_length(self.warden.record.name, row.size, self.length, image.name)
        return self._classify(np.stack(rows), images[0].name)

    def test(self, pairs: ShardedPairs) -> Array:
        scores = [self._classify(rows, "the test covers") for rows in self.warden.each_shard(pairs, self.length)]
        return np.concatenate(scores).reshape(-1, 2)

    def weights(self) -> Weights:
        return {"features": np.array(self.length), **estimators.to_arrays(self.estimator)}

    def witness(self, image: AnyImage) -> Array:
        return self.warden.features(image)

    def _classify(self, rows: Array, subject: str) -> Array:
        with blame(self.warden.classifier.name, subject):
            return classify(self.estimator, rows)


def _matrix_bytes(pairs: int, features: int) -> int:
    return FEATURE_BYTES * 2 * pairs * features


def _is_aware(detector: Method) -> bool:
    return isinstance(detector.build(), AwareDetector)


def _first_name(shard: Shard) -> str:
    return shard.covers.files[0].name


def _gram_matrix_operations(pairs: int, features: int) -> float:
    """What a classifier is taken to cost if it gives no figure of its own."""
    return 2.0 * (2 * pairs) ** 2 * features


@cache
def _operations_per_second(side: int = 1500) -> float:
    matrix = np.ones((side, side), np.float32)
    start = time.perf_counter()
    np.matmul(matrix, matrix.copy())
    return 2 * side**3 / (time.perf_counter() - start)
