"""What a plugin's results depend on: its source, the source that it imports, and libraries' versions."""

import ast
import importlib.metadata
import importlib.util
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

import cloudpickle

from stegmeter.core.digests import digest, digest_bytes, digest_file
from stegmeter.errors import PluginError

_FRAMEWORK = Path(__file__).parents[1]
# The parts of the framework that can change a number.
_COMPUTING = ("core/*.py", "files/*.py", "covers/*.py", "pipeline/stages.py", "pipeline/fits.py")


@dataclass
class Fingerprint:
    """The code of one plugin class, as this process found it.

    Attributes
    ----------
    sources : dict
        The digest of each source file, by path.
    deferred : list of Path
        Those not imported yet, which an edit can still affect.
    libraries : set of str
        Top-level modules of installed libraries.
    """

    sources: dict[Path, str] = field(default_factory=dict)
    deferred: list[Path] = field(default_factory=list)
    libraries: set[str] = field(default_factory=set)

    @property
    def source_digest(self) -> str:
        """Identifies the sources, wherever they are."""
        return digest(sorted(self.sources.values()))

    def edited_since(self, moment: float) -> list[Path]:
        """Return the sources that were saved after a moment, or that differ from what was found."""
        files = {path: content for path, content in self.sources.items() if path.is_file()}
        return [
            path
            for path, content in files.items()
            # A time in the future is another machine's clock, not an edit.
            if moment < path.stat().st_mtime <= time.time() or content_digest(path) != content
        ]

    def version(self) -> str:
        """Identify the sources, the libraries and the framework together."""
        libraries = sorted(self.libraries | {"numpy", "PIL"})
        return digest(self.source_digest, _framework_digest(), [_library_version(name) for name in libraries])


@cache
def fingerprint(plugin: type) -> Fingerprint:
    """Follow the import statements from the modules of a class and its bases. Call it right after import."""
    found = Fingerprint()
    # A class without a name is a library's estimator, not a plugin with a package of its own.
    own = plugin.__module__.partition(".")[0] if hasattr(plugin, "name") else None
    pending, seen = [base.__module__ for base in plugin.__mro__], set()
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        top = name.partition(".")[0]
        if top == "stegmeter" or top in sys.stdlib_module_names or (path := _locate(name)) is None:
            continue
        if top != own and {"site-packages", "dist-packages"} & set(path.parts):
            found.libraries.add(top)
            continue
        data = path.read_bytes()
        found.sources[path] = digest_bytes(data)
        if name not in sys.modules:
            found.deferred.append(path)
        if path.suffix == ".py":
            pending += _imports(data, name if path.stem == "__init__" else name.rpartition(".")[0])
    if _locate(plugin.__module__) is None or "<locals>" in plugin.__qualname__:
        # Defined in a notebook, or inside a function whose variables it may use.
        found.sources[Path(plugin.__qualname__)] = digest_bytes(cloudpickle.dumps(plugin))
    return found


def imported_names(path: Path) -> set[str]:
    """Return the top-level modules that a source file imports."""
    return {name.partition(".")[0] for name in _imports(path.read_bytes(), "")}


def content_digest(path: Path) -> str:
    """Identify a file, or all files below a folder, by content. A file is read again only if it was touched."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        return digest([(file.relative_to(path).as_posix(), content_digest(file)) for file in files])
    status = path.stat()
    return _stamped_digest(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def edited(plugin: str, what: object) -> PluginError:
    """Return the error for a plugin that changed under a running job."""
    return PluginError(f"{what} of {plugin} changed during the run; run the command again for the new version")


@lru_cache(maxsize=4096)
def _stamped_digest(path: Path, *stamp: int) -> str:
    return digest_file(path)


def _locate(name: str) -> Path | None:
    """Return a module's file without importing it."""
    origin = getattr(sys.modules.get(name), "__file__", None)
    if origin is None and (spec := _spec(name)) and spec.has_location:
        origin = spec.origin
    return Path(origin) if origin and Path(origin).is_file() else None


def _spec(name: str) -> ModuleSpec | None:
    parent = name.rpartition(".")[0]
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    if not parent:
        return importlib.util.find_spec(name) if name else None
    folders = getattr(_spec(parent), "submodule_search_locations", None)
    return PathFinder.find_spec(name, list(folders)) if folders else None


def _imports(source: bytes, package: str) -> Iterator[str]:
    for node in _import_statements(source):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif package or not node.level:
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            # Taking a submodule from a package does not depend on what else the package holds.
            yield from (f"{base}.{alias.name}" if _spec(f"{base}.{alias.name}") else base for alias in node.names)


@cache
def _import_statements(source: bytes) -> list[ast.Import | ast.ImportFrom]:
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)]


@cache
def _framework_digest() -> str:
    return digest(sorted(digest_file(path) for pattern in _COMPUTING for path in _FRAMEWORK.glob(pattern)))


_distributions = cache(importlib.metadata.packages_distributions)


@cache
def _library_version(module: str) -> list[str]:
    versions = [module]
    for name in sorted(set(_distributions().get(module, []))):
        distribution = importlib.metadata.distribution(name)
        versions.append(distribution.version)
        if distribution.read_text("direct_url.json"):
            # Installed from a folder or from git, so it can change under one version.
            lines = (distribution.read_text("RECORD") or "").splitlines()
            versions.append(digest([line for line in lines if line.startswith(module) and ".py," in line]))
    return versions
