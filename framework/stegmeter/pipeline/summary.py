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
from stegmeter.pipeline.job import Job
from stegmeter.pipeline.stages import Measures, Payload
from stegmeter.results.metrics import ROC_GRID, detection_metrics, roc
from stegmeter.results.result import CHANGE_MAP, SCORES, CoversRecord, Result
from stegmeter.results.statistics import UNTESTED, Trials, error_rate

_LIBRARIES = ("stegmeter", "numpy", "scipy", "numba", "scikit-learn", "pyjpegio", "pillow")


def summarise(
    job: Job,
    payload: Payload,
    images: Sequence[Measures],
    fits: Sequence[tuple[Array, Measures]],
    change_map: bytes,
) -> Result:
    """Return a cell's result, given the measures of each image, and the scores and figures of each split."""
    scores = np.stack([split for split, _ in fits])
    tested = ~np.isnan(scores[..., 0])
    mistakes = np.where(tested, (scores[..., 0] > 0).astype(int) + (scores[..., 1] <= 0), UNTESTED)
    by_split = [split[mask].T for split, mask in zip(scores, tested, strict=True)]
    metrics = _combined(images) | _combined(figures for _, figures in fits)
    metrics["unchanged_stegos"] = sum(image["unchanged_stegos"] for image in images)
    metrics |= _combined(detection_metrics(*split) for split in by_split)
    metrics |= dict(zip(("P_E", "P_E_low", "P_E_high"), error_rate(Trials.of_distinct(mistakes)), strict=True))

    file = io.BytesIO()
    names = np.array([cover.name for cover in job.cover_sets[-1].files])
    np.savez_compressed(
        file, names=names, cover=scores[..., 0].astype(np.float32), stego=scores[..., 1].astype(np.float32)
    )
    recipe = job.recipe
    return Result(
        key=job.key(payload),
        embedder=recipe.embedder.record,
        detector=recipe.detector.record,
        classifier=recipe.classifier.record,
        payload=payload,
        unit=job.domain.unit,
        scheme=job.coding,
        covers=describe(job.covers),
        test_covers=describe(job.test_covers) if job.test_covers else None,
        splits=job.splits,
        seed=recipe.seed,
        metrics=metrics,
        roc=np.mean([np.interp(ROC_GRID, *roc(*split)) for split in by_split], axis=0).round(4).tolist(),
        packed_mistakes=Result.pack(mistakes),
        versions=_versions(),
        finished=time.time_ns() // 10**6,
        attachments={SCORES: file.getvalue(), CHANGE_MAP: change_map},
    )


def describe(covers: CoverSet) -> CoversRecord:
    """Return what a result remembers of a cover set."""
    survey = covers.shards[0].covers
    steps = {"resized to": survey.preparation.resize, "cropped to": survey.preparation.crop}
    return CoversRecord(
        label=covers.label,
        digest=covers.key,
        files=digest([file.identity for file in covers.files]),
        count=len(covers.files),
        qualities=dict(sorted(Counter(file.quality for file in covers.files).items())),
        sizes=dict(Counter(f"{file.width} x {file.height}" for file in covers.files).most_common(20)),
        preparation=", ".join(f"{step} {side}" for step, side in steps.items() if side),
        demo=isinstance(survey.source, Demo),
        left_out=covers.left_out,
    )


def _combined(rows: Iterable[Measures]) -> Measures:
    """Means of the finite values; for timings medians, which ignore compilation."""
    columns = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            if math.isfinite(value):
                columns[name].append(value)
    return {
        name: (statistics.median if name.startswith("seconds_") else statistics.fmean)(values)
        for name, values in columns.items()
    }


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in _LIBRARIES}
