"""One Hydra job, wherever its launcher runs it. It never touches MLflow: results go to the outbox."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from stegmeter.cli.main import show_log
from stegmeter.cli.sweep import Config, resolved
from stegmeter.errors import SettingError
from stegmeter.extensions.methods import Method
from stegmeter.extensions.registry import KINDS, defaults, registry
from stegmeter.files.paths import user_path
from stegmeter.pipeline.job import Job, Planner
from stegmeter.pipeline.run import Failure, run_job
from stegmeter.pipeline.settings import Settings
from stegmeter.pipeline.stages import Payload
from stegmeter.results.outbox import Outbox
from stegmeter.results.result import CONFIG, Result
from stegmeter.workers import die_with


@dataclass
class Outcome:
    """What a job sends back."""

    results: list[Result] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)


@dataclass(frozen=True)
class Task:
    """The function that Hydra launches. The jobs were planned beforehand, and are found by their configs."""

    jobs: dict[str, tuple[Job, list[Payload]]]
    jobs_at_once: int
    parent: int = field(default_factory=os.getpid)

    def __call__(self, config: DictConfig) -> Outcome:
        outcome, values = Outcome(), resolved(config)
        if (key := config_key(values)) not in self.jobs:
            return outcome
        show_log()
        if os.getppid() == self.parent:
            die_with(self.parent)
        job, payloads = self.jobs[key]
        title = f"[{list(self.jobs).index(key) + 1}/{len(self.jobs)}] " if len(self.jobs) > 1 else ""
        for cell in run_job(job, payloads, self.jobs_at_once, title):
            if isinstance(cell, Result):
                cell.attachments[CONFIG] = OmegaConf.to_yaml(values | {"payload": cell.payload}).encode(
                    errors="replace"
                )
                try:
                    Outbox(job.recipe.cache.workspace).put(cell)
                    outcome.results.append(cell.model_copy(update={"attachments": {}}))
                except OSError as error:
                    outcome.failures.append(Failure(job.label([cell.payload]), error))
            else:
                outcome.failures.append(cell)
        return outcome


def config_key(config: Config) -> str:
    """Identify a job's config."""
    return json.dumps(config, sort_keys=True, default=str)


def workspace_of(config: Config) -> Path:
    """Return a job's workspace."""
    return user_path(str(config["workspace"]))


def plan(config: Config, planner: Planner, files: tuple[Path, ...]) -> Job:
    """Turn a config into a job."""
    values = {key: value for key, value in config.items() if key not in (*KINDS, "coding", "dry_run", "paper")}
    covers, tested = values["covers"], values["test_covers"]
    if "" in (covers["path"], tested["path"]):
        raise SettingError(f"this run needs {'' if covers['path'] == '' else 'test_'}covers.path=FOLDER")
    if tested["path"] is None and tested["url"] is None:
        # With no files of its own, the test set is the training set with whatever keys were given.
        tested = covers | {key: value for key, value in tested.items() if value}
    else:
        tested = tested | {key: covers[key] for key in ("quality", "resize", "crop") if tested[key] is None}
    values |= {"test_covers": None if tested == covers else tested, "workspace": workspace_of(config)}
    settings = Settings.checked(**values, **config["coding"])
    embedder, detector, classifier = (_method(kind, config[kind], files) for kind in KINDS)
    return planner.plan(embedder, detector, classifier, settings)


def _method(kind: Any, node: Any, files: tuple[Path, ...]) -> Method:
    if not isinstance(node, dict) or "name" not in node:
        raise SettingError(f"a config file chooses its {kind} in its defaults list, as `- override /{kind}: NAME`")
    usual = defaults(registry(files).find(kind, node["name"]).plugin)
    # YAML has no tuples, and scikit-learn often insists on them.
    parameters = {
        key: tuple(value) if isinstance(value, list) and isinstance(usual.get(key), tuple) else value
        for key, value in node.items()
        if key != "name"
    }
    return Method.named(kind, node["name"], parameters, files)
