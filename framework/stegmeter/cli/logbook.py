"""A sweep's one writer to MLflow. Jobs on other machines reach it through the workspace's outbox."""

import importlib
import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from stegmeter.errors import StegmeterError
from stegmeter.report.published import Paper
from stegmeter.results.outbox import Outbox, Request
from stegmeter.results.result import DEFAULT_STUDY, Result
from stegmeter.tracking.errors import RejectionError
from stegmeter.tracking.ledger import Ledger
from stegmeter.tracking.publishing import publish_all, publish_views
from stegmeter.tracking.store import Store

log = logging.getLogger("stegmeter")

_POLL_SECONDS = 1
# Each round of logging reads the whole study, so it is followed by a pause that many times as long.
_REST = 5


class Logbook:
    """Opens the store, so that a bad one is found before the long work, and logs what an earlier run left.

    Attributes
    ----------
    set_aside : list of str
        One line for each result that MLflow has rejected.
    is_settled : bool
        Whether `finish` has left nothing for a later command to do.
    """

    def __init__(self, workspace: Path, study: str = DEFAULT_STUDY) -> None:
        self._store = Store(workspace, study, create=True)
        self._ledger = Ledger(self._store)
        self.set_aside = self._ledger.set_aside
        self.is_settled = False
        with self._store.writing():
            self._ledger.update()
        self._known = {result.key: result.p_e for result in self._ledger.results()}

    def known(self) -> dict[str, float]:
        """Return the P_E of each cell that had a readable result at the start, by key."""
        return dict(self._known)

    @contextmanager
    def logging_meanwhile(self) -> Iterator[None]:
        """Log results as they arrive, so that the dashboard follows a long sweep."""
        stop = threading.Event()
        thread = threading.Thread(target=self._poll, args=[stop], daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
        thread.join()

    def finish(self, requests: Sequence[Request], paper: Paper | None) -> list[Result]:
        """Log the rest, update the dashboard and its report, and return the results of these cells, in this order."""
        ledger = self._ledger
        with self._store.writing():
            ledger.update()
            ledger.request(requests)
            try:
                with self._store.errors():
                    publish_all(ledger, paper)
                self.is_settled = not (ledger.rejected or ledger.lost)
            except RejectionError as error:
                # A user, or a sweep from another workspace, has just deleted a run. The results are safe.
                log.warning("warning: the next command will update the dashboard, since %s", error)
        results = ledger.rejected | {result.key: result for result in ledger.results()}
        return [results[key] for key in dict.fromkeys(request.key for request in requests) if key in results]

    def _poll(self, stop: threading.Event) -> None:
        # Logging draws figures, and Matplotlib had better load while the workers are busy.
        importlib.import_module("stegmeter.report.figures")
        outbox = Outbox(self._store.workspace)
        pause: float = _POLL_SECONDS
        while not stop.wait(pause):
            start = time.monotonic()
            # The results stay in the outbox, and `finish` reports a store that is still away.
            with suppress(StegmeterError, OSError):
                if outbox.waiting(self._store.study):
                    with self._store.writing():
                        self._ledger.update()
                        publish_views(self._ledger)
            pause = _POLL_SECONDS + _REST * (time.monotonic() - start)
