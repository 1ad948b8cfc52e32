"""What cells would cost, from a try on one cover."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from stegmeter.core.training import Duration
from stegmeter.errors import PayloadError, PluginError
from stegmeter.pipeline.cell import Cell, Job
from stegmeter.pipeline.footprint import feature_files, shard_bytes, training_bytes
from stegmeter.pipeline.preview import Preview, Task, preview
from stegmeter.storage.cache import Address
from stegmeter.wardens.trial import Trial
from stegmeter.workers import WORKER_BYTES, Workers

# Compressed differences at a usual payload, and a pair's two scores.
_STEGO_BYTES_PER_SAMPLE = 0.05
_SCORE_BYTES = 16
_HOUR_SECONDS = 3600

log = logging.getLogger("stegmeter")


@dataclass(frozen=True)
class Cost:
    """What one cell still needs: seconds with all workers, and bytes of memory and of new cache."""

    cached: float
    seconds: float
    memory: float
    disk: float


class _Speeds(NamedTuple):
    preview: Preview
    training: Duration


class _Work(NamedTuple):
    seconds: float
    disk: float


class Estimator:
    """Estimates cells in the order of a sweep, so that work which they share counts once."""

    def __init__(self) -> None:
        self._counted: set[object] = set()

    def costs(self, job: Job, workers: Workers) -> list[Cost]:
        """Return each cell's cost."""
        with job.cells[0].warden.trainers(workers) as trainers:
            [speeds] = trainers.map(_measure_speeds, [job.cells[-1].trials[0]])
        memory = max(shard_bytes(job), training_bytes(job.cells[0], speeds.preview.appetite))
        count = workers.count(memory)
        trials_at_once = min(trainers.count(memory), sum(len(cell.trials) for cell in job.cells))

        costs = []
        for cell in job.cells:
            groundwork = _groundwork(cell, speeds.preview)
            trials = {
                trial.address: _Work(speeds.training.cell, _SCORE_BYTES * len(trial.test)) for trial in cell.trials
            }
            work = groundwork | trials
            absent = {address for address in work if not cell.workspace.cache.holds(address)}
            cached = 1 - sum(work[address].seconds for address in absent) / sum(part.seconds for part in work.values())
            new = absent - self._counted
            self._counted |= new
            seconds = sum(groundwork[address].seconds for address in new & groundwork.keys()) / count
            seconds += sum(trials[address].seconds for address in new & trials.keys()) / trials_at_once
            scored = sum(_scored_images(trial) for trial in cell.trials if trial.address in new)
            seconds += speeds.training.image * scored / trainers.count(memory)
            seconds += speeds.training.shared * self._shared_trainings(cell)
            disk = sum(work[address].disk for address in new)
            costs.append(Cost(max(cached, 0), seconds, count * (memory + WORKER_BYTES), disk))
        return costs

    def _shared_trainings(self, cell: Cell) -> int:
        """How many trainings that serve every embedder and payload this cell is the first to need."""
        needed = {(cell.warden.detectors[0].key, trial.lesson.training.covers_key) for trial in cell.trials}
        new = needed - self._counted
        self._counted |= new
        return len(new)


def get_ready(jobs: Iterable[Job], workers: Workers) -> None:
    """Refuse jobs that cannot train on this machine, and say so if they will take long."""
    estimator, seconds = Estimator(), 0.0
    for job in jobs:
        warden = job.cells[0].warden
        warden.require_ready()
        if warden.may_take_days:
            # A plugin that fails in this try is named by the run itself, where it stops no other job.
            with suppress(PluginError, PayloadError):
                seconds += sum(cost.seconds for cost in estimator.costs(job, workers))
    if (hours := seconds / _HOUR_SECONDS) > 1:
        length = f"{hours / 24:,.1f} days" if hours >= 24 else f"{hours:.1f} hours"
        log.warning(
            "warning: training will take about %s on this machine. Ctrl-C stops it, and the same command resumes; "
            "detector.effort or a GPU shortens it",
            length,
        )


def _measure_speeds(trial: Trial) -> _Speeds:
    task = Task(trial.warden, trial.test.shards[0])
    # The first try compiles.
    preview(task)
    tried = preview(task)
    return _Speeds(tried, trial.warden.training_time(trial.lesson.training, tried.appetite))


def _scored_images(trial: Trial) -> int:
    return 2 * (len(trial.test) + len(trial.lesson.validation))


def _groundwork(cell: Cell, tried: Preview) -> dict[Address, _Work]:
    sizes = feature_files(cell, tried.appetite)
    seconds_per_extractor = tried.appetite.seconds / len(cell.warden.detectors)
    work = {}
    for shard in cell.shards:
        samples = sum(file.samples for file in shard.covers.files)
        scale = samples / tried.samples
        work[shard.address] = _Work(scale * tried.embedding_seconds, _STEGO_BYTES_PER_SAMPLE * samples)
        for features in cell.warden.feature_sets(shard):
            work[features.address] = _Work(scale * seconds_per_extractor, sizes[features.address])
    return work
