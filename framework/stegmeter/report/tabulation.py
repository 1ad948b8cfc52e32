"""The tables of a section."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from stegmeter.report import digits
from stegmeter.report.cells import Cell, curves, group
from stegmeter.report.comparison import WorstCase, worst_cases
from stegmeter.report.document import Report, Section
from stegmeter.report.headings import Headings, at_payload
from stegmeter.report.spec import TableKind
from stegmeter.report.table import NO_GROUP, Heading, Placed, Table, Value, pivot

_WORST_CASE = Heading(math.inf, "worst case")
_RATES = {"true positives": "P_D", "false positives": "P_FA", "accuracy": "accuracy"}
_EMBEDDER_STAGES = {"analysis": "seconds_analysis", "each payload": "seconds_embedding"}
_DETECTOR_STAGES = {"features": "seconds_features", "each fit": "seconds_fit"}
_HOLM = "paired tests at 5 %, with Holm's correction over the table"


class _Measured(NamedTuple):
    """A value for the main grid, under the heading of its detector."""

    cell: Cell
    detector: Heading
    value: Value


class Tabulator:
    """Makes a section's tables. `mark` is what its legends call a marked value."""

    def __init__(self, report: Report, section: Section, headings: Headings, mark: str) -> None:
        self._report, self._section, self._headings, self._mark = report, section, headings, mark
        self._spec, self._names = section.spec, headings.names

    def tables(self) -> list[Table]:
        """Return those that the spec asks for, or all that have something to show."""
        makers: dict[TableKind, Callable[[], Iterator[Table]]] = {
            "errors": self._errors,
            "matrix": self._matrices,
            "rates": self._rates,
            "differences": self._differences,
            "secure_payload": self._secure_payloads,
            "timings": self._timings,
        }
        kinds = list(makers) if self._spec.tables is None else self._spec.tables
        return [table for kind in kinds for table in makers[kind]() if table.rows]

    def _errors(self) -> Iterator[Table]:
        cells, best = self._section.matched, self._report.best
        worst = worst_cases(cells) if self._spec.worst_case else []
        measured = [
            _Measured(cell, self._headings.detector(cell), self._error(cell)._replace(marked=cell in best))
            for cell in cells
        ]
        measured += [_Measured(case.cell, _WORST_CASE, self._worst_case(case)) for case in worst]
        legend = []
        if best.intersection(cells):
            legend.append(f"{self._mark}: the most secure embedder, and those that cannot be told from it ({_HOLM}).")
        if worst:
            legend.append("The worst case is an embedder's lowest P_E over the detectors.")
        if not all(case.complete for case in worst):
            legend.append("A worst case is an upper bound where the embedder has not met every detector.")
        yield self._grid(self._titled("Detection error P_E in %"), measured, legend)

    def _matrices(self) -> Iterator[Table]:
        headings = self._headings
        for scale, cells in sorted(group(self._section.cells, headings.scale).items()):
            if any(cell.test_payload != cell.result.payload for cell in cells):
                yield self._matrix_across_payloads(_with_diagonal(cells), scale.text)
            else:
                for _, alike in sorted(group(cells, headings.payload).items()):
                    setting = f"{headings.covers(alike[0]).text}, {at_payload(alike[0])}"
                    yield self._matrix(_with_diagonal(alike), setting)

    def _matrix(self, cells: list[Cell], setting: str) -> Table:
        of, tested = self._headings, Heading(0, "tested on")
        values = [Placed((of.detector(c), of.embedder(c)), tested, of.test_embedder(c), self._error(c)) for c in cells]
        return self._mismatch_table(setting, ["detector", "trained on"], values)

    def _matrix_across_payloads(self, cells: list[Cell], setting: str) -> Table:
        of, values = self._headings, []
        for cell in cells:
            row = of.detector(cell), of.embedder(cell), of.payload(cell)
            tested = of.test_embedder(cell)
            tested = tested._replace(text=f"tested on {tested.text}")
            values.append(Placed(row, tested, of.test_payload(cell), self._error(cell)))
        return self._mismatch_table(setting, ["detector", "trained on", "payload"], values)

    def _mismatch_table(self, setting: str, labels: list[str], values: list[Placed]) -> Table:
        title = self._titled(f"P_E in % by training and test stegos ({setting})")
        legend = ["The detector is trained on its row's stegos, and tested on its column's at the same threshold."]
        return pivot(title, labels, values, legend)

    def _rates(self) -> Iterator[Table]:
        paper, of = self._report.paper, self._headings
        if paper is None or not paper.gives_rates:
            return
        values = []
        for cell in self._section.matched:
            row = of.detector(cell), of.embedder(cell), of.payload(cell)
            for rank, (name, metric) in enumerate(_RATES.items()):
                value = Value(digits.percent(cell.result.metrics[metric]), self._published(cell, metric))
                values.append(Placed(row, of.scale(cell), Heading(rank, name), value))
        yield pivot("Rates in %", ["detector", "embedder", "payload"], values)

    def _differences(self) -> Iterator[Table]:
        rule, found = self._report.subtracted, self._report.differences
        contrasts = {cell: found[cell] for cell in self._section.cells if cell in found}
        if rule is None or not contrasts:
            return
        measured = []
        for cell, contrast in contrasts.items():
            value, low, high = contrast.estimate
            details = self._optional(f"({digits.points(low, 1)} to {digits.points(high, 1)})")
            shown = Value(digits.points(value, 2), details, marked=contrast.significant)
            measured.append(_Measured(cell, self._headings.detector(cell), shown))

        def row_name(cell: Cell) -> Heading:
            heading = self._headings.embedder(cell)
            return heading._replace(text=heading.text + rule.detail(contrasts[cell].base, self._names))

        base = rule.describe(next(iter(contrasts.values())).base, self._names)
        legend = ["A positive difference is harder to detect."]
        if any(contrast.adjusted is not None for contrast in contrasts.values()):
            legend.append(f"{self._mark}: significant ({_HOLM}).")
            if self._spec.intervals:
                legend.append("The intervals are not corrected, so one that excludes 0 may have no mark.")
        title = self._titled(f"P_E less that of {base}, in points", "paired 95 % interval")
        yield self._grid(title, measured, legend, row_name)

    def _secure_payloads(self) -> Iterator[Table]:
        p_e, of = self._report.secure_at, self._headings
        if p_e is None:
            return
        values = []
        for curve in curves(self._section.cells):
            cell = curve[0]
            value = digits.crossing(self._report.secure_payloads[cell], curve, p_e)
            value = value._replace(details=self._optional(*value.details))
            values.append(Placed((of.detector(cell), of.embedder(cell)), NO_GROUP, of.scale(cell), value))
        legend = [
            f"The secure payload is the most that an embedder can hide before P_E falls below {100 * p_e:g} %. "
            "It is interpolated between the measured payloads, and never extrapolated."
        ]
        yield pivot(self._titled(f"Secure payload at P_E = {100 * p_e:g} %"), ["detector", "embedder"], values, legend)

    def _timings(self) -> Iterator[Table]:
        if self._report.timings:
            legend = "Embedders are timed per image, on one core. One analysis serves all payloads."
            yield self._seconds("embedder", self._headings.embedder, _EMBEDDER_STAGES, legend)
            legend = "Features are timed per image, on one core. A fit is one whole training."
            yield self._seconds("detector", self._headings.detector, _DETECTOR_STAGES, legend)

    def _seconds(self, kind: str, heading: Callable[[Cell], Heading], stages: dict[str, str], legend: str) -> Table:
        timed = [cell for cell in self._section.matched if cell.result.payload != 0]
        values = []
        for (name, covers), alike in group(timed, lambda cell: (heading(cell), self._headings.covers(cell))).items():
            for rank, (stage, metric) in enumerate(stages.items()):
                if seconds := [cell.result.metrics[metric] for cell in alike if metric in cell.result.metrics]:
                    value = Value(digits.significant_digits(statistics.median(seconds)))
                    values.append(Placed((name,), covers, Heading(rank, stage), value))
        return pivot(f"Seconds for each {kind}", [kind], values, [legend])

    def _grid(
        self,
        title: str,
        measured: list[_Measured],
        legend: Sequence[str],
        embedder: Callable[[Cell], Heading] | None = None,
    ) -> Table:
        """Embedders down, under each detector, and payloads across, as papers print it; or the other way round."""
        of = self._headings
        embedder = of.embedder if embedder is None else embedder
        values = []
        for cell, detector, value in measured:
            payload = of.payload(cell)
            block, column = (detector, payload) if self._spec.columns == "payload" else (payload, detector)
            values.append(Placed((block, embedder(cell)), of.scale(cell), column, value))
        down = "detector" if self._spec.columns == "payload" else "payload"
        return pivot(title, [down, "embedder"], values, legend)

    def _error(self, cell: Cell) -> Value:
        details = self._optional(digits.interval(cell.result.estimate)) + self._published(cell, "P_E")
        return Value(digits.percent(cell.result.p_e), details)

    def _worst_case(self, case: WorstCase) -> Value:
        result = case.cell.result
        details = self._optional(digits.interval(result.estimate))
        return Value(digits.percent(result.p_e), details, at_most=not case.complete)

    def _published(self, cell: Cell, metric: str) -> tuple[str, ...]:
        figure = self._report.paper.figure(cell.result, metric) if self._report.paper else ""
        return (f"paper {figure}",) if figure else ()

    def _optional(self, *intervals: str) -> tuple[str, ...]:
        return intervals if self._spec.intervals else ()

    def _titled(self, title: str, interval: str = "95 % interval") -> str:
        return f"{title}, with its {interval}" if self._spec.intervals else title


def _with_diagonal(cells: list[Cell]) -> list[Cell]:
    """The mismatched cells, and the matched ones of the stegos that those were trained or tested on."""
    mismatched = [cell for cell in cells if not cell.matched]
    stegos = {(cell.attack, cell.sender, cell.result.payload) for cell in mismatched}
    stegos |= {(cell.attack, cell.test_sender, cell.test_payload) for cell in mismatched}
    return [cell for cell in cells if (cell.attack, cell.sender, cell.result.payload) in stegos]
