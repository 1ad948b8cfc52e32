"""What every source of cover files offers, and the rules that folders and archives share."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

from stegmeter.errors import SettingError

# Files with an unknown extension count as images if they begin like one. Not like a TIFF: cameras' raw files do too.
_SIGNATURE = re.compile(rb"\xff\xd8\xff|\x89PNG|P[56]\s")
SIGNATURE_BYTES = 4


class Source(ABC):
    """Named image files. It is small and picklable, so workers read for themselves."""

    @property
    @abstractmethod
    def label(self) -> str:
        """What reports call it."""

    @abstractmethod
    def names(self) -> list[str]:
        """Return the image files' names, sorted, with forward slashes."""

    @abstractmethod
    def read(self, name: str) -> bytes:
        """Return a file's bytes, or raise `ImageError`."""

    @abstractmethod
    def stamp(self, name: str) -> object:
        """Return a JSON value that changes whenever the file may have."""


def is_hidden(name: str) -> bool:
    """Tell whether a file or a folder is one that systems hide."""
    return (name.startswith(".") and name not in (".", "..")) or name == "__MACOSX"


def begins_like_image(start: bytes) -> bool:
    """Tell by a file's first bytes whether it is an image."""
    return _SIGNATURE.match(start) is not None


def stamp_of(path: str | Path) -> object:
    """Return a JSON value that changes whenever a file may have."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return [str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def no_images(source: Source, below: Iterable[str]) -> SettingError:
    """Return the error for a source without images, given the names of those in its subfolders."""
    subfolders = sorted({name.rpartition("/")[0] for name in below})
    if not subfolders:
        return SettingError(f"{source} holds no images (JPEG, PGM, PNG, TIFF or BMP)")
    return SettingError(
        f"{source} holds no images itself, but these subfolders do: {', '.join(subfolders[:20])}. "
        "Name one (covers.subfolder=NAME), or take them all (covers.recursive=true)"
    )
