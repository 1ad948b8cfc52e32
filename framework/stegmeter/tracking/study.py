"""A study's results, for those who only read them."""

from pathlib import Path

from stegmeter.results.result import DEFAULT_STUDY, Result
from stegmeter.tracking.store import Store


class Study:
    """The results that were logged under one name."""

    def __init__(self, workspace: Path, name: str = DEFAULT_STUDY) -> None:
        self._store = Store(workspace, name, create=False)
        self._runs = self._store.cells()

    def __str__(self) -> str:
        return str(self._store)

    def results(self) -> list[Result]:
        """Return them without attachments, in the order in which they were last asked for."""
        return self._store.results(self._runs.values())

    def attachment(self, result: Result, name: str) -> bytes:
        """Return one of a result's files."""
        return self._store.artifact(self._runs[result.key], name)
