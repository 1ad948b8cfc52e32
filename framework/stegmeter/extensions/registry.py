"""Loading plugins, from entry points and from files. A broken one harms only itself."""

import importlib.metadata
import importlib.util
import inspect
import pkgutil
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, get_args

import pluggy

from stegmeter.core.blame import blame, plugin_traceback
from stegmeter.core.colour import AnyImage
from stegmeter.core.detectors import AwareDetector, Detector
from stegmeter.core.digests import digest
from stegmeter.core.domains import domains
from stegmeter.core.embedders import Embedder
from stegmeter.core.parameters import Plugin, unknown_choice
from stegmeter.core.training import TrainedDetector
from stegmeter.errors import PluginError, SettingError
from stegmeter.extensions import hooks
from stegmeter.extensions.fingerprint import edited, fingerprint, imported_names
from stegmeter.extensions.premade import Premade

Kind = Literal["embedder", "detector", "classifier"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_BASES = {"embedder": (Embedder,), "detector": (Detector, AwareDetector, TrainedDetector)}
_HOOKS = [name for name in vars(hooks) if name.startswith("stegmeter_")]


@dataclass(frozen=True)
class Entry:
    """A plugin class under its name, and the package or file that announced it."""

    kind: Kind
    name: str
    plugin: type
    origin: str

    def create(self, parameters: dict[str, Any]) -> Any:
        """Return an instance."""
        if not issubclass(self.plugin, Plugin):
            known = defaults(self.plugin)
            for name in parameters.keys() - known.keys():
                if not any(p.kind is p.VAR_KEYWORD for p in inspect.signature(self.plugin).parameters.values()):
                    raise unknown_choice(f"parameter of {self.name}:", name, known)
        with blame(self.name, "construction"):
            return self.plugin(**parameters)


@dataclass(frozen=True)
class Problem:
    """Why something did not load. A `mistake` is in how it announces itself, not in importing it."""

    origin: str
    message: str
    mistake: bool


def defaults(plugin: type) -> dict[str, Any]:
    """Return the parameters of a plugin or an estimator, with their defaults."""
    if issubclass(plugin, Plugin):
        return plugin.defaults()
    parameters = inspect.signature(plugin).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    return {p.name: None if p.default is p.empty else p.default for p in named}


class Registry:
    """The installed plugins, and those in the given files."""

    def __init__(self, files: Iterable[Path] = ()) -> None:
        self.entries: dict[Kind, dict[str, Entry]] = {kind: {} for kind in KINDS}
        self.entries["embedder"][Premade.name] = Entry("embedder", Premade.name, Premade, "stegmeter")
        self.presets: list[Path] = []
        self.problems: list[Problem] = []
        self._clashes: dict[tuple[Kind, str], str] = {}
        for point in importlib.metadata.entry_points(group="stegmeter"):
            self._add(point.dist.name if point.dist else point.module, point.load)
        for path in files:
            if not path.is_file():
                raise SettingError(f"the plugin file {path} does not exist")
            self._add(str(path), partial(_import_file, path))

    def find(self, kind: Kind, name: str) -> Entry:
        """Return a plugin by name. A classifier's name may also be the import path of any estimator."""
        if (kind, name) in self._clashes:
            raise PluginError(self._clashes[kind, name])
        if name in self.entries[kind]:
            return self.entries[kind][name]
        if kind == "classifier" and "." in name:
            return _estimator(name)
        error = unknown_choice(kind, name, self.entries[kind])
        if self.problems:
            raise PluginError("\n".join([str(error), *(problem.message for problem in self.problems)]))
        raise error

    def _add(self, origin: str, load: Callable[[], object]) -> None:
        started = time.time()
        try:
            module = load()
        except (Exception, SystemExit) as error:
            self.problems.append(Problem(origin, f"{origin} failed to load:\n{plugin_traceback(error)}", False))
            return
        try:
            entries, presets = _announced(module, origin)
            for entry in entries:
                for path in fingerprint(entry.plugin).edited_since(started):
                    raise edited(entry.name, path)
        except (Exception, SystemExit) as error:
            cause = error if isinstance(error, PluginError) else plugin_traceback(error)
            self.problems.append(Problem(origin, f"{origin} is not a valid plugin: {cause}", True))
            return
        self.presets += presets
        for entry in entries:
            first = self.entries[entry.kind].setdefault(entry.name, entry)
            if first.plugin is not entry.plugin:
                message = f"the {entry.kind} name {entry.name!r} is used by both {first.origin} and {origin}"
                self._clashes[entry.kind, entry.name] = message
                self.problems.append(Problem(origin, message, True))


@cache
def registry(files: tuple[Path, ...]) -> Registry:
    """Return this process's registry for these plugin files."""
    return Registry(files)


def _announced(module: object, origin: str) -> tuple[list[Entry], list[Path]]:
    # A manager for each module keeps one plugin's faults from the others.
    manager = pluggy.PluginManager("stegmeter")
    manager.add_hookspecs(hooks)
    manager.register(module, origin)
    implemented = [caller.name for caller in manager.get_hookcallers(module) or []]
    for name in implemented:
        if name not in _HOOKS:
            raise PluginError(str(unknown_choice("hook", name, _HOOKS)))
    if not implemented:
        raise PluginError(f"it has no function marked @stegmeter.hookimpl; the hooks are {', '.join(_HOOKS)}")

    def collect(hook: str) -> list[Any]:
        return [item for answer in getattr(manager.hook, hook)() for item in answer]

    entries = [_entry(kind, plugin, origin) for kind in KINDS for plugin in collect(f"stegmeter_{kind}s")]
    return entries, [Path(folder).absolute() for folder in collect("stegmeter_presets")]


def _entry(kind: Kind, plugin: Any, origin: str) -> Entry:
    if not isinstance(plugin, type):
        raise PluginError(f"stegmeter_{kind}s must return classes, not {plugin!r}")
    name = getattr(plugin, "name", None)
    if not isinstance(name, str) or not name or set(name) & set("/\\") or name != name.strip():
        raise PluginError(f"{plugin.__name__} needs a `name` attribute: text without slashes, not {name!r}")
    if kind == "classifier":
        require_classifier(plugin)
    elif not issubclass(plugin, _BASES[kind]):
        raise PluginError(f"{name} must derive from stegmeter.{_BASES[kind][0].__name__}")
    elif inspect.isabstract(plugin):
        raise PluginError(f"{name} must define {', '.join(sorted(plugin.__abstractmethods__))}")
    else:
        takes = domains(plugin) if hasattr(plugin, "domain") else ()
        known = get_args(AnyImage)
        if not takes or not set(takes) <= set(known) or (kind == "embedder" and plugin.domain is not takes[0]):
            choices = ", ".join(f"stegmeter.{domain.__name__}" for domain in known)
            raise PluginError(f"{name} needs a `domain`, which is one of {choices}")
    defaults(plugin)
    return Entry(kind, name, plugin, origin)


def require_classifier(plugin: type) -> None:
    """Refuse a class that cannot be trained and asked for scores."""
    scores = hasattr(plugin, "decision_function") or hasattr(plugin, "predict_proba")
    if not (scores and hasattr(plugin, "fit") and hasattr(plugin, "get_params")):
        raise PluginError(
            f"{plugin.__name__} must be a scikit-learn estimator with fit, and decision_function or predict_proba"
        )


def _estimator(name: str) -> Entry:
    try:
        plugin = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingError(f"cannot import the classifier {name}: {error}") from None
    if not isinstance(plugin, type):
        raise SettingError(f"the classifier {name} is not a class")
    require_classifier(plugin)
    return Entry("classifier", name, plugin, name.partition(".")[0])


def _import_file(path: Path) -> object:
    # A name of its own keeps a file called `test.py` or `random.py` from shadowing anything.
    name = f"stegmeter_file_{digest(str(path))[:12]}"
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("a plugin file's name must end in .py")
    sys.path.append(str(path.parent))
    for sibling in (path.with_name(f"{imported}.py") for imported in imported_names(path) - {path.stem}):
        if sibling.is_file() and (found := importlib.util.find_spec(sibling.stem)) and found.origin != str(sibling):
            raise ImportError(f"{sibling} is hidden by {found.origin}; rename it")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def embedder(name: str, /, **parameters: Any) -> Any:
    """Return an installed embedder by name."""
    return registry(()).find("embedder", name).create(parameters)


def detector(name: str, /, **parameters: Any) -> Any:
    """Return an installed detector by name."""
    return registry(()).find("detector", name).create(parameters)


def classifier(name: str, /, **parameters: Any) -> Any:
    """Return an installed classifier by name, or any scikit-learn classifier by its import path."""
    return registry(()).find("classifier", name).create(parameters)
