"""Cover files in a folder."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stegmeter.covers.sources.base import SIGNATURE_BYTES, Source, begins_like_image, is_hidden, no_images, stamp_of
from stegmeter.files.images import SUFFIXES, read_file


@dataclass(frozen=True)
class Folder(Source):
    """The image files in a folder."""

    root: Path
    recursive: bool = False

    def __str__(self) -> str:
        return str(self.root)

    @property
    def label(self) -> str:
        return self.root.name

    def names(self) -> list[str]:
        names = sorted(self._walk(self.root, self.recursive, frozenset()))
        if not names:
            raise no_images(self, self._walk(self.root, True, frozenset()))
        return names

    def _walk(self, folder: Path, recursive: bool, above: frozenset[Path]) -> Iterator[str]:
        prefix = "" if folder == self.root else f"{folder.relative_to(self.root).as_posix()}/"
        above |= {folder.resolve()}
        for entry in list(os.scandir(folder)):
            if is_hidden(entry.name):
                continue
            if _is_folder(entry):
                # A link may lead back up.
                if recursive and Path(entry).resolve() not in above:
                    yield from self._walk(Path(entry), True, above)
            elif entry.name.lower().endswith(SUFFIXES) or begins_like_image(_start(entry)):
                yield prefix + entry.name

    def read(self, name: str) -> bytes:
        return read_file(self.root / name)

    def stamp(self, name: str) -> object:
        # For many files, making a Path takes longer than asking the system.
        return stamp_of(f"{self.root}{os.sep}{name}")


def _is_folder(entry: os.DirEntry[str]) -> bool:
    # A link that leads to itself raises.
    with suppress(OSError):
        return entry.is_dir()
    return False


def _start(entry: os.DirEntry[str]) -> bytes:
    with suppress(OSError):
        if entry.is_file():
            with Path(entry).open("rb", buffering=0) as file:
                return file.read(SIGNATURE_BYTES)
    return b""
