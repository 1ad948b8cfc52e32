"""Running a job's cells: shards in parallel, then trials in parallel."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from stegmeter.errors import StegmeterError
from stegmeter.pipeline.cell import Cell, Job
from stegmeter.pipeline.footprint import in_batches, require_memory, shard_bytes, training_bytes
from stegmeter.pipeline.groundwork import lay_groundwork, require_sight
from stegmeter.pipeline.preview import Preview, Task, preview
from stegmeter.pipeline.summary import summarise
from stegmeter.results.result import Result
from stegmeter.wardens.trial import Trial, run_errands
from stegmeter.workers import Workers


@dataclass(frozen=True)
class Failure:
    """A cell that could not be computed."""

    cell: str
    error: StegmeterError | OSError


def run_job(job: Job, workers: Workers, prefix: str = "") -> Iterator[Result | Failure]:
    """Yield each cell as it finishes. A cell that fails does not stop the others."""
    pending = list(job.cells)
    try:
        previews = preview_all(job, workers)
        for batch in in_batches(job, previews[job.cells[0]].appetite):
            for result in _run(batch, previews, workers, prefix + batch.label):
                pending.pop(0)
                yield result
    except (StegmeterError, OSError) as error:
        if len(job.cells) == 1:
            yield Failure(job.label, error)
            return
        # Only some payloads may be at fault, and the cache keeps what was done.
        for cell in pending:
            yield from run_job(Job([cell]), workers, prefix)


def preview_all(job: Job, workers: Workers) -> dict[Cell, Preview]:
    """Try each cell on its first test cover, and refuse the job if its fits will not have the memory."""
    tasks = [Task(cell.warden, cell.test_pairs.shards[0]) for cell in job.cells]
    previews = list(workers.map(preview, tasks, bytes_each=shard_bytes(job)))
    require_memory(job.cells[0], previews[0].appetite)
    return dict(zip(job.cells, previews, strict=True))


def _run(job: Job, previews: dict[Cell, Preview], workers: Workers, title: str) -> Iterator[Result]:
    first = job.cells[0]
    appetite = previews[first].appetite

    # Every cover gets its stegos and their features.
    start = time.perf_counter()
    measured = lay_groundwork(job, appetite, workers, title)
    seconds = time.perf_counter() - start
    for cell in job.cells:
        require_sight(cell, measured)

    # In each split of each cell, the warden is trained and tested.
    trials = [trial for cell in job.cells for trial in cell.trials]
    missing = [trial for trial in trials if not first.workspace.cache.holds(trial.address)]
    memory = training_bytes(first, appetite)
    with first.warden.trainers(workers) as trainers:
        seconds += run_errands(missing, trainers, memory, title)
        outcomes = trainers.map(Trial.run, trials, bytes_each=memory, title=f"{title}: fits", unit="fit")
        for cell in job.cells:
            # The last cell takes all that is left, which also closes the progress bar.
            of_cell = list(outcomes if cell is job.cells[-1] else islice(outcomes, len(cell.trials)))
            yield summarise(cell, measured, of_cell, previews[cell].change_map, seconds / len(job.cells))
    first.workspace.cache.trim()
