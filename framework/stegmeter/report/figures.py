"""Figures: P_E against payload, ROC curves and change maps."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import matplotlib
import numpy as np
import PIL.Image
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from stegmeter.report.cells import Cell, group, label_cells
from stegmeter.report.document import Report, Section, curves
from stegmeter.report.text import printable
from stegmeter.results.result import Result

ChangeMaps = Callable[[Result], bytes]

_MARKERS = "osD^vP"


@contextmanager
def _style() -> Iterator[None]:
    # A dollar sign in a name is not mathematics, and a script that the font lacks is no reason to warn.
    warnings.filterwarnings("ignore", "Glyph .* missing from font")
    settings = {
        "text.parse_math": False,
        "font.size": 9,
        "axes.grid": True,
        "grid.alpha": 0.3,
        "pdf.fonttype": 42,
    }
    with matplotlib.rc_context(settings):  # type: ignore[arg-type]
        yield


def section_images(section: Section, change_maps: ChangeMaps) -> dict[str, bytes]:
    """Return a section's figures as PNG files, by title."""
    with _style():
        return {title: _png(figure) for title, figure in _figures(section, change_maps)}


def as_pdf(report: Report, change_maps: ChangeMaps) -> bytes:
    """Return every figure, one to a page."""
    file = io.BytesIO()
    with _style(), PdfPages(file) as pages:
        for section in report.sections:
            for _, figure in _figures(section, change_maps):
                figure.suptitle(textwrap.fill(printable(section.title), int(13 * figure.get_figwidth())), fontsize=8)
                pages.savefig(figure)
    return file.getvalue()


def illustrate(result: Result) -> dict[str, bytes]:
    """Return the figures that go with one cell in MLflow."""
    with _style():
        return {"roc.png": _png(_roc_curves(label_cells([result])))}


def _figures(section: Section, change_maps: ChangeMaps) -> Iterator[tuple[str, Figure]]:
    if known := [cell for cell in section.cells if cell.result.payload is not None]:
        yield "P_E against payload", _error_curves(known)
    # One payload keeps these two readable: the one that most embedders share, and the highest of those.
    by_payload = group(section.cells, lambda cell: cell.result.payload).values()
    shown = max(by_payload, key=lambda cells: (cells[0].result.payload != 0, len(cells), cells[0].result.payload or 0))
    yield "ROC curves", _roc_curves(shown)
    yield "Change maps", _change_maps(shown, change_maps)


def _panels(count: int, width: float = 4.2, height: float = 3.4, across: int = 3) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 and across == 3 else min(count, across)
    rows = -(-count // columns)
    figure = Figure((width * columns, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _lines(cells: Sequence[Cell], draw: Callable[[Axes, list[Cell], str, str], object]) -> Figure:
    """One panel for each quality and detector; an embedder has the same colour in all."""
    embedders = sorted({cell.embedder for cell in cells})
    panels = group(cells, lambda cell: (cell.quality, cell.detector))
    figure, axes = _panels(len(panels))
    for panel, ((quality, detector), alike) in zip(axes, panels.items(), strict=True):
        drawn = curves(alike)
        for curve in drawn:
            index = embedders.index(curve[0].embedder)
            draw(panel, curve, f"C{index % 10}", _MARKERS[index % len(_MARKERS)])
        panel.legend(panel.lines, [printable(curve[0].embedder) for curve in drawn], fontsize=8).set_in_layout(False)
        panel.set_title(textwrap.fill(printable(f"{detector}, {quality}"), 50), fontsize=9)
    return figure


def _error_curves(cells: Sequence[Cell]) -> Figure:
    def draw(panel: Axes, curve: list[Cell], colour: str, marker: str) -> None:
        payloads = np.array([cell.result.payload for cell in curve])
        value, low, high = 100 * np.array([cell.result.estimate for cell in curve]).T
        panel.plot(payloads, value, color=colour, marker=marker, markersize=4)
        panel.vlines(payloads, low, high, color=colour)
        panel.set(xlabel=f"payload, {curve[0].result.unit}", ylabel="P_E, %, with 95 % interval")

    return _lines(cells, draw)


def _roc_curves(cells: Sequence[Cell]) -> Figure:
    def draw(panel: Axes, curve: list[Cell], colour: str, marker: str) -> None:
        result = curve[0].result
        panel.plot([0, *np.linspace(0, 1, len(result.roc))], [0, *result.roc], color=colour)
        at = "" if result.payload is None else f" at {result.payload:g} {result.unit}"
        panel.set(xlabel="false alarms", ylabel=f"detections{at}", xlim=(-0.01, 1), ylim=(0, 1.01))

    return _lines(cells, draw)


def _change_maps(cells: Sequence[Cell], change_maps: ChangeMaps) -> Figure:
    pictures = []
    for alike in group(cells, lambda cell: cell.result.trial).values():
        for index, (embedder, (cell, *_)) in enumerate(group(alike, lambda cell: cell.embedder).items()):
            pair = np.asarray(PIL.Image.open(io.BytesIO(change_maps(cell.result))))
            cover, changes = np.array_split(pair, 2, axis=1)
            at = "" if cell.result.payload is None else f" at {cell.result.payload:g}"
            pictures += [(f"cover, {cell.quality}", cover)] * (index == 0) + [(embedder + at, changes)]
    figure, axes = _panels(len(pictures), 2.6, 2.8, across=5)
    for panel, (title, picture) in zip(axes, pictures, strict=True):
        panel.imshow(picture, cmap="gray", vmin=0, vmax=255)
        panel.set_title(textwrap.fill(printable(title), 32), fontsize=9)
        panel.set_axis_off()
    return figure


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=120, metadata={"Software": None})
    return file.getvalue()
