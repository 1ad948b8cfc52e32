"""What comes before any training: every shard's stegos and features, computed in parallel into the cache."""

from collections import defaultdict
from collections.abc import Sequence

from stegmeter.errors import PluginError
from stegmeter.pipeline.cell import Cell, Job
from stegmeter.pipeline.footprint import make_room, shard_bytes
from stegmeter.pipeline.preview import Task
from stegmeter.stegos.shards import Shard, embed_together
from stegmeter.stegos.sources import Measures
from stegmeter.wardens.base import Appetite
from stegmeter.wardens.features import extract_together
from stegmeter.workers import Workers

Measured = dict[Shard, list[Measures]]


def lay_groundwork(job: Job, appetite: Appetite, workers: Workers, title: str) -> Measured:
    """Return what was measured on each pair of each shard."""
    make_room(job, appetite)
    by_covers = defaultdict(list)
    for cell in job.cells:
        for shard in cell.shards:
            by_covers[shard.covers].append(Task(cell.warden, shard))
    batches = list(by_covers.values())
    outputs = workers.map(
        _work_on_covers,
        batches,
        bytes_each=shard_bytes(job),
        title=f"{title}: {'features' if appetite.features else 'stegos'}",
        unit="cover",
        size=lambda tasks: len(tasks[0].shard),
    )
    measured: Measured = {}
    for output, tasks in zip(outputs, batches, strict=True):
        measured |= {task.shard: measures for task, measures in zip(tasks, output, strict=True)}
    return measured


def is_changed(pair: Measures) -> bool:
    """Whether a stego differs from its cover."""
    return pair["change_rate"] > 0


def is_unseen(pair: Measures) -> bool:
    """Whether a stego differs from its cover, but its features do not."""
    return is_changed(pair) and pair.get("differing_features") == 0


def require_sight(cell: Cell, measured: Measured) -> None:
    """Refuse a detector that is blind to most changes. Its errors would say nothing about the embedder."""
    for pairs in cell.own_pairs, cell.test_pairs:
        changed = [pair for shard in pairs.shards for pair in measured[shard] if is_changed(pair)]
        unseen = sum(map(is_unseen, changed))
        if unseen > len(changed) / 2:
            raise PluginError(
                f"{cell.warden.record.name} gives {unseen:,} of {len(changed):,} changed stegos exactly their covers' "
                f"features, so it does not see what {pairs.shards[0].source.record.name} changes; that is no security"
            )


def _work_on_covers(tasks: Sequence[Task]) -> list[list[Measures]]:
    stegos = embed_together([task.shard for task in tasks])
    extract_together([features for warden, shard in tasks for features in warden.feature_sets(shard)])
    return [
        [of_stego | of_warden for of_stego, of_warden in zip(made.measures, warden.measures(shard), strict=True)]
        for made, (warden, shard) in zip(stegos, tasks, strict=True)
    ]
