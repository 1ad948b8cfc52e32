"""The memory and the disk that a job needs."""

from stegmeter.pipeline.cell import Cell, Job
from stegmeter.storage.cache import Address
from stegmeter.wardens.base import Appetite
from stegmeter.wardens.classified import FEATURE_BYTES
from stegmeter.workers import WORKER_BYTES, memory_limit

# Per sample: the peak while one image is embedded or its features are extracted, and a cover that is held.
_WORKING_BYTES = 120
_COVER_BYTES = 4


def shard_bytes(job: Job) -> float:
    """Estimate the memory of a worker that computes a shard."""
    shards = [[file.samples for file in shard.covers.files] for shard in job.cells[0].shards]
    return _WORKING_BYTES * max(map(max, shards)) + _COVER_BYTES * max(map(sum, shards))


def training_bytes(cell: Cell, appetite: Appetite) -> float:
    """Estimate the memory of a worker that runs a trial."""
    return cell.warden.training_bytes(len(cell.trials[0].lesson.training), appetite)


def require_memory(cell: Cell, appetite: Appetite) -> None:
    """Refuse a cell whose trials cannot fit in this machine, even one at a time."""
    # The command's own process stands beside the worker.
    cell.warden.require_memory(len(cell.trials[0].lesson.training), appetite, memory_limit() - 2 * WORKER_BYTES)


def feature_files(cell: Cell, appetite: Appetite) -> dict[Address, float]:
    """Estimate the size of each cache entry that holds a cell's features."""
    per_image = FEATURE_BYTES * appetite.features / len(cell.warden.detectors)
    return {
        features.address: per_image * len(shard)
        for shard in cell.shards
        for features in cell.warden.feature_sets(shard)
    }


def in_batches(job: Job, appetite: Appetite) -> list[Job]:
    """Divide a job so that each part's features fit in half the cache, or are those of a single cell."""
    room = job.cells[0].workspace.cache.limit / 2
    batches: list[Job] = []
    held: dict[Address, float] = {}
    for cell in job.cells:
        needed = feature_files(cell, appetite)
        if batches and sum((held | needed).values()) <= room:
            batches[-1].cells.append(cell)
            held |= needed
        else:
            batches.append(Job([cell]))
            held = needed
    return batches


def make_room(job: Job, appetite: Appetite) -> None:
    """Drop from the cache what must go for a job's features to fit, but nothing that the job needs."""
    cache = job.cells[0].workspace.cache
    features = {address: size for cell in job.cells for address, size in feature_files(cell, appetite).items()}
    stegos = {shard.address for cell in job.cells for shard in cell.shards}
    cache.trim(sum(size for address, size in features.items() if not cache.holds(address)), keep={*features, *stegos})
