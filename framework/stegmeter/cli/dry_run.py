"""`dry_run=true`: a sweep's cells, and what they would cost."""

from collections.abc import Sequence
from datetime import timedelta

from tabulate import tabulate

from stegmeter.cli.sweeps.preflight import Checked
from stegmeter.pipeline.cell import Cell, Job
from stegmeter.pipeline.estimate import Cost, Estimator
from stegmeter.pipeline.summary import describe
from stegmeter.report.text import printable
from stegmeter.workers import Workers


def describe_costs(jobs: Sequence[Checked], remaining: Sequence[Checked], workers: Workers) -> str:
    """Return a table of the cells, given the jobs and the part of them that has no result yet."""
    estimator = Estimator()
    costs: dict[str, Cost] = {}
    for checked in remaining:
        keys = [cell.key for cell in checked.job.cells]
        costs |= dict(zip(keys, estimator.costs(checked.job, workers), strict=True))
    cells = {cell.key: cell for checked in jobs for cell in checked.job.cells}
    rows = [_row(cell, costs.get(key)) for key, cell in cells.items()]
    disk = min(jobs[0].job.cells[0].workspace.cache.limit, sum(cost.disk for cost in costs.values()))
    return (
        f"{tabulate(rows, ['cell', 'covers', 'cached', 'time', 'memory', 'disk'], disable_numparse=True)}\n\n"
        f"{len(costs)} of {len(rows)} cells to compute. Rough estimates, from one cover: "
        f"time {_time(sum(cost.seconds for cost in costs.values()))}, "
        f"memory {_size(max((cost.memory for cost in costs.values()), default=0))}, "
        f"disk {_size(disk)}."
    )


def _row(cell: Cell, cost: Cost | None) -> list[str]:
    design = cell.design
    sets = [design.covers, design.tested] if design.has_test_set else [design.covers]
    covers = " to ".join(f"{record.label} ({record.count:,}, {record.quality})" for record in map(describe, sets))
    names = [printable(Job([cell]).label), printable(covers)]
    if cost is None:
        return [*names, "done"]
    return [*names, f"{cost.cached:.0%}", _time(cost.seconds), _size(cost.memory), _size(cost.disk)]


def _time(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _size(size: float) -> str:
    return f"{size / 1e9:.2f} GB"
