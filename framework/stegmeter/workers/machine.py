"""The cores and the memory that the machine really offers."""

import os
import resource
from contextlib import suppress
from pathlib import Path

import joblib
import psutil

# Python with NumPy, numba and scikit-learn loaded.
WORKER_BYTES = 300 * 10**6

_CGROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """Return the cores that affinity, cgroups and Slurm allow."""
    cores: int = joblib.cpu_count()
    return min(cores, int(os.environ.get("SLURM_CPUS_PER_TASK", cores)))


def usable_memory(cgroups: Path = _CGROUPS) -> int:
    """Return the bytes that are free now, as far as this process's cgroups and Slurm allow them."""
    return int(min([psutil.virtual_memory().available, *_allowances(cgroups)]))


def memory_limit(cgroups: Path = _CGROUPS) -> int:
    """Return the bytes that one process could have at best."""
    limits = [psutil.virtual_memory().total, *_allowances(cgroups)]
    own_limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return int(min(limits + [limit for limit in own_limits if limit != resource.RLIM_INFINITY]))


def _allowances(cgroups: Path) -> list[int]:
    limits = []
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
    return limits
