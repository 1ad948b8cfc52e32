"""The code behind some modules, as their import statements tell it: sources, libraries and the framework."""

import importlib.util
import math
import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib.machinery import SOURCE_SUFFIXES, ModuleSpec, PathFinder
from pathlib import Path

from stegmeter.core.digests import digest
from stegmeter.core.provenance.inputs import content_digest
from stegmeter.core.provenance.ledger import is_edited, ledger
from stegmeter.core.provenance.origins import Origin, file_origin
from stegmeter.core.provenance.syntax import Import, Syntax, parse
from stegmeter.core.provenance.tracing import has_stale_bytecode
from stegmeter.errors import PluginError
from stegmeter.extensions.framework_code import code_digest, defining_module, is_within
from stegmeter.extensions.libraries import library_version

# A plugin's file may also run a study, or hide a message, but the plugin does not compute with these.
_CALLERS = ("errors", "extensions", "messages", "pipeline", "report", "results", "tracking")


@dataclass(frozen=True)
class Source:
    """A module that counts by its code."""

    module: str
    path: Path

    @property
    def is_users(self) -> bool:
        """Whether it is no part of stegmeter."""
        return file_origin(str(self.path)) is Origin.USER

    @property
    def is_imported(self) -> bool:
        """Whether this process holds it."""
        return _imported_file(self.module) == self.path

    def text(self) -> bytes:
        """Return what this process imported, or else what it would import."""
        if self.is_imported and self.path in ledger.sources:
            return ledger.sources[self.path]
        return self.path.read_bytes() if self.path.is_file() else b""

    def syntax(self) -> Syntax:
        """Return its code. A compiled module counts byte for byte."""
        if self.path.suffix not in SOURCE_SUFFIXES:
            return Syntax(content_digest(self.path), [], set(), set())
        return parse(self.text())


@dataclass
class Fingerprint:
    """Some code, as this process found it.

    Attributes
    ----------
    sources : dict
        The digest of each module that counts by its code.
    used : set of Source
        Those among them that are more than the package around another.
    libraries, framework : set of str
        Top-level modules of installed libraries, and the framework's modules.
    mentions : set of str
        Texts that may name modules which are imported only at work.
    """

    sources: dict[Source, str] = field(default_factory=dict)
    used: set[Source] = field(default_factory=set)
    libraries: set[str] = field(default_factory=set)
    framework: set[str] = field(default_factory=set)
    mentions: set[str] = field(default_factory=set)

    def version(self) -> str:
        """Identify it all, wherever it lies."""
        # A plugin file's module is named after its path.
        sources = sorted((source.path.name, code) for source, code in self.sources.items() if source.is_users)
        built_in = sorted(code for source, code in self.sources.items() if not source.is_users)
        libraries = [library_version(name) for name in sorted(self.libraries)]
        return digest(sources, built_in, libraries, code_digest(*sorted(self.framework)))

    def require_as_imported(self, plugin: str, defined_at: float = math.inf) -> None:
        """Refuse to go on if this process holds other code than the files do."""
        for source in self.sources:
            if not (source.is_imported and source.path.suffix in SOURCE_SUFFIXES):
                continue
            if source.path not in ledger.sources and _predates_import(source, defined_at):
                ledger.sources[source.path] = source.text()
            if source.path not in ledger.sources or is_edited(source.path, source.text()):
                raise PluginError(f"{source.path} was edited after {plugin} was imported; reload it, or restart Python")


def fingerprint(modules: Iterable[str]) -> Fingerprint:
    """Follow the import statements from these modules."""
    found = Fingerprint()
    pending = deque(Import(name) for name in modules)
    while pending:
        module, name = pending.popleft()
        top = module.partition(".")[0]
        if top == "stegmeter":
            if (defining := defining_module(module, name)) and not is_within(defining, _CALLERS):
                found.framework.add(defining)
        elif name and _spec(f"{module}.{name}"):
            pending.append(Import(f"{module}.{name}"))
        elif module == "__main__" or (path := _locate(module)) is None:
            found.mentions.add(module)
        elif file_origin(str(path)) is Origin.LIBRARY:
            found.libraries |= {top} - sys.stdlib_module_names
        elif (source := Source(module, path)) not in found.used:
            found.used.add(source)
            found.sources |= {each: each.syntax().digest for each in (source, *_packages_around(module))}
            found.mentions |= source.syntax().texts
            pending += _imports(source)
    return found


def class_modules(plugin: type) -> list[str]:
    """Return the modules of a class and of its bases."""
    return [base.__module__ for base in plugin.__mro__]


def edited(plugin: str, what: object) -> PluginError:
    """Return the error for a plugin that changed under a running job."""
    return PluginError(f"{what} of {plugin} changed during the run; run the command again for the new version")


def _predates_import(source: Source, defined_at: float) -> bool:
    """Tell whether the file is what a module ran, when that was imported before anybody watched."""
    # A time in the future is another machine's clock, not an edit.
    if defined_at < source.path.stat().st_mtime <= time.time():
        return False
    if has_stale_bytecode(source.path):
        Path(importlib.util.cache_from_source(str(source.path))).unlink()
        return False
    return True


def _imports(source: Source) -> Iterator[Import]:
    syntax = source.syntax()
    package = source.module if source.path.stem == "__init__" else source.module.rpartition(".")[0]
    for module, name in syntax.imports:
        if not module.startswith("."):
            yield Import(module, name)
        elif package and len(module) - len(module.lstrip(".")) <= len(package.split(".")):
            yield Import(importlib.util.resolve_name(module, package), name)
        if name is None:
            # `import lib.filters` gives all that `lib` holds.
            top = module.partition(".")[0]
            yield from (Import(top, attribute) for owner, attribute in syntax.attributes if owner == top)


def _packages_around(module: str) -> Iterator[Source]:
    """Their own code runs first, but what else they import is not followed: it is often the other plugins."""
    while module := module.rpartition(".")[0]:
        if path := _locate(module):
            yield Source(module, path)


def _imported_file(name: str) -> Path | None:
    file = getattr(sys.modules.get(name), "__file__", None)
    return Path(file).absolute() if file else None


def _locate(name: str) -> Path | None:
    """Return a module's file without importing it."""
    path = _imported_file(name)
    if path is None and (spec := _spec(name)) and spec.has_location and spec.origin:
        path = Path(spec.origin).absolute()
    return path if path and path.is_file() else None


def _spec(name: str) -> ModuleSpec | None:
    parent = name.rpartition(".")[0]
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    if not parent:
        return importlib.util.find_spec(name) if name else None
    folders = getattr(_spec(parent), "submodule_search_locations", None)
    # Under its last name alone, a folder with no __init__.py does not ask for its parent to be imported.
    return PathFinder.find_spec(name.rpartition(".")[2], list(folders)) if folders else None
