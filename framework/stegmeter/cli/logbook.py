"""A sweep's one writer to MLflow. Jobs on other machines reach it through the workspace's outbox."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from stegmeter.errors import StegmeterError
from stegmeter.report.cells import label_cells
from stegmeter.report.document import Report
from stegmeter.report.figures import illustrate, section_images
from stegmeter.report.page import as_html
from stegmeter.report.published import Paper
from stegmeter.results.outbox import Outbox, Request
from stegmeter.results.result import CHANGE_MAP, DEFAULT_STUDY, Result
from stegmeter.tracking.store import Store
from stegmeter.tracking.writer import attach_to_curves, curves_hold, drain, mark_requested

_POLL_SECONDS = 1
_REPORT = "report.html"


class Logbook:
    """Opens the store, so that a bad one is found before the long work, and logs what an earlier run left."""

    def __init__(self, workspace: Path, study: str = DEFAULT_STUDY) -> None:
        self._store, self._outbox = Store(workspace, study, create=True), Outbox(workspace)
        self.set_aside: list[str] = []
        self._logged = 0
        self._drain()
        self._known = self._store.cells()

    def known(self) -> dict[str, float]:
        """Return the P_E of each cell that had a result at the start, by key."""
        return {key: run.data.metrics["P_E"] for key, run in self._known.items()}

    @contextmanager
    def logging_meanwhile(self) -> Iterator[None]:
        """Log results as they arrive, so that the dashboard follows a long sweep."""
        stop = threading.Event()

        def poll() -> None:
            while not stop.wait(_POLL_SECONDS):
                # The results stay in the outbox, and `finish` reports a store that is still away.
                with suppress(StegmeterError):
                    self._drain()

        thread = threading.Thread(target=poll, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
        thread.join()

    def finish(self, requests: Sequence[Request | str], paper: Paper | None) -> list[Result]:
        """Log the rest, attach the sweep's report to its curves, and return the results of these cells."""
        store = self._store
        wanted = [Request(request) if isinstance(request, str) else request for request in requests]
        keys = {request.key: request for request in wanted}
        self._drain()
        changed = self._logged or not self._known.keys() >= set(keys)
        cells = store.cells() if changed else self._known
        runs = {key: cells[key] for key in keys if key in cells}
        mark_requested(store, [run for key, run in runs.items() if key in self._known])
        results = [keys[result.key].relabel(result) for result in store.results(runs.values())]
        # A run that was stopped at the very end may have logged every cell, but no report.
        if results and (changed or not curves_hold(store, runs.values(), _REPORT)):
            report = Report(label_cells(results), paper=paper, timings=True)
            images = [
                section_images(section, lambda result: store.artifact(runs[result.key], CHANGE_MAP))
                for section in report.sections
            ]
            files = {_REPORT: as_html(report, images).encode(errors="replace")}
            for number, section in enumerate(images, 1):
                suffix = f"_{number}" if len(images) > 1 else ""
                files |= {f"{title.lower().replace(' ', '_')}{suffix}.png": data for title, data in section.items()}
            attach_to_curves(store, runs.values(), files)
        return results

    def _drain(self) -> None:
        self._logged += drain(self._store, self._outbox, illustrate)
