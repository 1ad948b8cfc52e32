"""A sweep: its jobs' configs before any job starts, and their launch. A plain run is a sweep of one."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import NamedTuple

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import IntervalSweep, Override, Transformer
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from stegmeter.cli.sweeps import configs
from stegmeter.cli.sweeps.composer import Composer, explained
from stegmeter.cli.sweeps.flags import Flags
from stegmeter.cli.sweeps.logs import restoring_logs
from stegmeter.cli.sweeps.overrides import protect, quoted
from stegmeter.cli.sweeps.reading import JobConfig
from stegmeter.cli.sweeps.tuning import leave_direction_open, tuning_overrides
from stegmeter.errors import SettingError
from stegmeter.extensions.registry import registry
from stegmeter.pipeline.cast import ROLES

_OUR_SWEEPER = "hydra_plugins.stegmeter_sweeper.RemainingJobs"


class PlannedJob(NamedTuple):
    """A job's number in the whole sweep, and the overrides that make its config."""

    number: int
    overrides: list[str]


class Sweep:
    """The jobs that Hydra's arguments describe.

    Attributes
    ----------
    hydra : DictConfig
        Hydra's own settings: the launcher, the sweeper and so on.
    is_grid : bool
        Whether all jobs are known beforehand. Another sweeper, such as Optuna, chooses them as it goes.
    """

    def __init__(self, arguments: Sequence[str], files: tuple[Path, ...]) -> None:
        self._flags = flags = Flags.parse(arguments)
        self._files = files
        other_folders = [*registry(files).presets, *filter(None, [flags.config_dir])]
        configs.search_in(list(filter(None, [flags.config_path])), other_folders)
        with explained():
            configs.store_primary(flags.own_config(other_folders))
        leave_direction_open()
        self._composer = Composer(files)
        # A detector names its usual classifier, so no choice means that one.
        typed = [text for text in flags.overrides if text != "classifier=null"]
        if "--shell-completion" in flags.questions:
            self._overrides = typed
            return

        # A preset may turn a run into a sweep, and that decides what a comma in a path means.
        about_hydra = [protect(text, False) for text in typed if _key(text).startswith(("experiment", "hydra"))]
        self._master = self._composer.compose(self._unswept(about_hydra))
        self.hydra = self._master.hydra
        self.is_grid = self.hydra.sweeper._target_.endswith(".BasicSweeper")
        self.multirun = flags.multirun or self.hydra.mode == RunMode.MULTIRUN or not self.is_grid
        self._overrides = _with_nested_names([protect(text, self.multirun) for text in typed])

        preset = self.hydra.sweeper.get("params") if self.multirun else None
        axes = [f"{key}={value}" for key, value in (preset or {}).items()] + self._overrides
        configs.store_parameters(_key(text) for text in axes if _is_parameter(text))
        self._axes = list({axis.get_key_element(): axis for axis in self._composer.parse(axes)}.values())

    def answer(self) -> bool:
        """Answer --help, --cfg and the like. Return whether anything was asked."""
        if not self._flags.questions:
            return False
        if "--shell-completion" not in self._flags.questions:
            # This makes options of unions, and puts mistakes into our words.
            self._composer.compose(self._unswept(self._overrides))
        with explained(), suppress(SystemExit):
            _call_hydra(_no_task, [*self._overrides, *self._flags.questions])
        return True

    def jobs(self) -> list[PlannedJob]:
        """Return a grid's jobs in the order of launch. For another sweeper, one job stands for each set of plugins."""
        if not self.multirun:
            return [PlannedJob(0, self._overrides)]
        with explained():
            grid = list(product(*map(self._values, self._axes)))
        if not grid:
            raise SettingError("the sweep is empty: a glob or a range matches nothing")
        return [PlannedJob(number, list(overrides)) for number, overrides in enumerate(grid)]

    def config(self, job: PlannedJob) -> JobConfig:
        """Return the config that a job will get."""
        config = self._composer.compose(job.overrides)
        # As under a launcher, ${now:...} is one moment for the whole sweep.
        OmegaConf.copy_cache(self._master, config)
        config.hydra.runtime.output_dir = "the job's folder"
        HydraConfig.instance().set_config(config)
        with explained():
            read = JobConfig.read(config, job.number, self._files)
        OmegaConf.copy_cache(config, self._master)
        return read

    def launch(self, task: Callable[[DictConfig], float], workspace: Path, seed: int) -> None:
        """Run jobs under the chosen sweeper and launcher."""
        overrides = [text for text in self._overrides if _key(text) != "workspace"]
        overrides.append(f"workspace={quoted(str(workspace))}")
        if self.multirun and self.is_grid:
            overrides.append(f"hydra.sweeper._target_={_OUR_SWEEPER}")
        elif self.multirun:
            overrides += tuning_overrides(self.hydra.sweeper, self._axes, seed)
        with explained():
            _call_hydra(task, [*overrides, "--multirun" if self.multirun else "--run"])

    def _unswept(self, overrides: list[str]) -> list[str]:
        parsed = self._composer.parse(overrides)
        return [text for text, override in zip(overrides, parsed, strict=True) if not override.is_sweep_override()]

    def _values(self, axis: Override) -> list[str]:
        key, value = axis.get_key_element(), axis.value()
        if not axis.is_sweep_override():
            return [str(axis.input_line)]
        if isinstance(value, IntervalSweep):
            if self.is_grid:
                raise SettingError(f"{axis.input_line} has no end of values; add hydra/sweeper=optuna to search them")
            assert value.start is not None and value.end is not None
            middle = type(value.start)((value.start + value.end) / 2)
            return [f"{key}={middle}"]
        values = [f"{key}={text}" for text in axis.sweep_iterator(Transformer.str)]
        chooses_plugins = key in ROLES or key.endswith((".base", ".name"))
        return values if self.is_grid or chooses_plugins else values[:1]


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def _is_parameter(override: str) -> bool:
    role, dot, _ = override.partition("=")[0].partition(".")
    return bool(dot) and role in ROLES


def _with_nested_names(overrides: list[str]) -> list[str]:
    """Beside ``embedder.base.passes=5``, ``embedder.base=crf`` must set a name and leave the node a node."""
    parents = {_key(text).rpartition(".")[0] for text in overrides}
    return [
        text.replace("=", ".name=", 1) if _is_parameter(text) and _key(text) in parents else text for text in overrides
    ]


def _no_task(config: DictConfig) -> float:
    raise AssertionError("a question launches nothing")


def _call_hydra(task: Callable[[DictConfig], float], arguments: list[str]) -> None:
    # Otherwise Hydra prints an error's traceback and exits.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    with _as_command_line(arguments), _help_unchecked(), restoring_logs():
        hydra.main(str(configs.CONF), configs.PRIMARY, version_base=None)(task)()


@contextmanager
def _as_command_line(arguments: list[str]) -> Iterator[None]:
    real, sys.argv = sys.argv, ["stegmeter", *arguments]
    try:
        yield
    finally:
        sys.argv = real


@contextmanager
def _help_unchecked() -> Iterator[None]:
    """Hydra 1.3 gives one flag a lazy object for its help, which argparse's check of help texts rejects."""
    argparse.ArgumentParser._check_help = lambda self, action: None  # type: ignore[attr-defined]
    try:
        yield
    finally:
        del argparse.ArgumentParser._check_help  # type: ignore[attr-defined]
