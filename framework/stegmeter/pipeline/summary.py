"""From a cell's scores and measures to its result."""

import importlib.metadata
import io
import math
import platform
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.digests import digest
from stegmeter.covers.selection import CoverSet
from stegmeter.covers.sources import Demo
from stegmeter.pipeline.cell import Cell
from stegmeter.pipeline.groundwork import Measured, is_changed, is_unseen
from stegmeter.results.metrics import ROC_GRID, detection_metrics, roc
from stegmeter.results.result import CHANGE_MAP, SCORES, CoversRecord, Mismatch, Result
from stegmeter.results.statistics import UNTESTED, Trials, error_rate
from stegmeter.stegos.sources import Measures
from stegmeter.wardens.trial import Outcome

_LIBRARIES = ("stegmeter", "numpy", "scipy", "numba", "scikit-learn", "pyjpegio", "pillow")
_ROC_DECIMALS = 4
_MOST_SIZES = 20


def summarise(
    cell: Cell, measured: Measured, outcomes: Sequence[Outcome], change_map: bytes, groundwork_seconds: float
) -> Result:
    """Return a cell's result, given the measures of each pair and the outcome of each split."""
    design = cell.design
    scores = np.full((len(outcomes), len(design.tested), 2), np.nan)
    for of_split, split, outcome in zip(scores, design.splits, outcomes, strict=True):
        of_split[split.test] = outcome.test_scores
    trials = Trials(_mistakes(scores), design.tested.pictures)
    estimate = error_rate(trials)

    metrics = _stego_metrics(cell, measured) | _split_metrics(outcomes)
    metrics |= {"P_E": estimate.value, "P_E_low": estimate.low, "P_E_high": estimate.high}
    curves = [np.interp(ROC_GRID, *roc(*outcome.test_scores.T)) for outcome in outcomes]
    test_source = cell.test_source
    mismatch = Mismatch(embedder=test_source.record, payload=test_source.payload, scheme=test_source.coding)
    return Result(
        key=cell.key,
        study=cell.settings.study,
        embedder=cell.source.record,
        detector=cell.warden.record,
        classifier=cell.warden.classifier_record,
        payload=cell.source.payload,
        unit=cell.unit,
        scheme=cell.source.coding,
        spread=cell.source.spread if design.covers.settings.colour else None,
        tested_on=None if cell.is_matched else mismatch,
        covers=describe(design.covers),
        test_covers=describe(design.tested) if design.has_test_set else None,
        extra_covers=describe(design.extra) if design.extra else None,
        sizes=design.sizes,
        splits=len(design.splits),
        planned_splits=design.planned_splits,
        seed=cell.settings.seed,
        metrics=metrics,
        roc=np.mean(curves, axis=0).round(_ROC_DECIMALS).tolist(),
        learning_curves=outcomes[0].learning_curves,
        packed_mistakes=Result.pack(trials.mistakes),
        copy_of=_copy_of(trials.pictures),
        versions=_versions(),
        seconds=groundwork_seconds + sum(outcome.seconds for outcome in outcomes),
        finished=round(1000 * time.time()),
        attachments={SCORES: _scores_file(design.tested, scores), CHANGE_MAP: change_map},
    )


def describe(covers: CoverSet) -> CoversRecord:
    """Return what a result remembers of a cover set."""
    settings, steps = covers.settings, []
    if settings.part:
        steps.append("part {:g} to {:g}".format(*settings.part))
    if settings.resize:
        steps.append(f"resized to {settings.resize}")
    if settings.crop:
        steps.append(f"cropped to {settings.crop}")
    return CoversRecord(
        label=covers.label,
        digest=covers.key,
        files=digest([file.identity for file in covers.files]),
        count=len(covers),
        qualities=dict(sorted(Counter(file.quality for file in covers.files).items())),
        sizes=dict(Counter(f"{file.width} x {file.height}" for file in covers.files).most_common(_MOST_SIZES)),
        preparation=", ".join(steps),
        demo=isinstance(covers.survey.source, Demo),
        left_out=dict(covers.left_out),
        colour=settings.colour,
        copies=len(covers) - np.unique(covers.pictures).size,
    )


def _mistakes(scores: Array) -> Array:
    of_covers, of_stegos = scores[..., 0], scores[..., 1]
    mistakes = np.count_nonzero([of_covers > 0, of_stegos <= 0], axis=0)
    return np.where(np.isnan(of_covers), UNTESTED, mistakes)


def _copy_of(pictures: Array) -> dict[int, int]:
    """For each cover that is a copy, the first cover that shows its picture."""
    first_covers = np.unique(pictures, return_index=True)[1][pictures]
    return {cover: first for cover, first in enumerate(first_covers.tolist()) if first != cover}


def _stego_metrics(cell: Cell, measured: Measured) -> Measures:
    # Under mismatch the figures are those of the stegos that were tested.
    shards = cell.shards if cell.is_matched else cell.test_pairs.shards
    pairs = [pair for shard in shards for pair in measured[shard]]
    metrics = _combined(pairs)
    metrics.pop("differing_features", None)
    metrics["unchanged_stegos"] = len(pairs) - sum(map(is_changed, pairs))
    if unseen := sum(map(is_unseen, pairs)):
        metrics["unseen_stegos"] = unseen
    return metrics


def _split_metrics(outcomes: Sequence[Outcome]) -> Measures:
    rows = []
    for outcome in outcomes:
        row = outcome.figures | detection_metrics(*outcome.test_scores.T)
        if outcome.validation_scores.size:
            row["validation_P_E"] = detection_metrics(*outcome.validation_scores.T)["P_E"]
        rows.append(row)
    return _combined(rows)


def _combined(rows: Iterable[Measures]) -> Measures:
    """Means of the finite values; for timings medians, which ignore compilation."""
    columns = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            if math.isfinite(value):
                columns[name].append(value)
    return {
        name: statistics.median(values) if name.startswith("seconds_") else statistics.fmean(values)
        for name, values in columns.items()
    }


def _scores_file(covers: CoverSet, scores: Array) -> bytes:
    file = io.BytesIO()
    names, narrow = np.array([cover.name for cover in covers.files]), scores.astype(np.float32)
    np.savez_compressed(file, names=names, cover=narrow[..., 0], stego=narrow[..., 1])
    return file.getvalue()


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in _LIBRARIES}
