"""`stegmeter train`."""

import argparse

from stegmeter.cli.choices import load_plugins
from stegmeter.cli.dry_run import describe_costs
from stegmeter.cli.sweeps.preflight import check
from stegmeter.cli.sweeps.sweep import Sweep
from stegmeter.cli.sweeps.task import send
from stegmeter.errors import SettingError
from stegmeter.pipeline.training import train_model
from stegmeter.report.text import printable
from stegmeter.wardens import model_folder
from stegmeter.workers import IsolatedWorkers


def train(options: argparse.Namespace) -> None:
    """Save a model, and leave its result for the reports."""
    load_plugins(options)
    # A later splits=N wins over this one, and is then refused with the reason.
    sweep = Sweep(["splits=1", *options.hydra], options.plugins)
    if sweep.answer():
        return
    if len(sweep.jobs()) > 1 or not sweep.is_grid:
        raise SettingError("train makes one model, so it takes no sweep")
    model_folder.require_room(options.output, overwrite=options.overwrite)
    preflight = check(sweep)
    [checked] = preflight.passed
    workers = IsolatedWorkers(preflight.first.settings.workers)
    if preflight.command_key("dry_run"):
        print(describe_costs([checked], [checked], workers))
        return

    model, result = train_model(checked.job, workers)
    model.save(options.output, overwrite=options.overwrite)
    send(result, checked.job.cells[0], preflight.first)
    value, low, high = (100 * part for part in model.p_e)
    tested = len(checked.job.cells[0].trials[0].test)
    print(printable(f"{result.detector.label} against {model.card.trained_for}"))
    print(f"P_E {value:.2f} % ({low:.1f}-{high:.1f}) on {tested:,} held-out covers and their stegos")
    print(printable(f"Saved in {options.output}"))
