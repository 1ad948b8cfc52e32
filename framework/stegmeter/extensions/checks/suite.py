"""What the checks of all kinds of plugin share."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple

import cloudpickle
import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.blame import blame
from stegmeter.errors import PluginError


class Check(NamedTuple):
    """A check raises a `StegmeterError` if it fails."""

    name: str
    run: Callable[[], object]


class NotCheckedError(Exception):
    """A check that can tell nothing about this plugin, and why."""


def require(condition: object, explanation: str) -> None:
    """Fail a check unless the condition holds."""
    if not condition:
        raise PluginError(explanation)


class Suite:
    """The checks that all kinds share."""

    small: Any
    large: Any
    # What `timed` does, in words.
    timed_work: ClassVar[str]

    def __init__(self, plugin: Any) -> None:
        self.plugin = plugin
        self.name = getattr(plugin, "name", type(plugin).__name__)

    def run(self, plugin: Any, sample: Any) -> Array:
        raise NotImplementedError

    def timed(self) -> None:
        """Do the work whose time is reported."""
        self.run(self.plugin, self.large)

    def checks(self) -> Iterator[Check]:
        yield Check("determinism", self._deterministic)
        yield Check("pickling", self._picklable)

    def _deterministic(self) -> None:
        first = self.run(self.plugin, self.small).copy()
        self.run(self.plugin, self.large)
        require(
            np.array_equal(first, self.run(self.plugin, self.small)),
            "the same input and seed gave two results; draw only from the generator or the random_state that "
            "is passed in, and keep no state between calls",
        )

    def pickled_copy(self) -> Any:
        """Return the plugin as a worker would get it."""
        with blame(self.name, "being pickled, as workers need"):
            return cloudpickle.loads(cloudpickle.dumps(self.plugin))

    def _picklable(self) -> None:
        same = np.array_equal(self.run(self.pickled_copy(), self.small), self.run(self.plugin, self.small))
        require(same, "a pickled copy gives another result")
