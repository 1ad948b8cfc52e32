"""Digests of the framework's own code, so that a stage's key follows the code that decides it."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from stegmeter.core.digests import digest
from stegmeter.core.provenance.origins import FRAMEWORK
from stegmeter.core.provenance.syntax import Syntax, parse
from stegmeter.extensions.libraries import NUMERICAL, library_version

# They decide no number of a module that imports them.
_BYSTANDERS = (
    "cli",
    "core.blame",
    "core.keystream",
    "core.provenance",
    "covers.sources.downloads",
    "errors",
    "extensions",
    "files.atomic",
    "files.errors",
    "files.limits",
    "files.outputs",
    "files.paths",
    "messages",
    "pipeline",
    "report",
    "storage",
    "tracking",
    "wardens.estimators",
    "workers",
)


@cache
def code_digest(*modules: str) -> str:
    """Identify the code of these framework modules, and of all that they compute with. Comments do not count."""
    reached = modules_behind(*modules)
    imported = {statement.module.partition(".")[0] for name in reached for statement in _syntax(name).imports}
    libraries = [library_version(name) for name in sorted(imported & NUMERICAL.keys())]
    return digest({name: _syntax(name).digest for name in reached}, libraries)


def modules_behind(*modules: str) -> set[str]:
    """Return these framework modules, and those that they compute with."""
    reached, pending = set(), list(modules)
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += [imported for imported in _imports(name) if not is_within(imported, _BYSTANDERS)]
    return reached


def is_within(module: str, parts: tuple[str, ...]) -> bool:
    """Tell whether a module is one of these parts of the framework, or lies inside one."""
    return f"{module}.".startswith(tuple(f"stegmeter.{part}." for part in parts))


def defining_module(module: str, name: str | None) -> str | None:
    """Return the framework module that ``from module import name`` takes code from, if any does."""
    if module.partition(".")[0] != "stegmeter":
        return None
    if module == "stegmeter" and name in _public_names():
        return _public_names()[name]
    if name and _file(f"{module}.{name}").is_file():
        return f"{module}.{name}"
    return module if module != "stegmeter" and _file(module).is_file() else None


def _imports(module: str) -> Iterator[str]:
    return filter(None, (defining_module(*statement) for statement in _syntax(module).imports))


@cache
def _public_names() -> dict[str | None, str]:
    stub = parse((FRAMEWORK / "__init__.pyi").read_bytes())
    return {statement.name: f"stegmeter{statement.module}" for statement in stub.imports}


@cache
def _file(module: str) -> Path:
    path = FRAMEWORK.joinpath(*module.split(".")[1:])
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@cache
def _syntax(module: str) -> Syntax:
    return parse(_file(module).read_bytes())
