"""A chosen plugin with its parameters: what identifies it, and how any process builds it.

Its key has two parts. The first is known without running it: parameters, code, and for an instance the objects in
memory. The second is its version in a workspace, which follows what it reads at work and what it gives in a trial.
"""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

from pydantic import BaseModel

from stegmeter.core.digests import digest
from stegmeter.core.provenance.ledger import Account, ledger
from stegmeter.core.provenance.tracing import watch
from stegmeter.extensions.behaviour import arithmetic, observe
from stegmeter.extensions.dependencies import Dependencies
from stegmeter.extensions.fingerprint import class_modules, fingerprint
from stegmeter.extensions.identity import LiveWalk, Parameters, claim, recorded
from stegmeter.extensions.recipes import ByName, ByValue, Recipe, renew
from stegmeter.extensions.registry import Kind, defaults, registry
from stegmeter.extensions.versions import Found, History, Observation
from stegmeter.workers import IsolatedWorkers, WorkerDiedError, Workers
from stegmeter.workers.pool import pool

# The workspace's folder for versions. It lies outside the cache, which may be cleared.
VERSIONS = "plugins"
_KEPT_INSTANCES = 16


class MethodRecord(BaseModel, frozen=True):
    """A plugin as a result remembers it.

    Attributes
    ----------
    parameters, changed : dict
        All parameters, and those that differ from their defaults. Those of a plugin among them are ``base.passes``.
    code, inputs : str
        Digests of its class's code, and of all else that it depends on, which may differ with the parameters.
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


_built: dict[UUID, Any] = {}
_found_by_command: dict[Path, Found] = {}


@dataclass(frozen=True)
class Method:
    """A picklable recipe for a plugin instance. Once it is `verified`, `key` changes whenever its results may."""

    record: MethodRecord
    key: str
    _recipe: Recipe
    _dependencies: Dependencies
    _paths: list[Path]
    _choice: UUID = field(default_factory=uuid4)

    @classmethod
    def named(cls, kind: Kind, name: str, parameters: dict[str, Any], files: tuple[Path, ...] = ()) -> Method:
        """Choose a plugin from the registry."""
        plugin = registry(files).find(kind, name).plugin
        account = Account(name, fingerprint(class_modules(plugin)).version())
        ledger.open(account, uuid4())
        recipe = ByName(kind, name, parameters, files)
        instance = recipe.make()
        return cls._describe(account, instance, recipe, Parameters(name, instance), LiveWalk())

    @classmethod
    def of(cls, instance: Any) -> Method:
        """Wrap an instance, which travels to workers by pickling."""
        plugin: type = type(instance)
        name = getattr(instance, "name", plugin.__name__)
        claim(plugin)
        given, live = Parameters(name, instance), LiveWalk()
        recipe = ByValue.of([instance, *given.plugins], live)
        if renew(instance):
            # Workers keep a kernel that was sent to them, with the constants that it had.
            pool.retire()
        method = cls._describe(Account(name, recipe.state), instance, recipe, given, live)
        method._dependencies.code.require_as_imported(name, getattr(plugin, "_defined_at", math.inf))
        return method

    @classmethod
    def _describe(cls, account: Account, instance: Any, recipe: Recipe, given: Parameters, live: LiveWalk) -> Method:
        plugin: type = type(instance)
        own = fingerprint(class_modules(plugin))
        code = fingerprint([*class_modules(plugin), *sorted(given.modules | live.modules)])
        is_users = given.has_users_code or live.has_users_code or any(source.is_users for source in code.sources)
        if is_users:
            watch()
        home = next((source.path.parent for source in code.sources if source.is_users), Path.cwd())
        dependencies = Dependencies(account, code, given.files, given.texts, is_users, home)
        # Its construction may have read its parameters' files, which must not pass for another instance's.
        dependencies.readings()
        parameters, changed = recorded(instance, defaults(plugin))
        record = MethodRecord(
            name=account.name,
            parameters=parameters,
            changed=changed,
            code=own.version(),
            inputs=digest(given.values, _further_code(code.version(), own.version(), recipe, is_users)),
            citation=str(getattr(plugin, "citation", "")),
        )
        key = digest(account.name, plugin.__qualname__, record.code, record.inputs)
        return cls(record, key, recipe, dependencies, given.paths)

    @property
    def name(self) -> str:
        """The plugin's name."""
        return self.record.name

    def paths(self) -> list[Path]:
        """Return the parameters that are a `Path`, also inside lists, mappings and other plugins."""
        return list(self._paths)

    def sources(self) -> dict[str, bytes]:
        """Return the files of a plugin that is not installed, by their paths from the plugin file's folder."""
        files = self._recipe.files if isinstance(self._recipe, ByName) else ()
        return self._dependencies.sources(files)

    def verified(self, workspace: Path, workers: Workers) -> Method:
        """Return it with the key under which this workspace may trust its stored numbers."""
        dependencies = self._dependencies
        is_command = isinstance(workers, IsolatedWorkers)
        if not is_command:
            # A command goes on with the code that it began with, but a notebook outlives its edits.
            dependencies.code.require_as_imported(self.name)
            pool.review()
        if not dependencies.is_users or dependencies.version:
            return self
        folder = workspace.absolute() / VERSIONS / self.key
        found = _found_by_command.get(folder) if is_command else None
        if found is None or not _still_holds(found):
            found = _found_by_command[folder] = self._find_version(folder, workers)
        version = found.version.folder.name
        return replace(
            self,
            record=self.record.model_copy(update={"inputs": digest(self.record.inputs, version)}),
            key=digest(self.key, version),
            _dependencies=replace(dependencies, version=found.version, inputs=found.inputs),
        )

    def build(self) -> Any:
        """Return this process's instance, which is built once."""
        self._dependencies.begin(self._choice)
        if self._choice not in _built:
            instance = self._recipe.make()
            self._dependencies.require_same_files()
            if self._dependencies.is_users:
                renew(instance)
            _built[self._choice] = instance
            for old in list(_built)[:-_KEPT_INSTANCES]:
                del _built[old]
        return _built[self._choice]

    def rehearse(self) -> None:
        """Run a built-in plugin on small inputs, which compiles it. A user's has been tried in `verified`."""
        if not self._dependencies.is_users:
            observe(self.build(), self.name)

    def require_unchanged(self) -> None:
        """Refuse to go on if something that the plugin depends on has changed, and note what it was seen to read."""
        self._dependencies.require_same_files()
        if self._dependencies.version:
            self._dependencies.require_same_inputs(self._choice)
            self._recipe.settle()

    def _find_version(self, folder: Path, workers: Workers) -> Found:
        pool.review()
        history = History(folder, self._dependencies.home)
        try:
            first = workers.call(Method._try, self)
            return history.find(first) or history.add(first, workers.call(Method._try, self))
        except WorkerDiedError:
            # The fixed images may be none that it can take. If it dies in the real work too, that names the cell.
            nothing = Observation({}, {}, arithmetic())
            return history.find(nothing) or history.add(nothing, nothing)

    def _try(self) -> Observation:
        self._dependencies.begin(uuid4())
        instance = self._recipe.make_spare()
        self._dependencies.require_same_files()
        renew(instance)
        outputs = observe(instance, self.name)
        self._recipe.settle()
        return Observation(self._dependencies.present_inputs(), outputs, arithmetic())


def _further_code(everything: str, own: str, recipe: Recipe, is_users: bool) -> list[str]:
    """Identify the code and the live objects beyond the class's modules. A built-in plugin has no live ones."""
    further = [] if everything == own else [everything]
    return [*further, recipe.state] if isinstance(recipe, ByValue) and (is_users or recipe.has_state) else further


def _still_holds(found: Found) -> bool:
    return found.version.folder.is_dir() and all(read.value() == value for read, value in found.inputs.items())
