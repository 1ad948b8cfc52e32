"""From a job's config to its plugins and its settings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf, read_write

from stegmeter.cli.sweeps.configs import COMMAND_KEYS, Config
from stegmeter.core.parameters import takes_any_keyword, unknown_choice
from stegmeter.covers.settings import CoverSettings
from stegmeter.errors import PluginError, SettingError
from stegmeter.extensions.registry import Kind, defaults, registry
from stegmeter.pipeline.cast import ROLES, Cast, Named, parts_of
from stegmeter.pipeline.settings import COVER_KEYS, Settings

_SETTINGS = Settings.model_fields.keys() - {"height"}
_KEYS = {*_SETTINGS, *ROLES, *COMMAND_KEYS, "coding"}
_KEYS_OF_GROUPS = {"height": "coding"} | dict.fromkeys(CoverSettings.model_fields, "covers")


class Parameter(NamedTuple):
    """A key under a plugin, such as embedder.passes, and the error to give if no plugin of the sweep has it."""

    key: str
    lacking: SettingError | None


@dataclass(frozen=True)
class JobConfig:
    """A config as plain values, without the parameters that its plugins do not have."""

    values: Config
    parameters: list[Parameter]
    stray_keys: list[str]
    files: tuple[Path, ...]

    @classmethod
    def read(cls, config: DictConfig, number: int, files: tuple[Path, ...]) -> JobConfig:
        """Resolve the config of the job that has this number in the whole sweep."""
        # A resumed sweep launches only some jobs, and ${hydra:job.num} must not depend on which.
        hydra: Any = HydraConfig.get()
        with read_write(hydra):
            hydra.job.num = number
            hydra.job.id = hydra.job.get("id", str(number))
        values = {str(key): _plain(config[key]) for key in config if key != "hydra"}
        parameters = []
        for role in ROLES.keys() & values.keys():
            node = values[role]
            if role == "classifier" and isinstance(node, dict) and "name" not in node:
                # The detector trains itself.
                lacking = SettingError(f"{values['detector']['name']} has no classifier")
                parameters += [Parameter(f"{role}.{key}", lacking) for key in values.pop(role)]
            elif not isinstance(node, dict):
                raise SettingError(f"a preset chooses its {role} in its defaults list, as `- override /{role}: NAME`")
            elif "name" not in node:
                raise SettingError(f"{role} has parameters, but is not chosen: add {role}=NAME")
            else:
                parameters += _drop_lacking(role, ROLES[role], node, files)
        stray = _stray_keys(config, values.keys() - _KEYS)
        return cls({key: value for key, value in values.items() if key in _KEYS}, parameters, stray, files)

    @property
    def name(self) -> str:
        """What to call the job if it cannot be planned."""
        return f"{self.values['embedder']['name']} / {self.values['detector']['name']}"

    @property
    def cast(self) -> Cast:
        """Its plugins."""
        chosen = {}
        for role in ROLES.keys() & self.values.keys():
            parameters = dict(self.values[role])
            chosen[role] = Named(str(parameters.pop("name")), parameters)
        return Cast(**chosen, files=self.files)

    @property
    def settings(self) -> Settings:
        """Its other keys."""
        for key in COVER_KEYS:
            if isinstance(covers := self.values.get(key), Mapping) and covers.get("path") == "":
                raise SettingError(f"this run needs {key}.path=FOLDER")
        coding = self.values.get("coding", {})
        if not isinstance(coding, Mapping) or coding.keys() - {"height"}:
            raise SettingError("coding is simulated or stc, and its one key is coding.height")
        return Settings.checked(**{key: value for key, value in self.values.items() if key in _SETTINGS}, **coding)


def require_known_keys(configs: Sequence[JobConfig]) -> None:
    """Refuse a parameter that no plugin of the sweep has, and a key that would do nothing."""
    parameters = [parameter for config in configs for parameter in config.parameters]
    known = {key for key, lacking in parameters if not lacking}
    for key, lacking in parameters:
        if lacking and key not in known:
            raise lacking
    for key in (key for config in configs for key in config.stray_keys):
        if key in _KEYS_OF_GROUPS:
            raise SettingError(f"{key} alone does nothing; the key is {_KEYS_OF_GROUPS[key]}.{key}")
        raise unknown_choice("key", key, _KEYS)


def _plain(value: Any) -> Any:
    return OmegaConf.to_container(value, resolve=True, throw_on_missing=True) if OmegaConf.is_config(value) else value


def _stray_keys(config: DictConfig, unknown: set[str]) -> list[str]:
    """A key of the user's own is meant if another refers to it, or if + added it and it is no known key misplaced."""
    text = OmegaConf.to_yaml(config) if unknown else ""
    added = {
        override.lstrip("+").partition("=")[0].partition(".")[0]
        for override in HydraConfig.get().overrides.task
        if override.startswith("+")
    }
    meant = added - _KEYS_OF_GROUPS.keys()
    return sorted(key for key in unknown - meant if "${" + key not in text)


def _drop_lacking(prefix: str, kind: Kind, node: Config, files: tuple[Path, ...]) -> Iterator[Parameter]:
    """Remove from a plugin's node the parameters that it does not have."""
    name = str(node["name"])
    try:
        plugins: list[Any] = [registry(files).find(kind, part).plugin for part in parts_of(kind, name, files)]
    except PluginError:
        # It did not load, which planning reports for its own jobs.
        yield from (Parameter(f"{prefix}.{key}", None) for key in node)
        return
    usual = {key: value for plugin in plugins for key, value in defaults(plugin).items()}
    nested = plugins[0].plugin_parameters() if hasattr(plugins[0], "plugin_parameters") else {}
    for key in node.keys() - {"name"}:
        if key in usual or (kind == "classifier" and takes_any_keyword(plugins[0])):
            yield Parameter(f"{prefix}.{key}", None)
            if key in nested and isinstance(node[key], dict) and isinstance(node[key].get("name", usual[key]), str):
                node[key].setdefault("name", usual[key])
                yield from _drop_lacking(f"{prefix}.{key}", nested[key], node[key], files)
        else:
            del node[key]
            yield Parameter(f"{prefix}.{key}", unknown_choice(f"parameter of {name}:", key, usual))
