"""`stegmeter run`: check every job, launch what is missing, log it and print the table."""

import argparse
import logging
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from stegmeter.cli.choices import load_plugins
from stegmeter.cli.dry_run import describe_costs
from stegmeter.cli.last_run import LastRun
from stegmeter.cli.sweeps import completion
from stegmeter.cli.sweeps.preflight import Checked, Preflight, check
from stegmeter.cli.sweeps.receipts import Receipt, Receipts, request_for
from stegmeter.cli.sweeps.sweep import Sweep
from stegmeter.cli.sweeps.task import Task
from stegmeter.cli.sweeps.tuning import best_trial
from stegmeter.core.loading import loading_for_good
from stegmeter.errors import SettingError, StegmeterError
from stegmeter.pipeline.estimate import get_ready
from stegmeter.pipeline.settings import Settings
from stegmeter.pipeline.warm_up import warm_up
from stegmeter.report import text
from stegmeter.report.cells import label_cells
from stegmeter.report.document import Report
from stegmeter.report.published import Paper, find_paper
from stegmeter.results.outbox import Request
from stegmeter.results.result import Result
from stegmeter.workers import IsolatedWorkers, usable_cores

if TYPE_CHECKING:
    from stegmeter.cli.logbook import Logbook

_NOTHING_TO_DO = "Every cell has its result already."

log = logging.getLogger("stegmeter")


def run(options: argparse.Namespace) -> int:
    """Return 1 if any cell failed or could not be logged."""
    if any(word.startswith("query=") for word in options.hydra) and "-sc" in options.hydra:
        if (files := completion.narrow_line()) is not None:
            Sweep(options.hydra, files).answer()
        return 0
    with loading_for_good():
        load_plugins(options)
        sweep = Sweep(options.hydra, options.plugins)
    if sweep.answer():
        return 0
    preflight = check(sweep)
    paper, settings = find_paper(preflight.command_key("paper")), preflight.first.settings
    if not preflight.passed:
        return _list(preflight.failures)
    if preflight.command_key("dry_run"):
        remaining = preflight.remaining(_open_logbook(settings).known())
        print(describe_costs(preflight.passed, remaining, IsolatedWorkers(settings.workers)))
        return _list(preflight.failures)

    last_run = LastRun(settings.workspace, settings.study, _requests(sweep, preflight, {}), paper)
    if sweep.is_grid and (results := last_run.results()):
        log.info(_NOTHING_TO_DO)
        _show(results, paper)
    else:
        _complete(sweep, preflight, last_run)
    return _list(preflight.failures)


def _complete(sweep: Sweep, preflight: Preflight, last_run: LastRun) -> None:
    """Compute and log the cells that the store lacks, and show all. What fails joins the preflight's failures."""
    settings = preflight.first.settings
    if not sweep.multirun or "Basic" in sweep.hydra.launcher._target_:
        warm_up(preflight.passed[0].job, IsolatedWorkers(settings.workers))
    logbook = _open_logbook(settings)
    known = logbook.known()
    remaining = preflight.remaining(known)
    receipts: dict[int, Receipt] = {}
    if remaining or not sweep.is_grid:
        with logbook.logging_meanwhile():
            receipts = _launch(sweep, preflight, remaining, known)
    else:
        log.info(_NOTHING_TO_DO)

    results = [result for receipt in receipts.values() for result in receipt.results]
    try:
        results = logbook.finish(_requests(sweep, preflight, receipts), last_run.paper)
    except StegmeterError as error:
        preflight.failures.append(f"logging: {error}\nNothing is lost: the next run logs the results.")
    if logbook.is_settled:
        last_run.remember(results)
    for line in logbook.set_aside:
        log.warning("warning: %s", line)
    if results:
        _show(results, last_run.paper)
    if receipts and (best := best_trial(Path(next(iter(receipts.values())).sweep_folder))):
        print(f"\n{text.printable(best)}")


def _open_logbook(settings: Settings) -> Logbook:
    # MLflow takes seconds to import, so mistakes are reported, and a repeat is answered, without it.
    with loading_for_good():
        from stegmeter.cli.logbook import Logbook

        return Logbook(settings.workspace, settings.study)


def _show(results: list[Result], paper: Paper | None) -> None:
    print(text.terminal(Report(label_cells(results), paper=paper), citations=False), end="")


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
