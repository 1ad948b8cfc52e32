"""A report's content, apart from its format: tables, notes and citations."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from stegmeter.report.cells import Cell, group
from stegmeter.report.comparison import against_baseline, best_cells, conclusive
from stegmeter.report.published import Paper
from stegmeter.results.result import OLDER
from stegmeter.results.statistics import Estimate, secure_payload

_RATES = {"true positives": "P_D", "false positives": "P_FA", "accuracy": "accuracy"}


class Entry(NamedTuple):
    """One place in a table: a value, and in smaller type what qualifies it."""

    text: str = ""
    detail: str = ""
    bold: bool = False


@dataclass(frozen=True)
class Table:
    """Rows of entries under headings. The first `labels` columns name the row; `groups` span the others."""

    title: str
    headings: list[str]
    rows: list[list[Entry]]
    labels: int = 2
    groups: list[tuple[str, int]] = field(default_factory=list)


@dataclass(frozen=True)
class Section:
    """Everything about one set of cover files, splits and seed."""

    title: str
    cells: list[Cell]
    tables: list[Table]
    notes: list[str]


@dataclass(frozen=True)
class Report:
    """Cells, and what to show about them.

    Attributes
    ----------
    baseline : str, optional
        The embedder or detector to subtract.
    secure_at : float, optional
        The P_E at which to give each curve's payload.
    paper : Paper, optional
        Published figures to put beside ours.
    timings : bool
        Whether to give seconds per image.
    """

    cells: list[Cell]
    baseline: str | None = None
    secure_at: float | None = None
    paper: Paper | None = None
    timings: bool = False

    @cached_property
    def best(self) -> set[Cell]:
        """The cells to print in bold."""
        return best_cells(self.cells)

    @cached_property
    def differences(self) -> dict[Cell, Estimate]:
        """Each cell against the baseline."""
        return against_baseline(self.cells, self.baseline) if self.baseline else {}

    @cached_property
    def secure_payloads(self) -> dict[Cell, tuple[float | None, ...]]:
        """The secure payload of each cell's curve, and its interval."""
        found: dict[Cell, tuple[float | None, ...]] = {}
        for curve in curves(self.cells):
            points = [(cell.result.payload, cell.result.estimate) for cell in curve if cell.result.payload is not None]
            if self.secure_at is not None and points:
                found |= dict.fromkeys(curve, secure_payload(points, self.secure_at))
        return found

    @cached_property
    def sections(self) -> list[Section]:
        """One for each setting."""
        return [
            Section(title, cells, list(self._tables(cells)), list(dict.fromkeys(self._notes(cells))))
            for title, cells in group(self.cells, lambda cell: cell.covers).items()
        ]

    @property
    def citations(self) -> list[str]:
        """The methods' sources."""
        cited: dict[str, set[str]] = {}
        for cell in self.cells:
            for method in cell.result.methods.values():
                cited.setdefault(method.citation, set()).add(method.name)
            if cell.result.coding.startswith("stc"):
                cited[_STC] = {"stc"}
        return sorted(f"{', '.join(sorted(names))}: {citation}" for citation, names in cited.items() if citation)

    def significant(self, cell: Cell) -> bool:
        """Whether a cell differs from the baseline, as far as its covers allow such a claim."""
        return conclusive(cell) and self.differences[cell].excludes_zero

    def _tables(self, cells: list[Cell]) -> Iterator[Table]:
        yield _grid("Detection error P_E in %, with its 95 % interval", cells, self._error)
        if self.paper and self.paper.name == "ssis_table1":
            yield self._rates(cells, self.paper)
        if compared := [cell for cell in cells if cell in self.differences]:
            title = f"P_E less that of {self.baseline}, in points, with its paired 95 % interval"
            yield _grid(title, compared, self._difference)
        if self.secure_at is not None:
            yield self._secure(cells, self.secure_at)
        if self.timings:
            yield from _timings(cells)

    def _error(self, cell: Cell) -> Entry:
        value, low, high = (100 * part for part in cell.result.estimate)
        published = self.paper.figure(cell.result) if self.paper else ""
        detail = f"({low:.1f}-{high:.1f})" + (f" paper {published}" if published else "")
        return Entry(f"{value:.2f}", detail, cell in self.best)

    def _difference(self, cell: Cell) -> Entry:
        value, low, high = (100 * part for part in self.differences[cell])
        return Entry(f"{value:+.2f}", f"({low:+.1f} to {high:+.1f})", self.significant(cell))

    def _rates(self, cells: list[Cell], paper: Paper) -> Table:
        def rate(cell: Cell, metric: str) -> Entry:
            published = paper.figure(cell.result, metric)
            return Entry(f"{100 * cell.result.metrics[metric]:.2f}", f"paper {published}" if published else "")

        rows = [
            [
                *map(Entry, (cell.detector, cell.embedder, _payload(cell))),
                *(rate(cell, key) for key in _RATES.values()),
            ]
            for cell in cells
        ]
        return Table("Rates in %", ["detector", "embedder", "payload", *_RATES], rows, labels=3)

    def _secure(self, cells: list[Cell], p_e: float) -> Table:
        rows = []
        for first, *_ in curves(cells):
            value, low, high = (
                "out of range" if x is None else f"{x:.3f}" for x in self.secure_payloads.get(first, [None] * 3)
            )
            entry = Entry(value, f"({low} to {high})")
            rows.append(
                [
                    *map(Entry, (first.detector, first.embedder, f"{first.quality}, {first.result.unit}")),
                    entry,
                ]
            )
        title = f"Secure payload at P_E = {100 * p_e:g} %, interpolated between the measured payloads"
        return Table(title, ["detector", "embedder", "covers", "payload"], rows, labels=3)

    def _notes(self, cells: list[Cell]) -> Iterator[str]:
        if self.best.intersection(cells):
            yield "Marked: the most secure embedder, with those that a paired test at 5 % cannot tell from it."
        if self.differences.keys() & cells and any(map(conclusive, cells)):
            yield "Marked differences have an interval that excludes 0."
        for coding, alike in group(cells, lambda cell: cell.result.coding.partition("(")[0]).items():
            yield f"{_CODINGS[coding]}: {', '.join(dict.fromkeys(cell.embedder for cell in alike))}."
        for cell in cells:
            result = cell.result
            if result.demo:
                yield "Demo covers overlap, so these intervals are too narrow, and nothing here is significant."
            if result.too_small:
                yield "The sample is too small, and the interval too wide, to conclude anything."
            for covers in result.cover_sets:
                if covers.left_out:
                    yield f"{len(covers.left_out)} left out of {covers.label}; --format json names them."
            if (unchanged := int(result.metrics["unchanged_stegos"])) and result.payload != 0:
                yield f"{cell.embedder} at {_payload(cell)}: stegos that equal their cover: {unchanged}."
            if OLDER in cell.embedder + cell.detector:
                yield "An older version is a plugin whose code or files have changed since; run those cells again."
            if self.paper:
                yield self.paper.caveat(result.covers)


