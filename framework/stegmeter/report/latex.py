"""A report as LaTeX floats that fit IEEEtran's column or page, and need the booktabs package alone."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, count, pairwise
from typing import NamedTuple

from stegmeter.report.chapters import PAPER, Chapter, chapters
from stegmeter.report.document import Report
from stegmeter.report.fitting import DETAIL_GAP, DETAIL_LINE, DETAIL_SIZE, LINE, PADDING, SIZE, Part, fit, fits
from stegmeter.report.spec import COLUMN_WIDTH, PAGE_WIDTH
from stegmeter.report.table import Value
from stegmeter.report.text import printable
from stegmeter.report.typesetting import tex, with_dashes

_END = r" \\"


class _Float(NamedTuple):
    part: Part
    width: float
    caption: str
    notes: list[str]


def latex(report: Report) -> str:
    """Return ``table`` environments, or ``table*`` for those that need both columns."""
    parts = [r"% Needs \usepackage{booktabs}."]
    found = chapters(report, PAPER)
    floats = [made for chapter in found for made in _floats(report, chapter, alone=len(found) == 1)]
    parts += map(_environment, floats, _labels(report.spec.label), strict=False)
    return "\n\n".join([*parts, "\n".join(f"% {printable(line)}" for line in report.citations)]) + "\n"


def _floats(report: Report, chapter: Chapter, alone: bool) -> Iterator[_Float]:
    for index, (title, table) in enumerate(zip(chapter.titles, chapter.tables, strict=True)):
        width = report.spec.width
        if width is None:
            width = COLUMN_WIDTH if fits(table, COLUMN_WIDTH) else PAGE_WIDTH
        # The first table explains the section, and the others only themselves.
        notes = [*chapter.terms, *table.legend, *chapter.caveats] if index == 0 else list(table.legend)
        notes = [f"Covers: {chapter.title}.", *notes] if report.spec.notes else []
        if not alone and not notes:
            title += f". {chapter.title}"
        first, *others = fit(table, width)
        yield _Float(first, width, title, notes)
        for part in others:
            yield _Float(part, width, f"{title} (continued)", [])


def _labels(label: str | None) -> Iterator[str | None]:
    yield label
    for number in count(2):
        yield f"{label}-{number}" if label else None


def _environment(made: _Float, label: str | None) -> str:
    name = "table" if made.width <= COLUMN_WIDTH else "table*"
    lines = [rf"\begin{{{name}}}[tp]", rf"\caption{{{tex(made.caption)}}}"]
    if label:
        lines.append(rf"\label{{{label}}}")
    lines.append(rf"\centering\fontsize{{{SIZE}}}{{{LINE}}}\selectfont\setlength{{\tabcolsep}}{{{PADDING}pt}}")
    lines += _tabular(made.part)
    if made.notes:
        lines.append(rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize\raggedright {tex(' '.join(made.notes))}}}")
    return "\n".join([*lines, rf"\end{{{name}}}"])


def _tabular(part: Part) -> Iterator[str]:
    table = part.table
    yield rf"\begin{{tabular}}{{{'l' * len(table.labels)}{'c' * len(table.columns)}}}"
    yield r"\toprule"
    if spans := table.spans:
        texts = [_name(part.span_lines(*span), "b", "c") for span in spans]
        joined = [rf"\multicolumn{{{span.columns}}}{{c}}{{{text}}}" for span, text in zip(spans, texts, strict=True)]
        yield " & ".join([""] * len(table.labels) + joined) + _END
        ends = accumulate((span.columns for span in spans), initial=len(table.labels))
        yield "".join(rf"\cmidrule(lr){{{start + 1}-{end}}}" for start, end in pairwise(ends))
    headings = [_name(part.heading_lines(column.heading), "b", "c") for column in table.columns]
    yield " & ".join([*map(tex, table.labels), *headings]) + _END
    for number, block in enumerate(table.blocks):
        # With one label, each row is a block of its own.
        if number == 0 or len(table.labels) > 1:
            yield r"\midrule"
        for row in block:
            labels = [_name(part.lines(label), "t", "l") for label in row.labels]
            if row is not block[0]:
                labels[0] = ""
            yield " & ".join([*labels, *map(_value, row.values)]) + _END
            if row is not block[-1] and any(value.details for value in row.values):
                yield rf"\addlinespace[{DETAIL_GAP}pt]"
    yield r"\bottomrule"
    yield r"\end{tabular}"


def _name(lines: Sequence[str], baseline: str, alignment: str) -> str:
    return _stack([tex(line) for line in lines], baseline, alignment)


def _value(value: Value) -> str:
    text = rf"\textbf{{{_figures(value.text)}}}" if value.marked else _figures(value.text)
    if value.at_most:
        text = rf"$\leq${text}"
    details = [rf"\fontsize{{{DETAIL_SIZE}}}{{{DETAIL_LINE}}}\selectfont {_figures(line)}" for line in value.details]
    return _stack([text, *details], "t", "c", rf"\\[{DETAIL_LINE - LINE}pt]")


def _figures(text: str) -> str:
    return tex(with_dashes(text))


def _stack(lines: Sequence[str], baseline: str, alignment: str, between: str = r"\\") -> str:
    if len(lines) <= 1:
        return "".join(lines)
    return rf"\begin{{tabular}}[{baseline}]{{@{{}}{alignment}@{{}}}}{between.join(lines)}\end{{tabular}}"
