"""This process's workers. They take seconds to start, so they are kept for as long as nothing in them is stale."""

import os
import re
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor

from stegmeter.errors import StegmeterError
from stegmeter.workers import process

_THREAD_LIMITS = ["VECLIB_MAXIMUM_THREADS"]
_THREAD_LIMITS += [f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")]
# Libraries set these for themselves as they go.
_BOOKKEEPING = re.compile(r"_?MLFLOW_.*|HYDRA_.*|KMP_(DUPLICATE_LIB_OK|INIT_AT_FORK)|PYTEST_CURRENT_TEST")
# After a failure, tasks that end this soon spare their workers.
_GRACE_SECONDS = 1
_CAUSES = {
    "SIGKILL": "it was killed (SIGKILL), as happens when memory runs out",
    "SIGTERM": "it was stopped (SIGTERM)",
}


class WorkerDiedError(StegmeterError):
    """A worker ended in the middle of a task."""


class _Submitted(NamedTuple):
    item: Any
    future: Future[Any]
    executor: Any


class Pool:
    """Worker processes, which follow their parent's environment, working folder, search path and code."""

    def __init__(self) -> None:
        self._executor: Any = None
        self._size = 0
        self._environment: dict[str, str] = {}
        self._review = 0
        self._lock = threading.RLock()

    def review(self) -> None:
        """Have each worker check, before its next task, that nothing which it imported or read has changed."""
        self._review += 1

    def retire(self) -> None:
        """Let the workers end when their tasks do. Later tasks get new ones."""
        with self._lock:
            if self._executor:
                self._executor.shutdown(wait=False)
            self._executor = None

    def start(self, tasks: Sequence[Callable[[], None]]) -> None:
        """Have as many workers as tasks. What the tasks return or raise is ignored."""
        for task in tasks:
            self._submit(cloudpickle.dumps(process.warm_up), cloudpickle.dumps(task), len(tasks))

    def outputs(self, task: Callable[[Any], Any], items: Sequence[Any], count: int) -> Iterator[Any]:
        """Yield the task's output for each item, in order, with at most `count` at work."""
        pickled = cloudpickle.dumps(task)
        waiting = deque(items)
        submitted: deque[_Submitted] = deque()
        try:
            while waiting or submitted:
                busy = [entry.future for entry in submitted if not entry.future.done()]
                # Tasks in the queue keep workers from idling, but spare workers would start them at once.
                room = 2 * count if self._size == count else count
                if waiting and len(busy) < room and not _has_failed(submitted):
                    submitted.append(self._submit(pickled, waiting.popleft(), count))
                elif not submitted[0].future.done():
                    wait(busy, return_when=FIRST_COMPLETED)
                elif isinstance(submitted[0].future.exception(), process.StaleWorkerError):
                    self._discard(submitted[0].executor)
                    submitted[0] = self._submit(pickled, submitted[0].item, count)
                else:
                    yield self._result(submitted.popleft())
        finally:
            self._abandon(submitted)

    def _submit(self, task: bytes, item: Any, count: int) -> _Submitted:
        surroundings = process.Surroundings(Path.cwd(), tuple(sys.path), self._review)
        arguments = process.run, surroundings, task, cloudpickle.dumps(item)
        environment = {name: text for name, text in os.environ.items() if not _BOOKKEEPING.fullmatch(name)}
        with self._lock:
            if self._executor and self._size >= count and self._environment == environment:
                try:
                    return _Submitted(item, self._executor.submit(*arguments), self._executor)
                except BrokenExecutor:
                    pass  # The task that broke it reports that, if there was one.
            self.retire()
            # loky renews a worker that has grown by 300 MB, as loading a library can make it, and loses no task.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")
            self._size, self._environment = count, environment
            self._executor = ProcessPoolExecutor(
                count,
                initializer=process.start,
                initargs=(os.getpid(), surroundings),
                env=dict.fromkeys(_THREAD_LIMITS, "1"),
            )
            # The first task starts the workers, which inherit the mask, and so are safe while they load.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, process.PARENTS_SIGNALS)
            try:
                return _Submitted(item, self._executor.submit(*arguments), self._executor)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _result(self, entry: _Submitted) -> Any:
        try:
            return entry.future.result()
        except BrokenExecutor as error:
            self._discard(entry.executor)
            raise WorkerDiedError(f"a worker died: {_cause(error)}") from None

    def _discard(self, executor: Any) -> None:
        if executor is self._executor:
            self.retire()

    def _abandon(self, submitted: deque[_Submitted]) -> None:
        unfinished = wait([entry.future for entry in submitted], _GRACE_SECONDS).not_done
        for executor in {entry.executor for entry in submitted if entry.future in unfinished}:
            executor.shutdown(kill_workers=True)
            self._discard(executor)


def _has_failed(submitted: deque[_Submitted]) -> bool:
    return any(entry.future.done() and entry.future.exception() for entry in submitted)


def _cause(error: BrokenExecutor) -> str:
    """Say how a worker died, from loky's ``The exit codes of the workers are {SIGABRT(-6)}``."""
    ending = re.search(r"exit codes of the workers are \{(\w+)\((-?\d+)\)", str(error))
    if ending is None:
        return str(error).partition("\n")[0]
    name, status = ending[1], int(ending[2])
    if status >= 0:
        return f"it exited with status {status}"
    return _CAUSES.get(name, f"it crashed ({name}), most likely in a plugin's compiled code")


pool = Pool()
