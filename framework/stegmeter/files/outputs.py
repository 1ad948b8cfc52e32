"""The files that users ask for. A regular one appears whole or not at all; nothing else is ever replaced."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from stegmeter.errors import SettingError
from stegmeter.files.atomic import replacing
from stegmeter.files.paths import user_path

STANDARD_OUTPUT = Path("-")

_STANDARD_OUTPUT_DESCRIPTOR = 1
# As in Linux, which gives up on a path after this many links.
_MAX_LINKS = 40


def output_path(text: str) -> Path:
    """Return the path of an output as a user typed it. ``-`` is standard output."""
    return STANDARD_OUTPUT if text == "-" else user_path(text)


def require_writable(path: Path, overwrite: bool) -> None:
    """Refuse, before any work, an output that would replace a file unasked or that cannot be written."""
    if _descriptor(path) is not None:
        return
    if path.is_dir():
        raise SettingError(f"{path} is a folder; name a file")
    if path.is_file() and not overwrite:
        raise SettingError(f"{path} exists; pass --overwrite to replace it")
    if _is_stream(path):
        return
    folder = next(parent for parent in _target(path).absolute().parents if parent.exists())
    if not folder.is_dir():
        raise SettingError(f"{path} cannot be written, because {folder} is not a folder")
    if not os.access(folder, os.W_OK):
        raise SettingError(f"{path} cannot be written, because {folder} is read-only")


@contextmanager
def writing(path: Path, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a binary file for an output, which may not be seekable. Only its owner can read a `private` one."""
    if (descriptor := _descriptor(path)) is not None:
        sys.stdout.flush()
        # Opening it again by name would empty a file that the shell appends to.
        with os.fdopen(descriptor, "wb", closefd=False) as file:
            yield file
    elif _is_stream(path):
        with path.open("wb") as file:
            yield file
    else:
        target = _target(path)
        with replacing(target) as partial:
            mode = 0o600 if private else 0o666
            with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                if not private and target.exists():
                    partial.chmod(stat.S_IMODE(target.stat().st_mode))
                yield file


def write_output(path: Path, data: bytes, private: bool = False) -> None:
    """Write an output's bytes, as `writing` does."""
    with writing(path, private) as file:
        file.write(data)


def _is_stream(path: Path) -> bool:
    return not path.is_file() and path.exists()


def _target(path: Path) -> Path:
    """Return where a path's links end."""
    return path.resolve() if path.is_symlink() else path


def _descriptor(path: Path) -> int | None:
    """Return the open descriptor of this process that a path names, as /dev/stdout does, if any."""
    if path == STANDARD_OUTPUT:
        return _STANDARD_OUTPUT_DESCRIPTOR
    link = path
    for _ in range(_MAX_LINKS):
        if link.name.isdecimal() and link.parent.resolve() == Path("/dev/fd").resolve():
            return int(link.name)
        if not link.is_symlink():
            return None
        link = link.parent / link.readlink()
    raise SettingError(f"{path} is a link that leads back to itself")
