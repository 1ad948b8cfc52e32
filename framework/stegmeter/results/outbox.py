"""Finished results wait here until the one process that writes to MLflow has logged them."""

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from stegmeter.files.atomic import replacing
from stegmeter.results.result import RECORD, Result


@dataclass(frozen=True)
class Request:
    """A cell that a sweep asks for, with the labels that its cover sets have now. None keeps a label."""

    key: str
    covers_label: str | None = None
    test_covers_label: str | None = None
    extra_covers_label: str | None = None

    def relabel(self, result: Result) -> Result:
        """Return the cell's result under these labels."""
        labels = {
            "covers": self.covers_label,
            "test_covers": self.test_covers_label,
            "extra_covers": self.extra_covers_label,
        }
        changes = {
            role: covers.model_copy(update={"label": label})
            for role, label in labels.items()
            if label is not None and (covers := getattr(result, role))
        }
        return result.model_copy(update=changes)


@dataclass(frozen=True)
class Outbox:
    """A folder with one zip archive per result."""

    workspace: Path

    def _path(self, key: str) -> Path:
        return self.workspace / "unlogged" / f"{key}.zip"

    def put(self, result: Result) -> None:
        """Keep a result and its attachments."""
        with replacing(self._path(result.key)) as partial, zipfile.ZipFile(partial, "w") as archive:
            for name, data in {RECORD: result.to_json(), **result.attachments}.items():
                archive.writestr(name, data)

    def keys(self) -> list[str]:
        """Return the keys of the results that wait."""
        return sorted(path.stem for path in self._path("").parent.glob("*.zip"))

    def __iter__(self) -> Iterator[Result]:
        for key in self.keys():
            try:
                with zipfile.ZipFile(self._path(key)) as archive:
                    files = {name: archive.read(name) for name in archive.namelist()}
            except (zipfile.BadZipFile, FileNotFoundError):
                # Logged meanwhile, or damaged; then its cell is computed again.
                self.remove(key)
                continue
            yield Result.from_json(files.pop(RECORD)).model_copy(update={"attachments": files})

    def remove(self, key: str) -> None:
        """Forget a result that has been logged."""
        self._path(key).unlink(missing_ok=True)
