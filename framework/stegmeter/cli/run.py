"""`stegmeter run`: plan every job, launch what is missing, log it and print the table."""

import argparse
import logging
from collections.abc import Collection
from pathlib import Path

from stegmeter.cli.choices import load_plugins
from stegmeter.cli.dry_run import describe_costs
from stegmeter.cli.jobs import Outcome, Task, config_key, plan, workspace_of
from stegmeter.cli.sweep import Config, Sweep
from stegmeter.errors import PairingError, PluginError, SettingError, StegmeterError
from stegmeter.pipeline.job import Job, Planner
from stegmeter.pipeline.run import Failure
from stegmeter.pipeline.stages import Payload
from stegmeter.report import text
from stegmeter.report.cells import label_cells
from stegmeter.report.document import Report
from stegmeter.report.published import find_paper
from stegmeter.workers import usable_cores

log = logging.getLogger("stegmeter")


def run(options: argparse.Namespace) -> int:
    """Return 1 if any cell failed or could not be logged."""
    sweep = Sweep(options.hydra, load_plugins(options))
    if sweep.show():
        return 0
    configs = sweep.configs()
    for key in "workspace", "dry_run", "paper":
        if any(config[key] != configs[0][key] for config in configs):
            raise SettingError(f"{key} belongs to the whole sweep, so it takes one value")
    if not isinstance(dry := configs[0]["dry_run"], bool):
        raise SettingError(f"dry_run must be true or false, not {dry!r}")
    workspace, paper = workspace_of(configs[0]), find_paper(configs[0]["paper"])
    jobs, failures = _plan_all(configs, options.plugins)
    if not jobs:
        return _list(failures)

    # MLflow takes seconds to import, so mistakes above are reported without it.
    from stegmeter.cli.logbook import Logbook

    logbook = Logbook(workspace)
    wanted = [job.key(payload) for job in jobs.values() for payload in job.payloads]
    work = _missing(jobs, logbook.known())
    if dry:
        print(describe_costs(jobs, work))
        return _list(failures)

    outcomes: list[Outcome] = []
    if work:
        with logbook.logging_meanwhile():
            outcomes = _launch(sweep, work, failures)
    else:
        log.info("Every cell has its result already.")
    failures += [failure for outcome in outcomes for failure in outcome.failures]
    results = [result for outcome in outcomes for result in outcome.results]
    try:
        results = logbook.finish(wanted, paper)
    except StegmeterError as error:
        failures.append(Failure("logging", StegmeterError(f"{error}\nNothing is lost: the next run logs the results.")))
    if results:
        print(text.terminal(Report(label_cells(results), paper=paper), citations=False), end="")
    return _list(failures)


def _plan_all(configs: list[Config], files: tuple[Path, ...]) -> tuple[dict[str, Job], list[Failure]]:
    """A mistake stops everything. A broken plugin fails its own jobs, and a senseless pairing is skipped."""
    planner, jobs, failures, skipped = Planner(), {}, [], []
    for config in configs:
        name = " / ".join(
            str(node["name"] if isinstance(node, dict) else node) for node in map(config.get, ("embedder", "detector"))
        )
        try:
            jobs[config_key(config)] = plan(config, planner, files)
        except (PairingError, PluginError) as error:
            if len(configs) == 1:
                raise
            if isinstance(error, PluginError):
                failures.append(Failure(name, error))
            else:
                skipped.append(name)
                log.warning("skipped %s: %s", name, error)
    if len(skipped) == len(configs):
        raise SettingError("every job of the sweep was skipped")
    return jobs, failures


def _missing(jobs: dict[str, Job], known: Collection[str]) -> dict[str, tuple[Job, list[Payload]]]:
    """Give each cell that has no result yet to the first job that has it."""
    taken, work = set(known), {}
    for key, job in jobs.items():
        if payloads := [payload for payload in job.payloads if job.key(payload) not in taken]:
            work[key] = job, payloads
            taken.update(map(job.key, payloads))
    return work


def _launch(sweep: Sweep, work: dict[str, tuple[Job, list[Payload]]], failures: list[Failure]) -> list[Outcome]:
    launcher, at_once = sweep.settings.launcher, 1
    if sweep.multirun and "Joblib" in launcher._target_:
        at_once = launcher.n_jobs if launcher.n_jobs > 0 else usable_cores()
    elif sweep.multirun and launcher._target_.endswith("LocalLauncher"):
        at_once = len(work)
    try:
        return sweep.launch(Task(work, min(at_once, len(work))))
    except Exception as error:
        if "Basic" in launcher._target_ and not isinstance(error, OSError):
            raise
        # A launcher has its own errors for a job that was killed. The other jobs' results are in the outbox.
        failures.append(Failure("the launcher", StegmeterError(f"{type(error).__name__}: {error}")))
        return []


def _list(failures: list[Failure]) -> int:
    for failure in failures:
        log.error("error: %s: %s", failure.cell, failure.error)
    if failures:
        log.error("%d failed. The same command again does only what is missing.", len(failures))
    return int(bool(failures))
