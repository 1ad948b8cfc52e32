"""A study's cells in MLflow: reading them, adding to them and deleting them. The dashboard is derived from these."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from mlflow.entities import Run, ViewType

from stegmeter.results.outbox import DAMAGE, Outbox, Request
from stegmeter.results.result import FORMAT, RECORD, Result
from stegmeter.tracking import tags, writer
from stegmeter.tracking.errors import RejectionError
from stegmeter.tracking.store import Store

_DOWNLOADS_AT_ONCE = 8
# The tags that a run does not hand on to the one that replaces it.
_OF_ONE_RUN = ("mlflow.runName", tags.DRAWN_ON, tags.PARENT)


@dataclass(frozen=True)
class LoggedCell:
    """A result and its run."""

    run: Run
    result: Result


@dataclass(frozen=True)
class Lost:
    """A finished run whose result cannot be read."""

    run: Run
    cause: str

    def __str__(self) -> str:
        return f"the result of {self.run.info.run_name!r} {self.cause}"


class Ledger:
    """The cells as `read` last found them. Methods that change the store need `Store.writing`.

    Attributes
    ----------
    entries : dict
        The readable results by key, in the order in which they were last asked for.
    lost : list
        The cells that have a run but no readable result.
    runs : dict
        The runs that are not deleted, by kind.
    rejected : dict
        The results that MLflow has rejected, by key. `set_aside` has a line on each.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.entries: dict[str, LoggedCell] = {}
        self.lost: list[Lost] = []
        self.runs: dict[str, list[Run]] = {}
        self.rejected: dict[str, Result] = {}
        self.set_aside: list[str] = []
        self._outbox = Outbox(store.workspace)
        self._records: dict[str, Result] = {}
        self._replaced: list[Run] = []
        self._deleted_with_curve: list[Run] = []

    def read(self) -> None:
        """Find out what the store holds now."""
        self.runs = defaultdict(list)
        for run in self.store.runs():
            self.runs[run.data.tags[tags.KIND]].append(run)
        deleted = {run.info.run_id for run in self.store.runs(tags.CURVE, ViewType.DELETED_ONLY)}
        self._deleted_with_curve = [run for run in self.runs[tags.CELL] if _curve(run) in deleted]
        cells = [run for run in self.runs[tags.CELL] if run.info.status == "FINISHED" and _curve(run) not in deleted]
        cells.sort(key=_requested)
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE if self.store.address.is_server else 1) as pool:
            found = list(pool.map(self._open, cells))

        self.entries = {}
        self._replaced = list(self.runs[tags.RETIRED])
        for entry in found:
            if isinstance(entry, LoggedCell):
                if twin := self.entries.pop(entry.result.key, None):
                    self._replaced.append(twin.run)
                self.entries[entry.result.key] = entry
        self.lost = []
        for lost in found:
            if isinstance(lost, Lost):
                if lost.run.data.tags[tags.KEY] not in self.entries:
                    self.lost.append(lost)
                elif not self.store.artifacts.may_be_elsewhere(lost.run):
                    self._replaced.append(lost.run)

    def results(self) -> list[Result]:
        """Return the results, without attachments."""
        return [entry.result for entry in self.entries.values()]

    def attachment(self, result: Result, name: str) -> bytes:
        """Return one of a result's files, or raise `FileNotFoundError`."""
        if (data := self._file(self.entries[result.key].run, name)) is None:
            raise FileNotFoundError(f"{name} is missing from {self.entries[result.key].run.info.run_name!r}")
        return data

    def attachments(self, result: Result) -> dict[str, bytes]:
        """Return all of a result's files."""
        with self.store.errors():
            return self.store.artifacts.read_all(self.entries[result.key].run)

    def update(self) -> None:
        """Read the store, log what waits in the outbox, and carry through what users did in the dashboard."""
        self.read()
        if waiting := self._outbox.waiting(self.store.study):
            for path in waiting:
                if result := self._outbox.read(path):
                    try:
                        with self.store.errors():
                            self._log(result)
                    except RejectionError as error:
                        self._discard_attempts(result)
                        self.rejected[result.key] = result
                        place = self._outbox.set_aside(path)
                        self.set_aside.append(f"{writer.result_name(result)} is set aside in {place}, since {error}")
                path.unlink(missing_ok=True)
            self.read()
        self._tidy()

    def request(self, requests: Sequence[Request]) -> None:
        """Give cells their new labels, and make them the newest, in this order. Undoing an edit thus takes effect."""
        wanted = {request.key: request for request in requests if request.key in self.entries}
        for key, request in wanted.items():
            old = self.entries[key]
            result = request.relabel(old.result)
            if Request.of(result) != Request.of(old.result):
                # MLflow's params and datasets cannot change, so a new run takes over.
                kept = {tag: value for tag, value in old.run.data.tags.items() if tag not in _OF_ONE_RUN}
                self._add(result, self.attachments(old.result), kept)
                self.store.retire(old.run)
        if wanted and list(self.entries)[-len(wanted) :] != list(wanted):
            for key in wanted:
                self.store.set_tags(self.entries[key].run, {tags.REQUESTED: self._next_request()})
                self.entries[key] = self.entries.pop(key)

    def delete(self, keys: Collection[str]) -> None:
        """Delete cells as the dashboard does, so that it can restore them."""
        for run in self.runs[tags.CELL]:
            if run.data.tags[tags.KEY] in keys:
                self._delete(run)
        self.read()

    def _open(self, run: Run) -> LoggedCell | Lost:
        if run.info.run_id not in self._records:
            if (data := self._file(run, RECORD)) is None:
                return Lost(run, "is missing")
            try:
                self._records[run.info.run_id] = Result.from_json(data)
            except DAMAGE:
                return Lost(run, "is damaged")
        return LoggedCell(run, self._records[run.info.run_id])

    def _file(self, run: Run, name: str) -> bytes | None:
        with self.store.errors():
            try:
                return self.store.artifacts.read(run, name)
            except FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError:
                return None

    def _log(self, result: Result) -> None:
        if result.key in self.entries:
            self.request([Request.of(result)])
        else:
            self._add(result, result.attachments | _figures(result), {})

    def _add(self, result: Result, files: dict[str, bytes], more_tags: dict[str, str]) -> None:
        requested = {tags.REQUESTED: self._next_request()}
        run = next(iter(self._attempts(result)), None) or writer.start_cell(self.store, result, more_tags | requested)
        writer.complete_cell(self.store, run, result, files)
        self.store.set_tags(run, requested)
        self._records[run.info.run_id] = result.model_copy(update={"attachments": {}})
        self.entries.pop(result.key, None)
        self.entries[result.key] = LoggedCell(
            self.store.client.get_run(run.info.run_id), self._records[run.info.run_id]
        )

    def _attempts(self, result: Result) -> list[Run]:
        unfinished = [run for run in self.runs[tags.CELL] if run.info.status != "FINISHED"]
        return [run for run in unfinished if run.data.tags.get(tags.CONTENT) == writer.content(result)]

    def _discard_attempts(self, result: Result) -> None:
        self.read()
        for run in self._attempts(result):
            self.store.retire(run)

    def _next_request(self) -> str:
        latest = max((_requested(entry.run) for entry in self.entries.values()), default=0)
        return str(max(time.time_ns() // 10**6, latest + 1))

    def _tidy(self) -> None:
        for run in self._deleted_with_curve:
            self._delete(run)
        for run in self._replaced:
            self.store.retire(run)
        for entry in self.entries.values():
            if entry.run.data.tags[tags.FORMAT_TAG] != str(FORMAT):
                writer.migrate_cell(self.store, entry.run, entry.result)

    def _delete(self, run: Run) -> None:
        # Otherwise a restored cell would be deleted again, for lying on a deleted curve.
        for tag in {tags.DRAWN_ON, tags.PARENT} & run.data.tags.keys():
            self.store.client.delete_tag(run.info.run_id, tag)
        self.store.client.delete_run(run.info.run_id)


def _figures(result: Result) -> dict[str, bytes]:
    # Matplotlib takes a while to import, and reading does not need it.
    from stegmeter.report.figures import illustrate

    try:
        return illustrate(result)
    except Exception as error:
        raise RejectionError(f"its figures cannot be drawn: {error!r}") from error


def _curve(cell: Run) -> str | None:
    curve: str | None = cell.data.tags.get(tags.DRAWN_ON, cell.data.tags.get(tags.PARENT))
    return curve


def _requested(cell: Run) -> int:
    return int(cell.data.tags[tags.REQUESTED])
