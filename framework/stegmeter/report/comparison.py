"""Paired comparisons within one table: which cells are best, how each differs from its base, and the worst cases."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from math import comb
from typing import NamedTuple, Protocol

from stegmeter.core.parameters import unknown_choice
from stegmeter.report.cells import Cell, group
from stegmeter.report.names import Names
from stegmeter.report.variants import BASE, base_parameters, wrapped
from stegmeter.results.statistics import Estimate, paired_test

# The chance that a table makes any false claim.
LEVEL = 0.05


class Contrast(NamedTuple):
    """A cell's P_E less that of its base. `adjusted` is Holm's p-value, or None where no claim may be made."""

    base: Cell
    estimate: Estimate
    p_value: float
    adjusted: float | None

    @property
    def significant(self) -> bool:
        """Whether it is marked."""
        return self.adjusted is not None and self.adjusted < LEVEL


class WorstCase(NamedTuple):
    """An embedder's lowest P_E at one payload. It is `complete` if it met every detector that any rival met."""

    cell: Cell
    complete: bool


def holm(p_values: Sequence[float], comparisons: int) -> list[float]:
    """Return Holm's adjusted p-values. Comparisons beyond the given ones count as not significant.

    >>> holm([0.04, 0.01, 0.03], 3)
    [0.06, 0.03, 0.06]
    """
    adjusted, highest = [1.0] * len(p_values), 0.0
    for smaller, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (comparisons - smaller) * p_values[index])
        adjusted[index] = min(highest, 1.0)
    return adjusted


def conclusive(cell: Cell) -> bool:
    """Whether a cell may take part in a claim of significance. Payload 0 is the control."""
    return not (cell.result.demo or cell.result.too_small or cell.result.payload == 0)


def best_cells(cells: Sequence[Cell]) -> set[Cell]:
    """Return the most secure embedder of each ranking in a table, with those that cannot be told apart from it."""
    ranked = [c for c in cells if c.matched and conclusive(c) and c.result.payload is not None and not c.sender.older]
    rankings = [rivals for rivals in group(ranked, _all_but_embedder).values() if len(rivals) > 1]
    best: set[Cell] = set()
    p_values: dict[Cell, float] = {}
    for rivals in rankings:
        top = max(rivals, key=lambda cell: cell.result.p_e)
        best.add(top)
        trials = top.result.trials
        p_values |= {cell: paired_test(trials, cell.result.trials).p_value for cell in rivals if cell is not top}
    # The data chose the top, so any pair of a ranking could have been the one tested.
    pairs = sum(comb(len(rivals), 2) for rivals in rankings)
    adjusted = holm(list(p_values.values()), pairs)
    return best | {cell for cell, p_value in zip(p_values, adjusted, strict=True) if p_value >= LEVEL}


def contrasts(bases: dict[Cell, Cell]) -> dict[Cell, Contrast]:
    """Return the difference of each cell of a table from its base."""
    tests = {cell: paired_test(cell.result.trials, base.result.trials) for cell, base in bases.items()}
    family = [cell for cell, base in bases.items() if conclusive(cell) and conclusive(base)]
    adjusted = dict(zip(family, holm([tests[cell].p_value for cell in family], len(family)), strict=True))
    return {
        cell: Contrast(bases[cell], test.estimate, test.p_value, adjusted.get(cell)) for cell, test in tests.items()
    }


def worst_cases(cells: Sequence[Cell]) -> list[WorstCase]:
    """Return each embedder's worst case, at each payload that several detectors were tried at."""
    counted = [cell for cell in cells if cell.matched and cell.result.payload != 0 and not cell.attack.older]
    found = []
    for column in group(counted, lambda cell: (cell.scale, cell.result.payload)).values():
        attacks = {cell.attack for cell in column}
        if len(attacks) > 1:
            for own in group(column, lambda cell: cell.sender).values():
                found.append(WorstCase(min(own, key=lambda cell: cell.result.p_e), complete=len(own) == len(attacks)))
    return found


