"""Dry runs: what a sweep would cost, from a trial on one cover."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from stegmeter.pipeline.cache import Address
from stegmeter.pipeline.job import Job
from stegmeter.pipeline.probe import probe
from stegmeter.pipeline.run import Footprint
from stegmeter.pipeline.stages import Payload
from stegmeter.workers import WORKER_BYTES, worker_count

# Of what a plain matrix product reaches.
_FIT_EFFICIENCY = 0.7


@dataclass(frozen=True)
class Cost:
    """What one cell still needs: seconds with all workers, and bytes of memory and of new cache."""

    cached: float
    seconds: float
    memory: float
    disk: float


class Estimator:
    """Estimates cells in the order of a sweep, so that work which they share counts once."""

    def __init__(self) -> None:
        self._counted: set[Address] = set()

    def costs(self, job: Job, payloads: Sequence[Payload]) -> list[Cost]:
        """Return each payload's cost."""
        if not payloads:
            return []
        recipe = job.recipe
        with threadpool_limits(1):
            # The first trial compiles.
            trial = [probe(recipe, job.shards[0], payloads[-1]) for _ in range(2)][-1]
        footprint = Footprint.of(job, trial.features)
        memory = max(footprint.shard_worker, footprint.fit_worker)
        workers, pairs = worker_count(job.workers, memory), len(job.covers.files) // 2
        classifier = recipe.classifier.build()
        # Without its own figure, a classifier is taken to cost one Gram matrix.
        operations = getattr(classifier, "operations", lambda pairs, length: 8.0 * pairs**2 * length)
        fit_seconds = operations(pairs, trial.features) / (_FIT_EFFICIENCY * _flops()) + 0.1

        costs = []
        for payload in payloads:
            work = {fit.address: (fit_seconds, 16 * len(job.cover_sets[-1].files)) for fit in job.fits(payload)}
            for shard in job.shards:
                samples = sum(file.samples for file in shard.covers.files)
                work[recipe.stegos_at(shard, payload)] = samples * trial.embedding_seconds, samples // 20
                for address in recipe.features_at(shard, payload):
                    work[address] = samples * trial.feature_seconds, 4 * trial.features * len(shard)
            absent = {address for address in work if not recipe.cache.path(address).exists()}
            cached = 1 - sum(work[address][0] for address in absent) / sum(seconds for seconds, _ in work.values())
            seconds, disk = np.sum([(0, 0), *(work[address] for address in absent - self._counted)], axis=0)
            self._counted |= absent
            costs.append(Cost(max(cached, 0), seconds / workers, workers * (memory + WORKER_BYTES), disk))
        return costs


@cache
def _flops() -> float:
    matrix = np.ones((1500, 1500), np.float32)
    with threadpool_limits(1):
        start = time.perf_counter()
        np.matmul(matrix, matrix.copy())
        return 2 * 1500**3 / (time.perf_counter() - start)
