"""The cores and the memory that the machine really offers."""

import os
from contextlib import suppress
from pathlib import Path

import joblib
import psutil

# Python with NumPy, numba and scikit-learn loaded.
WORKER_BYTES = 300 * 10**6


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
