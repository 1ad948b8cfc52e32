"""A study's results, for the commands that read or delete them."""

import logging
from collections.abc import Collection
from pathlib import Path

from stegmeter.results.outbox import Outbox
from stegmeter.results.result import DEFAULT_STUDY, Result
from stegmeter.tracking.errors import TrackingError
from stegmeter.tracking.ledger import Ledger, Lost
from stegmeter.tracking.publishing import publish_all
from stegmeter.tracking.store import Store

log = logging.getLogger("stegmeter")


class Study:
    """The results that were logged under one name. Opening it logs those that wait, and updates the dashboard."""

    def __init__(self, workspace: Path, name: str = DEFAULT_STUDY) -> None:
        self._outbox = Outbox(workspace)
        self.store = Store(workspace, name, create=bool(self._outbox.waiting(name)))
        self._ledger = Ledger(self.store)
        self._unlogged: dict[str, Result] = {}
        self.refresh()

    def __str__(self) -> str:
        return str(self.store)

    def refresh(self) -> None:
        """Catch up with the store and the outbox. A store that cannot be written to is still read."""
        ledger = self._ledger
        waiting: list[Result | None] = []
        try:
            with self.store.writing():
                ledger.update()
                publish_all(ledger)
        except TrackingError as error:
            ledger.read()
            log.warning("warning: the dashboard was not updated: %s", error)
            waiting = [self._outbox.read(path) for path in self._outbox.waiting(self.store.study)]
        unlogged = [*ledger.rejected.values(), *filter(None, waiting)]
        self._unlogged = {result.key: result for result in unlogged if result.key not in ledger.entries}
        while ledger.set_aside:
            log.warning("warning: %s", ledger.set_aside.pop(0))

    @property
    def lost(self) -> list[Lost]:
        """The cells whose results cannot be read."""
        return self._ledger.lost

    def results(self) -> list[Result]:
        """Return them without attachments, in the order in which they were last asked for. Name any that are lost."""
        for lost in self.lost:
            log.warning("warning: %s, and is left out; the command that made it computes it again", lost)
        unlogged = [result.model_copy(update={"attachments": {}}) for result in self._unlogged.values()]
        return self._ledger.results() + unlogged

    def attachment(self, result: Result, name: str) -> bytes:
        """Return one of a result's files, or raise `FileNotFoundError`."""
        if result.key not in self._unlogged:
            return self._ledger.attachment(result, name)
        if name not in (files := self.attachments(result)):
            raise FileNotFoundError(f"{name} is missing")
        return files[name]

    def attachments(self, result: Result) -> dict[str, bytes]:
        """Return all of a result's files, by their paths."""
        if result.key in self._unlogged:
            return self._unlogged[result.key].attachments
        return self._ledger.attachments(result)

    def delete(self, keys: Collection[str]) -> None:
        """Delete cells, and update the dashboard."""
        with self.store.writing():
            self._ledger.update()
            self._ledger.delete(keys)
            publish_all(self._ledger)
