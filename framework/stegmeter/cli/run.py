"""`stegmeter run`: check every job, launch what is missing, log it and print the table."""

import argparse
import logging
import tempfile
from collections.abc import Mapping
from pathlib import Path

from stegmeter.cli.choices import load_plugins
from stegmeter.cli.dry_run import describe_costs
from stegmeter.cli.sweeps import completion
from stegmeter.cli.sweeps.preflight import Checked, Preflight, check
from stegmeter.cli.sweeps.receipts import Receipt, Receipts, request_for
from stegmeter.cli.sweeps.sweep import Sweep
from stegmeter.cli.sweeps.task import Task
from stegmeter.cli.sweeps.tuning import best_trial
from stegmeter.errors import SettingError, StegmeterError
from stegmeter.pipeline.estimate import get_ready
from stegmeter.report import text
from stegmeter.report.cells import label_cells
from stegmeter.report.document import Report
from stegmeter.report.published import find_paper
from stegmeter.results.outbox import Request
from stegmeter.workers import IsolatedWorkers, usable_cores

log = logging.getLogger("stegmeter")


def run(options: argparse.Namespace) -> int:
    """Return 1 if any cell failed or could not be logged."""
    if any(word.startswith("query=") for word in options.hydra) and "-sc" in options.hydra:
        if (files := completion.narrow_line()) is not None:
            Sweep(options.hydra, files).answer()
        return 0
    load_plugins(options)
    sweep = Sweep(options.hydra, options.plugins)
    if sweep.answer():
        return 0
    preflight = check(sweep)
    paper, settings = find_paper(preflight.command_key("paper")), preflight.first.settings
    failures = preflight.failures
    if not preflight.passed:
        return _list(failures)

    # MLflow takes seconds to import, so mistakes above are reported without it.
    from stegmeter.cli.logbook import Logbook

    logbook = Logbook(settings.workspace, settings.study)
    known = logbook.known()
    remaining = preflight.remaining(known)
    if preflight.command_key("dry_run"):
        print(describe_costs(preflight.passed, remaining, IsolatedWorkers(settings.workers)))
        return _list(failures)

    receipts: dict[int, Receipt] = {}
    if remaining or not sweep.is_grid:
        with logbook.logging_meanwhile():
            receipts = _launch(sweep, preflight, remaining, known)
    else:
        log.info("Every cell has its result already.")

    results = [result for receipt in receipts.values() for result in receipt.results]
    try:
        results = logbook.finish(_requests(sweep, preflight, receipts), paper)
    except StegmeterError as error:
        failures.append(f"logging: {error}\nNothing is lost: the next run logs the results.")
    for line in logbook.set_aside:
        log.warning("warning: %s", line)
    if results:
        print(text.terminal(Report(label_cells(results), paper=paper), citations=False), end="")
    if receipts and (best := best_trial(Path(next(iter(receipts.values())).sweep_folder))):
        print(f"\n{text.printable(best)}")
    return _list(failures)


def _launch(
    sweep: Sweep, preflight: Preflight, remaining: list[Checked], known: Mapping[str, float]
) -> dict[int, Receipt]:
    """Return the receipts, having added to the preflight's failures each job that did not end as a result."""
    settings, launcher = preflight.first.settings, sweep.hydra.launcher._target_
    # A cluster's nodes are not like this machine.
    if not (sweep.multirun and "Slurm" in launcher):
        get_ready([checked.job for checked in remaining], IsolatedWorkers(settings.workers))
    grid = remaining if sweep.is_grid else []
    # Jobs on other machines see the workspace, but not this machine's temporary folder.
    (logs := settings.workspace / "logs").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".receipts-", dir=logs, ignore_cleanup_errors=True) as folder:
        task = Task(
            files=preflight.first.files,
            workspace=settings.workspace,
            remaining=[checked.planned for checked in grid],
            known=known,
            receipts=Receipts(Path(folder)),
            planner=preflight.planner,
            jobs_at_once=_jobs_at_once(sweep, len(grid) if grid else sweep.hydra.sweeper.get("n_jobs", 1)),
        )
        try:
            sweep.launch(task, settings.workspace, settings.seed)
        except SettingError:
            raise
        except Exception as error:
            if "Basic" in launcher and sweep.is_grid and not isinstance(error, OSError):
                raise
            # A launcher has its own errors for a job that was killed. The other jobs' results are in the outbox.
            preflight.failures.append(f"the launcher: {type(error).__name__}: {error}")
        receipts = dict(sorted(task.receipts.read().items()))
    preflight.failures += [failure for receipt in receipts.values() for failure in receipt.failures]
    unheard = [checked for checked in grid if checked.planned.number not in receipts]
    preflight.failures += [f"{checked.job.label}: its job ended without a word" for checked in unheard]
    return receipts


def _jobs_at_once(sweep: Sweep, jobs: int) -> int:
    launcher = sweep.hydra.launcher
    if sweep.multirun and "Joblib" in launcher._target_:
        return min(jobs, launcher.n_jobs if launcher.n_jobs > 0 else usable_cores())
    return jobs if sweep.multirun and launcher._target_.endswith("LocalLauncher") else 1


def _requests(sweep: Sweep, preflight: Preflight, receipts: Mapping[int, Receipt]) -> list[Request]:
    """The cells in the order in which they were asked for. A job that ran knows best what its own are."""
    by_job = {}
    if sweep.is_grid:
        by_job = {checked.planned.number: list(map(request_for, checked.job.cells)) for checked in preflight.passed}
    by_job |= {number: receipt.requests for number, receipt in receipts.items()}
    return list({request.key: request for requests in by_job.values() for request in requests}.values())


def _list(failures: list[str]) -> int:
    for failure in failures:
        log.error("error: %s", failure)
    if not failures:
        return 0
    log.error("%d failed. The same command again does only what is missing.", len(failures))
    return 1
