import importlib
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from hypothesis import settings

from stegmeter.cli.main import main
from stegmeter.core.provenance.ledger import ledger
from stegmeter.extensions import registry
from stegmeter.tracking.store import Store
from support import QUICK, make_covers

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared():
    if "STEGMETER_SHARED" not in os.environ:
        pytest.skip("STEGMETER_SHARED does not name the folder of reference outputs")
    return Path(os.environ["STEGMETER_SHARED"])


@pytest.fixture(scope="session")
def jpeg_covers(tmp_path_factory):
    return make_covers(tmp_path_factory.mktemp("jpegs"))


@pytest.fixture(scope="session")
def lossless_covers(tmp_path_factory):
    return make_covers(tmp_path_factory.mktemp("lossless"), suffix=".png")


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("template"), create=True).workspace / "mlflow.db"


@pytest.fixture
def workspace(tmp_path, empty_database):
    """The default workspace, with its store made already: that takes MLflow seconds."""
    (tmp_path / "stegmeter-workspace").mkdir()
    shutil.copy(empty_database, tmp_path / "stegmeter-workspace")
    return tmp_path / "stegmeter-workspace"


@pytest.fixture
def cli(capfd, workspace):
    """Call the command inside this process, which saves its start-up."""
    log, handler = logging.getLogger("stegmeter"), signal.getsignal(signal.SIGTERM)

    def call(*arguments, status=0):
        log.handlers.clear()
        capfd.readouterr()
        returned = main([str(argument) for argument in arguments])
        stdout, stderr = capfd.readouterr()
        assert returned == status, stdout + stderr
        return SimpleNamespace(stdout=stdout, stderr=stderr)

    yield call
    log.handlers.clear()
    log.propagate = True
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def run(cli, jpeg_covers):
    def call(*overrides, status=0):
        keys = {text.partition("=")[0] for text in overrides}
        usual = [text for text in (*QUICK, f"covers.path={jpeg_covers}") if text.partition("=")[0] not in keys]
        return cli("run", *usual, *overrides, status=status)

    return call


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def tracking_server(tmp_path, free_port):
    """A real `mlflow server`, which serves its artifacts too."""
    (folder := tmp_path / "server").mkdir()
    arguments = ["--host", "127.0.0.1", "--port", str(free_port), "--workers", "1"]
    arguments += ["--backend-store-uri", f"sqlite:///{folder}/server.db"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    running = []

    def start():
        server = [sys.executable, "-m", "mlflow", "server", *arguments]
        running.append(subprocess.Popen(server, cwd=folder, env=environment, stdout=subprocess.DEVNULL))
        for _ in range(600):
            with socket.socket() as client:
                if not client.connect_ex(("127.0.0.1", free_port)):
                    return
            time.sleep(0.2)
        raise TimeoutError("the server did not start")

    def stop():
        while running:
            server = running.pop()
            for child in psutil.Process(server.pid).children(recursive=True):
                child.kill()
            server.kill()
            server.wait()

    start()
    yield SimpleNamespace(uri=f"http://127.0.0.1:{free_port}", start=start, stop=stop)
    stop()


@pytest.fixture
def restart(tmp_path, monkeypatch):
    """Forget the test's modules and all that they read, as a new process would."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    search_path = list(sys.path)

    def forget():
        for name, module in list(sys.modules.items()):
            if str(tmp_path) in str(getattr(module, "__dict__", {}).get("__spec__")):
                del sys.modules[name]
        sys.path[:] = search_path
        importlib.invalidate_caches()
        registry._registry.cache_clear()
        ledger.__init__()

    yield forget
    forget()
