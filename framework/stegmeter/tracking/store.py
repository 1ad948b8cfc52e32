"""Opening a study's experiment in MLflow, and finding its runs."""

import logging
import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Experiment, LifecycleStage, Run, RunTag, ViewType
from mlflow.exceptions import MlflowException
from sqlalchemy import Engine, NullPool, create_engine

from stegmeter.errors import SettingError, StegmeterError
from stegmeter.files.atomic import locked
from stegmeter.results.result import DEFAULT_STUDY, FORMAT, require_format
from stegmeter.tracking import database, tags
from stegmeter.tracking.address import Address
from stegmeter.tracking.artifacts import Artifacts, WorkspaceArtifacts
from stegmeter.tracking.errors import RejectionError, TrackingError
from stegmeter.tracking.layout import ARTIFACTS, DATABASE, LOCK

_PAGE = 1000
_MAX_CAUSE = 400
_MAX_STUDY_NAME = 200
_REJECTIONS = ("INVALID_PARAMETER_VALUE", "BAD_REQUEST")
# The packages of the drivers and artifact clients whose modules have other names.
_PACKAGES = {
    "psycopg": "psycopg[binary]",
    "psycopg2": "psycopg2-binary",
    "MySQLdb": "mysqlclient",
    "botocore": "boto3",
    "google": "google-cloud-storage",
    "azure": "azure-storage-blob",
}
# Marks the experiments that stegmeter made in a database. Any other keeps the artifact location that its owner chose.
_IN_WORKSPACES = "stegmeter.artifacts_in_workspaces"

# It logs a traceback and the whole statement for errors that it also raises.
logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)


