"""MLflow's dashboard, on this machine's loopback address only."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection

import psutil

from stegmeter.tracking.store import Store, TrackingError

_HOST = "127.0.0.1"


def chart_link(store: Store, server: str) -> str:
    """Return the address of the P_E chart. An experiment's own page opens on an empty one."""
    view = "compareRunsMode=CHART&workflowType=machine_learning"
    return f"{server.rstrip('/')}/#/experiments/{store.experiment}/runs?{view}"


@contextmanager
def serving(store: Store, port: int) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Run a server for a local store; yield its address once it answers, and its process."""
    try:
        with socket.create_server((_HOST, port)) as probe:
            port = probe.getsockname()[1]
    except (OSError, OverflowError):
        raise TrackingError(f"port {port} is not free; choose another with --port") from None
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--host",
        _HOST,
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    command += ["--default-artifact-root", str(store.artifacts), "--no-serve-artifacts"]
    command += ["--uvicorn-opts", "--log-level warning"]
    # The URI may hold a password, which a command line would show to other users.
    settings = {"MLFLOW_BACKEND_STORE_URI": store.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    server = subprocess.Popen(command, env=os.environ | settings, stdout=sys.stderr)
    try:
        while not _answers(port):
            if server.poll() is not None:
                raise TrackingError("MLflow's server did not start; its messages are above")
            time.sleep(0.2)
        yield f"http://{_HOST}:{port}", server
    finally:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(server.pid).children(recursive=True):
                child.terminate()
        server.terminate()
        server.wait()


def _answers(port: int) -> bool:
    connection = HTTPConnection(_HOST, port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
