"""Loading plugins, from entry points and from files. A broken one harms only itself."""

import importlib.metadata
import importlib.util
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast

from stegmeter.core.arrays import Array
from stegmeter.core.blame import is_from_signal, plugin_traceback
from stegmeter.core.detectors import AwareDetector, Detector
from stegmeter.core.digests import digest
from stegmeter.core.embedders import Embedder
from stegmeter.core.parameters import unknown_choice
from stegmeter.core.provenance.inputs import Input, Module
from stegmeter.core.provenance.origins import claim_package
from stegmeter.core.provenance.tracing import note, watch, watch_imports
from stegmeter.core.training import TrainedDetector
from stegmeter.errors import PluginError, SettingError, StegmeterError
from stegmeter.extensions.announcements import (
    KINDS,
    Kind,
    Registration,
    announced,
    defaults,
    estimator,
    import_file,
    require_classifier,
)
from stegmeter.extensions.fingerprint import class_modules, fingerprint
from stegmeter.extensions.premade import Premade

__all__ = [
    "KINDS",
    "Kind",
    "Registration",
    "Registry",
    "classifier",
    "defaults",
    "detector",
    "embedder",
    "registry",
    "require_classifier",
]

_BUILT_IN = "stegmeter"


class Classifier(Protocol):
    """A scikit-learn estimator. It also has `decision_function` or `predict_proba`."""

    def fit(self, X: Array, y: Array) -> Any:
        """Learn from features, with 0 for cover and 1 for stego."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return its constructor's arguments."""


@dataclass(frozen=True)
class Problem:
    """Why something did not load. A `mistake` is in how it announces itself, not in importing it."""

    origin: str
    message: str
    mistake: bool


class _Source(NamedTuple):
    """An entry point or a file. A built-in entry point is called like the first plugin that it announces."""

    name: str
    origin: str
    load: Callable[[], object]


class Registry:
    """The installed plugins, and those in the given files. Built-in ones are imported only when they are needed."""

    def __init__(self, files: Iterable[Path] = ()) -> None:
        watch_imports()
        self._entries: dict[Kind, dict[str, Registration]] = {kind: {} for kind in KINDS}
        self._entries["embedder"][Premade.name] = Registration("embedder", Premade.name, Premade, _BUILT_IN)
        self._presets: list[Path] = []
        self._problems: list[Problem] = []
        self._clashes: dict[tuple[Kind, str], str] = {}
        self._built_in: list[_Source] = []
        self._others: list[_Source] = []
        for point in importlib.metadata.entry_points(group="stegmeter"):
            origin = point.dist.name if point.dist else point.module
            if origin == _BUILT_IN:
                self._built_in.append(_Source(point.name, origin, point.load))
            else:
                claim_package(point.module)
                self._others.append(_Source(point.name, origin, point.load))
        for path in files:
            if not path.is_file():
                raise SettingError(f"the plugin file {path} does not exist")
            self._others.append(_Source(path.stem, str(path), partial(import_file, path)))

    @property
    def entries(self) -> dict[Kind, dict[str, Registration]]:
        """Every plugin, by kind and name."""
        self._load(self._built_in)
        self._load(self._others)
        return self._entries

    @property
    def presets(self) -> list[Path]:
        """The folders of Hydra configs that other packages and files announce."""
        self._load(self._others)
        return self._presets

    @property
    def problems(self) -> list[Problem]:
        """What did not load, and the names that clash."""
        self._load(self._others)
        if any(entry.origin != _BUILT_IN for named in self._entries.values() for entry in named.values()):
            self._load(self._built_in)
        return self._problems

    def find(self, kind: Kind, name: str) -> Registration:
        """Return a plugin by name. A classifier's name may also be the import path of any estimator."""
        self._load(self._others)
        named = self._entries[kind]
        if kind == "classifier" and "." in name and name not in named:
            return estimator(name)
        # A name from elsewhere may clash with any built-in one.
        self._built_in.sort(key=lambda source: source.name != name)
        while self._built_in and not (name in named and named[name].origin == _BUILT_IN):
            self._add(self._built_in.pop(0))
        if (kind, name) in self._clashes:
            raise PluginError(self._clashes[kind, name])
        if name in named:
            return named[name]
        error = unknown_choice(kind, name, named)
        if self._problems:
            raise PluginError("\n".join([str(error), *(problem.message for problem in self._problems)]))
        raise error

    def _load(self, sources: list[_Source]) -> None:
        # A module may fetch a plugin while it is imported, which comes back here for the rest.
        while sources:
            self._add(sources.pop(0))

    def _add(self, source: _Source) -> None:
        origin = source.origin
        if origin != _BUILT_IN:
            watch()
        try:
            module = source.load()
        except (Exception, SystemExit) as error:
            if is_from_signal(error):
                raise
            self._problems.append(Problem(origin, f"{origin} failed to load:\n{plugin_traceback(error)}", False))
            return
        try:
            entries, presets = announced(module, origin)
        except (Exception, SystemExit) as error:
            cause = error if isinstance(error, PluginError) else plugin_traceback(error)
            self._problems.append(Problem(origin, f"{origin} is not a valid plugin: {cause}", True))
            return
        self._presets += presets
        for entry in entries:
            first = self._entries[entry.kind].setdefault(entry.name, entry)
            if first.plugin is not entry.plugin:
                message = f"the {entry.kind} name {entry.name!r} is used by both {first.origin} and {origin}"
                self._clashes[entry.kind, entry.name] = message
                self._problems.append(Problem(first.origin if origin == _BUILT_IN else origin, message, True))


