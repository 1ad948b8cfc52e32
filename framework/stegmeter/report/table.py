"""A table apart from its format, and how values find their place in one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple


class Value(NamedTuple):
    """One place in a table: a figure, and in smaller type what qualifies it. `at_most` makes it an upper bound."""

    text: str = ""
    details: tuple[str, ...] = ()
    marked: bool = False
    at_most: bool = False


class Column(NamedTuple):
    """A column's heading, and the one above it, which neighbours may share."""

    group: str
    heading: str


class Span(NamedTuple):
    """A heading over several columns."""

    text: str
    columns: int


class Row(NamedTuple):
    """The labels that name a row, and its values. Neighbours with one first label form a block."""

    labels: tuple[str, ...]
    values: tuple[Value, ...]


@dataclass(frozen=True)
class Table:
    """Rows under headings, with the sentences that explain them."""

    title: str
    labels: Sequence[str]
    columns: Sequence[Column]
    rows: Sequence[Row]
    legend: Sequence[str] = ()

    @property
    def spans(self) -> list[Span]:
        """The upper line of headings, if there is one."""
        runs = groupby(column.group for column in self.columns)
        return [Span(text, len(list(run))) for text, run in runs if text]

    @property
    def blocks(self) -> list[list[Row]]:
        """The rows, divided where the first label changes."""
        return [list(rows) for _, rows in groupby(self.rows, lambda row: row.labels[0])]


class Heading(NamedTuple):
    """The text of a row or column, and its rank among its like."""

    rank: float
    text: str


NO_GROUP = Heading(0, "")


class Placed(NamedTuple):
    """A value with its row and column."""

    row: tuple[Heading, ...]
    group: Heading
    column: Heading
    value: Value


def pivot(title: str, labels: Sequence[str], values: Iterable[Placed], legend: Sequence[str] = ()) -> Table:
    """Return the table that has a row and a column for each value, in the order of their ranks."""
    places = {(placed.row, placed.group, placed.column): placed.value for placed in values}
    columns = sorted({(group, column) for _, group, column in places})
    rows = [
        Row(tuple(label.text for label in row), tuple(places.get((row, *column), Value()) for column in columns))
        for row in sorted({row for row, _, _ in places})
    ]
    return Table(title, labels, [Column(group.text, column.text) for group, column in columns], rows, legend)
