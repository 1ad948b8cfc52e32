"""Making a table fit a printed page: first by wrapping its names, then by cutting it in parts."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from stegmeter.report.table import Row, Table, Value
from stegmeter.report.typesetting import ems, spelled, with_dashes

# In points: the sizes of figures and of their details, the height of a line of each, and the gaps around them.
SIZE, DETAIL_SIZE = 8, 6
LINE, DETAIL_LINE = 9.5, 7
DETAIL_GAP, PADDING = 1.5, 3
# Rows may fill this much of a page, and leave the rest to the caption, the headings and the notes.
_HEIGHT = 500
_RULE = 5
# Letters to a line. A name wraps at the first of `_WRAPS` that lets its table fit.
_COMFORTABLE, _HEADING, _TIGHTEST = 24, 14, 10
_WRAPS = (44, 32, _COMFORTABLE, 18, _HEADING, _TIGHTEST)


@dataclass(frozen=True)
class Part:
    """A table, or a piece of one, whose names wrap at `letters`."""

    table: Table
    letters: int

    def lines(self, text: str) -> list[str]:
        """Return the lines of a name."""
        return textwrap.wrap(spelled(text), self.letters, break_on_hyphens=False)

    def heading_lines(self, text: str) -> list[str]:
        """Return the lines of a column's heading, which has less room than a name."""
        return replace(self, letters=min(self.letters, _HEADING)).lines(text)

    def span_lines(self, text: str, columns: int) -> list[str]:
        """Return the lines of a heading over several columns."""
        return replace(self, letters=max(_HEADING, _TIGHTEST * columns)).lines(text)

    @property
    def width(self) -> float:
        """An upper bound, in points."""
        table = self.table
        labels = [
            max(_widest(self.lines(text)) for text in {label, *(row.labels[at] for row in table.rows)})
            for at, label in enumerate(table.labels)
        ]
        columns = [
            max(_widest(self.heading_lines(column.heading)), *(_value_width(row.values[at]) for row in table.rows))
            for at, column in enumerate(table.columns)
        ]
        padded = [width + 2 * PADDING for width in columns]
        total, start = sum(labels) + 2 * PADDING * len(labels), 0
        for text, count in table.spans:
            total += max(sum(padded[start : start + count]), _widest(self.span_lines(text, count)) + 2 * PADDING)
            start += count
        return total + sum(padded[start:])

    def height(self, row: Row) -> float:
        """Return a row's height in points."""
        labels = LINE * max(len(self.lines(label)) for label in row.labels)
        details = max(len(value.details) for value in row.values)
        return max(labels, LINE + DETAIL_LINE * details) + DETAIL_GAP


def fits(table: Table, width: float) -> bool:
    """Whether a table has room in this width without being cramped."""
    return Part(table, _COMFORTABLE).width <= width


def fit(table: Table, width: float) -> list[Part]:
    """Return the parts of a table, each of which fits the width and a page's height."""
    wholes = (Part(table, letters) for letters in _WRAPS)
    whole = next((part for part in wholes if part.width <= width), None)
    across = [whole] if whole else _split_columns(table, width)
    return [piece for part in across for piece in _split_rows(part)]


def _split_columns(table: Table, width: float) -> list[Part]:
    """Cut between groups of columns if there are several, and else in the middle."""
    if len(table.columns) == 1:
        return [Part(table, _TIGHTEST)]
    spans = table.spans
    cut = sum(span.columns for span in spans[: len(spans) // 2]) if len(spans) > 1 else len(table.columns) // 2
    return [part for half in (slice(cut), slice(cut, None)) for part in fit(_columns(table, half), width)]


def _columns(table: Table, chosen: slice) -> Table:
    rows = [row._replace(values=row.values[chosen]) for row in table.rows]
    filled = [row for row in rows if any(value.text for value in row.values)]
    return replace(table, columns=table.columns[chosen], rows=filled)


def _split_rows(part: Part) -> Iterator[Part]:
    rows: list[Row] = []
    used = 0.0
    for block in part.table.blocks:
        heights = [part.height(row) for row in block]
        heights[0] += _RULE
        # A block that would fit on the next page is not torn.
        wanted = [sum(heights), *heights[1:]] if sum(heights) <= _HEIGHT else heights
        for row, height, room in zip(block, heights, wanted, strict=True):
            if rows and used + room > _HEIGHT:
                yield replace(part, table=replace(part.table, rows=rows))
                rows, used = [], 0.0
            rows.append(row)
            used += height
    yield replace(part, table=replace(part.table, rows=rows))


def _widest(lines: Sequence[str]) -> float:
    return SIZE * max(map(ems, lines), default=0)


def _value_width(value: Value) -> float:
    text = f"\N{LESS-THAN OR EQUAL TO}{value.text}" if value.at_most else value.text
    return max([SIZE * ems(with_dashes(text)), *(DETAIL_SIZE * ems(with_dashes(line)) for line in value.details)])
