"""MLflow's dashboard, on this machine's loopback address only."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from typing import IO

import psutil
from mlflow.entities import ViewType

from stegmeter.results.outbox import Outbox
from stegmeter.tracking import tags
from stegmeter.tracking.errors import TrackingError
from stegmeter.tracking.layout import ARTIFACTS
from stegmeter.tracking.store import Store
from stegmeter.tracking.study import Study
from stegmeter.tracking.views import view_link

_HOST = "127.0.0.1"
_POLL_SECONDS = 1
_LAST_LINES = 5
_WATCHED = (tags.CELL, tags.CURVE, tags.REPORT)


@dataclass(frozen=True)
class Server:
    """A running ``mlflow server``, whose messages are shown only if it ends."""

    address: str
    _process: subprocess.Popen[bytes]
    _messages: IO[bytes]
    _redact: Callable[[str], str]

    def require_running(self) -> None:
        """Raise, with its last words, if it has ended."""
        if self._process.poll() is not None:
            self._messages.seek(0)
            lines = self._redact(self._messages.read().decode(errors="replace")).splitlines()
            raise TrackingError("\n".join(["MLflow's server has stopped:", *lines[-_LAST_LINES:]]))


def opening_link(store: Store, server: str) -> str:
    """Return the address of the charts. An experiment's own page opens on an empty one."""
    return f"{server.rstrip('/')}/{view_link(store, tags.CHARTS)}"


def follow_deletions(study: Study, check: Callable[[], None]) -> None:
    """Update the dashboard whenever a user deletes or restores a run in it, until `check` raises."""
    store = study.store
    seen = None
    while True:
        check()
        # A store that is busy or away for a moment is asked again.
        with suppress(TrackingError):
            deleted = [run for kind in _WATCHED for run in store.runs(kind, ViewType.DELETED_ONLY)]
            state = {run.info.run_id for run in deleted}, Outbox(store.workspace).waiting(store.study)
            if state != seen:
                study.refresh()
                seen = state
        time.sleep(_POLL_SECONDS)


@contextmanager
def serving(store: Store, port: int) -> Iterator[Server]:
    """Run a server for a local store, and yield it once it answers."""
    try:
        with socket.create_server((_HOST, port)) as probe:
            port = probe.getsockname()[1]
    except OSError, OverflowError:
        raise TrackingError(f"port {port} is not free; choose another with --port") from None
    command = [sys.executable, "-m", "mlflow", "server", "--host", _HOST, "--port", str(port), "--workers", "1"]
    command += ["--default-artifact-root", (store.workspace / ARTIFACTS).as_uri(), "--no-serve-artifacts"]
    command += ["--uvicorn-opts", "--log-level warning"]
    # The URI may hold a password, which a command line would show to other users.
    settings = {"MLFLOW_BACKEND_STORE_URI": store.address.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with tempfile.TemporaryFile() as messages:
        process = subprocess.Popen(command, env=os.environ | settings, stdout=messages, stderr=messages)
        server = Server(f"http://{_HOST}:{port}", process, messages, store.address.redact)
        try:
            while not _answers(port):
                server.require_running()
                time.sleep(0.2)
            yield server
        finally:
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(process.pid).children(recursive=True):
                    child.terminate()
            process.terminate()
            process.wait()


def _answers(port: int) -> bool:
    connection = HTTPConnection(_HOST, port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
