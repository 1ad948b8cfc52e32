"""Hydra: plugins as its options, a sweep's configs before any job starts, and the launch.

``@hydra.main`` shows the jobs one at a time and returns nothing, so this drives the classes behind it.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import yaml
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from stegmeter.cli.overrides import protect
from stegmeter.core.parameters import unknown_choice
from stegmeter.errors import PluginError, SettingError
from stegmeter.extensions.premade import Premade
from stegmeter.extensions.registry import KINDS, Entry, Kind, Registry, defaults
from stegmeter.files.paths import user_path

Output = TypeVar("Output")
Config = dict[str, Any]

_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


class _UserConfigs(FileConfigSource):
    """A folder of configs, whose ``# @package`` line may follow the byte-order mark that Windows editors write."""

    @staticmethod
    def scheme() -> str:
        return "folder"

    def load_config(self, config_path: str) -> ConfigResult:
        result = super().load_config(config_path)
        text = Path(self.path, self._normalize_file_name(config_path)).read_text(encoding="utf-8-sig")
        result.header = self._get_header_dict(text)
        if config_path.startswith("experiment/"):
            # Nothing else makes sense for a preset, and Hydra misses the line unless it comes first.
            result.header["package"] = "_global_"
        return result


SourcesRegistry.instance().register(_UserConfigs)
OmegaConf.register_new_resolver("user_path", lambda path: str(user_path(str(path))), replace=True)


class Sweep:
    """The jobs that Hydra's arguments describe. A plain run is a sweep of one."""

    def __init__(self, arguments: Sequence[str], plugins: Registry) -> None:
        self._plugins = plugins
        for kind in KINDS:
            for entry in plugins.entries[kind].values():
                _offer(entry)
        parser = get_args_parser()
        parser.prog = "stegmeter run"
        self._arguments = parser.parse_intermixed_args(arguments)
        self._name = self._arguments.config_name or "config"
        search_path = create_config_search_path(str(CONF))
        for folder in [*plugins.presets, *filter(None, [self._arguments.config_dir])]:
            if not Path(folder).is_dir():
                raise SettingError(f"the config folder {folder} does not exist")
            search_path.prepend("user", f"{_UserConfigs.scheme()}://{user_path(folder)}", SearchPathQuery("schema"))
        GlobalHydra.instance().clear()
        self._hydra = Hydra.create_main_hydra2("stegmeter", search_path)

        # A preset may turn a run into a sweep, and that decides what a comma in a path means.
        given = self._arguments.overrides
        presets = [text for text in given if text.lstrip("+").startswith(("experiment=", "hydra.mode="))]
        self.multirun = (
            self._arguments.multirun or self._compose(presets, RunMode.MULTIRUN).hydra.mode == RunMode.MULTIRUN
        )
        self._overrides = [protect(text, self.multirun) for text in given]
        self._mode = RunMode.MULTIRUN if self.multirun else RunMode.RUN
        self.settings = self._compose(self._overrides, self._mode).hydra

    def show(self) -> bool:
        """Answer --help and the like. Return whether anything was asked."""
        asked, name, overrides = self._arguments, self._name, self._overrides
        asked.overrides = overrides
        with self._explained():
            if asked.help:
                self._hydra.app_help(name, get_args_parser(), asked)
            elif asked.hydra_help:
                self._hydra.hydra_help(name, get_args_parser(), asked)
            elif asked.cfg:
                self._hydra.show_cfg(name, overrides, asked.cfg, asked.package, asked.resolve)
            elif asked.info:
                self._hydra.show_info(asked.info, name, overrides)
            else:
                return False
        return True

    def configs(self) -> list[Config]:
        """Return every job's config, in the order of launch."""
        batch: Sequence[Sequence[str]] = [self._overrides]
        with self._explained():
            if self.multirun:
                preset = [f"{key}={value}" for key, value in (self.settings.sweeper.get("params") or {}).items()]
                parsed = OverridesParser.create(self._hydra.config_loader).parse_overrides(preset + self._overrides)
                batch = BasicSweeper.split_arguments(parsed, None)[0]
                if not batch:
                    raise SettingError("the sweep is empty: a glob or a range matches nothing")
            return [resolved(self._compose(list(overrides), RunMode.RUN)) for overrides in batch]

    def launch(self, task: Callable[[DictConfig], Output]) -> list[Output]:
        """Run every job under the chosen launcher."""
        with self._explained():
            if self.multirun:
                returns = [job for batch in self._hydra.multirun(self._name, task, self._overrides) for job in batch]
            else:
                returns = [self._hydra.run(self._name, task, self._overrides)]
            return [job.return_value for job in returns]

    def _compose(self, overrides: list[str], mode: RunMode) -> DictConfig:
        with self._explained(overrides):
            try:
                return self._hydra.config_loader.load_configuration(self._name, overrides, mode)
            except MissingConfigException as error:
                group, _, name = (error.missing_cfg_file or "").rpartition("/")
                if group not in KINDS:
                    options = self._hydra.config_loader.get_group_options(group)
                    raise unknown_choice(group or "config", name, options) from None
                self._offer_missing(group, name)
        return self._compose(overrides, mode)

    def _offer_missing(self, kind: Kind, name: str) -> None:
        try:
            _offer(self._plugins.find(kind, name))
        except PluginError:
            # It may be the plugin that failed to load. Only its own jobs shall fail.
            _store(kind, name, {kind: {"name": name}})

    @contextmanager
    def _explained(self, overrides: Sequence[str] = ()) -> Iterator[None]:
        try:
            yield
        except (yaml.YAMLError, UnicodeDecodeError) as error:
            raise SettingError(f"a config file is not valid YAML in UTF-8: {error}") from None
        except (HydraException, OmegaConfBaseException) as error:
            raise self._unknown_key(error, overrides) or SettingError(_first_lines(error)) from None

    def _unknown_key(self, error: Exception, overrides: Sequence[str]) -> SettingError | None:
        if not (match := re.match(r"Could not override '([^']+)'", str(error))):
            return None
        others = [text for text in overrides if text.partition("=")[0] != match[1]]
        if len(others) == len(overrides):
            return None
        node: Any = OmegaConf.to_container(self._compose(others, RunMode.MULTIRUN))
        for depth, key in enumerate(path := match[1].split(".")):
            if isinstance(node, dict) and key not in node:
                if depth == 1 and path[0] in KINDS:
                    self._plugins.find(path[0], node["name"])
                    return unknown_choice(f"parameter of {node.pop('name')}:", key, node)
                return unknown_choice(
                    f"key in {'.'.join(path[:depth])}:" if depth else "key",
                    key,
                    [*node] + ["experiment"] * (not depth),
                )
            node = node[key] if isinstance(node, dict) else None
        return None