class Baseline(Protocol):
    """A rule for what to subtract from each cell."""

    def bases(self, cells: Sequence[Cell]) -> dict[Cell, Cell]:
        """Return the base of each matched cell that has one."""

    def describe(self, base: Cell, names: Names) -> str:
        """Return what is subtracted, given any one of the bases."""

    def label(self, base: Cell) -> str:
        """Return a base's name in JSON and CSV."""

    def detail(self, base: Cell, names: Names) -> str:
        """Return what a row must say of its base, if the title does not."""


@dataclass(frozen=True)
class NamedBaseline:
    """One embedder, or one detector, for all."""

    name: str

    def bases(self, cells: Sequence[Cell]) -> dict[Cell, Cell]:
        """Return the cell of that name in each cell's setting."""
        matched = [cell for cell in cells if cell.matched]
        if named := [cell for cell in matched if self.name in cell.sender.aliases]:
            return self._pair(matched, named, _all_but_embedder)
        if named := [cell for cell in matched if self.name in cell.attack.aliases]:
            return self._pair(matched, named, _all_but_detector)
        choices = {label for cell in matched for label in (cell.embedder, cell.attack.detector.label)}
        raise unknown_choice("baseline", self.name, choices)

    def describe(self, base: Cell, names: Names) -> str:
        """Return the baseline's name."""
        return names.variant(base.sender) if self.name in base.sender.aliases else names.attack(base.attack)

    def label(self, base: Cell) -> str:
        """Return the name as it was given."""
        return self.name

    def detail(self, base: Cell, names: Names) -> str:
        """Return nothing."""
        return ""

    def _pair(self, cells: list[Cell], named: list[Cell], setting: Callable[[Cell], Hashable]) -> dict[Cell, Cell]:
        bases = {}
        for key, candidates in group(named, setting).items():
            if len(candidates) > 1:
                raise unknown_choice("baseline", self.name, {cell.detector for cell in candidates})
            bases[key] = candidates[0]
        return {cell: base for cell in cells if (base := bases.get(setting(cell))) and base is not cell}


class OwnBase:
    """A wrapper against the embedder inside it; any other variant against its plugin at the defaults."""

    def bases(self, cells: Sequence[Cell]) -> dict[Cell, Cell]:
        """Return the base of each variant whose base was run in the same setting."""
        bases = {}
        for rivals in group((cell for cell in cells if cell.matched), _all_but_embedder).values():
            current = group((cell for cell in rivals if not cell.sender.older), lambda cell: cell.sender.name)
            for cell in rivals:
                if base := _own_base(cell, current):
                    bases[cell] = base
        return bases

    def describe(self, base: Cell, names: Names) -> str:
        """Return the rule."""
        return "its own base"

    def label(self, base: Cell) -> str:
        """Return the base's label."""
        return base.embedder

    def detail(self, base: Cell, names: Names) -> str:
        """Return the base's name."""
        return f" less {names.variant(base.sender)}"


def _own_base(cell: Cell, rivals: dict[str, list[Cell]]) -> Cell | None:
    record = cell.result.embedder
    coding = cell.sender.coding
    if BASE in wrapped(record):
        name, wanted = record.parameters[BASE], base_parameters(record)
    else:
        name, wanted = record.name, {}
        if not record.changed:
            # All that is left to vary is the coding.
            coding = None
    for rival in rivals.get(name, []):
        theirs = rival.result.embedder
        alike = theirs.changed.keys() <= wanted.keys() and wanted.items() <= theirs.parameters.items()
        if alike and rival.sender.coding == coding and rival is not cell:
            return rival
    return None


def _all_but_embedder(cell: Cell) -> Hashable:
    return cell.scale, cell.result.payload, cell.attack


def _all_but_detector(cell: Cell) -> Hashable:
    return cell.scale, cell.result.payload, cell.sender
