"""One result as one MLflow run. Each step can be repeated, so a killed attempt is completed by the next."""

import json
from collections.abc import Mapping

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, Run

from stegmeter.core.digests import digest_bytes
from stegmeter.report.cells import Cell, label_cells, payload_text
from stegmeter.results.outbox import covers_by_key
from stegmeter.results.result import FORMAT, RECORD, CoversRecord, Result
from stegmeter.tracking import tags
from stegmeter.tracking.store import Store

_MAX_PARAM_LENGTH = 6000
# The table prints a dataset's digest beside its name.
_SHOWN_DIGITS = 8
_PURPOSES = {"covers": "covers", "test_covers": "test", "extra_covers": "training only"}


def content(result: Result) -> str:
    """Identify a result's record."""
    return digest_bytes(result.to_json())


def cell_name(cell: Cell) -> str:
    """Name a cell's run."""
    return tags.storable(f"{cell.embedder} / {cell.detector} at {payload_text(cell.result.payload)}")


def result_name(result: Result) -> str:
    """Name a result without regard to the others."""
    return cell_name(label_cells([result])[0])


def start_cell(store: Store, result: Result, more_tags: Mapping[str, str]) -> Run:
    """Create a result's run, which counts for nothing until it is completed."""
    versions = {f"version.{library}": version for library, version in result.versions.items()}
    own = {tags.KEY: result.key, tags.CONTENT: content(result), tags.VIEW: tags.NO_VIEW}
    start = result.finished - _duration(result)
    return store.start_run(tags.CELL, result_name(result), {**more_tags, **versions, **own}, start)


def complete_cell(store: Store, run: Run, result: Result, files: Mapping[str, bytes]) -> None:
    """Log everything about a result."""
    store.client.log_batch(run.info.run_id, _metrics(result), _params(result))
    store.artifacts.write(run, {**files, RECORD: result.to_json()})
    _close(store, run, result)


def migrate_cell(store: Store, run: Run, result: Result) -> None:
    """Give a run of format 1, which was nested under its curve, what the views need. It keeps its id and its files."""
    _close(store, run, result)
    if tags.PARENT in run.data.tags:
        store.client.delete_tag(run.info.run_id, tags.PARENT)
    store.set_tags(run, {tags.FORMAT_TAG: str(FORMAT)})


def _close(store: Store, run: Run, result: Result) -> None:
    datasets = [
        DatasetInput(_dataset(covers), [InputTag("mlflow.data.context", _PURPOSES[role])])
        for role, covers in covers_by_key(result).items()
    ]
    store.client.log_inputs(run.info.run_id, datasets)
    store.client.set_terminated(run.info.run_id, end_time=run.info.start_time + _duration(result))


def _duration(result: Result) -> int:
    return round(1000 * result.seconds)


def _dataset(covers: CoversRecord) -> Dataset:
    name = covers.label + (f" q{covers.quality}" if covers.quality.isdigit() else "")
    profile = {"count": covers.count, "qualities": covers.qualities, "sizes": covers.sizes}
    source = json.dumps({"digest": covers.digest, "files": covers.files})
    return Dataset(tags.storable(name), covers.digest[:_SHOWN_DIGITS], "covers", source, profile=json.dumps(profile))


def _metrics(result: Result) -> list[Metric]:
    """With a fixed timestamp, MLflow drops the points that a killed attempt logged already."""
    when = result.finished
    values = zip(tags.legal_keys(result.metrics), result.metrics.values(), strict=True)
    metrics = [Metric(key, value, when, 0) for key, value in values]
    for key, points in zip(tags.legal_keys(result.learning_curves), result.learning_curves.values(), strict=True):
        metrics += [Metric(f"training/{key}", value, when, step) for step, value in points]
    return metrics


def _params(result: Result) -> list[Param]:
    """Named as the config's keys are."""
    params: dict[str, object] = {
        "payload": payload_text(result.payload),
        "unit": result.unit,
        "coding": result.coding,
        "splits": result.splits,
        "seed": result.seed,
    }
    if result.spread:
        params["spread"] = result.spread
    if result.tested_on:
        params["test_payload"] = payload_text(result.tested_on.payload)
    if result.sizes:
        params |= {f"{purpose}_size": count for purpose, count in result.sizes.model_dump().items()}
    for kind, method in result.methods.items():
        params[kind] = method.name
        params |= {f"{kind}.{name}": value for name, value in method.parameters.items()}
    for role, covers in covers_by_key(result).items():
        params[f"{role}.label"] = covers.label
        params[f"{role}.quality"] = covers.quality
        params[f"{role}.count"] = covers.count
        params[f"{role}.digest"] = covers.digest
        params[f"{role}.left_out"] = len(covers.left_out)
    texts = [value if isinstance(value, str) else json.dumps(value) for value in params.values()]
    keys = tags.legal_keys(params)
    return [Param(key, tags.storable(text, _MAX_PARAM_LENGTH)) for key, text in zip(keys, texts, strict=True)]
