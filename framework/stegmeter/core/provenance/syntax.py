"""What a source file says, without its comments, docstrings and formatting."""

import ast
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from stegmeter.core.digests import digest_bytes

# Whether a name is read or written follows from its place, and `kind` is the u of u"text".
_REDUNDANT = frozenset({"ctx", "kind", "type_comment", "type_ignores"})


class Import(NamedTuple):
    """``import module``, or ``from module import name``. A relative module starts with dots."""

    module: str
    name: str | None = None


@dataclass(frozen=True)
class Syntax:
    """A parsed source file.

    Attributes
    ----------
    digest : str
        The same under every supported Python.
    imports : list of Import
        Those inside functions too.
    attributes : set of (str, str)
        Each ``name.attribute``.
    texts : set of str
        Its string constants.
    """

    digest: str
    imports: list[Import]
    attributes: set[tuple[str, str]]
    texts: set[str]


@cache
def parse(source: bytes) -> Syntax:
    """Read Python source. What is not valid Python counts byte for byte."""
    try:
        tree = ast.parse(source)
    except SyntaxError, ValueError:
        return Syntax(digest_bytes(source), [], set(), set())
    reader = _Reader()
    reader.read(tree)
    attributes = {(reader.aliases.get(name, name), attribute) for name, attribute in reader.attributes}
    return Syntax(digest_bytes(" ".join(reader.words).encode()), reader.imports, attributes, reader.texts)


class _Reader:
    def __init__(self) -> None:
        self.words: list[str] = []
        self.imports: list[Import] = []
        self.aliases: dict[str, str] = {}
        self.attributes: set[tuple[str, str]] = set()
        self.texts: set[str] = set()

    def read(self, node: Any) -> None:
        if isinstance(node, list):
            for item in node:
                self.read(item)
        elif not isinstance(node, ast.AST):
            self.words.append(ascii(node))
        elif not _is_idle(node):
            self._note(node)
            self.words.append(type(node).__name__)
            for field in node._fields:
                value = getattr(node, field, None)
                # Each Python adds fields, which are empty in code that the older ones can run.
                if value is not None and value != [] and field not in _REDUNDANT:
                    self.words.append(field)
                    self.read(value)
            self.words.append(")")

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Attribute(value=ast.Name(id=name)):
                self.attributes.add((name, node.attr))
            case ast.Constant(value=str(text)):
                self.texts.add(text)
            case ast.Import():
                self.imports += [Import(alias.name) for alias in node.names]
                self.aliases |= {alias.asname: alias.name for alias in node.names if alias.asname}
            case ast.ImportFrom():
                module = "." * node.level + (node.module or "")
                self.imports += [Import(module, alias.name) for alias in node.names]


def _is_idle(node: ast.AST) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