_STC = (
    "T. Filler, J. Judas and J. Fridrich, Minimizing additive distortion in steganography using "
    "syndrome-trellis codes, IEEE TIFS 6(3), 2011"
)
_CODINGS = {
    "simulated": "Simulated at the rate-distortion bound, with no real message",
    "direct": "Simulated by the embedder's own rule, with no real message",
    "stc": "Real random messages, by syndrome-trellis coding",
    "premade": "Stego files made elsewhere, whose payload was not measured",
}


def curves(cells: Sequence[Cell]) -> list[list[Cell]]:
    """Group the cells that differ in payload alone."""
    return list(group(cells, lambda cell: (cell.result.curve, cell.embedder, cell.detector)).values())


def _payload(cell: Cell) -> str:
    return "unknown" if cell.result.payload is None else f"{cell.result.payload:g}"


def _grid(title: str, cells: list[Cell], entry: Callable[[Cell], Entry]) -> Table:
    """Detectors and embedders down, qualities and payloads across, as papers print it."""
    columns, groups = [], []
    for trial, alike in group(cells, lambda cell: cell.result.trial).items():
        payloads = dict.fromkeys(map(_payload, sorted(alike, key=lambda cell: cell.result.payload or 0)))
        columns += [(trial, payload) for payload in payloads]
        groups.append((f"{alike[0].quality}, {alike[0].result.unit}", len(payloads)))
    rows = []
    for names, row in sorted(group(cells, lambda cell: (cell.detector, cell.embedder)).items()):
        entries = {(cell.result.trial, _payload(cell)): entry(cell) for cell in row}
        rows.append([*map(Entry, names), *(entries.get(column, Entry()) for column in columns)])
    return Table(title, ["detector", "embedder", *(payload for _, payload in columns)], rows, groups=groups)


def _timings(cells: list[Cell]) -> Iterator[Table]:
    stages = {
        "embedder": {"analysis": "seconds_analysis", "each payload": "seconds_embedding"},
        "detector": {"features": "seconds_features", "each fit": "seconds_fit"},
    }
    for kind, metrics in stages.items():
        timed = [c for c in cells if c.result.payload != 0 and c.result.metrics.keys() >= set(metrics.values())]
        alike = group(timed, lambda cell: (getattr(cell, kind), cell.quality))  # noqa: B023
        rows = [
            [
                *map(Entry, names),
                *(Entry(f"{statistics.median(c.result.metrics[m] for c in same):.4f}") for m in metrics.values()),
            ]
            for names, same in sorted(alike.items())
        ]
        if rows:
            yield Table(f"Seconds per image for each {kind}, on one core", [kind, "covers", *metrics], rows)
