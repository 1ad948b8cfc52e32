"""Things outside a plugin that it may read. Each has a value, which is a digest, or None while it is missing."""

import glob
import os
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from stegmeter.core.digests import digest, digest_file
from stegmeter.core.provenance.syntax import parse

# File systems keep times no finer than this, so a younger file may change again under the same stamp.
_SETTLING_SECONDS = 2
_BYTECODE = "__pycache__"


@dataclass(frozen=True)
class Input(ABC):
    """Something that can change what a plugin computes."""

    name: str

    @abstractmethod
    def value(self) -> str | None:
        """Identify its present state."""

    def __str__(self) -> str:
        return self.name


class Variable(Input):
    """An environment variable."""

    def value(self) -> str | None:
        """Identify its text, which may be a secret."""
        return digest(os.environ[self.name]) if self.name in os.environ else None

    def __str__(self) -> str:
        return f"${self.name}"


class File(Input):
    """A file, or a folder with all below it. A relative name follows the working folder."""

    def value(self) -> str | None:
        """Identify its content."""
        try:
            return content_digest(Path(self.name))
        except OSError:
            return None


class Module(File):
    """A source file that was imported."""

    def value(self) -> str | None:
        """Identify its code."""
        try:
            return parse(Path(self.name).read_bytes()).digest
        except OSError:
            return None


class Listing(File):
    """The files that match a pattern."""

    def value(self) -> str | None:
        """Identify their names."""
        found = [Path(name) for name in glob.glob(self.name, recursive=True)]  # noqa: PTH207
        names = sorted(path.name for path in found if _BYTECODE not in path.parts)
        return digest(names) if names else None


def content_digest(path: Path) -> str:
    """Identify a file, or all files below a folder, by content. A file is read again only if it was touched."""
    if path.is_dir():
        files = [Path(folder, name) for folder, _, names in os.walk(path, followlinks=True) for name in names]
        kept = sorted(file for file in files if file.is_file() and file.parent.name != _BYTECODE)
        return digest([(file.relative_to(path).as_posix(), content_digest(file)) for file in kept])
    status = path.stat()
    if abs(time.time() - status.st_ctime) < _SETTLING_SECONDS:
        return digest_file(path)
    return _stamped_digest(path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=2**17)
def _stamped_digest(path: Path, *stamp: int) -> str:
    return digest_file(path)