def resolved(config: DictConfig) -> Config:
    """Return a job's config as plain values, without Hydra's own."""
    own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    return cast(Config, OmegaConf.to_container(own, resolve=True, throw_on_missing=True))


def _offer(entry: Entry) -> None:
    """Make a plugin a Hydra option, whose keys are its parameters."""
    simple = {name: _simple(value) for name, value in defaults(entry.plugin).items()}
    node: Config = {
        entry.kind: {"name": entry.name} | {key: value for key, value in simple.items() if value is not ...}
    }
    if entry.kind == "detector":
        node["defaults"] = [{"override /classifier": entry.plugin.classifier}]  # type: ignore[attr-defined]
    if entry.plugin is Premade:
        node["payload"] = None
    _store(entry.kind, entry.name, node)


def _store(kind: Kind, name: str, node: Config) -> None:
    ConfigStore.instance().store(name, node, group=kind, package="_global_", provider="stegmeter")


def _simple(value: Any) -> Any:
    """Return a default as YAML can hold it, or an ellipsis if it cannot."""
    if isinstance(value, str | Path):
        return str(value).replace("${", "\\${")
    if isinstance(value, list | tuple):
        items = list(map(_simple, value))
        return ... if any(item is ... for item in items) else items
    if isinstance(value, dict):
        return value if _simple([*value, *value.values()]) is not ... else ...
    return value if value is None or type(value) in (bool, int, float) else ...


def _first_lines(error: Exception) -> str:
    return str(error).partition("Config search path")[0].partition("    full_key")[0].strip()
