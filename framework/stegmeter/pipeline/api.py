"""The whole pipeline as one Python call, with neither Hydra nor MLflow."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any, overload

from stegmeter.extensions.methods import Method
from stegmeter.extensions.registry import Kind
from stegmeter.files.paths import user_path
from stegmeter.pipeline.job import Planner
from stegmeter.pipeline.run import Failure, run_job
from stegmeter.pipeline.settings import Settings
from stegmeter.results.result import Result
from stegmeter.workers import expect_code

Covers = str | os.PathLike[str] | Mapping[str, Any] | None


@overload
def evaluate(*, payload: Sequence[float], **options: Any) -> list[Result]: ...
@overload
def evaluate(*, payload: float | None = None, **options: Any) -> Result: ...
def evaluate(  # type: ignore[misc]
    *,
    embedder: Any,
    detector: Any,
    covers: Covers = None,
    payload: float | Sequence[float] | None = None,
    classifier: Any = None,
    test_covers: Covers = None,
    splits: int = 10,
    seed: int = 0,
    height: int | None = None,
    workers: int | None = None,
    workspace: str | os.PathLike[str] | None = None,
) -> Result | list[Result]:
    """Measure P_E, with the same numbers as ``stegmeter run``.

    Parameters
    ----------
    embedder, detector, classifier : name or instance
        The classifier's default is the detector's usual one.
    covers, test_covers : path or mapping
        A folder or zip archive, or the ``covers`` keys, such as ``{"path": ..., "quality": 95}``. The default
        is the demo set.
    payload : float or sequence
        The default is 0.4. A sequence gives a list of results.
    splits, seed, workers : int
        Half splits by cover; the master seed; processes, by default one per usable core.
    height : int, optional
        Code real messages with a trellis of this constraint height.
    workspace : path, optional
        Keeps the cache for later calls. By default nothing is kept.
    """
    sender, warden = _method("embedder", embedder), _method("detector", detector)
    learner = _method("classifier", warden.build().classifier if classifier is None else classifier)
    expect_code({method.name: method.record.code for method in (sender, warden, learner)})
    with tempfile.TemporaryDirectory(prefix="stegmeter-", ignore_cleanup_errors=True) as scratch:
        settings = Settings.checked(
            payload=payload,
            covers=_covers(covers),
            test_covers=test_covers and _covers(test_covers),
            splits=splits,
            seed=seed,
            height=height,
            workers=workers,
            workspace=user_path(workspace or scratch),
        )
        job = Planner().plan(sender, warden, learner, settings)
        results = []
        for outcome in run_job(job, job.payloads):
            if isinstance(outcome, Failure):
                raise outcome.error
            results.append(outcome)
    return results if hasattr(payload, "__iter__") else results[0]


def _method(kind: Kind, choice: Any) -> Method:
    if isinstance(choice, str):
        return Method.named(kind, choice, {})
    return Method.of(choice() if isinstance(choice, type) else choice)


def _covers(covers: Covers) -> Mapping[str, Any]:
    return covers if isinstance(covers, Mapping) else {"path": covers}
