"""Life inside a worker process."""

import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib import invalidate_caches
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import psutil

from stegmeter.core.blame import plugin_traceback
from stegmeter.core.loading import loading_for_good
from stegmeter.core.provenance.ledger import ledger
from stegmeter.core.provenance.tracing import watch
from stegmeter.errors import PluginError

# Ctrl-C and a scheduler's warnings reach every process of a job. They are for the parent, which stops its workers.
PARENTS_SIGNALS = {signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2}


class StaleWorkerError(Exception):
    """The worker holds something that has changed since, and did not start the task."""


@dataclass(frozen=True)
class Surroundings:
    """What a worker takes from its parent. A new `review` has it check all that it has imported and read."""

    folder: Path
    search_path: tuple[str, ...]
    review: int


_surroundings: Surroundings


def start(parent: int, surroundings: Surroundings) -> None:
    """Prepare a new worker."""
    global _surroundings
    _surroundings = surroundings
    for number in PARENTS_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, PARENTS_SIGNALS)
    die_with(parent)
    watch()


def run(surroundings: Surroundings, task: bytes, item: bytes) -> Any:
    """Run a task. It comes pickled, because unpickling imports modules, which must wait for the surroundings."""
    os.chdir(surroundings.folder)
    if surroundings != _surroundings:
        _enter(surroundings)
    try:
        return pickle.loads(task)(pickle.loads(item))
    except SystemExit as error:
        # The parent would take it for its own.
        raise PluginError(f"a plugin tried to end its worker:\n{plugin_traceback(error)}") from None


def warm_up(task: bytes) -> None:
    """Run a task that does little but import."""
    with loading_for_good():
        pickle.loads(task)()


def _enter(surroundings: Surroundings) -> None:
    global _surroundings
    added = [entry for entry in sys.path if entry not in _surroundings.search_path + surroundings.search_path]
    sys.path[:] = [*surroundings.search_path, *added]
    invalidate_caches()
    if ledger.is_outdated() or any(_is_shadowed(name, module) for name, module in list(sys.modules.items())):
        raise StaleWorkerError
    _surroundings = surroundings


def _is_shadowed(name: str, module: object) -> bool:
    """Tell whether importing a user's module would now find another file."""
    file = getattr(module, "__dict__", {}).get("__file__")
    if "." in name or not file or Path(file) not in ledger.sources:
        return False
    found = PathFinder.find_spec(name)
    return found is not None and found.origin != file


def die_with(parent: int) -> None:
    """End this process soon after `parent` ends, even if that is killed."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