class FetchedPlugin(Input):
    """A plugin that another fetches by name, as ``KIND NAME``."""

    def value(self) -> str | None:
        """Identify its code."""
        kind, _, name = self.name.partition(" ")
        try:
            plugin = _lookup(cast(Kind, kind), name).plugin
        except StegmeterError:
            return None
        return digest(plugin.__qualname__, fingerprint(class_modules(plugin)).version())


_registry = cache(Registry)
_latest_files: tuple[Path, ...] = ()


def registry(files: tuple[Path, ...]) -> Registry:
    """Return this process's registry for these plugin files. Plugins that fetch others by name then see them too."""
    global _latest_files
    plugins = _registry(files)
    if files:
        _latest_files = files
    return plugins


def _lookup(kind: Kind, name: str) -> Registration:
    try:
        return _registry(()).find(kind, name)
    except StegmeterError:
        if not _latest_files:
            raise
    return _registry(_latest_files).find(kind, name)


def _fetch(kind: Kind, name: str, parameters: dict[str, Any]) -> Any:
    def inputs() -> Iterator[Input]:
        yield FetchedPlugin(f"{kind} {name}")
        with suppress(StegmeterError):
            code = fingerprint(class_modules(_lookup(kind, name).plugin))
            yield from (Module(str(source.path)) for source in code.used if source.is_users)

    try:
        return _lookup(kind, name).create(parameters)
    finally:
        # Only now, because what a module reads while it is imported would not be seen during the booking.
        note(inputs(), sys._getframe(2))


def embedder(name: str, /, **parameters: Any) -> Embedder:
    """Return an embedder by name: an installed one, or one of the running command's plugin files."""
    return cast(Embedder, _fetch("embedder", name, parameters))


def detector(name: str, /, **parameters: Any) -> Detector | AwareDetector | TrainedDetector:
    """Return a detector by name: an installed one, or one of the running command's plugin files."""
    return cast(Detector | AwareDetector | TrainedDetector, _fetch("detector", name, parameters))


def classifier(name: str, /, **parameters: Any) -> Classifier:
    """Return a classifier by name, as `embedder` does, or any scikit-learn classifier by its import path."""
    return cast(Classifier, _fetch("classifier", name, parameters))
