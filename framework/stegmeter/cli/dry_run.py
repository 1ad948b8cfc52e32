"""`dry_run=true`: a sweep's cells, and what they would cost."""

from datetime import timedelta

from tabulate import tabulate

from stegmeter.pipeline.estimate import Cost, Estimator
from stegmeter.pipeline.job import Job
from stegmeter.pipeline.stages import Payload
from stegmeter.pipeline.summary import describe
from stegmeter.report.text import printable


def describe_costs(jobs: dict[str, Job], work: dict[str, tuple[Job, list[Payload]]]) -> str:
    """Return a table of the cells, given the jobs and the part of them that has no result yet."""
    estimator, rows = Estimator(), []
    needed: list[Cost] = []
    for key, job in jobs.items():
        missing = work[key][1] if key in work else []
        costs = dict(zip(missing, estimator.costs(job, missing), strict=True))
        needed += costs.values()
        covers = " to ".join(f"{c.label} ({c.count:,}, {c.quality})" for c in map(describe, job.cover_sets))
        for payload in job.payloads:
            cost = costs.get(payload)
            figures = (
                [f"{cost.cached:.0%}", _time(cost.seconds), _size(cost.memory), _size(cost.disk)] if cost else ["done"]
            )
            rows.append([printable(job.label([payload])), printable(covers), *figures])
    limit = next(iter(jobs.values())).recipe.cache.limit
    return (
        f"{tabulate(rows, ['cell', 'covers', 'cached', 'time', 'memory', 'disk'], disable_numparse=True)}\n\n"
        f"{len(needed)} of {len(rows)} cells to compute. Rough estimates, from one cover: "
        f"time {_time(sum(cost.seconds for cost in needed))}, "
        f"memory {_size(max((cost.memory for cost in needed), default=0))}, "
        f"disk {_size(min(limit, sum(cost.disk for cost in needed)))}."
    )


def _time(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _size(size: float) -> str:
    return f"{size / 1e9:.2f} GB"
