"""A plugin as a report knows it: with the parameters that tell it from its siblings."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from stegmeter.core.coding import Coding
from stegmeter.extensions.methods import MethodRecord
from stegmeter.results.result import OLDER

# The parameter that names the embedder inside a wrapper, and the prefix of that embedder's own parameters.
BASE, OF_BASE = "base", "base."


class Parameter(NamedTuple):
    """A parameter that a label shows. One that is not `changed` is shown because it was swept."""

    name: str
    value: str
    changed: bool

    def __str__(self) -> str:
        return f"{self.name}={self.value}"


@dataclass(frozen=True)
class Variant:
    """A plugin in one setting.

    Attributes
    ----------
    coding : Coding or None
        The code that carried real messages, if any did.
    older : bool
        Whether its code or files have changed since.
    """

    name: str
    parameters: tuple[Parameter, ...] = ()
    coding: Coding | None = None
    older: bool = False

    @property
    def label(self) -> str:
        """As the terminal prints it."""
        listed = f"({', '.join(map(str, self.parameters))})" if self.parameters else ""
        return self.name + listed + self.suffix

    @property
    def suffix(self) -> str:
        """What follows the name and the parameters."""
        coding = f" with {self.coding}" if self.coding else ""
        return coding + OLDER if self.older else coding

    @property
    def plain(self) -> Variant:
        """It without the parameters that are at their defaults."""
        return replace(self, parameters=tuple(parameter for parameter in self.parameters if parameter.changed))

    @property
    def aliases(self) -> list[str]:
        """What users may call it. ``crf()`` is CRF at its defaults, whatever else was swept."""
        at_defaults = [] if self.plain.parameters else [f"{self.name}(){self.suffix}"]
        return [self.label, self.plain.label, *at_defaults]

    def without(self, name: str) -> Variant:
        """Return it with one parameter left open."""
        return replace(self, parameters=tuple(parameter for parameter in self.parameters if parameter.name != name))


@dataclass(frozen=True)
class Attack:
    """A detector with its classifier, if it needs one."""

    detector: Variant
    classifier: Variant | None

    @property
    def label(self) -> str:
        """As the terminal prints it."""
        return " + ".join(part.label for part in self._parts)

    @property
    def older(self) -> bool:
        """Whether either has changed since."""
        return any(part.older for part in self._parts)

    @property
    def aliases(self) -> list[str]:
        """What users may call it."""
        plain = " + ".join(part.plain.label for part in self._parts)
        return [self.label, plain, *self.detector.aliases]

    @property
    def _parts(self) -> list[Variant]:
        return [self.detector, self.classifier] if self.classifier else [self.detector]


class Siblings:
    """Plugins that stand side by side. A parameter is swept where two of them differ in it alone."""

    def __init__(self, records: Iterable[MethodRecord]) -> None:
        distinct = {record.label: record for record in records}.values()
        self._ever_changed: dict[str, set[str]] = defaultdict(set)
        for record in distinct:
            self._ever_changed[record.name].update(record.changed)
        self._changed_beside = {_apart_from(record, name) for record in distinct for name in record.changed}

    def variant(self, record: MethodRecord) -> Variant:
        """Return one of them, with what was changed or swept."""
        values = record.parameters | record.changed
        shown = [name for name in values if self._is_shown(record, name)]
        parameters = (Parameter(name, str(values[name]), changed=name in record.changed) for name in shown)
        return Variant(record.name, tuple(parameters))

    def _is_shown(self, record: MethodRecord, name: str) -> bool:
        if name in record.changed or name in wrapped(record):
            return True
        return name in self._ever_changed[record.name] and _apart_from(record, name) in self._changed_beside


def wrapped(record: MethodRecord) -> dict[str, str]:
    """Return the names of the embedders inside a wrapper, by parameter: ``base``, ``base.base`` and so on."""
    named = {name: value for name, value in record.parameters.items() if isinstance(value, str)}
    return {name: value for name, value in named.items() if name.rpartition(".")[-1] == BASE}


def base_parameters(record: MethodRecord) -> dict[str, Any]:
    """Return the parameters of the embedder inside a wrapper."""
    inner = {name: value for name, value in record.parameters.items() if name.startswith(OF_BASE)}
    return {name.removeprefix(OF_BASE): value for name, value in inner.items()}


def _apart_from(record: MethodRecord, parameter: str) -> str:
    others = {name: value for name, value in record.changed.items() if name != parameter}
    return json.dumps([record.name, parameter, others], sort_keys=True)
