"""Where the files of runs lie: wherever the experiment says, or in the workspace that computed them."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from posixpath import dirname
from urllib.parse import urlsplit
from urllib.request import url2pathname

import mlflow.artifacts
from mlflow import MlflowClient
from mlflow.entities import Run
from sqlalchemy import Engine, text

from stegmeter.files.atomic import write_bytes
from stegmeter.tracking.errors import RejectionError
from stegmeter.tracking.layout import ARTIFACTS


class Artifacts:
    """Files that are kept where the experiment's owner chose: on a server, in a bucket or in a folder."""

    def __init__(self, client: MlflowClient) -> None:
        self._client = client

    def require_reachable(self, location: str) -> None:
        """Raise what a missing client library or missing credentials would raise after the work."""
        mlflow.artifacts.list_artifacts(f"{location.rstrip('/')}/probe", tracking_uri=self._client.tracking_uri)

    def read(self, run: Run, name: str) -> bytes:
        """Return one of a run's files, or raise `FileNotFoundError`."""
        if folder := self._local_folder(run):
            return (folder / name).read_bytes()
        uri = f"{run.info.artifact_uri}/{name}"
        with tempfile.TemporaryDirectory() as scratch:
            try:
                return Path(self._download(uri, scratch)).read_bytes()
            except Exception:
                # Each kind of store has its own error for a missing file, often the same as for being away.
                if not self.holds(run, name):
                    raise FileNotFoundError(f"{name} is missing") from None
                raise

    def holds(self, run: Run, name: str) -> bool:
        """Whether a run has a file."""
        if folder := self._local_folder(run):
            return (folder / name).is_file()
        return name in {file.path for file in self._client.list_artifacts(run.info.run_id, dirname(name) or None)}

    def read_all(self, run: Run) -> dict[str, bytes]:
        """Return all of a run's files, by their paths."""
        with tempfile.TemporaryDirectory() as scratch:
            folder = self._local_folder(run) or Path(self._download(run.info.artifact_uri, scratch))
            files = [path for path in sorted(folder.rglob("*")) if path.is_file()]
            return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}

    def write(self, run: Run, files: Mapping[str, bytes]) -> None:
        """Add files to a run, or replace them."""
        with tempfile.TemporaryDirectory() as scratch:
            write_tree(Path(scratch), files)
            self._client.log_artifacts(run.info.run_id, scratch)

    def may_be_elsewhere(self, run: Run) -> bool:
        """Whether files that cannot be read here may be whole for someone else."""
        return False

    def _local_folder(self, run: Run) -> Path | None:
        parts = urlsplit(run.info.artifact_uri)
        return Path(url2pathname(parts.path)) if parts.scheme == "file" and not parts.netloc else None

    def _download(self, uri: str, folder: str) -> str:
        return mlflow.artifacts.download_artifacts(uri, dst_path=folder, tracking_uri=self._client.tracking_uri)


class WorkspaceArtifacts(Artifacts):
    """Each workspace keeps the files of the runs that it logged, even if several share a database.

    MLflow gives all runs of an experiment one absolute root, and has no call to change a run's. So this edits
    that one column of its database, which the dashboard and ``mlflow gc`` read.
    """

    def __init__(self, client: MlflowClient, workspace: Path, engine: Engine) -> None:
        super().__init__(client)
        self._root = workspace / ARTIFACTS
        self._engine = engine

    def require_reachable(self, location: str) -> None:
        """A workspace needs no client library."""

    def write(self, run: Run, files: Mapping[str, bytes]) -> None:
        """Add files to a run, or replace them."""
        write_tree(self._folder(run.info.run_id), files)
        self._point_here([run.info.run_id])

    def may_be_elsewhere(self, run: Run) -> bool:
        """Whether files that cannot be read here may be whole for someone else."""
        return bool(run.info.artifact_uri != self._folder(run.info.run_id).as_uri())

    def follow_move(self) -> None:
        """Tell MLflow where the files are, after the workspace was moved or copied."""
        here = {path.name for path in self._root.glob("*")}
        with self._engine.connect() as connection:
            runs = connection.execute(text("SELECT run_uuid, artifact_uri FROM runs")).all()
        if moved := [run for run, uri in runs if run in here and uri != self._folder(run).as_uri()]:
            self._point_here(moved)

    def _local_folder(self, run: Run) -> Path | None:
        folder = self._folder(run.info.run_id)
        return folder if folder.parent.exists() else super()._local_folder(run)

    def _folder(self, run_id: str) -> Path:
        return self._root / run_id / ARTIFACTS

    def _point_here(self, run_ids: list[str]) -> None:
        with self._engine.begin() as connection:
            connection.execute(
                text("UPDATE runs SET artifact_uri = :uri WHERE run_uuid = :run"),
                [{"run": run_id, "uri": self._folder(run_id).as_uri()} for run_id in run_ids],
            )


def write_tree(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write files by their relative paths."""
    for name, data in files.items():
        if Path(name).anchor or ".." in Path(name).parts:
            raise RejectionError(f"the file {name!r} would lie outside its folder")
        write_bytes(folder / name, data)
