"""What a module announces through its hooks, checked against the contract."""

import importlib.metadata
import importlib.util
import inspect
import pkgutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import pluggy

from stegmeter.core.blame import blame
from stegmeter.core.detectors import AwareDetector, Detector
from stegmeter.core.digests import digest
from stegmeter.core.domains import require_declared_domain
from stegmeter.core.embedders import Embedder
from stegmeter.core.parameters import Plugin, arguments_of, takes_any_keyword, unknown_choice
from stegmeter.core.provenance.syntax import parse
from stegmeter.core.training import TrainedDetector
from stegmeter.errors import PluginError, SettingError
from stegmeter.extensions import hooks

Kind = Literal["embedder", "detector", "classifier"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_BASES = {"embedder": (Embedder,), "detector": (Detector, AwareDetector, TrainedDetector)}
_HOOKS = [name for name in vars(hooks) if name.startswith("stegmeter_")]


@dataclass(frozen=True)
class Registration:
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
                if not takes_any_keyword(self.plugin):
                    raise unknown_choice(f"parameter of {self.name}:", name, known)
        with blame(self.name, "construction"):
            return self.plugin(**parameters)


def defaults(plugin: type) -> dict[str, Any]:
    """Return the parameters of a plugin or an estimator, with their defaults."""
    if issubclass(plugin, Plugin):
        return plugin.defaults()
    parameters = arguments_of(plugin).values()
    named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    return {p.name: None if p.default is p.empty else p.default for p in named}


def announced(module: object, origin: str) -> tuple[list[Registration], list[Path]]:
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


def _entry(kind: Kind, plugin: Any, origin: str) -> Registration:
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
        require_declared_domain(plugin)
    defaults(plugin)
    return Registration(kind, name, plugin, origin)


def require_classifier(plugin: type) -> None:
    """Refuse a class that cannot be trained and asked for scores."""
    scores = hasattr(plugin, "decision_function") or hasattr(plugin, "predict_proba")
    if not (scores and hasattr(plugin, "fit") and hasattr(plugin, "get_params")):
        raise PluginError(
            f"{plugin.__name__} must be a scikit-learn estimator with fit, and decision_function or predict_proba"
        )


def estimator(name: str) -> Registration:
    try:
        plugin = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingError(f"cannot import the classifier {name}: {error}") from None
    if not isinstance(plugin, type):
        raise SettingError(f"the classifier {name} is not a class")
    require_classifier(plugin)
    return Registration("classifier", name, plugin, name.partition(".")[0])


def import_file(path: Path) -> object:
    # A name of its own keeps a file called `test.py` or `random.py` from shadowing anything.
    name = f"stegmeter_file_{digest(str(path))[:12]}"
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("a plugin file's name must end in .py")
    sys.path.append(str(path.parent))
    imported = {statement.module.partition(".")[0] for statement in parse(path.read_bytes()).imports}
    for sibling in (path.with_name(f"{other}.py") for other in imported - {path.stem, ""}):
        if sibling.is_file() and (found := importlib.util.find_spec(sibling.stem)) and found.origin != str(sibling):
            raise ImportError(f"{sibling} is hidden by {found.origin}; rename it")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
