"""Computing the jobs that share their plugin files, in a process of their own: others may have modules of one name."""

import logging
import os
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from stegmeter.cli.main import show_log
from stegmeter.cli.sweeps.reading import JobConfig
from stegmeter.cli.sweeps.receipts import Receipt, Receipts, request_for
from stegmeter.cli.sweeps.task import send
from stegmeter.errors import SettingError, StegmeterError
from stegmeter.pipeline.cell import Job
from stegmeter.pipeline.planner import Planner
from stegmeter.pipeline.run import Failure, run_job
from stegmeter.results.result import CoversRecord
from stegmeter.workers import IsolatedWorkers, die_with

log = logging.getLogger("stegmeter")


class Order(BaseModel):
    """A job's number and config, and the cover sets that it must come to, by their keys."""

    number: int
    values: dict[str, Any]
    covers: dict[str, CoversRecord]


class Orders(BaseModel):
    """What the process reads from its standard input. `known` has the keys that need no computing."""

    orders: list[Order]
    plugins: tuple[Path, ...]
    known: set[str]
    receipts: Path


def recompute(orders: Orders) -> None:
    """Check the covers of every job, and then compute each, leaving its receipt."""
    planner = Planner()
    planned = []
    for order in orders.orders:
        config = JobConfig(order.values, [], [], orders.plugins)
        workers = IsolatedWorkers(config.settings.workers)
        job = planner.plan(config.cast, config.settings, workers)
        _require_same_covers(job, order.covers)
        planned.append((order.number, config, job, workers))

    for number, config, job, workers in planned:
        receipt = Receipt(number, "", requests=[request_for(cell) for cell in job.cells])
        if cells := {cell.key: cell for cell in job.cells if cell.key not in orders.known}:
            job.cells[0].warden.require_ready()
            for outcome in run_job(Job(list(cells.values())), workers):
                if isinstance(outcome, Failure):
                    receipt.fail(outcome.cell, outcome.error)
                else:
                    send(outcome, cells[outcome.key], config)
        Receipts(orders.receipts).put(receipt)


def _require_same_covers(job: Job, expected: dict[str, CoversRecord]) -> None:
    design = job.cells[0].design
    for key, found in ("covers", design.covers), ("test_covers", design.tested), ("extra_covers", design.extra):
        if key in expected and found is not None and found.key != expected[key].digest:
            wanted = expected[key]
            raise SettingError(
                f"these are not the study's covers: {wanted.label} had {wanted.count:,} with the digest "
                f"{wanted.digest}, and these are {len(found):,} with {found.key}"
            )


if __name__ == "__main__":
    show_log()
    die_with(os.getppid())
    try:
        recompute(Orders.model_validate_json(sys.stdin.buffer.read()))
    except (StegmeterError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(1)
