"""Kills, Ctrl-C, dead workers and a full disk: never a wrong number, never lost work."""

import errno
import os
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from mlflow import MlflowClient

from stegmeter.tracking.store import Store
from stegmeter.workers import IsolatedWorkers, Workers
from support import COMMAND, QUICK, cache_files, cells, command, evaluate, plugin_file

pytestmark = pytest.mark.slow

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
    assert {run.info.status for run in store.client.search_runs([store.experiment])} == {"FINISHED"}
    assert (len(store.runs("curve")), len(store.runs("cell"))) == (1, 3)


def wait_for(condition, process):
    for _ in range(30_000):
        if condition():
            return
        assert process.poll() is None
        time.sleep(0.005)
    raise TimeoutError


def test_kills_at_each_stage_leave_no_worker_and_the_same_command_finishes(cli, tmp_path, sweep, undisturbed):
    workspace = tmp_path / "fresh"
    arguments = [*sweep, "workers=2", f"workspace={workspace}"]
    for moment in ".*.partial", "cache/*/stego_features/*.npy", "artifacts/*/artifacts/*":
        with subprocess.Popen([COMMAND, *arguments], stderr=subprocess.DEVNULL) as process:
            wait_for(lambda pattern=moment: any(workspace.glob(pattern)), process)
            children = psutil.Process(process.pid).children(recursive=True)
            process.kill()
        assert not alive(children)
    command(*arguments)
    assert_whole(cli, workspace, undisturbed)


def alive(processes):
    """Those that still run after a generous wait. Where nobody reaps orphans, a dead one stays a zombie."""

    def running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(600):
        if not (processes := list(filter(running, processes))):
            break
        time.sleep(0.1)
    return processes


def test_ctrl_c_stops_busy_workers_and_says_how_to_resume(tmp_path, workspace, jpeg_covers):
    plugin = plugin_file(tmp_path / "p.py", "slow", "open('busy', 'w').close() or time.sleep(120)", "import time")
    arguments = [COMMAND, "run", "-p", plugin, "-m", "embedder=uerd,slow", "workers=2", f"covers.path={jpeg_covers}"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        wait_for((tmp_path / "busy").exists, process)
        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        said = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert said.endswith("Run the same command again to resume.\n")
    assert not alive(children)


def test_a_killed_worker_fails_its_own_cell_only(cli, tmp_path, jpeg_covers):
    plugin = plugin_file(tmp_path / "p.py", "dying", "os.kill(os.getpid(), 9)", "import os")
    said = command(
        "run", "-p", plugin, "-m", "embedder=dying,uerd", "workers=2", f"covers.path={jpeg_covers}", status=1
    )
    assert "error: dying / dctr at 0.4: a worker died" in said.stderr
    assert [cell["embedder"] for cell in cells(cli)] == ["uerd"]


@pytest.mark.parametrize("folder", ["stegos", "stego_features", "scores", "unlogged"])
def test_a_full_disk_is_an_error_and_the_same_command_finishes(cli, workspace, sweep, undisturbed, monkeypatch, folder):
    replace = Path.replace

    def full(self, target):
        if target.parent.name == folder:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", full)
        # The disk is full in this process alone.
        patch.setattr(IsolatedWorkers, "_stays_here", Workers._stays_here)
        assert "No space left" in cli(*sweep, "workers=1", status=1).stderr
    assert not list(workspace.rglob("*.partial"))
    cli(*sweep, "workers=1")
    assert_whole(cli, workspace, undisturbed)


def test_a_store_that_fails_at_the_end_loses_neither_the_table_nor_the_results(
    cli, workspace, sweep, undisturbed, monkeypatch
):
    def gone(*arguments, **options):
        raise ConnectionError("gone")

    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, "create_run", gone)
        said = cli(*sweep, "workers=1", status=1)
    assert "Nothing is lost" in said.stderr
    assert "Detection error" in said.stdout
    cli("cache", "clear")
    cli(*sweep, "workers=1")
    assert not cache_files(workspace, "stegos")
    assert_whole(cli, workspace, undisturbed)


def test_four_sweeps_start_at_once_on_an_empty_workspace(cli, tmp_path, sweep, undisturbed):
    arguments = [COMMAND, *sweep, "workers=1", "workspace=shared"]
    processes = [subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) for _ in range(4)]
    tables = {process.communicate(timeout=600)[0] for process in processes}
    assert ([process.returncode for process in processes], len(tables)) == ([0] * 4, 1)
    assert_whole(cli, tmp_path / "shared", undisturbed)
