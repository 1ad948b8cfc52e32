"""Made-up results, and what a study's dashboard holds."""

import io
import itertools
import json
import math
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import PIL.Image
import pytest

from stegmeter.cli.logbook import Logbook
from stegmeter.core.digests import digest
from stegmeter.report import figures
from stegmeter.results.outbox import Outbox, Request
from stegmeter.results.result import Result
from stegmeter.tracking import tags
from stegmeter.tracking.store import Store
from support import ROOT

_clock = itertools.count(1_800_000_000_000)


def method(name, code="1", **changed):
    return {"name": name, "parameters": changed, "changed": changed, "code": code, "inputs": "", "citation": ""}


def made_up(embedder="uerd", detector="dctr", payload=0.4, covers="boss", code="1", **fields):
    """A result whose P_E is its own, and falls with the payload."""
    key = digest(embedder, detector, payload, covers, code, repr(fields))
    p_e = round(0.5 - (payload or 0) * (0.2 + int(digest(embedder, detector, covers, code), 16) % 400 / 1000), 6)
    picture = io.BytesIO()
    PIL.Image.new("L", (16, 8)).save(picture, "png")
    usual = {
        "key": key,
        "embedder": method(embedder, code),
        "detector": method(detector),
        "classifier": method("ridge"),
        "payload": payload,
        "unit": "bpnzac",
        "scheme": {"kind": "simulated"},
        "covers": {
            "label": covers,
            "digest": digest(covers),
            "files": digest(covers),
            "count": 200,
            "qualities": {"75": 200},
            "sizes": {"256 x 256": 200},
            "preparation": "",
            "demo": False,
            "left_out": {},
        },
        "test_covers": None,
        "splits": 2,
        "seed": 0,
        "metrics": {"P_E": p_e, "P_E_low": p_e - 0.01, "P_E_high": p_e + 0.01, "unchanged_stegos": 0},
        "roc": np.linspace(0, 1, 101).tolist(),
        "packed_mistakes": Result.pack(np.random.default_rng(int(key, 16)).binomial(2, p_e, (2, 200))),
        "versions": {"numpy": "2"},
        "seconds": 12.5,
        "finished": next(_clock),
        "attachments": {"change_map.png": picture.getvalue()},
    }
    usual["metrics"] |= {f"seconds_{stage}": 0.1 for stage in ("analysis", "embedding", "features", "fit")}
    usual["metrics"] |= fields.pop("metrics", {})
    return Result(**usual | fields)


def grid(embedders=("uerd", "crf"), detectors=("dctr",), payloads=(0.2, 0.4), **fields):
    return [made_up(*cell, **fields) for cell in itertools.product(embedders, detectors, payloads)]


def sweep(workspace, results, study="stegmeter"):
    """Do what `run` does, and return the keys of the cells that it had to compute."""
    logbook = Logbook(workspace, study)
    missing = [result for result in results if result.key not in logbook.known()]
    for result in missing:
        Outbox(workspace).put(result.model_copy(update={"study": study}))
    assert keys(logbook.finish([Request.of(result) for result in results], None)) == keys(results)
    return keys(missing)


def keys(results):
    return [result.key for result in results]


def run_of(store, result):
    (run,) = [run for run in store.runs("cell") if run.data.tags[tags.KEY] == result.key]
    return run


def view(store, name):
    tag = store.client.get_experiment(store.experiment).tags[f"mlflow.sharedViewState.{name}"]
    return json.loads(json.loads(tag)["state"])


def listed(store, name):
    return store.client.search_runs([store.experiment], view(store, name)["searchFilter"])


def drawn(workspace, study="stegmeter"):
    """The points on the charts, paired by step as MLflow pairs them: {(title, embedder, payload): P_E}."""
    store = Store(workspace, study, create=False)
    charts = [chart for chart in view(store, "charts")["compareRunCharts"] if not chart.get("deleted")]
    points = {}
    for run, chart in itertools.product(listed(store, "charts"), charts):
        axis = store.client.get_metric_history(run.info.run_id, chart["selectedXAxisMetricKey"])
        payloads = {point.step: point.value for point in axis if not math.isnan(point.value)}
        for point in store.client.get_metric_history(run.info.run_id, chart["metricKey"]):
            place = chart["metricKey"], run.info.run_name, payloads[point.step]
            assert place not in points
            points[place] = point.value
    return points


def expected_points(results):
    return {(f"P_E under {r.detector.name}", r.embedder.name, r.payload): round(r.p_e, 6) for r in results}


def first_format(folder):
    """A workspace as format 1 stored it."""
    stored = ROOT / "tests/stored/format1"
    shutil.copytree(stored / "artifacts", folder / "artifacts")
    with closing(sqlite3.connect(folder / "mlflow.db")) as connection:
        connection.execute("PRAGMA synchronous = OFF")
        connection.executescript((stored / "mlflow.sql").read_text(encoding="utf-8"))
    return folder


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of the time of logging."""
    monkeypatch.setattr(figures, "illustrate", lambda result: {})
    monkeypatch.setattr(figures, "section_images", lambda section, change_maps: {})
