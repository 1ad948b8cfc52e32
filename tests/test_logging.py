"""What `run` logs, to the workspace and to a server."""

import shutil

import numpy as np
import pytest
import yaml

from stegmeter.cli.logbook import Logbook
from stegmeter.results.outbox import Outbox
from stegmeter.tracking.errors import TrackingError
from stegmeter.tracking.store import Store
from stegmeter.tracking.study import Study
from studies import drawn, expected_points, grid, keys, no_figures, run_of, sweep  # noqa: F401
from support import QUICK, cache_files, cells, command, evaluate, plugin_file

pytestmark = pytest.mark.slow


def test_a_sweep_is_logged_and_repeating_it_adds_nothing(run, cli, workspace, jpeg_covers, tmp_path):
    printed = run("-m", "embedder=uerd,nsf5", "payload=[0.2,0.4]").stdout
    store, results, found = Store(workspace, create=False), Study(workspace).results(), cells(cli)
    assert [(result.embedder.name, result.payload) for result in results] == [
        (embedder, payload) for embedder in ("uerd", "nsf5") for payload in (0.2, 0.4)
    ]
    assert results[1].p_e == evaluate(jpeg_covers).p_e
    assert f"{100 * results[1].p_e:.2f}" in printed
    assert drawn(workspace) == expected_points(results)
    assert b"data:image/" in store.artifacts.read(store.runs("report")[0], "report.html")
    cell = run_of(store, results[1])
    assert cell.data.params.keys() >= {"covers.digest", "payload", "unit", "classifier.penalty"}
    assert "version.numpy" in cell.data.tags
    assert cell.info.end_time - cell.info.start_time == round(1000 * results[1].seconds) > 0
    assert yaml.safe_load(store.artifacts.read(cell, "config.yaml"))["embedder"] == {"name": "uerd"}
    assert store.artifacts.read(cell, "roc.png").startswith(b"\x89PNG")

    # Nothing stored is a pickle.
    for path in workspace.rglob("*.np[yz]"):
        loaded = np.load(path, allow_pickle=False)
        assert not any(array.dtype.hasobject for array in (loaded.values() if path.suffix == ".npz" else [loaded]))
    suffixes = {path.suffix for folder in ("cache", "artifacts") for path in (workspace / folder).rglob("*.*")}
    assert suffixes == {".npy", ".npz", ".json", ".yaml", ".png", ".html"}

    shutil.rmtree(workspace / "cache")
    assert run("-m", "embedder=uerd,nsf5", "payload=range(0.2,0.5,0.2)").stdout == printed
    assert (len(store.runs("curve")), len(store.runs("cell")), cells(cli)) == (2, 4, found)
    assert "Renamed" in run("-m", "embedder=uerd,nsf5", "payload=[0.2,0.4]", "covers.label=Renamed").stdout
    assert {cell["covers_label"] for cell in cells(cli)} == {"Renamed"}
    assert not cache_files(workspace, "stegos")
    assert {path.name for path in tmp_path.iterdir()} == {workspace.name}


@pytest.mark.usefixtures("no_figures")
def test_a_server_that_goes_away_or_loses_a_file_is_mended(workspace, tracking_server, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_server.uri)
    results, logbook = grid(["uerd"]), Logbook(workspace)
    tracking_server.stop()
    for result in results:
        Outbox(workspace).put(result)
    with pytest.raises(TrackingError, match=tracking_server.uri):
        logbook.finish([], None)
    tracking_server.start()
    assert sweep(workspace, results) == []

    lost = run_of(Store(workspace, create=False), results[0]).info.run_id
    next((tmp_path / "server").rglob(f"{lost}/artifacts/result.json")).unlink()
    study = Study(tmp_path / "elsewhere")
    assert keys(study.results()) == keys(results[1:])
    assert study.attachments(results[1]).keys() == {"result.json", "change_map.png"}
    with pytest.raises(FileNotFoundError):
        study.attachment(results[1], "scores.npz")
    assert sweep(workspace, results) == keys(results[:1])
    assert drawn(workspace) == expected_points(results)


def test_a_run_contacts_no_host(tmp_path, workspace, jpeg_covers):
    # The hook refuses before any packet is sent.
    hook = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        open("offences", "a").write(f"{event} {arguments}")
        raise OSError("refused")
sys.addaudithook(refuse)
"""
    command("run", *QUICK, f"covers.path={jpeg_covers}", "-p", plugin_file(tmp_path / "p.py", "p", top=hook))
    assert not (tmp_path / "offences").exists()
