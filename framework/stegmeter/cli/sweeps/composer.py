"""Composing one config from overrides, with Hydra's errors put into one line."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from stegmeter.cli.sweeps.configs import CONF, PRIMARY, offer
from stegmeter.core.parameters import unknown_choice
from stegmeter.errors import PluginError, SettingError
from stegmeter.extensions.registry import registry
from stegmeter.pipeline.cast import ROLES, parts_of


@contextmanager
def explained() -> Iterator[None]:
    """Turn the errors of YAML, OmegaConf and Hydra into short ones."""
    try:
        yield
    except (yaml.YAMLError, UnicodeDecodeError) as error:
        raise SettingError(f"a config file is not valid YAML in UTF-8: {error}") from None
    except (HydraException, OmegaConfBaseException) as error:
        first_lines = str(error).partition("Config search path")[0].partition("    full_key")[0]
        raise SettingError(first_lines.strip()) from None


@dataclass(frozen=True)
class Composer:
    """Hydra's composition, with the plugins of these `files` among its options."""

    files: tuple[Path, ...]

    def __post_init__(self) -> None:
        for role, kind in ROLES.items():
            for name, announced in registry(self.files).entries[kind].items():
                offer(role, name, [announced.plugin])

    def parse(self, overrides: Sequence[str]) -> list[Override]:
        """Parse overrides. A glob among them finds the options of its group."""
        with _hydra():
            return OverridesParser.create(GlobalHydra.instance().config_loader()).parse_overrides(list(overrides))

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        """Return one job's config, with Hydra's own keys."""
        with _hydra():
            return self._compose(list(overrides))

    def _compose(self, overrides: list[str]) -> DictConfig:
        try:
            return hydra.compose(PRIMARY, overrides, return_hydra_config=True)
        except MissingConfigException as error:
            group, _, name = (error.missing_cfg_file or "").rpartition("/")
            self._offer_missing(group, name)
        except HydraException as error:
            if refused := re.match(r"Could not override '([^']+)'", str(error)):
                self._name_unknown_key(refused[1], overrides)
            raise
        return self._compose(overrides)

    def _offer_missing(self, group: str, name: str) -> None:
        """Unions, and classifiers that are named by their import path, become options when they are asked for."""
        if group == "hydra/sweeper" and name == "optuna":
            raise SettingError("tuning needs stegmeter's extra `tune`: pip install '.[tune]'") from None
        if group not in ROLES:
            options = GlobalHydra.instance().config_loader().get_group_options(group)
            raise unknown_choice(group if group else "config", name, options) from None
        kind, plugins = ROLES[group], registry(self.files)
        try:
            offer(group, name, [plugins.find(kind, part).plugin for part in parts_of(kind, name, self.files)])
        except PluginError:
            # It may be the plugin that failed to load. Only its own jobs shall fail.
            offer(group, name, [])

    def _name_unknown_key(self, refused: str, overrides: list[str]) -> None:
        others = [text for text in overrides if text.partition("=")[0] != refused]
        if others == overrides:
            return
        node: Any = OmegaConf.to_container(self._compose(others))
        path = refused.split(".")
        for depth, key in enumerate(path):
            if not isinstance(node, dict):
                return
            if key not in node and depth == 0:
                raise unknown_choice("key", key, {*node, *ROLES, "experiment"}) from None
            if key not in node:
                raise unknown_choice(f"key in {'.'.join(path[:depth])}:", key, node) from None
            node = node[key]


@contextmanager
def _hydra() -> Iterator[None]:
    with explained(), hydra.initialize_config_dir(str(CONF), version_base=None):
        yield
