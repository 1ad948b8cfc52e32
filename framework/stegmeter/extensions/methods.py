"""A chosen plugin with its parameters: what identifies it, and how any process builds it."""

import json
import math
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

import cloudpickle
import joblib
from pydantic import BaseModel

from stegmeter.core.digests import digest, digest_bytes
from stegmeter.errors import PluginError, SettingError
from stegmeter.extensions.fingerprint import content_digest, edited, fingerprint
from stegmeter.extensions.premade import Premade
from stegmeter.extensions.registry import Kind, defaults, registry
from stegmeter.workers import Workers

_built: dict[UUID, Any] = {}


class MethodRecord(BaseModel, frozen=True):
    """A plugin as a result remembers it.

    Attributes
    ----------
    parameters, changed : dict
        All parameters, and those that differ from their defaults.
    code, inputs : str
        Digests of its code, and of the files that its parameters name.
    """

    name: str
    parameters: dict[str, Any]
    changed: dict[str, Any]
    code: str
    inputs: str
    citation: str

    @property
    def label(self) -> str:
        """The name, with any parameters that were changed."""
        changed = ", ".join(f"{name}={value}" for name, value in self.changed.items())
        return f"{self.name}({changed})" if changed else self.name


@dataclass(frozen=True)
class Method:
    """A picklable recipe for a plugin instance. `key` changes whenever its results may."""

    record: MethodRecord
    key: str
    _factory: Callable[[], Any]
    _files: dict[Path, str]

    @classmethod
    def named(cls, kind: Kind, name: str, parameters: dict[str, Any], files: tuple[Path, ...] = ()) -> "Method":
        """Choose a plugin from the registry."""
        instance = registry(files).find(kind, name).create(parameters)
        sources = fingerprint(type(instance)).source_digest  # type: ignore[arg-type]
        return cls._describe(name, instance, partial(_create, kind, name, parameters, files, sources, uuid4()))

    @classmethod
    def of(cls, instance: Any) -> "Method":
        """Wrap an instance, which travels to workers by pickling."""
        plugin: type = type(instance)
        name = getattr(instance, "name", plugin.__name__)
        for path in fingerprint(plugin).edited_since(getattr(plugin, "_defined_at", math.inf)):
            # A script's own classes travel by value, so editing it changes nothing here.
            if str(path) != getattr(sys.modules["__main__"], "__file__", None):
                raise PluginError(f"{path} was edited after {name} was imported; reload it, or restart Python")
        method = cls._describe(name, instance, lambda: instance)
        state = {key: value for key, value in vars(instance).items() if key not in method.record.parameters}
        return replace(method, key=digest(method.key, digest_bytes(cloudpickle.dumps(state)))) if state else method

    @classmethod
    def _describe(cls, name: str, instance: Any, factory: Callable[[], Any]) -> "Method":
        plugin: type = type(instance)
        given, usual, code = instance.get_params(deep=False), defaults(plugin), fingerprint(plugin)
        # Premade stegos count file by file, with their covers.
        paths = {} if isinstance(instance, Premade) else _named_files(name, given)
        contents = {parameter: content_digest(path) for parameter, path in paths.items()}
        parameters = {parameter: _plain(value) for parameter, value in given.items()}
        record = MethodRecord(
            name=name,
            parameters=parameters,
            changed={key: value for key, value in parameters.items() if value != _plain(usual.get(key))},
            code=code.version(),
            inputs=digest(contents),
            citation=str(getattr(plugin, "citation", "")),
        )
        # A file counts by its content, wherever it lies.
        values = {key: value for key, value in parameters.items() if not isinstance(given[key], Path)}
        watched = {paths[key]: content for key, content in contents.items()}
        watched |= {path: code.sources[path] for path in code.deferred}
        return cls(record, digest(name, plugin.__qualname__, values, record.code, record.inputs), factory, watched)

    @property
    def name(self) -> str:
        """The plugin's name."""
        return self.record.name

    def verified(self, workspace: Path, workers: Workers) -> "Method":
        """Return it with the key under which this workspace may trust its stored numbers."""
        return self

    def sources(self) -> dict[str, bytes]:
        """Return the files of a plugin that is not installed, by their paths from the plugin file's folder."""
        return {}

    def build(self) -> Any:
        """Return this process's instance, which is built once."""
        instance = self._factory()
        self.require_unchanged()
        return instance

    def require_unchanged(self) -> None:
        """Refuse to go on if a file that the plugin may still read has been edited."""
        for path, content in self._files.items():
            if not path.exists() or content_digest(path) != content:
                raise edited(self.name, path)


def _create(
    kind: Kind, name: str, parameters: dict[str, Any], files: tuple[Path, ...], sources: str, choice: UUID
) -> Any:
    if choice not in _built:
        entry = registry(files).find(kind, name)
        if fingerprint(entry.plugin).source_digest != sources:
            raise edited(name, "the source")
        _built[choice] = entry.create(parameters)
    return _built[choice]


def _named_files(plugin: str, parameters: dict[str, Any]) -> dict[str, Path]:
    """Find `Path` parameters, and text ones that happen to name a file, also inside lists."""
    files = {}
    for name, given in parameters.items():
        for index, value in enumerate(given if isinstance(given, list | tuple) else [given]):
            if isinstance(value, Path) and not value.exists():
                raise SettingError(f"{plugin}.{name} is {value}, which does not exist")
            # Unlike Path.is_file, this says no to text that is too long to be a name.
            if isinstance(value, Path) or (isinstance(value, str) and os.path.isfile(value)):  # noqa: PTH113
                files[f"{name}[{index}]"] = Path(value).absolute()
    return files


def _plain(value: Any) -> Any:
    """Return a JSON value that identifies a parameter."""

    def describe(item: Any) -> str:
        return str(item) if isinstance(item, Path) else f"{type(item).__name__} {joblib.hash(item)[:16]}"

    return json.loads(json.dumps(value, default=describe), parse_constant=str)
