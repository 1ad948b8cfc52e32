"""What tells one instance of a plugin from another: its parameters, and the live objects that it computes with."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from stegmeter.core.digests import digest
from stegmeter.core.parameters import Plugin
from stegmeter.core.provenance.inputs import content_digest
from stegmeter.core.provenance.kernels import refresh
from stegmeter.core.provenance.origins import Origin, claim_package, module_origin
from stegmeter.core.provenance.values import Walk, is_importable
from stegmeter.errors import SettingError
from stegmeter.extensions.fingerprint import class_modules
from stegmeter.extensions.premade import Premade
from stegmeter.extensions.registry import defaults

_SCALARS = (type(None), bool, int, float, complex, str, bytes, Path, np.ndarray, np.generic)
# Next to an array's largest value, smaller ones than this are round-off.
_NEGLIGIBLE = 1e-13


class Binding(NamedTuple):
    """An attribute of a module or a class, which a worker's own import might give another value."""

    owner: Any
    name: str
    value: Any


class _UsersWalk(Walk):
    def __init__(self) -> None:
        super().__init__()
        self.has_users_code = False

    def follows(self, module: str) -> bool:
        is_users = module_origin(module) is Origin.USER
        self.has_users_code |= is_users
        return is_users


class Parameters(_UsersWalk):
    """Identifies parameters. Files count by their content wherever they lie, and plugins by their parameters.

    Attributes
    ----------
    values : dict
        The digest of each parameter.
    plugins : list
        The plugins that were met.
    paths : list of Path
        The `Path` values.
    texts : set of str
        The text values.
    files : dict
        The digest of each file or folder that a value names.
    """

    def __init__(self, name: str, instance: Any) -> None:
        super().__init__()
        self.plugins: list[Plugin] = []
        self.paths: list[Path] = []
        self.texts: set[str] = set()
        self.files: dict[Path, str] = {}
        self._parameter = ""
        self.values = self._of(name, instance)

    def describe(self, value: Any) -> Any:
        """Return JSON that identifies a parameter."""
        if isinstance(value, Plugin):
            self.plugins.append(value)
            claim(type(value))
            self.modules.update(class_modules(type(value)))
            return value.name, self._of(value.name, value)
        if isinstance(value, Path):
            if not value.exists():
                raise SettingError(f"{self._parameter} is {value}, which does not exist")
            self.paths.append(value)
            return self._content(value)
        if type(value) is str:
            self.texts.add(value)
            # A bare word is a choice such as "auto". If the plugin opens it all the same, tracing sees that.
            # Unlike Path.is_file, isfile says no to text that is too long to be a name.
            if {".", os.sep} & set(value) and os.path.isfile(value):  # noqa: PTH113
                return value, self._content(Path(value))
        return super().describe(value)

    def _of(self, plugin: str, instance: Any) -> dict[str, str]:
        given = instance.get_params(deep=False)
        if isinstance(instance, Premade):
            # Its stegos count file by file, with their covers.
            self.paths += filter(None, [given.pop("path")])
        found = {}
        for name, value in given.items():
            self._parameter = f"{plugin}.{name}"
            found[name] = self.digest(value)
        return found

    def _content(self, path: Path) -> str:
        self.files[path.absolute()] = content_digest(path)
        return self.files[path.absolute()]


