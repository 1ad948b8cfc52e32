"""Checking every job of a sweep before the first starts."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from stegmeter.cli.sweeps.configs import COMMAND_KEYS
from stegmeter.cli.sweeps.reading import JobConfig, require_known_keys
from stegmeter.cli.sweeps.sweep import PlannedJob, Sweep
from stegmeter.errors import PairingError, PluginError, SettingError
from stegmeter.pipeline.cell import Job
from stegmeter.pipeline.planner import Planner
from stegmeter.workers import IsolatedWorkers

_WHOLE_SWEEP_KEYS = ("workspace", "study", *COMMAND_KEYS)

log = logging.getLogger("stegmeter")


@dataclass(frozen=True)
class Checked:
    """A job that passed, and what it would compute."""

    planned: PlannedJob
    job: Job


@dataclass
class Preflight:
    """The jobs that can run, and a line for each that a broken plugin rules out. `first` is the first job's config."""

    first: JobConfig
    planner: Planner = field(default_factory=Planner)
    passed: list[Checked] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def command_key(self, key: str) -> Any:
        """Return the value of `dry_run` or `paper`."""
        return self.first.values.get(key, COMMAND_KEYS[key])

    def remaining(self, known: Collection[str]) -> list[Checked]:
        """Give each cell that has no result yet to the first job that has it."""
        taken, remaining = set(known), []
        for checked in self.passed:
            if cells := [cell for cell in checked.job.cells if cell.key not in taken]:
                remaining.append(Checked(checked.planned, Job(cells)))
                taken.update(cell.key for cell in cells)
        return remaining


def check(sweep: Sweep) -> Preflight:
    """A mistake stops everything. A broken plugin fails its own jobs, and a senseless pairing is skipped."""
    jobs = sweep.jobs()
    configs = [sweep.config(job) for job in jobs]
    require_known_keys(configs)
    for key in _WHOLE_SWEEP_KEYS:
        if any(config.values.get(key) != configs[0].values.get(key) for config in configs):
            raise SettingError(f"{key} belongs to the whole sweep, so it takes one value")
    preflight = Preflight(configs[0])
    if not isinstance(dry_run := preflight.command_key("dry_run"), bool):
        raise SettingError(f"dry_run must be true or false, not {dry_run!r}")

    for planned, config in zip(jobs, configs, strict=True):
        settings = config.settings
        try:
            job = preflight.planner.plan(config.cast, settings, IsolatedWorkers(settings.workers))
        except (PairingError, PluginError) as error:
            if len(jobs) == 1:
                raise
            if isinstance(error, PluginError):
                preflight.failures.append(f"{config.name}: {error}")
            else:
                log.warning("skipped %s: %s", config.name, error)
        else:
            preflight.passed.append(Checked(planned, job))
    if not (preflight.passed or preflight.failures):
        raise SettingError("every job of the sweep was skipped")
    return preflight
