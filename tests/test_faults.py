"""Interruptions, crashes, lost servers and stored formats: never a wrong number, never lost work."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from alembic import command as alembic
from mlflow import MlflowClient
from mlflow.store.db.utils import _get_alembic_config

from stegmeter.cli import jobs
from stegmeter.tracking.store import FORMAT_TAG, Store
from support import QUICK, ROOT, cache_files, cells, command, evaluate, plugin_file

PAYLOADS = [0.2, 0.4, 0.6]


@pytest.fixture(scope="module")
def undisturbed(jpeg_covers):
    return [result.metrics["AUC"] for result in evaluate(jpeg_covers, payload=PAYLOADS)]


@pytest.fixture
def sweep(jpeg_covers):
    return ["run", *QUICK[:3], f"payload={PAYLOADS}", f"covers.path={jpeg_covers}"]


def assert_whole(cli, workspace, undisturbed):
    assert [cell["metrics"]["AUC"] for cell in cells(cli, "--workspace", workspace)] == undisturbed
    store = Store(workspace, create=False)
    runs = store.client.search_runs([store.experiment])
    assert [run.info.status for run in runs] == ["FINISHED"] * 4
    assert len(store.client.get_metric_history(store.runs("curve")[0].info.run_id, "P_E")) == 3


@pytest.mark.parametrize("call", ["create_run", "log_batch", "log_artifacts", "set_terminated"])
def test_logging_cut_short_is_completed_by_the_next_run(cli, workspace, sweep, undisturbed, monkeypatch, call):
    original = getattr(MlflowClient, call)

    def cut_short(*arguments, **options):
        original(*arguments, **options)
        raise ConnectionError("gone")

    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, call, cut_short)
        said = cli(*sweep, "workers=1", status=1)
    assert "Nothing is lost" in said.stderr
    assert "Detection error" in said.stdout
    cli("cache", "clear")
    cli(*sweep, "workers=1")
    assert not cache_files(workspace, "stegos")
    assert_whole(cli, workspace, undisturbed)


def test_a_failing_database_gives_its_cause_and_loses_nothing(cli, workspace, sweep, undisturbed):
    Store(workspace, create=True)
    with closing(sqlite3.connect(workspace / "mlflow.db")) as database:
        database.execute("CREATE TRIGGER broken BEFORE INSERT ON runs BEGIN DELETE FROM gone; END")
        said = command(*sweep, "workers=1", status=1).stderr
        database.execute("DROP TRIGGER broken")
    assert "mlflow.db: no such table" in said
    assert "INSERT" not in said
    cli(*sweep, "workers=1")
    assert_whole(cli, workspace, undisturbed)


def test_a_server_that_goes_away_loses_nothing(cli, workspace, sweep, undisturbed, tracking_server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_server.uri)
    run_job = jobs.run_job
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "run_job", lambda *arguments: tracking_server.stop() or run_job(*arguments))
        assert "Nothing is lost" in cli(*sweep, "workers=1", status=1).stderr
    cli("cache", "clear")
    assert tracking_server.uri in cli(*sweep, "seed=1", status=1).stderr
    tracking_server.start()
    cli(*sweep, "workers=1")
    assert not cache_files(workspace, "stegos")
    assert_whole(cli, workspace / "elsewhere", undisturbed)
    assert "data:image/png" in cli("report", "--format", "html").stdout


def test_an_unreachable_server_is_found_before_the_work_and_its_password_is_not_shown(
    cli, sweep, free_port, monkeypatch
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{free_port}")
    said = cli(*sweep, status=1).stderr
    assert f"tracking store at http://127.0.0.1:{free_port}" in said
    assert "hunter2" not in said
    assert "features" not in said


def test_a_run_contacts_no_host(tmp_path, workspace, sweep):
    # The hook refuses before any packet is sent.
    hook = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        open("offences", "a").write(f"{event} {arguments}")
        raise OSError("refused")
sys.addaudithook(refuse)
"""
    command(*sweep, "-p", plugin_file(tmp_path / "p.py", "p", top=hook), "workers=1")
    assert not (tmp_path / "offences").exists()


def test_telemetry_is_off_before_mlflow_loads():
    script = (
        "import os, sys, stegmeter.tracking; print(os.environ['MLFLOW_DISABLE_TELEMETRY'], 'mlflow' in sys.modules)"
    )
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MLFLOW")}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "true False\n"


def test_nothing_stored_is_a_pickle(cli, workspace, sweep):
    cli(*sweep, "workers=1")
    for path in workspace.rglob("*.np[yz]"):
        loaded = np.load(path, allow_pickle=False)
        assert not any(array.dtype.hasobject for array in (loaded.values() if path.suffix == ".npz" else [loaded]))
    suffixes = {path.suffix for folder in ("cache", "artifacts") for path in (workspace / folder).rglob("*.*")}
    assert suffixes == {".npy", ".npz", ".json", ".yaml", ".png", ".html"}


@pytest.fixture
def first_format(tmp_path):
    """A workspace as format 1 stored it."""
    stored = ROOT / "tests/stored/format1"
    shutil.copytree(stored / "artifacts", tmp_path / "old/artifacts")
    with closing(sqlite3.connect(tmp_path / "old/mlflow.db")) as connection:
        connection.executescript((stored / "mlflow.sql").read_text(encoding="utf-8"))
    return tmp_path / "old"


def test_results_stored_by_the_first_version_open_whole(cli, first_format):
    expected = json.loads((ROOT / "tests/stored/format1/report.json").read_text(encoding="utf-8"))
    found = cells(cli, "--workspace", first_format, "--baseline", "uerd")
    assert found[0]["difference"] == pytest.approx(expected[0]["p_e"] - expected[1]["p_e"])
    assert [{key: cell[key] for key in old} for cell, old in zip(found, expected, strict=True)] == expected
    assert cli("report", "--workspace", first_format, "--format", "html").stdout.count("<img") == 3


def test_a_store_from_an_older_mlflow_is_migrated(cli, first_format):
    alembic.downgrade(_get_alembic_config(f"sqlite:///{first_format}/mlflow.db"), "-1")
    assert len(cells(cli, "--workspace", first_format)) == 2


def test_a_newer_format_is_refused(cli, first_format):
    store = Store(first_format, create=False)
    store.client.set_tag(store.runs("cell")[0].info.run_id, FORMAT_TAG, "3")
    assert "format 3, but this stegmeter reads up to 2" in cli("report", "--workspace", first_format, status=1).stderr