class LiveWalk(_UsersWalk):
    """Identifies plugins as they are in memory, apart from their parameters: a notebook's cells count here."""

    def __init__(self) -> None:
        super().__init__()
        self.bindings: dict[tuple[int, str], Binding] = {}

    def plugins(self, plugins: list[Any]) -> str:
        """Identify the classes of these plugins, and what else than parameters the instances hold."""
        return self.digest([(type(plugin), state_of(plugin)) for plugin in plugins])

    def renew(self) -> bool:
        """Empty the cached functions that were met, and recompile the kernels. Tell whether one of those was stale."""
        was_stale = False
        for wrapper in self.wrappers:
            if module_origin(getattr(wrapper, "__module__", None) or "__main__") is not Origin.USER:
                continue
            if hasattr(wrapper, "cache_clear"):
                wrapper.cache_clear()
            elif hasattr(wrapper, "recompile"):
                was_stale |= refresh(wrapper)
        return was_stale

    def array(self, array: Any) -> Any:
        """Identify an array, but not its round-off: a table that BLAS made differs between processors."""
        if array.dtype == np.float64:
            largest = np.abs(array[np.isfinite(array)]).max(initial=0)
            fraction, exponent = np.frexp(np.where(np.abs(array) <= _NEGLIGIBLE * largest, 0, array))
            # Rounding the fraction alone keeps float64's range.
            array = np.ldexp(fraction.astype(np.float32).astype(float), exponent)
        return super().array(array)

    def bound(self, owner: Any, values: Mapping[str, Any]) -> None:
        """Keep the values that may have been assigned since the owner was imported."""
        module = owner.__name__ if isinstance(owner, ModuleType) else owner.__module__
        if module == "__main__" or not (isinstance(owner, ModuleType) or is_importable(owner)):
            return
        for name, value in values.items():
            if _is_data(value) or _is_patch(value, module):
                self.bindings[id(owner), name] = Binding(owner, name, value)


def claim(plugin: type) -> None:
    """Count a plugin's package by its source. A class without a name is a library's estimator."""
    if hasattr(plugin, "name"):
        claim_package(plugin.__module__)


def recorded(instance: Any, usual: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return all parameters as JSON, and those that differ from the usual. A plugin's follow its name, with dots."""
    parameters: dict[str, Any] = {}
    changed: dict[str, Any] = {}
    for name, value in instance.get_params(deep=False).items():
        default = usual.get(name)
        if isinstance(value, Plugin):
            chosen = _choice(default)
            is_usual = chosen.pop("name") == value.name
            inner, inner_changed = recorded(value, defaults(type(value)) | (chosen if is_usual else {}))
            parameters |= {name: value.name} | {f"{name}.{key}": item for key, item in inner.items()}
            changed |= {} if is_usual else {name: value.name}
            changed |= {f"{name}.{key}": item for key, item in inner_changed.items()}
        else:
            parameters[name] = _plain(value)
            if parameters[name] != _plain(default):
                changed[name] = parameters[name]
    return parameters, changed


def _choice(plugin: Any) -> dict[str, Any]:
    """Return a plugin that is given by name, as an instance or as a mapping, as a mapping with its name."""
    if isinstance(plugin, Plugin):
        return plugin.get_params() | {"name": plugin.name}
    return {"name": None, **plugin} if isinstance(plugin, Mapping) else {"name": plugin}


def _plain(value: Any) -> Any:
    """Return a JSON value that stands for a parameter."""

    def describe(item: Any) -> Any:
        if isinstance(item, Plugin):
            return {"name": item.name} | recorded(item, {})[0]
        if isinstance(item, Path):
            return str(item)
        return f"{type(item).__name__} {digest(_UsersWalk().digest(item))[:16]}"

    return json.loads(json.dumps(value, default=describe, skipkeys=True), parse_constant=str)


def state_of(plugin: Any) -> dict[str, Any]:
    """Return what an instance holds apart from its parameters."""
    parameters = plugin.get_params(deep=False)
    return {name: value for name, value in vars(plugin).items() if name not in parameters}


def _is_data(value: Any) -> bool:
    if type(value) is dict:
        return all(map(_is_data, value.items()))
    if type(value) in (list, tuple, set, frozenset):
        return all(map(_is_data, value))
    return isinstance(value, _SCALARS)


def _is_patch(value: Any, module: str) -> bool:
    """Tell whether a value is a function of the user's that importing this module would not give."""
    if not isinstance(value, FunctionType) or is_importable(value):
        return False
    home = value.__globals__.get("__name__", "__main__")
    return bool(home != module and module_origin(home) is Origin.USER)
