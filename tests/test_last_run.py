"""A repeat is answered without MLflow, but only while the store is as the last run left it."""

import subprocess
import sys

import pytest

from stegmeter.cli import run as run_command
from stegmeter.tracking.store import Store
from support import cells


@pytest.fixture
def opened(monkeypatch):
    openings, open_logbook = [], run_command._open_logbook
    monkeypatch.setattr(run_command, "_open_logbook", lambda settings: openings.append(1) or open_logbook(settings))
    return openings


def test_a_repeat_prints_the_same_and_leaves_the_store_closed(run, opened):
    printed = run().stdout
    assert run().stdout == printed
    assert len(opened) == 1
    assert run("covers.label=Other").stdout != printed
    assert run().stdout == printed
    assert len(opened) == 3


def delete_in_the_dashboard(workspace):
    store = Store(workspace, create=False)
    store.client.delete_run(store.runs("cell")[0].info.run_id)


def lose_the_record(workspace):
    next(workspace.glob("artifacts/**/result.json")).unlink()


def alter_the_note(workspace):
    note = workspace / "cache/last-run.json"
    note.write_text(note.read_text().replace("uerd", "dreu"))


@pytest.mark.parametrize("event", [delete_in_the_dashboard, lose_the_record, alter_the_note])
def test_after_any_change_the_store_is_asked(event, run, cli, workspace, opened):
    printed = run().stdout
    event(workspace)
    assert run().stdout == printed
    assert len(opened) == 2
    assert len(cells(cli)) == 1


@pytest.mark.slow
def test_listing_the_plugins_for_a_run_imports_no_slow_library():
    code = "import sys, stegmeter.cli.run; stegmeter.extensions.registry.registry(()).entries; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sklearn.metrics", "scipy.stats", "scipy.optimize", "matplotlib", "mlflow", "torch"} & set(loaded)
