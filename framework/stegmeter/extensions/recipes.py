"""How any process gets its own instance of a plugin."""

import copy
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stegmeter.extensions.identity import Binding, LiveWalk, state_of
from stegmeter.extensions.registry import Kind, registry

# What a plugin's own work did to the objects that it uses, such as a counter or a memo, is no edit.
_before_work: dict[str, str] = {}


class Recipe(ABC):
    """Makes instances of one plugin, here or in a process that it was pickled to."""

    @abstractmethod
    def make(self) -> Any:
        """Return an instance for the real work."""

    def make_spare(self) -> Any:
        """Return an instance whose use leaves no trace in that one."""
        return self.make()

    def settle(self) -> None:  # noqa: B027
        """Take note that the plugin has worked."""


@dataclass(frozen=True)
class ByName(Recipe):
    """A plugin of the registry, which each process imports for itself."""

    kind: Kind
    name: str
    parameters: dict[str, Any]
    files: tuple[Path, ...]

    def make(self) -> Any:
        """Construct it."""
        registration = registry(self.files).find(self.kind, self.name)
        renew(registration.plugin)
        return registration.create(self.parameters)


@dataclass(frozen=True)
class ByValue(Recipe):
    """An instance, which travels by pickling, with the values that it takes from modules and classes.

    Attributes
    ----------
    plugins : list
        The instance, then the plugins among its parameters.
    state : str
        Identifies them as they are in memory.
    """

    plugins: list[Any]
    state: str
    bindings: list[Binding]
    process: int = field(default_factory=os.getpid)

    @classmethod
    def of(cls, plugins: list[Any], walk: LiveWalk) -> ByValue:
        """Capture plugins as they are now."""
        state = walk.plugins(plugins)
        return cls(plugins, _before_work.get(state, state), list(walk.bindings.values()))

    @property
    def has_state(self) -> bool:
        """Whether an instance holds more than its parameters."""
        return any(map(state_of, self.plugins))

    def make(self) -> Any:
        """Return the instance, having given a worker's modules the values that the sender's have."""
        if os.getpid() != self.process:
            for owner, name, value in self.bindings:
                setattr(owner, name, value)
        return self.plugins[0]

    def make_spare(self) -> Any:
        """Return a copy, or the instance itself if it holds something that cannot be copied."""
        try:
            return copy.deepcopy(self.make())
        except TypeError:
            return self.make()

    def settle(self) -> None:
        """Count the objects as they are now for what they were before the work."""
        if os.getpid() == self.process:
            _before_work[LiveWalk().plugins(self.plugins)] = self.state


def renew(plugin: Any) -> bool:
    """Drop what a plugin's code has cached or compiled from older inputs. Tell whether a kernel was stale."""
    walk = LiveWalk()
    walk.digest(plugin)
    return walk.renew()
