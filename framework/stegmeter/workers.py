"""Worker processes: how many the machine really offers, and running tasks on them with a progress bar."""

import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import joblib
import psutil
import scipy.linalg  # noqa: F401  # Its BLAS must be loaded before its threads can be limited.
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from stegmeter.errors import StegmeterError

Item = TypeVar("Item")
Output = TypeVar("Output")

# Python with NumPy, numba and scikit-learn loaded.
WORKER_BYTES = 300 * 10**6

# joblib replaces its workers when their initial arguments change, so those hold what must not be stale.
_code: object = None
_versions: dict[str, str] = {}


def expect_code(versions: dict[str, str]) -> None:
    """Have new workers started if a plugin was reloaded, since the old ones hold its old modules."""
    global _code
    if any(_versions.get(name, version) != version for name, version in versions.items()):
        _code = dict(versions)
    _versions.update(versions)


def usable_cores() -> int:
    """Return the cores that affinity, cgroups and Slurm allow."""
    cores: int = joblib.cpu_count()
    return min(cores, int(os.environ.get("SLURM_CPUS_PER_TASK", cores)))


def usable_memory(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """Return the bytes that the machine, this process's cgroups and Slurm allow."""
    limits = [psutil.virtual_memory().available]
    per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU", 0)) * usable_cores()
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE", per_cpu)):
        limits.append(megabytes * 2**20)
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            for level in group, *group.parents:
                for file in (
                    cgroups / level / "memory.max",
                    cgroups / "memory" / level / "memory.limit_in_bytes",
                ):
                    with suppress(OSError, ValueError):
                        limits.append(int(file.read_text()))
    return int(min(limits))


@dataclass(frozen=True)
class Workers:
    """The processes of one job, among `jobs_at_once` on this machine. A single worker is this process itself."""

    wanted: int | None = None
    jobs_at_once: int = 1

    def count(self, bytes_each: float = 0) -> int:
        """Return how many may start, if each needs this much memory."""
        return worker_count(self.wanted, bytes_each, self.jobs_at_once)

    def map(
        self,
        task: Callable[[Item], Output],
        items: Sequence[Item],
        *,
        bytes_each: float = 0,
        title: str | None = None,
        unit: str = "image",
        size: Callable[[Item], int] = lambda item: 1,
    ) -> Iterator[Output]:
        """Yield the task's output for each item, in order. A `title` shows progress, counted by `size`."""
        return in_parallel(task, items, self.count(bytes_each), title, unit, size)


class IsolatedWorkers(Workers):
    """Even a single worker is a process of its own, so that a plugin which crashes ends no sweep."""


def worker_count(wanted: int | None, bytes_each: float, jobs_at_once: int = 1) -> int:
    """Return how many workers one of several jobs on this machine may start."""
    fit = usable_memory() / jobs_at_once // (bytes_each + WORKER_BYTES)
    return max(1, min(wanted or usable_cores() // jobs_at_once, int(fit)))


def in_parallel(
    task: Callable[[Item], Output],
    items: Sequence[Item],
    workers: int,
    title: str | None = None,
    unit: str = "image",
    size: Callable[[Item], int] = lambda item: 1,
) -> Iterator[Output]:
    """Yield the task's output for each item, in order. A `title` shows progress, counted by `size`.

    Every task gets one BLAS thread, so that its output does not depend on the number of workers.
    """
    interval = 0.2 if sys.stderr.isatty() else 10
    total = sum(map(size, items))
    with tqdm(
        desc=title,
        total=total,
        unit=unit,
        disable=not (title and items),
        mininterval=interval,
        smoothing=0.05,
    ) as bar:
        for output, item in zip(_outputs(task, items, workers), items, strict=True):
            bar.update(size(item))
            yield output


def _outputs(task: Callable[[Item], Output], items: Sequence[Item], workers: int) -> Iterator[Output]:
    if workers == 1 or not items:
        with threadpool_limits(1):
            yield from map(task, items)
        return
    # Workers outlive the pauses between jobs, and so keep the plugins as they were when the sweep began.
    setting = _code, tuple(sys.path), Path.cwd()
    options = {"initializer": _start_worker, "initargs": (os.getpid(), setting), "idle_worker_timeout": 86400}
    with joblib.parallel_config("loky", inner_max_num_threads=1, **options):
        parallel = joblib.Parallel(workers, return_as="generator", batch_size=1, max_nbytes=None)
    warnings.filterwarnings("ignore", ".*tasks .*(cancelled|not used)", module="joblib")
    try:
        yield from parallel(map(joblib.delayed(task), items))
    except BrokenExecutor as error:
        cause = "".join(str(error).partition("The exit codes")[1:]).partition("\n")[0] or str(error)
        raise StegmeterError(
            f"a worker died: it was killed, ran out of memory, or crashed in a plugin. {cause}"
        ) from None


def _start_worker(parent: int, setting: object) -> None:
    # Ctrl-C reaches the whole process group, and the parent stops its workers itself.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    die_with(parent)


def die_with(parent: int) -> None:
    """End this process soon after `parent` ends, even if that is killed."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
