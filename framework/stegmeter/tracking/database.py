"""The workspace's own SQLite file: creating it and upgrading it, so that a kill at any moment harms nothing."""

import os
import sqlite3
import tempfile
import zlib
from contextlib import closing, suppress
from pathlib import Path

import mlflow
import mlflow.db
import platformdirs

from stegmeter.files.atomic import locked, replacing
from stegmeter.tracking.address import Address
from stegmeter.tracking.errors import TrackingError
from stegmeter.tracking.layout import DATABASE, LOCK

_BUSY_SECONDS = 20


def prepare(workspace: Path) -> None:
    """Leave a database with the installed MLflow's schema in a workspace, unless that is read-only."""
    database = workspace / DATABASE
    if database.exists() and (_is_stamped(database) or not os.access(database, os.W_OK)):
        return
    workspace.mkdir(parents=True, exist_ok=True)
    with locked(workspace / LOCK):
        if not database.exists():
            _create(database)
        elif not _is_stamped(database):
            _upgrade(database)


def _create(database: Path) -> None:
    """MLflow takes a second to make an empty database, so the user's cache keeps one to copy."""
    blank = platformdirs.user_cache_path("stegmeter") / f"empty-mlflow-{mlflow.__version__}.db"
    if blank.exists() and _is_sound(blank):
        _copy_over(blank, database)
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        _upgrade(new := Path(folder, DATABASE))
        with suppress(OSError, sqlite3.Error):
            _copy_over(new, blank)
        _copy_over(new, database)


def _is_sound(database: Path) -> bool:
    with suppress(sqlite3.Error), _connect(database) as connection:
        return connection.execute("PRAGMA quick_check").fetchone() == ("ok",) and _is_stamped(database)
    return False


def _upgrade(database: Path) -> None:
    """MLflow changes a schema in many steps, and a kill between two ruins the file. So it gets a copy."""
    from alembic.util import CommandError  # Slow to import, and rarely needed.

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draft = Path(folder, DATABASE)
        if database.exists():
            _copy(database, draft)
        try:
            # This is `mlflow db upgrade URI`, but for click's main, which would turn Ctrl-C into an error.
            command = mlflow.db.upgrade
            command.invoke(command.make_context("upgrade", [Address.of_file(draft).uri]))
        except CommandError:
            raise TrackingError(f"{database} was written by a newer MLflow; upgrade mlflow") from None
        # A dashboard may have the file open, so it is replaced only if it must be.
        if not database.exists() or _revision(database) != _revision(draft):
            _copy_over(draft, database)
    with _connect(database) as connection:
        connection.execute(f"PRAGMA user_version = {_stamp(database)}")


def _is_stamped(database: Path) -> bool:
    with _connect(database) as connection:
        return bool(connection.execute("PRAGMA user_version").fetchone()[0] == _stamp(database))


def _stamp(database: Path) -> int:
    """A signed 32-bit number which says that this MLflow had no upgrade for this schema."""
    return zlib.crc32(f"{mlflow.__version__} {_revision(database)}".encode()) >> 1


def _revision(database: Path) -> str:
    with _connect(database) as connection:
        return str(connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0])


def _copy(source: Path, target: Path) -> None:
    with _connect(source) as original, _connect(target) as copy:
        original.backup(copy)


def _copy_over(source: Path, target: Path) -> None:
    """Replace the target at once, or not at all."""
    with replacing(target) as partial:
        _copy(source, partial)


def _connect(database: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(database, timeout=_BUSY_SECONDS))
