"""The contract's checks, for plugin authors to run on their own code."""

import inspect
import math
import statistics
import time
from dataclasses import dataclass
from typing import Any

from stegmeter.core.detectors import AwareDetector, Detector
from stegmeter.core.embedders import Embedder
from stegmeter.core.training import TrainedDetector
from stegmeter.errors import PluginError, StegmeterError
from stegmeter.extensions.checks.classifiers import ClassifierSuite
from stegmeter.extensions.checks.embedders import EmbedderSuite
from stegmeter.extensions.checks.images import DetectorSuite
from stegmeter.extensions.checks.networks import NetworkSuite
from stegmeter.extensions.checks.suite import NotCheckedError, Suite

_TIMINGS = 3


@dataclass(frozen=True)
class CheckReport:
    """What the checks found.

    Attributes
    ----------
    outcomes : dict
        Each check's explanation of its failure, or None if it passed.
    unchecked : dict
        The checks that could tell nothing, and why.
    seconds, timed_work : float, str
        How long the plugin takes, and for what.
    """

    outcomes: dict[str, str | None]
    unchecked: dict[str, str]
    seconds: float
    timed_work: str

    @property
    def failures(self) -> dict[str, str]:
        """The checks that failed."""
        return {name: why for name, why in self.outcomes.items() if why is not None}


def check(plugin: Any) -> CheckReport:
    """Run the contract's checks on an embedder, detector or classifier, given as a class or an instance.

    Raises
    ------
    PluginError
        With an explanation of each failure, so that a test needs no assertion of its own.
    """
    report = run_checks(plugin() if inspect.isclass(plugin) else plugin)
    if report.failures:
        raise PluginError("\n".join(f"{name}: {why}" for name, why in report.failures.items()))
    return report


def run_checks(plugin: Any) -> CheckReport:
    """Run every check, whatever fails."""
    suite = _suite_of(plugin)
    outcomes: dict[str, str | None] = {}
    unchecked = {}
    for name, run in suite.checks():
        try:
            run()
            outcomes[name] = None
        except NotCheckedError as reason:
            unchecked[name] = str(reason)
        except StegmeterError as error:
            outcomes[name] = str(error)
    passed = all(why is None for why in outcomes.values())
    seconds = statistics.median(_seconds(suite) for _ in range(_TIMINGS)) if passed else math.nan
    return CheckReport(outcomes, unchecked, seconds, suite.timed_work)


def _suite_of(plugin: Any) -> Suite:
    if isinstance(plugin, Embedder):
        return EmbedderSuite(plugin)
    if isinstance(plugin, Detector | AwareDetector):
        return DetectorSuite(plugin)
    if isinstance(plugin, TrainedDetector):
        return NetworkSuite(plugin)
    return ClassifierSuite(plugin)


def _seconds(suite: Suite) -> float:
    start = time.perf_counter()
    suite.timed()
    return time.perf_counter() - start
