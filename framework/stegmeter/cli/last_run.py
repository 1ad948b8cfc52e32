"""What the last run left in a workspace's store. While no file of that changes, a repeat needs no MLflow."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stegmeter.core.digests import digest
from stegmeter.covers.sources.base import stamp_of
from stegmeter.extensions.libraries import library_version
from stegmeter.files.atomic import write_bytes
from stegmeter.report.published import Paper
from stegmeter.results.outbox import DAMAGE, Outbox, Request
from stegmeter.results.result import Result
from stegmeter.tracking.layout import ARTIFACTS, DATABASE


@dataclass(frozen=True)
class LastRun:
    """The answer to one command: its cells, in a study of a workspace."""

    workspace: Path
    study: str
    requests: Sequence[Request]
    paper: Paper | None

    def results(self) -> list[Result] | None:
        """Return the cells' results, if the last run asked for just these and nothing has happened since."""
        if not self._is_local or Outbox(self.workspace).waiting(self.study):
            return None
        try:
            note = json.loads(self._path.read_bytes())
            if note["state"] != self._state(note["results"]):
                return None
            return [Result.from_json(text.encode()) for text in note["results"]]
        except (FileNotFoundError, *DAMAGE):
            return None

    def remember(self, results: Sequence[Result]) -> None:
        """Note the results, now that the store holds them all and its dashboard is up to date."""
        if self._is_local and [result.key for result in results] == [request.key for request in self.requests]:
            texts = [result.to_json().decode() for result in results]
            write_bytes(self._path, json.dumps({"state": self._state(texts), "results": texts}).encode())

    @property
    def _is_local(self) -> bool:
        return not os.environ.get("MLFLOW_TRACKING_URI")

    @property
    def _path(self) -> Path:
        return self.workspace / "cache" / "last-run.json"

    def _state(self, results: list[str]) -> str:
        question = self.study, list(map(vars, self.requests)), self.paper.name if self.paper else None
        files = [str(path) for path in self.workspace.glob(f"{DATABASE}*")]
        for folder, _, names in os.walk(self.workspace / ARTIFACTS):
            files += [f"{folder}{os.sep}{name}" for name in names]
        versions = library_version("stegmeter"), library_version("mlflow")
        return digest(question, results, list(map(stamp_of, sorted(files))), versions)
