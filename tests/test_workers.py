"""Workers are never stale, and whatever ends one, or ends a plugin's call, is put down to the right party."""

import importlib
import os
import pickle
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest
from threadpoolctl import threadpool_info

from stegmeter import PayloadError, PluginError
from stegmeter.core.blame import blame
from stegmeter.core.simulator import CapacityError
from stegmeter.workers import IsolatedWorkers, WorkerDiedError, Workers
from stegmeter.workers.pool import pool
from support import write


def ask(function):
    return IsolatedWorkers(1).call(lambda _: function(), None)


def test_one_worker_is_this_process_with_one_thread():
    assert Workers(1).call(lambda _: os.getpid(), None) == os.getpid()
    assert {library["num_threads"] for library in Workers(1).call(lambda _: threadpool_info(), None)} == {1}


@pytest.mark.slow
def test_outputs_come_in_order_and_a_failure_after_those_before_it():
    outputs = Workers(2).map(lambda number: time.sleep(number / 50) or 12 // number, [4, 3, 2, 1, 0, 6])
    assert [next(outputs) for _ in range(4)] == [3, 4, 6, 12]
    with pytest.raises(ZeroDivisionError):
        next(outputs)


@pytest.mark.slow
def test_a_worker_that_is_alone_takes_every_task_and_then_ends():
    before = set(IsolatedWorkers(2).map(lambda _: time.sleep(0.1) or os.getpid(), range(4)))
    with IsolatedWorkers(2).alone() as worker:
        [process] = set(worker.map(lambda _: time.sleep(0.05) or os.getpid(), range(6)))
        running = psutil.Process(process)
    assert process not in before
    running.wait(30)


@pytest.mark.slow
def test_a_worker_follows_the_folder_and_the_search_path_and_outlives_a_schedulers_signals(tmp_path, monkeypatch):
    pool.retire()
    worker = ask(os.getpid)
    assert worker != os.getpid()
    monkeypatch.chdir(write(tmp_path / "other/found_later.py", "K = 1").parent)
    monkeypatch.syspath_prepend(Path.cwd())
    for number in signal.SIGUSR1, signal.SIGUSR2, signal.SIGINT:
        os.kill(worker, number)
    assert ask(lambda: (os.getpid(), Path.cwd(), importlib.import_module("found_later").K)) == (worker, Path.cwd(), 1)
    assert {library["num_threads"] for library in ask(threadpool_info)} == {1}


@pytest.mark.slow
def test_a_worker_is_replaced_when_the_environment_or_its_code_changes(tmp_path, monkeypatch):
    def state():
        return os.getenv("POWER"), importlib.import_module("changing").K

    monkeypatch.syspath_prepend(write(tmp_path / "a/changing.py", "K = 1").parent)
    assert ask(state) == (None, 1)
    monkeypatch.setenv("POWER", "2")
    assert ask(state) == ("2", 1)
    write(tmp_path / "a/changing.py", "K = 2")
    pool.review()
    assert ask(state) == ("2", 2)
    monkeypatch.syspath_prepend(write(tmp_path / "b/changing.py", "K = 3").parent)
    assert ask(state) == ("2", 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        (lambda: os._exit(3), "exited with status 3"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "memory runs out"),
        (os.abort, r"crashed \(SIGABRT\)"),
    ],
)
def test_a_dead_worker_says_how_it_died(ending, cause):
    with pytest.raises(WorkerDiedError, match=cause):
        ask(ending)


def test_a_launchers_exit_is_not_a_plugins_but_its_own_is():
    before = signal.signal(signal.SIGUSR2, lambda *_: sys.exit(7))
    try:
        with pytest.raises(SystemExit), blame("outer", "a cover"), blame("inner", "a cover"):
            signal.raise_signal(signal.SIGUSR2)
    finally:
        signal.signal(signal.SIGUSR2, before)
    with pytest.raises(PluginError, match="quitter failed on a cover"), blame("quitter", "a cover"):
        sys.exit(7)


def test_blame_keeps_the_message_of_an_error_with_fields():
    with pytest.raises(PayloadError) as raised, blame("mine", "a cover"):
        raise CapacityError(12.5)
    assert str(pickle.loads(pickle.dumps(raised.value))) == f"mine on a cover: {CapacityError(12.5)}"
