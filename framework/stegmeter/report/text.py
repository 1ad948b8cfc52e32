"""A report as terminal text or Markdown. Whatever users typed stays text."""

import re
from collections.abc import Callable
from typing import NamedTuple

from tabulate import tabulate

from stegmeter.report.chapters import PAPER, TERMINAL, chapters
from stegmeter.report.document import Report
from stegmeter.report.table import Table, Value


class _Syntax(NamedTuple):
    """How a plain-text format writes a table. `above` joins a column's two headings."""

    escape: Callable[[str], str]
    marked: str
    at_most: str
    above: str
    style: str


def printable(text: str) -> str:
    """Spell out control characters, which could move a terminal's cursor or end a line."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def _escape_markdown(text: str) -> str:
    # An underscore inside a word is no emphasis.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


_PLAIN = _Syntax(printable, marked="{}*", at_most="<=", above="\n", style="simple")
_MARKDOWN = _Syntax(_escape_markdown, marked="**{}**", at_most="≤", above=": ", style="github")


def terminal(report: Report, citations: bool = True) -> str:
    """Return plain tables, with the names that users type. A star stands for bold."""
    parts = []
    for chapter in chapters(report, TERMINAL):
        parts.append(printable(chapter.title))
        for title, table in zip(chapter.titles, chapter.tables, strict=True):
            parts.append(f"{printable(title)}\n{_tabulate(table, _PLAIN)}")
        if report.spec.notes:
            parts.append("\n".join(map(printable, chapter.notes)))
    if citations and report.citations:
        parts.append("\n".join(["Methods:", *map(printable, report.citations)]))
    return "\n\n".join(parts) + "\n"


def markdown(report: Report) -> str:
    """Return GitHub-flavoured Markdown."""

    def bullets(lines: list[str]) -> str:
        return "\n".join(f"- {_escape_markdown(line)}" for line in lines)

    parts = []
    for chapter in chapters(report, PAPER):
        parts.append(f"## {_escape_markdown(chapter.title)}")
        for title, table in zip(chapter.titles, chapter.tables, strict=True):
            parts += [f"### {_escape_markdown(title)}", _tabulate(table, _MARKDOWN)]
        if report.spec.notes:
            parts.append(bullets(chapter.notes))
    return "\n\n".join([*parts, "## Methods", bullets(report.citations)]) + "\n"


def _tabulate(table: Table, syntax: _Syntax) -> str:
    escape = syntax.escape

    def show(value: Value) -> str:
        text = syntax.at_most + escape(value.text) if value.at_most else escape(value.text)
        return " ".join([syntax.marked.format(text) if value.marked else text, *map(escape, value.details)])

    headings = [escape(label) for label in table.labels]
    headings += [syntax.above.join(escape(text) for text in column if text) for column in table.columns]
    rows = [[*map(escape, row.labels), *map(show, row.values)] for row in table.rows]
    return tabulate(rows, headings, syntax.style, disable_numparse=True)
