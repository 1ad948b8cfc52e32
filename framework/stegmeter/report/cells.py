"""Which results a report shows, and under which labels."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TypeVar

from stegmeter.core.parameters import unknown_choice
from stegmeter.errors import SettingError
from stegmeter.extensions.methods import MethodRecord
from stegmeter.results.result import OLDER, CoversRecord, Result

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Cell:
    """A result with labels that tell it from every unlike one."""

    result: Result
    embedder: str
    detector: str
    covers: str

    @property
    def quality(self) -> str:
        """The heading of its group of columns."""
        qualities = dict.fromkeys(covers.quality for covers in self.result.cover_sets)
        return " to ".join(quality if quality == "lossless" else f"quality {quality}" for quality in qualities)

    def is_called(self, kind: str, name: str) -> bool:
        """Whether its embedder or its detector has this label."""
        return name in ((self.embedder,) if kind == "embedder" else (self.detector, self.result.detector.label))


FILTERS: dict[str, Callable[[Cell], list[object]]] = {
    "embedder": lambda cell: [cell.result.embedder.name, cell.embedder],
    "detector": lambda cell: [cell.result.detector.name, cell.result.detector.label],
    "classifier": lambda cell: [found.name, found.label] if (found := cell.result.classifier) else [],
    "payload": lambda cell: [
        cell.result.payload,
        "unknown" if cell.result.payload is None else f"{cell.result.payload:g}",
    ],
    "covers": lambda cell: [cell.result.covers.label],
    "quality": lambda cell: [cell.result.covers.quality],
    "coding": lambda cell: [cell.result.coding.partition("(")[0], cell.result.coding],
    "seed": lambda cell: [cell.result.seed],
    "splits": lambda cell: [cell.result.splits],
}


def group(cells: Iterable[Cell], key: Callable[[Cell], Key]) -> dict[Key, list[Cell]]:
    """Group cells, keeping their order."""
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return dict(groups)


def label_cells(results: Sequence[Result]) -> list[Cell]:
    """Keep the newest of each cell, given results from oldest to newest, and sort them by their labels."""
    newest = list({(result.curve, result.payload): result for result in results}.values())
    codes = {(kind, method.name): method.code for result in results for kind, method in result.methods.items()}
    inputs = {(result.trial, method.label): method.inputs for result in results for method in result.methods.values()}
    sets = {covers.files: covers for result in newest for covers in result.cover_sets}
    names = _cover_names(sets.values())

    def label(result: Result, kind: str, method: MethodRecord) -> str:
        current = (method.code, method.inputs) == (
            codes[kind, method.name],
            inputs[result.trial, method.label],
        )
        return method.label + ("" if current else OLDER)

    cells = []
    for result in newest:
        embedder, detector, classifier = (label(result, *pair) for pair in result.methods.items())
        coding = f" with {result.coding}" if result.coding.startswith("stc") else ""
        covers = ", tested on ".join(_describe(covers, names) for covers in result.cover_sets)
        setting = f"{covers}; {result.splits} split{'s' * (result.splits > 1)}, seed {result.seed}"
        cells.append(Cell(result, embedder + coding, f"{detector} + {classifier}", setting))
    return sorted(cells, key=lambda c: (c.covers, c.quality.zfill(20), c.detector, c.embedder, c.result.payload or 0))


def filter_cells(cells: list[Cell], filters: Mapping[str, Sequence[str]]) -> list[Cell]:
    """Keep the cells that match one value of every filter. Values may hold * and ?."""
    kept = cells
    for key, patterns in filters.items():
        values = {cell: [str(value) for value in FILTERS[key](cell)] for cell in cells}
        matching: set[Cell] = set()
        for pattern in patterns:
            found = {cell for cell in cells if any(v == pattern or fnmatchcase(v, pattern) for v in values[cell])}
            if not found:
                raise unknown_choice(key, pattern, {value[0] for value in values.values()})
            matching |= found
        kept = [cell for cell in kept if cell in matching]
    if filters and not kept:
        raise SettingError("no result matches all the filters together")
    return kept


def _cover_names(sets: Iterable[CoversRecord]) -> dict[str, str]:
    """Different sets that would be described alike get part of their digest."""
    alike = defaultdict(list)
    for covers in sets:
        alike[covers.label, covers.count].append(covers)
    return {c.files: c.label + (f" #{c.files[:6]}" if len(same) > 1 else "") for same in alike.values() for c in same}


def _describe(covers: CoversRecord, names: Mapping[str, str]) -> str:
    facts = [f"{covers.count:,} covers", covers.size, covers.preparation]
    return f"{names[covers.files]} ({', '.join(filter(None, facts))})"
