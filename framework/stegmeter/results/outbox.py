"""Finished results wait here until the one process that writes to MLflow has logged them."""

import time
import zipfile
from dataclasses import dataclass
from pathlib import Path

from stegmeter.core.digests import digest
from stegmeter.files.atomic import replacing
from stegmeter.results.result import DEFAULT_STUDY, RECORD, CoversRecord, Result

# What reading a damaged record raises.
DAMAGE = (ValueError, KeyError, TypeError)

_WAITING, _REJECTED = "unlogged", "rejected"


def covers_by_key(result: Result) -> dict[str, CoversRecord]:
    """Return a result's cover sets, by the key that chose each."""
    sets = {"covers": result.covers, "test_covers": result.test_covers, "extra_covers": result.extra_covers}
    return {key: covers for key, covers in sets.items() if covers}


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
            for role, covers in covers_by_key(result).items()
            if (label := labels[role]) is not None
        }
        return result.model_copy(update=changes)

    @classmethod
    def of(cls, result: Result) -> Request:
        """Return the request that a result answers."""
        return cls(result.key, **{f"{key}_label": covers.label for key, covers in covers_by_key(result).items()})


@dataclass(frozen=True)
class Outbox:
    """A folder with one zip archive per result."""

    workspace: Path

    def put(self, result: Result) -> None:
        """Keep a result and its attachments."""
        path = self.workspace / _WAITING / f"{result.key}-{digest(result.study)}.zip"
        with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
            for name, data in {RECORD: result.to_json(), **result.attachments}.items():
                archive.writestr(name, data)
            # Some file systems keep times in whole seconds.
            archive.comment = str(time.time_ns()).encode()

    def waiting(self, study: str) -> list[Path]:
        """Return the archives of a study's results, in the order in which they were put."""
        folder = self.workspace / _WAITING
        paths = list(folder.glob(f"*-{digest(study)}.zip"))
        if study == DEFAULT_STUDY:
            # The first release named no study.
            paths += [path for path in folder.glob("*.zip") if "-" not in path.name]
        return sorted(paths, key=_arrival)

    def read(self, path: Path) -> Result | None:
        """Return a waiting result, or None if it has been logged meanwhile, or is damaged."""
        try:
            with zipfile.ZipFile(path) as archive:
                files = {name: archive.read(name) for name in archive.namelist()}
            return Result.from_json(files.pop(RECORD)).model_copy(update={"attachments": files})
        except (zipfile.BadZipFile, FileNotFoundError, *DAMAGE):
            return None

    def set_aside(self, path: Path) -> Path:
        """Keep a result that cannot be logged where it blocks no other, and return that place."""
        folder = self.workspace / _REJECTED
        folder.mkdir(exist_ok=True)
        return path.replace(folder / path.name)


def _arrival(path: Path) -> int:
    try:
        with zipfile.ZipFile(path) as archive:
            return int(archive.comment)
    except zipfile.BadZipFile, FileNotFoundError, ValueError:
        return 0
