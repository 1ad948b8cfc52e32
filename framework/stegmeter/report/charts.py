"""Charts: P_E against the payload or a parameter, and ROC curves."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from stegmeter.core.arrays import Array
from stegmeter.report import canvas
from stegmeter.report.canvas import Drawing, Key
from stegmeter.report.cells import Cell, by_payload, curves, group, payload_rank, payload_text
from stegmeter.report.headings import Headings, at_payload
from stegmeter.report.text import printable
from stegmeter.report.variants import Attack, Variant
from stegmeter.results.colours import embedder_colours

_MARKERS = ("o", "s", "D", "^", "v", "P", "X")
_DASHES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))
_CHANCE: dict[str, Any] = {"color": "0.45", "linestyle": ":", "linewidth": 0.8}
_GUESSING = 50
_MARGIN = 0.05
# Values that span this ratio get a logarithmic axis.
_WIDE_RANGE = 50
_MOST_TICKS = 8
_TICK_ROOM = 60


class _Look(NamedTuple):
    """Markers and dashes tell lines apart where the page is printed in grey."""

    colour: str
    marker: str
    dashes: Any


@dataclass(frozen=True)
class Swept:
    """The parameter on an ablation's axis."""

    role: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Swept:
        """Read ``embedder.KEY``."""
        role, _, name = text.partition(".")
        return cls(role, name)

    def applies(self, cell: Cell) -> bool:
        """Whether a cell has this parameter."""
        method = cell.result.methods.get(self.role)
        return method is not None and self.name in method.parameters

    def value(self, cell: Cell) -> Any:
        """Return a cell's value of it."""
        return cell.result.methods[self.role].parameters[self.name]

    def sender(self, cell: Cell) -> Variant:
        """Return what the cells of one line share."""
        plain = cell.sender.plain
        return plain.without(self.name) if self.role == "embedder" else plain

    def line_label(self, line: Sequence[Cell]) -> Variant:
        """Return a line's embedder, with the other parameters that all its cells show."""
        first = line[0].sender
        shared = [parameter for parameter in first.parameters if all(parameter in c.sender.parameters for c in line)]
        label = replace(first, parameters=tuple(shared))
        return label.without(self.name) if self.role == "embedder" else label

    def attack(self, cell: Cell) -> Attack:
        """Return what the cells of one panel share."""
        attack = cell.attack
        if self.role == "detector":
            return replace(attack, detector=attack.detector.plain.without(self.name))
        if self.role == "classifier" and attack.classifier:
            return replace(attack, classifier=attack.classifier.plain.without(self.name))
        return attack


class Charts:
    """Draws a section's charts, a panel to a figure. An embedder looks the same in all, and they share their range."""

    def __init__(self, cells: Sequence[Cell], headings: Headings, width: float, intervals: bool) -> None:
        self._headings, self._width, self._intervals = headings, width, intervals
        self._cells = sorted(cells, key=lambda c: (headings.scale(c), headings.detector(c), headings.embedder(c)))
        self._looks = _looks(cell.sender for cell in sorted(cells, key=headings.embedder))

    def against_payload(self) -> Iterator[Drawing]:
        """Yield a chart for each quality and detector."""
        known = [cell for cell in self._cells if cell.result.payload is not None]
        for alike in group(known, lambda cell: (cell.scale, cell.attack)).values():
            first = alike[0]
            title = self._title(first, first.attack)
            figure, axes = canvas.panel(title, self._width)
            keys = []
            for curve in sorted(curves(alike), key=lambda curve: self._headings.embedder(curve[0])):
                payloads = [by_payload(cell) for cell in curve]
                keys.append(self._line(axes, payloads, curve, curve[0].sender, self._looks[curve[0].sender]))
            unit = first.result.unit
            _number_axis(figure, axes, [by_payload(cell) for cell in known if cell.result.unit == unit])
            axes.set_xlabel(f"payload ({unit})")
            self._finish(figure, axes, keys, known)
            yield Drawing(f"P_E against payload: {title}", f"p_e {title}", figure)

    def against(self, swept: Swept) -> Iterator[Drawing]:
        """Yield a chart for each quality, detector and payload. An embedder without the parameter is a level line."""
        by_panel = group(self._cells, lambda cell: (cell.scale, swept.attack(cell), cell.result.payload))
        panels = [alike for alike in by_panel.values() if any(map(swept.applies, alike))]
        shown = [cell for alike in panels for cell in alike]
        looks = _looks(swept.sender(cell) for cell in sorted(shown, key=self._headings.embedder))
        values = [swept.value(cell) for cell in sorted(shown, key=lambda cell: cell.asked) if swept.applies(cell)]
        numeric = all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
        categories = list(dict.fromkeys(map(str, values)))

        def place(cell: Cell) -> float:
            return float(swept.value(cell)) if numeric else categories.index(str(swept.value(cell)))

        for alike in panels:
            title = f"{self._title(alike[0], swept.attack(alike[0]))}, {at_payload(alike[0])}"
            figure, axes = canvas.panel(title, self._width)
            keys = []
            for sender, line in group(filter(swept.applies, alike), swept.sender).items():
                line.sort(key=place)
                # Nothing lies between two categories.
                look = looks[sender] if numeric else looks[sender]._replace(dashes="none")
                keys.append(self._line(axes, [place(cell) for cell in line], line, swept.line_label(line), look))
            keys += [self._level(axes, cell, looks[swept.sender(cell)]) for cell in alike if not swept.applies(cell)]
            if numeric:
                _number_axis(figure, axes, values)
            else:
                _category_axis(figure, axes, categories)
            axes.set_xlabel(printable(swept.name))
            self._finish(figure, axes, keys, shown)
            yield Drawing(f"P_E against {swept.name}: {title}", f"p_e {swept.name} {title}", figure)

    def roc_curves(self) -> Iterator[Drawing]:
        """Yield a chart for each quality and detector, at one payload."""
        for alike in group(self._cells, lambda cell: (cell.scale, cell.attack)).values():
            shown = at_common_payload(alike, among=[cell for cell in self._cells if cell.scale == alike[0].scale])
            title = f"{self._title(shown[0], shown[0].attack)}, {at_payload(shown[0])}"
            figure, axes = canvas.panel(title, self._width)
            keys = []
            for cell in shown:
                look, detections = self._looks[cell.sender], cell.result.roc
                false_alarms = np.linspace(0, 1, len(detections))
                [line] = axes.plot([0, *false_alarms], [0, *detections], color=look.colour, linestyle=look.dashes)
                keys.append(Key(line, self._sender_name(cell)))
            [chance] = axes.plot([0, 1], [0, 1], **_CHANCE)
            axes.set(xlabel="false-alarm rate", ylabel="detection rate", xlim=(-0.01, 1), ylim=(0, 1.01))
            canvas.add_legend(figure, [*keys, Key(chance, "chance")])
            yield Drawing(f"ROC curves: {title}", f"roc {title}", figure)

    def _sender_name(self, cell: Cell) -> str:
        name = self._headings.embedder(cell).text
        if cell.matched:
            return name
        return f"{name}, tested on {self._headings.test_embedder(cell).text} at {payload_text(cell.test_payload)}"

    def _title(self, cell: Cell, attack: Attack) -> str:
        return f"{self._headings.names.attack(attack)}, {self._headings.covers(cell).text}"

    def _line(self, axes: Axes, places: Sequence[float], cells: Sequence[Cell], sender: Variant, look: _Look) -> Key:
        value, low, high = _percent(cells).T
        [line] = axes.plot(places, value, color=look.colour, marker=look.marker, linestyle=look.dashes)
        if self._intervals:
            axes.vlines(places, low, high, color=look.colour, linewidth=0.7)
        return Key(line, self._headings.names.variant(sender))

    def _level(self, axes: Axes, cell: Cell, look: _Look) -> Key:
        [[value, low, high]] = _percent([cell])
        if self._intervals:
            axes.axhspan(low, high, color=look.colour, alpha=0.12, linewidth=0)
        return Key(axes.axhline(value, color=look.colour, linestyle=look.dashes), self._sender_name(cell))

    def _finish(self, figure: Figure, axes: Axes, keys: list[Key], sharing: Sequence[Cell]) -> None:
        estimates = _percent(sharing)
        margin = _MARGIN * max(float(np.ptp(estimates)), 1)
        low, high = estimates.min() - margin, estimates.max() + margin
        if low < _GUESSING < high:
            keys = [*keys, Key(axes.axhline(_GUESSING, **_CHANCE), "chance")]
        axes.set_ylim(low, high)
        axes.set_ylabel(r"$P_\mathrm{E}$ (%), higher is more secure", parse_math=True)
        canvas.add_legend(figure, keys)


