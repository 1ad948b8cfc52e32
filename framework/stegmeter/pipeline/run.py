"""Running a job's cells: shards in parallel, then fits in parallel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from stegmeter.covers.selection import Shard
from stegmeter.errors import StegmeterError
from stegmeter.pipeline.fits import Fit
from stegmeter.pipeline.job import Job
from stegmeter.pipeline.probe import Probe, probe
from stegmeter.pipeline.stages import Measures, Payload, Recipe, ShardWork
from stegmeter.pipeline.summary import summarise
from stegmeter.results.result import Result
from stegmeter.workers import in_parallel, worker_count

# Peak bytes per sample while one image is embedded or its features are extracted.
_BYTES_PER_SAMPLE = 120


@dataclass(frozen=True)
class Failure:
    """A cell that could not be computed."""

    cell: str
    error: StegmeterError | OSError


@dataclass(frozen=True)
class Footprint:
    """What a job needs, in bytes: of memory for one worker in each stage, and of disk for one set of features."""

    shard_worker: float
    fit_worker: float
    features: float

    @classmethod
    def of(cls, job: Job, features: int = 0) -> "Footprint":
        """Estimate it from the covers' sizes and the number of features."""
        largest = max(file.samples for covers in job.cover_sets for file in covers.files)
        held = max(4 * sum(file.samples for file in shard.covers.files) for shard in job.shards)
        # The training half's covers and stegos, the classifier's working copy, and its own arrays.
        fit = 2.4 * 4 * len(job.covers.files) * features
        return cls(_BYTES_PER_SAMPLE * largest + held, fit, 4.0 * features * sum(map(len, job.shards)))


def run_job(
    job: Job, payloads: Sequence[Payload], jobs_at_once: int = 1, title: str = ""
) -> Iterator[Result | Failure]:
    """Yield each cell as it finishes. A cell that fails does not stop the others."""
    pending = list(payloads)
    try:
        for result in _run_together(job, payloads, jobs_at_once, title):
            pending.remove(result.payload)
            yield result
    except (StegmeterError, OSError) as error:
        if len(payloads) == 1:
            yield Failure(job.label(payloads), error)
            return
        # Only some payloads may be at fault, and the cache keeps what was done.
        for payload in pending:
            yield from run_job(job, [payload], jobs_at_once, title)


def _run_together(job: Job, payloads: Sequence[Payload], jobs_at_once: int, title: str) -> Iterator[Result]:
    recipe = job.recipe
    workers = worker_count(job.workers, Footprint.of(job).shard_worker, jobs_at_once)
    probes = dict(zip(payloads, in_parallel(partial(probe, recipe, job.shards[0]), payloads, workers), strict=True))
    for batch in _batches(job, payloads, Footprint.of(job, probes[payloads[0]].features).features):
        yield from _run_batch(job, {payload: probes[payload] for payload in batch}, jobs_at_once, title)


def _batches(job: Job, payloads: Sequence[Payload], feature_bytes: float) -> Iterator[Sequence[Payload]]:
    """Payloads share each cover's analysis, as many at a time as have their features fit in half the cache."""
    sets = job.recipe.cache.limit / 2 // feature_bytes
    count = int(min(max(sets // 2 if job.recipe.aware else sets - 1, 1), len(payloads)))
    return (payloads[start : start + count] for start in range(0, len(payloads), count))


def _run_batch(job: Job, probes: dict[Payload, Probe], jobs_at_once: int, title: str) -> Iterator[Result]:
    recipe, payloads = job.recipe, list(probes)
    footprint, title = Footprint.of(job, probes[payloads[0]].features), title + job.label(payloads)
    features = {at: len(shard) for shard in job.shards for p in payloads for at in recipe.features_at(shard, p)}
    absent = sum(count for address, count in features.items() if not recipe.cache.path(address).exists())
    needed = {*features, *(recipe.stegos_at(shard, payload) for shard in job.shards for payload in payloads)}
    recipe.cache.trim(reserve=4 * absent * probes[payloads[0]].features, keep=needed)

    workers = worker_count(job.workers, footprint.shard_worker, jobs_at_once)
    task = partial(_measure, recipe, payloads)
    by_shard = list(in_parallel(task, job.shards, workers, f"{title}: features", "cover", len))

    workers = min(workers, worker_count(job.workers, footprint.fit_worker, jobs_at_once))
    fits = [fit for payload in payloads for fit in job.fits(payload)]
    outputs = in_parallel(Fit.run, fits, workers, f"{title}: training", "fit")
    for index, payload in enumerate(payloads):
        images = [image for measures in by_shard for image in measures[index]]
        # The last cell takes all that is left, which also closes the progress bar.
        splits = list(islice(outputs, job.splits if index + 1 < len(payloads) else None))
        yield summarise(job, payload, images, splits, probes[payload].change_map)
    recipe.cache.trim()


def _measure(recipe: Recipe, payloads: Sequence[Payload], shard: Shard) -> list[list[Measures]]:
    return ShardWork(recipe, shard).measures(payloads)
