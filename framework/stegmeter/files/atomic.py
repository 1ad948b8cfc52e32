"""Files that appear whole or not at all, and locks."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PARTIAL_SUFFIX = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes, *, private: bool = False) -> None:
    """Write a file atomically. Only its owner can read a `private` one."""
    if path.is_char_device() or path.is_fifo():
        # Renaming would replace /dev/stdout and its like.
        path.write_bytes(data)
        return
    with replacing(path) as partial:
        partial.touch(0o600 if private else 0o666)
        partial.write_bytes(data)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock that the system releases if the process dies, or go on where the file system has none."""
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):
            stack.enter_context(FileLock(path, fallback_to_soft=False))
        yield