def at_common_payload(cells: Sequence[Cell], among: Sequence[Cell]) -> list[Cell]:
    """Return the cells of one payload: the commonest `among` others, and the highest of those. The control is last."""
    counts = Counter(cell.result.payload for cell in among)
    by_their_payload = group(cells, lambda cell: cell.result.payload)
    chosen = max(by_their_payload, key=lambda payload: (payload != 0, counts[payload], payload_rank(payload)))
    return by_their_payload[chosen]


def _percent(cells: Sequence[Cell]) -> Array:
    return np.multiply(100, [cell.result.estimate for cell in cells])


def _looks(senders: Iterable[Variant]) -> dict[Variant, _Look]:
    distinct = list(dict.fromkeys(senders))
    colours = embedder_colours([sender.plain.label for sender in distinct])
    return {
        sender: _Look(colours[sender.plain.label], _MARKERS[index % len(_MARKERS)], _DASHES[index % len(_DASHES)])
        for index, sender in enumerate(distinct)
    }


def _number_axis(figure: Figure, axes: Axes, values: Sequence[float]) -> None:
    """Tick the measured values where their labels have room, and else round ones."""
    ticks = np.unique(np.array(values, float))
    logarithmic = ticks[0] > 0 and ticks[-1] >= _WIDE_RANGE * ticks[0]
    along = np.log10(ticks) if logarithmic else ticks
    margin = _MARGIN * np.ptp(along) if len(ticks) > 1 else max(abs(along[0]) / 2, _MARGIN)
    limits = np.array([along[0] - margin, along[-1] + margin])
    if logarithmic:
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlim(*(10**limits if logarithmic else limits))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda tick, _: f"{tick:.7g}"))
    places = (along - limits[0]) / np.ptp(limits)
    if len(ticks) <= _MOST_TICKS and not canvas.crowded(figure, places, [f"{tick:.7g}" for tick in ticks]):
        axes.set_xticks(ticks)
    elif logarithmic:
        axes.locator_params("x", numticks=int(canvas.width_of(figure) / _TICK_ROOM) + 1)
    else:
        whole = bool(np.all(ticks == np.round(ticks)))
        bins = int(canvas.width_of(figure) / _TICK_ROOM) + 1
        axes.xaxis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole))


def _category_axis(figure: Figure, axes: Axes, categories: Sequence[str]) -> None:
    count = len(categories)
    labels = [printable(category) for category in categories]
    axes.set_xlim(-0.5, count - 0.5)
    if canvas.crowded(figure, [index / count for index in range(count)], labels):
        axes.set_xticks(range(count), labels, rotation=90)
        canvas.grow(figure, max(map(canvas.text_width, labels)))
    else:
        axes.set_xticks(range(count), labels)
