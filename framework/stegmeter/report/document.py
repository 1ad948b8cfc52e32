"""What a report finds in its cells, apart from any wording or format."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from stegmeter.errors import SettingError
from stegmeter.report.cells import Cell, curves, group, payload_rank, section_title
from stegmeter.report.comparison import Baseline, Contrast, NamedBaseline, OwnBase, best_cells, contrasts
from stegmeter.report.published import Paper
from stegmeter.report.spec import Spec
from stegmeter.results.statistics import secure_payload

_STC = (
    "T. Filler, J. Judas and J. Fridrich, Minimizing additive distortion in steganography using "
    "syndrome-trellis codes, IEEE TIFS 6(3), 2011"
)


class SecurePayload(NamedTuple):
    """Where a curve and the ends of its interval cross a P_E. A crossing outside the measured payloads is None."""

    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Section:
    """The cells of one set of cover files, splits and seed."""

    title: str
    cells: list[Cell]
    spec: Spec

    @property
    def matched(self) -> list[Cell]:
        """The cells whose detector was tested on what it was trained for."""
        return [cell for cell in self.cells if cell.matched]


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
    own_base : bool
        Whether to subtract each variant's own base.
    spec : Spec
        Names, order and layout.
    """

    cells: list[Cell]
    baseline: str | None = None
    secure_at: float | None = None
    paper: Paper | None = None
    timings: bool = False
    own_base: bool = False
    spec: Spec = field(default_factory=Spec)

    @cached_property
    def sections(self) -> list[Section]:
        """One for each setting."""
        settings = group(self.cells, lambda cell: cell.covers)
        sections = [Section(section_title(cells), cells, self.spec) for cells in settings.values()]
        return sorted(sections, key=lambda section: self.spec.place(section.cells[0], "covers", "seed", "splits"))

    @cached_property
    def best(self) -> set[Cell]:
        """The cells to print in bold."""
        return {cell for section in self.sections for cell in best_cells(section.cells)}

    @cached_property
    def subtracted(self) -> Baseline | None:
        """What the differences are taken from."""
        if self.baseline:
            return NamedBaseline(self.baseline)
        return OwnBase() if self.own_base else None

    @cached_property
    def differences(self) -> dict[Cell, Contrast]:
        """Each cell against its base."""
        if self.subtracted is None:
            return {}
        bases = self.subtracted.bases(self.cells)
        if self.own_base and not bases:
            raise SettingError("no variant has its own base among these results; run the base in the same setting")
        found: dict[Cell, Contrast] = {}
        for section in self.sections:
            found |= contrasts({cell: bases[cell] for cell in section.cells if cell in bases})
        return found

    @cached_property
    def secure_payloads(self) -> dict[Cell, SecurePayload]:
        """The secure payload of each cell's curve."""
        found: dict[Cell, SecurePayload] = {}
        if self.secure_at is not None:
            for curve in curves(self.cells):
                points = [(payload_rank(cell.result.payload), cell.result.estimate) for cell in curve]
                found |= dict.fromkeys(curve, SecurePayload(*secure_payload(points, self.secure_at)))
        return found

    @property
    def citations(self) -> list[str]:
        """The methods' sources."""
        cited: dict[str, set[str]] = {}
        for cell in self.cells:
            for method in cell.result.methods.values():
                cited.setdefault(method.citation, set()).add(method.name)
            if cell.sender.coding or cell.test_sender.coding:
                cited[_STC] = {"stc"}
        return sorted(f"{', '.join(sorted(names))}: {citation}" for citation, names in cited.items() if citation)
