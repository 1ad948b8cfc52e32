"""One Hydra job, wherever its launcher runs it. It never touches MLflow: results go to the outbox."""

import contextlib
import json
import logging
import math
import os
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from stegmeter.cli.main import show_log
from stegmeter.cli.sweeps.logs import JobWorkers
from stegmeter.cli.sweeps.reading import JobConfig
from stegmeter.cli.sweeps.receipts import Receipt, Receipts, request_for
from stegmeter.cli.sweeps.sweep import PlannedJob
from stegmeter.errors import StegmeterError
from stegmeter.pipeline.cell import Cell, Job
from stegmeter.pipeline.planner import Planner
from stegmeter.pipeline.run import Failure, run_job
from stegmeter.results.outbox import Outbox
from stegmeter.results.result import CONFIG, Result
from stegmeter.workers import die_with

log = logging.getLogger("stegmeter")


@dataclass(frozen=True)
class Task:
    """The function that Hydra launches: it plans from the config that it gets, and returns its P_E.

    Attributes
    ----------
    remaining : sequence
        The jobs of a grid that have work left. It is empty under a sweeper that chooses its own.
    known : mapping
        The P_E of each cell that had a result at the start.
    """

    files: tuple[Path, ...]
    workspace: Path
    remaining: Sequence[PlannedJob]
    known: Mapping[str, float]
    receipts: Receipts
    planner: Planner
    jobs_at_once: int
    folder: Path = field(default_factory=Path.cwd)
    parent: int = field(default_factory=os.getpid)

    def __call__(self, config: DictConfig) -> float:
        """Return the mean P_E over the job's payloads, or NaN if any failed."""
        show_log()
        if os.getppid() == self.parent:
            die_with(self.parent)
        # A plain run has no number.
        launched: int = OmegaConf.select(cast(DictConfig, HydraConfig.get()), "job.num", default=0)
        number = self.remaining[launched].number if self.remaining else launched
        prefix = f"[{launched + 1}/{len(self.remaining)}] " if len(self.remaining) > 1 else ""

        receipt = Receipt(number=number, sweep_folder=HydraConfig.get().sweep.dir)
        # Relative paths mean the same under hydra.job.chdir as they did when the sweep was checked.
        with contextlib.chdir(self.folder):
            job_config = JobConfig.read(config, number, self.files)
            try:
                self._run(job_config, receipt, prefix)
            except (StegmeterError, OSError) as error:
                receipt.fail(job_config.name, error)
        self.receipts.put(receipt)

        if receipt.failures:
            return math.nan
        errors = dict(self.known) | {result.key: result.p_e for result in receipt.results}
        return statistics.fmean(errors[request.key] for request in receipt.requests)

    def _run(self, config: JobConfig, receipt: Receipt, prefix: str) -> None:
        settings = config.settings.model_copy(update={"workspace": self.workspace})
        workers = JobWorkers(settings.workers, self.jobs_at_once)
        job = self.planner.plan(config.cast, settings, workers)
        receipt.requests += map(request_for, job.cells)
        cells = {cell.key: cell for cell in job.cells if cell.key not in self.known}
        if not cells:
            return
        job.cells[0].warden.require_ready()
        for outcome in run_job(Job(list(cells.values())), workers, prefix):
            if isinstance(outcome, Failure):
                receipt.fail(outcome.cell, outcome.error)
                continue
            label = Job([cells[outcome.key]]).label
            try:
                send(outcome, cells[outcome.key], config)
            except OSError as error:
                receipt.fail(label, error)
            else:
                receipt.results.append(outcome)
                log.debug("%s: P_E %.2f %%", label, 100 * outcome.p_e)


def send(result: Result, cell: Cell, config: JobConfig) -> None:
    """Put a result in the outbox, with all that someone would need to compute it again."""
    values = config.values | {"payload": result.payload}
    result.attachments[CONFIG] = OmegaConf.to_yaml(_as_literals(values)).encode(errors="replace")
    plugin_files = []
    for method in cell.methods:
        if sources := method.sources():
            plugin_files.append(next(iter(sources)))
            result.attachments.update({f"sources/{name}": data for name, data in sources.items()})
    if plugin_files:
        result.attachments["sources.json"] = json.dumps(list(dict.fromkeys(plugin_files))).encode()
    Outbox(cell.settings.workspace).put(result)


def _as_literals(value: object) -> object:
    """Keep text that looks like an interpolation from being resolved when the config is run again."""
    if isinstance(value, dict):
        return {key: _as_literals(item) for key, item in value.items()}
    return value.replace("${", "\\${") if isinstance(value, str) else value
