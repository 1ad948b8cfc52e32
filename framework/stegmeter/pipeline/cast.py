"""The plugins of a job, from the ways in which users name them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from stegmeter.core.detectors import AwareDetector, Detector
from stegmeter.core.embedders import Embedder
from stegmeter.core.training import TrainedDetector
from stegmeter.errors import SettingError
from stegmeter.extensions.methods import Method
from stegmeter.extensions.premade import Premade
from stegmeter.extensions.registry import Kind, defaults, registry, require_classifier
from stegmeter.wardens.classified import UNION

# The key that chooses a plugin, and the kind that it chooses.
ROLES: dict[str, Kind] = {
    "embedder": "embedder",
    "test_embedder": "embedder",
    "detector": "detector",
    "classifier": "classifier",
}

_BASES = {"embedder": (Embedder, Premade), "detector": (Detector, AwareDetector, TrainedDetector)}


@dataclass(frozen=True)
class Named:
    """A plugin's name, and values for its parameters. A detector's name may join several with +."""

    name: str
    parameters: Mapping[str, Any] = field(default_factory=dict)


class Cast(NamedTuple):
    """What was chosen for each role: a `Named`, a name, a class or an instance. `files` are those of -p."""

    embedder: Any
    detector: Any
    classifier: Any = None
    test_embedder: Any = None
    files: tuple[Path, ...] = ()


def methods_for(role: str, choice: Any, files: tuple[Path, ...]) -> list[Method]:
    """Return the plugin chosen for a role or, for a union of detectors, each of them with its own parameters."""
    if isinstance(choice, str):
        choice = Named(choice)
    if not isinstance(choice, Named):
        return [Method.of(_instance(role, choice))]
    kind = ROLES[role]
    usual = {name: defaults(registry(files).find(kind, name).plugin) for name in parts_of(kind, choice.name, files)}
    methods = []
    for name, own in usual.items():
        of_others = {key for other in usual.values() for key in other} - own.keys()
        given = {key: _like(own.get(key), value) for key, value in choice.parameters.items() if key not in of_others}
        methods.append(Method.named(kind, name, given, files))
    return methods


def parts_of(kind: Kind, name: str, files: tuple[Path, ...]) -> list[str]:
    """Return the names in a union of detectors, or any other name alone."""
    if kind != "detector" or UNION not in name or name in registry(files).entries[kind]:
        return [name]
    parts = name.split(UNION)
    if len(set(parts)) < len(parts):
        raise SettingError(f"the union {name} names a detector twice")
    return parts


def _like(default: Any, value: Any) -> Any:
    """YAML has no tuples, and scikit-learn often insists on them."""
    return tuple(value) if isinstance(value, list) and isinstance(default, tuple) else value


def _instance(role: str, choice: Any) -> Any:
    kind = ROLES[role]
    if isinstance(choice, list | tuple):
        union = f", or join feature sets as 'dctr{UNION}gfr'" if kind == "detector" else ""
        raise SettingError(f"{role} takes one plugin, not a list; make one call for each{union}")
    instance = choice() if isinstance(choice, type) else choice
    if kind == "classifier":
        require_classifier(type(instance))
    elif not isinstance(instance, _BASES[kind]):
        raise SettingError(f"{role} takes a name or a stegmeter.{_BASES[kind][0].__name__}, not {choice!r}")
    return instance
