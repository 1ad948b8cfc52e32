"""What Hydra composes from: our defaults, the plugins as options, and users' folders and files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import MISSING, DictConfig, OmegaConf

from stegmeter.errors import SettingError
from stegmeter.extensions.premade import Premade
from stegmeter.extensions.registry import defaults
from stegmeter.pipeline.cast import ROLES
from stegmeter.pipeline.settings import COVER_KEYS, DEFAULT_PAYLOAD, Settings

Config = dict[str, Any]

_PACKAGE = Path(__file__).resolve().parents[2]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"

# Names in Hydra's store.
PRIMARY, _OURS, _SETTINGS, _PARAMETERS = "stegmeter", "stegmeter_config", "settings", "stegmeter_parameters"

# Keys of the command that are no settings of a job.
COMMAND_KEYS = {"dry_run": False, "paper": None}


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


class _UserFolders(SearchPathPlugin):
    """Hydra makes its own instance, so the folders are the class's."""

    before_ours: ClassVar[Sequence[Path]] = ()
    after_ours: ClassVar[Sequence[Path]] = ()

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in self.before_ours:
            search_path.prepend("user", f"{_UserConfigs.scheme()}://{folder}", SearchPathQuery("main"))
        for folder in self.after_ours:
            search_path.append("user", f"{_UserConfigs.scheme()}://{folder}")


def search_in(before_ours: Sequence[Path], after_ours: Sequence[Path]) -> None:
    """Have Hydra look for configs in these folders too."""
    for folder in [*before_ours, *after_ours]:
        if not folder.is_dir():
            raise SettingError(f"the config folder {folder} does not exist")
    _UserFolders.before_ours, _UserFolders.after_ours = before_ours, after_ours
    for plugin in _UserConfigs, _UserFolders:
        Plugins.instance().register(plugin)


def store_primary(own_file: Path | None) -> None:
    """Store the config that Hydra starts from: a user's own file, if there is one, over our defaults."""
    settings = {
        name: field.default for name, field in Settings.model_fields.items() if name not in (*COVER_KEYS, "height")
    }
    _store(_SETTINGS, _simple(settings | {"payload": DEFAULT_PAYLOAD} | COMMAND_KEYS))
    _store(_OURS, OmegaConf.load(CONF / "config.yaml"))
    store_parameters([])

    own = OmegaConf.load(own_file) if own_file else OmegaConf.create({})
    if not isinstance(own, DictConfig):
        raise SettingError(f"{own_file} must hold keys and their values, not a list")
    listed = [entry for entry in own.pop("defaults", []) if entry != "config"]
    # A file that lists the groups itself, as a copy of ours does, stands alone.
    is_whole = any(isinstance(entry, DictConfig) and "embedder" in entry for entry in listed)
    start = [_PARAMETERS] if is_whole else [_PARAMETERS, _OURS]
    end = [] if "_self_" in listed else ["_self_"]
    own.defaults = [*start, *listed, *_choices_in(own), *end]
    _store(PRIMARY, own)


def store_parameters(keys: Iterable[str]) -> None:
    """Make room for these plugin parameters in every job, so that a sweep may set what only some plugins have."""
    room = OmegaConf.create({})
    for key in sorted(keys):
        OmegaConf.update(room, key, MISSING)
    _store(_PARAMETERS, room)


def offer(role: str, name: str, plugins: Sequence[Any]) -> None:
    """Make a plugin, or a union of several, an option of a group. Its keys are its parameters."""
    parameters: Config = {}
    for plugin in plugins:
        nested = plugin.plugin_parameters() if hasattr(plugin, "plugin_parameters") else {}
        for key, value in defaults(plugin).items():
            parameters[key] = _simple({"name": value} if key in nested else value)
    if len(plugins) > 1:
        # The parts of a union may have other defaults under one name.
        parameters = {}
    node: Config = {role: {"name": name} | {key: value for key, value in parameters.items() if value is not ...}}
    if role == "detector" and plugins:
        node["defaults"] = [{"override /classifier": getattr(plugins[0], "classifier", None)}]
    if role == "embedder" and list(plugins) == [Premade]:
        node["payload"] = None
    ConfigStore.instance().store(name, node, group=role, package="_global_", provider="stegmeter")


def _choices_in(own: DictConfig) -> list[Config]:
    """Turn ``embedder: crf``, or a ``name`` under it as in a result's config, into the choice of that option."""
    choices = []
    for role in ROLES:
        if isinstance(own.get(role), str):
            choices.append({f"override /{role}": own.pop(role)})
        elif isinstance(own.get(role), DictConfig) and "name" in own[role]:
            choices.append({f"override /{role}": own[role].pop("name")})
    return choices


def _store(name: str, node: Any) -> None:
    ConfigStore.instance().store(name, node, provider="stegmeter")


def _simple(value: Any) -> Any:
    """Return a default as YAML can hold it, or an ellipsis if it cannot."""
    if isinstance(value, str | Path):
        return str(value).replace("${", "\\${")
    if isinstance(value, list | tuple):
        items = list(map(_simple, value))
        return ... if any(item is ... for item in items) else items
    if isinstance(value, dict):
        keys, items = _simple(list(value)), _simple(list(value.values()))
        return ... if keys is ... or items is ... else dict(zip(value, items, strict=True))
    return value if value is None or type(value) in (bool, int, float) else ...
