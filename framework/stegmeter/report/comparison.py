"""Paired comparisons within a report: which cells are best, and how each differs from a baseline."""

from collections.abc import Sequence

from stegmeter.core.parameters import unknown_choice
from stegmeter.report.cells import Cell, group
from stegmeter.results.result import OLDER
from stegmeter.results.statistics import Estimate, difference


def conclusive(cell: Cell) -> bool:
    """Whether a cell may take part in a claim of significance."""
    return not (cell.result.demo or cell.result.too_small)


def best_cells(cells: Sequence[Cell]) -> set[Cell]:
    """Return the most secure embedder of each comparison, with those that cannot be told apart from it."""
    # An unknown payload allows no ranking, and 0 is the control.
    eligible = [c for c in cells if conclusive(c) and c.result.payload and OLDER not in c.embedder]
    best: set[Cell] = set()
    for rivals in group(eligible, lambda cell: _fixed(cell, "embedder")).values():
        if len(rivals) > 1:
            top = max(rivals, key=lambda cell: cell.result.p_e).result.trials
            best |= {cell for cell in rivals if not difference(top, cell.result.trials).excludes_zero}
    return best


def against_baseline(cells: Sequence[Cell], baseline: str) -> dict[Cell, Estimate]:
    """Return each cell's P_E less that of the embedder, or detector, named `baseline` in the same setting."""
    kinds = [kind for kind in ("embedder", "detector") if any(cell.is_called(kind, baseline) for cell in cells)]
    if not kinds:
        raise unknown_choice(
            "baseline", baseline, {name for c in cells for name in (c.embedder, c.result.detector.label)}
        )
    differences = {}
    for rivals in group(cells, lambda cell: _fixed(cell, kinds[0])).values():
        bases = [cell for cell in rivals if cell.is_called(kinds[0], baseline)]
        if len(bases) > 1:
            raise unknown_choice("baseline", baseline, {cell.detector for cell in bases})
        for cell in rivals if bases else []:
            if cell is not bases[0]:
                differences[cell] = difference(cell.result.trials, bases[0].result.trials)
    return differences


def _fixed(cell: Cell, varying: str) -> tuple[object, ...]:
    """What must be equal for two cells to be compared."""
    return cell.result.trial, cell.result.payload, cell.detector if varying == "embedder" else cell.embedder
