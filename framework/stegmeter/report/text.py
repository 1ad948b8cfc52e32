"""A report as terminal text, Markdown or LaTeX. Whatever users typed stays text."""

import re
from collections.abc import Callable
from itertools import accumulate, pairwise

from tabulate import tabulate

from stegmeter.report.document import Entry, Report, Table

_TEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's end, these would be read as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


def printable(text: str) -> str:
    """Spell out control characters, which could move a terminal's cursor or end a line."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def terminal(report: Report, citations: bool = True) -> str:
    """Return plain tables, in which a star stands for bold."""
    parts = []
    for section in report.sections:
        parts.append(printable(section.title))
        for table in section.tables:
            parts.append(f"{printable(table.title)}\n{_tabulate(table, printable, '{}*', 'simple')}")
        parts.append("\n".join(printable(note.replace("Marked", "Starred")) for note in section.notes))
    if citations and report.citations:
        parts.append("\n".join(["Methods:", *map(printable, report.citations)]))
    return "\n\n".join(parts) + "\n"


def markdown(report: Report) -> str:
    """Return GitHub-flavoured Markdown."""

    def escape(text: str) -> str:
        # An underscore inside a word is no emphasis.
        return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))

    parts = []
    for section in report.sections:
        parts.append(f"## {escape(section.title)}")
        for table in section.tables:
            parts += [escape(table.title), _tabulate(table, escape, "**{}**", "github")]
        parts.append("\n".join(f"- {escape(note.replace('Marked', 'Bold'))}" for note in section.notes))
    return "\n\n".join([*parts, "## Methods", "\n".join(f"- {escape(line)}" for line in report.citations)]) + "\n"


def latex(report: Report) -> str:
    """Return ``table*`` environments, which need the booktabs package alone."""
    parts = [r"% Needs \usepackage{booktabs}."]
    for section in report.sections:
        notes = " ".join(note.replace("Marked", "Bold") for note in section.notes if "--format" not in note)
        left_out = max(len(cell.result.covers.left_out) for cell in section.cells)
        notes += f" Files left out: {left_out}." if left_out else ""
        parts += [_tabular(table, f"{table.title}. {section.title}. {notes}") for table in section.tables]
    return "\n\n".join([*parts, "\n".join(f"% {printable(line)}" for line in report.citations)]) + "\n"


def _tabulate(table: Table, escape: Callable[[str], str], bold: str, style: str) -> str:
    def show(entry: Entry) -> str:
        return f"{(bold if entry.bold else '{}').format(escape(entry.text))} {escape(entry.detail)}".strip()

    spans = [name for name, count in table.groups for _ in range(count)]
    values = table.headings[table.labels :]
    joint = "\n" if style == "simple" else ": "
    headings = [escape(heading) for heading in table.headings[: table.labels]]
    headings += [f"{escape(span)}{joint}{escape(value)}" for span, value in zip(spans, values, strict=False)] or values
    return tabulate([[show(entry) for entry in row] for row in table.rows], headings, style, disable_numparse=True)


def _tex(text: str) -> str:
    def escape(character: str) -> str:
        # pdfLaTeX stops at a letter that its fonts lack, so those beyond Latin-1's are spelled out.
        known = character.isascii() or (
            character.isalpha() and "\xc0" <= character <= "\xff" and character not in "ÐÞðþ"
        )
        return _TEX.get(character, character) if known else f"U+{ord(character):04X}"

    return re.sub(r"\bP\\_E\b", lambda _: r"$P_\mathrm{E}$", "".join(map(escape, printable(text))))


def _tabular(table: Table, caption: str) -> str:
    def show(entry: Entry) -> str:
        text = rf"\textbf{{{_tex(entry.text)}}}" if entry.bold else _tex(entry.text)
        # Stacked, ten columns with their intervals fit a page. [t] keeps the value on the line of the row's name.
        details = [rf"\tiny {_tex(part)}" for part in re.split(r" (?=paper)", entry.detail) if part]
        stack = r"\\[-3pt]".join([text, *details])
        return rf"\begin{{tabular}}[t]{{@{{}}c@{{}}}}{stack}\end{{tabular}}" if details else text

    values = len(table.headings) - table.labels
    lines = [
        r"\begin{table*}",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{_tex(caption)}}}",
    ]
    lines += [rf"\begin{{tabular}}{{{'l' * table.labels}{'c' * values}}}", r"\toprule"]
    if table.groups:
        spans = [rf"\multicolumn{{{count}}}{{c}}{{{_tex(name)}}}" for name, count in table.groups]
        ends = list(accumulate((count for _, count in table.groups), initial=table.labels))
        lines.append(" & ".join([""] * table.labels + spans) + r" \\")
        lines.append("".join(rf"\cmidrule(lr){{{start + 1}-{end}}}" for start, end in pairwise(ends)))
    lines.append(" & ".join(map(_tex, table.headings)) + r" \\")
    for above, row in pairwise([[Entry("\0")], *table.rows]):
        starts_block = above[0] != row[0]
        lines += [r"\midrule"] * starts_block
        # The classifier goes under its detector, which leaves the width to the figures.
        name, plus, classifier = row[0].text.partition(" + ")
        lines.append(" & ".join([show(Entry(name, plus + classifier)) * starts_block, *map(show, row[1:])]) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table*}"])
