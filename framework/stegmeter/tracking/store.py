"""Opening the tracking store, and reading results from it."""

import logging
import os
import re
import sqlite3
import tempfile
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from alembic.util import CommandError
from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.db.utils import _get_latest_schema_revision, _upgrade_db
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from mlflow.utils.file_utils import local_file_uri_to_path
from sqlalchemy import create_engine
from sqlalchemy.exc import SQLAlchemyError

from stegmeter.errors import StegmeterError
from stegmeter.files.atomic import locked, replacing
from stegmeter.results.result import DEFAULT_STUDY, RECORD, Result, require_format

KIND, KEY, FORMAT_TAG, REQUESTED = (
    "stegmeter.kind",
    "stegmeter.key",
    "stegmeter.format",
    "stegmeter.requested",
)

_PAGE = 1000

# It logs a traceback and the whole statement for errors that it also raises.
logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)


class TrackingError(StegmeterError):
    """A tracking store that cannot be reached or used."""


class Store:
    """The experiment in ``MLFLOW_TRACKING_URI`` or, by default, in the workspace's SQLite file.

    Unless `create` is set, one that does not exist is an error.
    """

    def __init__(self, workspace: Path, study: str = DEFAULT_STUDY, *, create: bool) -> None:
        self.workspace = workspace
        self.study = study
        database, remote = workspace / "mlflow.db", os.environ.get("MLFLOW_TRACKING_URI")
        self.uri = remote or _sqlite_uri(database)
        self.is_server = self.uri.startswith(("http:", "https:"))
        # A server keeps artifacts where it was told to.
        self.artifacts = None if self.is_server else (workspace / "artifacts").as_uri()
        nothing = StegmeterError(f"there are no results in {self if remote else workspace}; `stegmeter run` makes some")
        with self.errors():
            if not remote and not database.exists():
                if not create:
                    raise nothing
                self._create_database(database)
            elif not remote:
                self._migrate(database)
                self._follow_move(database)
            self.client = MlflowClient(self.uri)
            experiment = self.client.get_experiment_by_name(self.study)
            if experiment is None and create:
                # Another process may create it first.
                with self.writing(), suppress(MlflowException):
                    self.client.create_experiment(self.study, self.artifacts)
                experiment = self.client.get_experiment_by_name(self.study)
            if experiment is None:
                raise nothing
            self.experiment: str = experiment.experiment_id
            if experiment.lifecycle_stage == "deleted" and create:
                self.client.restore_experiment(self.experiment)

    def __str__(self) -> str:
        return _without_credentials(self.uri)

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turn the store's failures into a short error."""
        try:
            yield
        except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError) as error:
            # MLflow wraps SQLAlchemy's error, which wraps the database's own.
            original = getattr(error.__cause__, "orig", error)
            cause = _without_credentials(str(original)).partition("\n")[0][:400]
            raise TrackingError(f"cannot use the MLflow tracking store at {self}: {cause}") from None

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be this workspace's only writer."""
        with locked(self.workspace / "mlflow.lock"):
            yield

    def runs(self, kind: str, key: str | None = None) -> list[Run]:
        """Return all runs of a kind, or those whose key starts so. Neither is ever a user's text."""
        condition = f"tags.`{KIND}` = '{kind}'" + (f" and tags.`{KEY}` LIKE '{key}%'" if key else "")
        runs: list[Run] = []
        token = None
        with self.errors():
            while True:
                page = self.client.search_runs([self.experiment], condition, max_results=_PAGE, page_token=token)
                runs += page
                if not (token := page.token):
                    break
        for run in runs:
            require_format(int(run.data.tags[FORMAT_TAG]), f"the MLflow run {run.info.run_name!r}")
        return runs

    def cells(self) -> dict[str, Run]:
        """Return the run of each finished cell, by key, with the one that was asked for last at the end."""
        finished = [run for run in self.runs("cell") if run.info.status == "FINISHED"]
        return {run.data.tags[KEY]: run for run in sorted(finished, key=lambda run: int(run.data.tags[REQUESTED]))}

    def results(self, runs: Collection[Run]) -> list[Result]:
        """Return the results of these runs, without attachments."""
        with ThreadPoolExecutor(8 if self.is_server else 1) as pool:
            return [Result.from_json(data) for data in pool.map(lambda run: self.artifact(run, RECORD), runs)]

    def artifact(self, run: Run, name: str) -> bytes:
        """Return one of a run's files."""
        with self.errors():
            if run.info.artifact_uri.startswith("file:"):
                return Path(local_file_uri_to_path(run.info.artifact_uri), name).read_bytes()
            with tempfile.TemporaryDirectory() as folder:
                repository = get_artifact_repository(run.info.artifact_uri, tracking_uri=self.uri)
                # download_artifacts would first list the run's files, which triples the requests.
                repository._download_file(name, str(Path(folder, name)))
                return Path(folder, name).read_bytes()

    def _create_database(self, database: Path) -> None:
        # MLflow builds its schema in many steps; a kill or a second process between them ruins the file.
        with self.writing():
            if not database.exists():
                with replacing(database) as partial:
                    SqlAlchemyStore(_sqlite_uri(partial), str(self.artifacts)).engine.dispose()

    def _migrate(self, database: Path) -> None:
        """Bring a store from an older MLflow up to date. A copy is migrated, so a kill harms nothing."""
        if _schema(database) != _get_latest_schema_revision():
            with self.writing(), replacing(database) as partial:
                with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(partial)) as copy:
                    source.backup(copy)
                engine = create_engine(_sqlite_uri(partial))
                try:
                    _upgrade_db(engine)
                except CommandError:
                    raise TrackingError(f"{database} was written by a newer MLflow; upgrade mlflow") from None
                finally:
                    engine.dispose()

    def _follow_move(self, database: Path) -> None:
        """MLflow stores absolute artifact paths, and has no call to change them after a workspace moves."""
        with closing(sqlite3.connect(database, timeout=20)) as connection, connection:
            found = connection.execute(
                "SELECT artifact_location FROM experiments WHERE name = ?", [self.study]
            ).fetchone()
            if found and found[0] != self.artifacts:
                for table, column in ("experiments", "artifact_location"), ("runs", "artifact_uri"):
                    connection.execute(
                        f"UPDATE {table} SET {column} = replace({column}, ?, ?)", [found[0], self.artifacts]
                    )


def _without_credentials(text: str) -> str:
    return re.sub(r"//[^/@]+@", "//", text)


def _schema(database: Path) -> str:
    with closing(sqlite3.connect(database, timeout=20)) as connection:
        return str(connection.execute("SELECT version_num FROM alembic_version").fetchone()[0])


def _sqlite_uri(database: Path) -> str:
    return "sqlite:///" + quote(database.as_posix(), safe="/:")
