"""Running tasks on as many processes as the machine really offers, with a progress bar."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import scipy.linalg  # noqa: F401  # Its BLAS must be loaded before its threads can be limited.
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from stegmeter.workers.machine import WORKER_BYTES, memory_limit, usable_cores, usable_memory
from stegmeter.workers.pool import WorkerDiedError, pool
from stegmeter.workers.process import die_with

__all__ = [
    "WORKER_BYTES",
    "IsolatedWorkers",
    "WorkerDiedError",
    "Workers",
    "die_with",
    "memory_limit",
    "progress_bar",
    "usable_cores",
    "usable_memory",
]


@dataclass(frozen=True)
class Workers:
    """The processes of one job, among `jobs_at_once` on this machine. A single worker is this process itself."""

    wanted: int | None = None
    jobs_at_once: int = 1

    def count(self, bytes_each: float = 0) -> int:
        """Return how many may start, if each needs this much memory."""
        fit = usable_memory() / self.jobs_at_once // (bytes_each + WORKER_BYTES)
        return max(1, min(self.wanted or usable_cores() // self.jobs_at_once, int(fit)))

    def map[Item, Output](
        self,
        task: Callable[[Item], Output],
        items: Sequence[Item],
        *,
        bytes_each: float = 0,
        title: str | None = None,
        unit: str = "image",
        size: Callable[[Item], int] = lambda item: 1,
    ) -> Iterator[Output]:
        """Yield the task's output for each item, in order. A `title` shows progress, counted by `size`.

        Every task gets one BLAS thread, so that its output does not depend on the number of workers.
        """
        if not items:
            return
        count = self.count(bytes_each)
        outputs = _here(task, items) if self._stays_here(count) else pool.outputs(task, items, count)
        with progress_bar(title, sum(map(size, items)), unit) as bar:
            for output, item in zip(outputs, items, strict=True):
                bar.update(size(item))
                yield output

    def call[Item, Output](self, task: Callable[[Item], Output], item: Item) -> Output:
        """Run one task where `map` would, but start no more than one worker for it."""
        [output] = _here(task, [item]) if self._stays_here(self.count()) else pool.outputs(task, [item], 1)
        return output

    def start(self, tasks: Sequence[Callable[[], None]]) -> None:
        """Start a worker on each task, which loads what it will need, and wait for none."""
        if not self._stays_here(len(tasks)):
            pool.start(tasks)

    @contextmanager
    def alone(self) -> Iterator[Self]:
        """Yield a single worker, which is the same process for every task."""
        yield replace(self, wanted=1)

    def _stays_here(self, count: int) -> bool:
        return count == 1


class IsolatedWorkers(Workers):
    """Even a single worker is a process of its own, so that a plugin which crashes ends no sweep."""

    @contextmanager
    def alone(self) -> Iterator[Self]:
        # Any worker of a larger pool could take a task, and what one takes of a GPU is freed only when it ends.
        pool.retire()
        try:
            yield replace(self, wanted=1)
        finally:
            pool.retire()

    def _stays_here(self, count: int) -> bool:
        return False


def progress_bar(title: str | None, total: int, unit: str, done: int = 0) -> tqdm[Any]:
    """Return a bar on standard error, which is hidden without a title and seldom redrawn in a log."""
    seconds = 0.2 if sys.stderr.isatty() else 10
    return tqdm(
        desc=title, total=total, initial=done, unit=unit, disable=not title, mininterval=seconds, smoothing=0.05
    )


def _here[Item, Output](task: Callable[[Item], Output], items: Sequence[Item]) -> Iterator[Output]:
    with threadpool_limits(1):
        yield from map(task, items)
