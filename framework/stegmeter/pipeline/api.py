"""The whole pipeline as Python calls, with neither Hydra nor MLflow."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, NotRequired, TypedDict, Unpack, overload

from stegmeter.core.detectors import FeatureDetector
from stegmeter.core.embedders import Embedder
from stegmeter.core.spread import Spread
from stegmeter.core.training import TrainedDetector
from stegmeter.core.units import Unit
from stegmeter.errors import SettingError
from stegmeter.extensions.premade import Premade
from stegmeter.extensions.registry import Classifier
from stegmeter.files.paths import user_path
from stegmeter.pipeline.cast import ROLES, Cast
from stegmeter.pipeline.cell import Job
from stegmeter.pipeline.estimate import get_ready
from stegmeter.pipeline.planner import Planner
from stegmeter.pipeline.run import Failure, run_job
from stegmeter.pipeline.settings import COVER_KEYS, Settings
from stegmeter.pipeline.training import train_model
from stegmeter.results.outbox import Outbox
from stegmeter.results.result import Result
from stegmeter.wardens import model_folder
from stegmeter.wardens.model import Model
from stegmeter.workers import Workers

Location = str | os.PathLike[str]
Covers = Location | Mapping[str, Any]
EmbedderChoice = str | Embedder | Premade | type[Embedder]
DetectorChoice = str | FeatureDetector | TrainedDetector | type[FeatureDetector | TrainedDetector]


class Options(TypedDict):
    """The keys of ``stegmeter run``, as keyword arguments. None leaves one at its default."""

    embedder: EmbedderChoice
    detector: DetectorChoice
    classifier: NotRequired[str | Classifier | type[Classifier] | None]
    test_embedder: NotRequired[EmbedderChoice | None]
    test_payload: NotRequired[float | None]
    payload_unit: NotRequired[Unit | None]
    spread: NotRequired[Spread | None]
    height: NotRequired[int | None]
    covers: NotRequired[Covers | None]
    test_covers: NotRequired[Covers | None]
    extra_covers: NotRequired[Covers | None]
    splits: NotRequired[int | None]
    test_size: NotRequired[int | float | None]
    validation_size: NotRequired[int | float | None]
    seed: NotRequired[int]
    study: NotRequired[str]
    device: NotRequired[str]
    workers: NotRequired[int | None]
    workspace: NotRequired[Location | None]
    cache_gb: NotRequired[float]


@overload
def evaluate(*, payload: Sequence[float], **options: Unpack[Options]) -> list[Result]: ...
@overload
def evaluate(*, payload: float | None = None, **options: Unpack[Options]) -> Result: ...
def evaluate(*, payload: float | Sequence[float] | None = None, **options: Unpack[Options]) -> Result | list[Result]:
    """Measure P_E. The keys, their defaults and the numbers are those of ``stegmeter run``.

    Parameters
    ----------
    embedder, detector, classifier, test_embedder : name, class or instance
        The classifier's default is the detector's usual one.
    payload : float or sequence
        The default is 0.4. A sequence gives a list of results.
    covers, test_covers, extra_covers : path or mapping
        A folder or zip archive, or the ``covers`` keys, such as ``{"path": ..., "quality": 95}``. The default
        is the demo set.
    height : int, optional
        Code real messages with a trellis of this constraint height.
    workspace : path, optional
        Keeps the cache for later calls, and the results for ``stegmeter report``. By default nothing is kept.
    splits, seed, workers, test_size, validation_size, test_payload, payload_unit, spread, study, device, cache_gb
        As in docs/running.md.

    Examples
    --------
    >>> evaluate(embedder="uerd", detector="dctr", covers="BOSSbase", payload=0.4).p_e  # doctest: +SKIP
    0.2823
    """
    results = []
    with _planned({"payload": payload, **options}) as call:
        get_ready([call.job], call.workers)
        for outcome in run_job(call.job, call.workers):
            if isinstance(outcome, Failure):
                raise outcome.error
            call.outbox.put(outcome)
            results.append(outcome)
    return results if hasattr(payload, "__iter__") else results[0]


def train(
    *,
    payload: float | None = None,
    output: Location | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Model:
    """Train a detector on one split, measure its error, and return it. The keys are those of `evaluate`.

    Parameters
    ----------
    output : path, optional
        A folder to save it in. One that holds a model already needs `overwrite`.
    """
    splits = options.get("splits")
    if output is not None:
        model_folder.require_room(user_path(output), overwrite=overwrite)
    with _planned({"payload": payload, **options, "splits": 1 if splits is None else splits}) as call:
        model, result = train_model(call.job, call.workers)
        call.outbox.put(result)
    if output is not None:
        model.save(output, overwrite=overwrite)
    return model


class _Call(NamedTuple):
    job: Job
    workers: Workers
    outbox: Outbox


@contextmanager
def _planned(options: dict[str, Any]) -> Iterator[_Call]:
    given = {key: value for key, value in options.items() if value is not None}
    for role in "embedder", "detector":
        if role not in given:
            raise SettingError(f"{role} must be given")
    cast = Cast(**{role: given.pop(role, None) for role in ROLES})
    for key in given.keys() & COVER_KEYS:
        if not isinstance(given[key], Mapping):
            given[key] = {"path": given[key]}
    with tempfile.TemporaryDirectory(prefix="stegmeter-", ignore_cleanup_errors=True) as scratch:
        settings = Settings.checked(**{"workspace": scratch} | given)
        workers = Workers(settings.workers)
        yield _Call(Planner().plan(cast, settings, workers), workers, Outbox(settings.workspace))
