"""Logging results: one run per cell, under one run per curve. Logging a result twice changes nothing."""

import json
import re
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from mlflow.entities import Metric, Param, Run, RunTag

from stegmeter.core.digests import digest
from stegmeter.results.outbox import Outbox
from stegmeter.results.result import FORMAT, OLDER, RECORD, Result
from stegmeter.tracking.store import FORMAT_TAG, KEY, KIND, REQUESTED, Store

# MLflow's steps are integers.
STEPS_PER_BIT = 1000

_PARENT = "mlflow.parentRunId"
_MAX_PARAM_LENGTH = 6000


def drain(store: Store, outbox: Outbox, illustrate: Callable[[Result], Mapping[str, bytes]]) -> int:
    """Log the results that wait, each with the figures that `illustrate` draws. Return how many."""
    if not outbox.keys():
        return 0
    count = 0
    with store.writing(), store.errors():
        for result in outbox:
            _log(store, result, illustrate(result))
            outbox.remove(result.key)
            count += 1
    return count


def mark_requested(store: Store, runs: Collection[Run]) -> None:
    """Note that these cells were asked for again, so that undoing an edit makes them the newest."""
    with store.writing(), store.errors():
        for run in runs:
            store.client.set_tag(run.info.run_id, REQUESTED, _now())
        for run_id in _curves(runs):
            _make_current(store, store.client.get_run(run_id))


def attach_to_curves(store: Store, cells: Iterable[Run], files: Mapping[str, bytes]) -> None:
    """Add files to the curves that these cells lie on."""
    with store.writing(), store.errors():
        for run_id in _curves(cells):
            _upload(store, run_id, files)


def curves_hold(store: Store, cells: Iterable[Run], name: str) -> bool:
    """Return whether all the curves that these cells lie on have a file."""
    with store.errors():
        return all(name in {file.path for file in store.client.list_artifacts(curve)} for curve in _curves(cells))


def _curves(cells: Iterable[Run]) -> set[str]:
    return {run.data.tags[_PARENT] for run in cells}


def _log(store: Store, result: Result, figures: Mapping[str, bytes]) -> None:
    client, params = store.client, _params(result)
    name = _curve_name(result)
    versions = [(method.code, method.inputs, method.parameters) for method in result.methods.values()]
    curve = _find_or_create(store, "curve", f"{result.curve}-{digest(versions)}", name, {})
    _make_current(store, curve)
    payload = "unknown payload" if result.payload is None else f"{result.payload:g} {result.unit}"
    cell = _find_or_create(store, "cell", result.key, f"{payload}: {name}", {_PARENT: curve.info.run_id})
    if not curve.data.params:
        client.log_batch(curve.info.run_id, params=[Param(key, value) for key, value in params.items()])
    client.set_terminated(curve.info.run_id)
    if cell.info.status == "FINISHED":
        return

    # With the first attempt's timestamp, MLflow drops the points that a killed attempt logged already.
    step, when = round((result.payload or 0) * STEPS_PER_BIT), cell.info.start_time
    client.log_batch(curve.info.run_id, [Metric("P_E", result.p_e, when, step)])
    params["payload"] = "unknown" if result.payload is None else f"{result.payload:g}"
    if not cell.data.params:
        client.log_batch(cell.info.run_id, params=[Param(key, value) for key, value in params.items()])
    client.log_batch(
        cell.info.run_id,
        [Metric(_legal_key(key), value, when, step) for key, value in result.metrics.items()],
        tags=[RunTag(f"version.{library}", version) for library, version in result.versions.items()],
    )
    _upload(store, cell.info.run_id, {RECORD: result.to_json(), **result.attachments, **figures})
    client.set_terminated(cell.info.run_id)


def _make_current(store: Store, curve: Run) -> None:
    """Tell a curve on the chart from those that other versions of its plugins made."""
    for run in store.runs("curve", curve.data.tags[KEY].partition("-")[0]):
        name = run.info.run_name.removesuffix(OLDER) + OLDER * (run.info.run_id != curve.info.run_id)
        if name != run.info.run_name:
            store.client.update_run(run.info.run_id, name=name)


def _find_or_create(store: Store, kind: str, key: str, name: str, tags: dict[str, str]) -> Run:
    if found := store.runs(kind, key):
        return found[0]
    tags = tags | {KIND: kind, KEY: key, FORMAT_TAG: str(FORMAT), REQUESTED: str(_now())}
    return store.client.create_run(store.experiment, tags=tags, run_name=_text(name)[:230])


def _curve_name(result: Result) -> str:
    covers = " to ".join(
        covers.label + (f" q{covers.quality}" if covers.quality.isdigit() else "") for covers in result.cover_sets
    )
    coding = f" {result.coding}" if result.coding.startswith("stc") else ""
    methods = f"{result.embedder.label}{coding} / {result.detector.label}"
    if result.classifier:
        methods += f" / {result.classifier.label}"
    return f"{methods} on {covers} (n={result.covers.count}, {result.splits} splits, seed {result.seed})"


def _params(result: Result) -> dict[str, str]:
    """Named as the config's keys are."""
    params: dict[str, object] = {
        "coding": result.coding,
        "unit": result.unit,
        "splits": result.splits,
        "seed": result.seed,
    }
    for kind, method in result.methods.items():
        params |= {kind: method.name} | {f"{kind}.{name}": value for name, value in method.parameters.items()}
    for key, covers in zip(("covers", "test_covers"), result.cover_sets, strict=False):
        facts = {
            "label": covers.label,
            "quality": covers.quality,
            "count": covers.count,
            "digest": covers.digest,
        }
        params |= {f"{key}.{fact}": value for fact, value in (facts | {"left_out": len(covers.left_out)}).items()}
    return {
        _legal_key(key): _text(value if isinstance(value, str) else json.dumps(value))[:_MAX_PARAM_LENGTH]
        for key, value in params.items()
    }


def _upload(store: Store, run_id: str, files: Mapping[str, bytes]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        store.client.log_artifacts(run_id, folder)


def _legal_key(key: str) -> str:
    return re.sub(r"[^\w.\- ]", "_", key)[:250]


def _text(text: str) -> str:
    """A database takes no name that is not valid Unicode."""
    return text.encode(errors="replace").decode()


def _now() -> int:
    return time.time_ns() // 10**6