class Store:
    """A study's experiment, in ``MLFLOW_TRACKING_URI`` or, by default, in the workspace's SQLite file.

    Unless `create` is set, one that does not exist is an error.
    """

    def __init__(self, workspace: Path, study: str = DEFAULT_STUDY, *, create: bool) -> None:
        if not study.strip() or study != tags.storable(study, _MAX_STUDY_NAME):
            raise SettingError(f"a study's name takes 1 to {_MAX_STUDY_NAME} characters of valid text, not {study!r}")
        self.workspace = workspace.absolute()
        self.study = study
        remote = os.environ.get("MLFLOW_TRACKING_URI")
        self.address = Address.parse(remote) if remote else Address.of_file(self.workspace / DATABASE)
        if not (remote or create or (workspace / DATABASE).exists()):
            raise StegmeterError(f"there are no results in {workspace}; `stegmeter run` makes some")
        with self.errors():
            if not remote:
                database.prepare(self.workspace)
            engine = self._connect() if self.address.is_database else None
            self.client = MlflowClient(self.address.uri)
            experiment = self._find() or (self._create() if create else None)
            if experiment is None:
                raise self._no_such_study()
            self.experiment: str = experiment.experiment_id
            self.artifacts = Artifacts(self.client)
            if engine and (not remote or self._is_in_workspaces(experiment)):
                self.artifacts = WorkspaceArtifacts(self.client, self.workspace, engine)
                # A read-only workspace still finds its files.
                with suppress(TrackingError), self.errors():
                    self.artifacts.follow_move()
                    if _IN_WORKSPACES not in experiment.tags:
                        self.client.set_experiment_tag(self.experiment, _IN_WORKSPACES, "yes")
            self.artifacts.require_reachable(experiment.artifact_location)

    def __str__(self) -> str:
        return str(self.address) if self.study == DEFAULT_STUDY else f"the study {self.study!r} of {self.address}"

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turn the store's failures into one line. Every database driver and artifact client has its own kinds."""
        try:
            yield
        except StegmeterError:
            raise
        except Exception as error:
            cause = self._cause(error)
            if isinstance(error, MlflowException) and error.error_code in _REJECTIONS:
                raise RejectionError(f"the MLflow tracking store at {self.address} refuses: {cause}") from None
            raise TrackingError(f"cannot use the MLflow tracking store at {self.address}: {cause}") from None

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be this workspace's only writer."""
        with locked(self.workspace / LOCK), self.errors():
            yield

    def runs(self, kind: str | None = None, view: int = ViewType.ACTIVE_ONLY) -> list[Run]:
        """Return stegmeter's runs, or those of one kind, from the first that started to the last."""
        condition = f"tags.`{tags.KIND}` LIKE '{kind or '%'}'"
        runs: list[Run] = []
        token = None
        with self.errors():
            while True:
                page = self.client.search_runs([self.experiment], condition, view, _PAGE, page_token=token)
                runs += page
                if not (token := page.token):
                    break
        for run in runs:
            require_format(int(run.data.tags.get(tags.FORMAT_TAG, FORMAT)), f"the MLflow run {run.info.run_name!r}")
        return runs[::-1]

    def start_run(self, kind: str, name: str, more_tags: Mapping[str, str], start: int | None = None) -> Run:
        """Create a run."""
        name = tags.storable(name)
        all_tags = {**more_tags, tags.KIND: kind, tags.FORMAT_TAG: str(FORMAT), tags.NAME: name}
        return self.client.create_run(self.experiment, start, all_tags, name)

    def retire(self, run: Run) -> None:
        """Delete a run in a way that can be told from a user's deletion."""
        self.set_tags(run, {tags.VIEW: tags.NO_VIEW, tags.KIND: tags.RETIRED})
        self.client.delete_run(run.info.run_id)

    def set_tags(self, run: Run, wanted: Mapping[str, str]) -> None:
        """Set those tags that a run does not have already."""
        if new := {key: value for key, value in wanted.items() if run.data.tags.get(key) != value}:
            self.client.log_batch(run.info.run_id, tags=[RunTag(key, value) for key, value in new.items()])
            run.data.tags.update(new)

    def _connect(self) -> Engine:
        # MLflow would keep trying a database that is away for minutes.
        engine = create_engine(self.address.uri, poolclass=NullPool)
        if engine.dialect.name != "sqlite":
            engine.connect().close()
        return engine

    def _find(self) -> Experiment | None:
        experiment = self.client.get_experiment_by_name(self.study)
        return experiment if experiment and experiment.lifecycle_stage == LifecycleStage.ACTIVE else None

    def _create(self) -> Experiment | None:
        with self.writing():
            if (old := self.client.get_experiment_by_name(self.study)) and not self._find():
                # A deleted experiment blocks its name, and only a restored one can be renamed.
                self.client.restore_experiment(old.experiment_id)
                try:
                    self.client.rename_experiment(old.experiment_id, f"{self.study} (deleted, {old.experiment_id})")
                finally:
                    self.client.delete_experiment(old.experiment_id)
            try:
                if self.address.is_database:
                    self.client.create_experiment(
                        self.study, (self.workspace / ARTIFACTS).as_uri(), {_IN_WORKSPACES: "yes"}
                    )
                else:
                    self.client.create_experiment(self.study)
            except MlflowException:
                # Another process may have created it first.
                if not self._find():
                    raise
        return self._find()

    def _is_in_workspaces(self, experiment: Experiment) -> bool:
        if _IN_WORKSPACES in experiment.tags:
            return True
        # The first release left no mark on its experiment, other than its runs.
        location = experiment.artifact_location
        if not (location.startswith("file:") and location.endswith(f"/{ARTIFACTS}")):
            return False
        return bool(self.client.search_runs([self.experiment], f"tags.`{tags.FORMAT_TAG}` = '1'", ViewType.ALL, 1))

    def _no_such_study(self) -> StegmeterError:
        names = sorted({experiment.name for experiment in self.client.search_experiments()} - {"Default"})
        others = f"; it has the studies {', '.join(map(repr, names))}" if names else ""
        return StegmeterError(f"there are no results in {self}{others}; `stegmeter run` makes some")

    def _cause(self, error: Exception) -> str:
        if isinstance(error, ModuleNotFoundError) and error.name:
            module = error.name.partition(".")[0]
            package = _PACKAGES.get(module, module)
            return f"it needs a package that is missing; run `pip install {shlex.quote(package)}`"
        # MLflow wraps SQLAlchemy's error, which wraps the database's own.
        original = getattr(error.__cause__, "orig", getattr(error, "orig", error))
        return self.address.redact(str(original)).partition("\n")[0][:_MAX_CAUSE]
