"""A report's figures as files: for a page, for a paper, or all in one PDF."""

import io
import re
from collections.abc import Iterator
from itertools import count

from matplotlib.figure import Figure

from stegmeter.report import canvas
from stegmeter.report.canvas import Drawing
from stegmeter.report.cells import label_cells
from stegmeter.report.change_maps import ChangeMaps, change_maps
from stegmeter.report.chapters import PAPER
from stegmeter.report.charts import Charts, Swept
from stegmeter.report.document import Report, Section
from stegmeter.report.headings import Headings
from stegmeter.report.spec import COLUMN_WIDTH, PAYLOAD
from stegmeter.results.result import Result

# Twice a screen's 96, for phones; and what printers ask for.
_SCREEN_DPI, _PRINT_DPI = 192, 600
_LONGEST_STEM = 100
# Without dates, the same figure gives the same file.
_METADATA = {"png": {"Software": None}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}


def section_images(section: Section, change_maps: ChangeMaps) -> dict[str, bytes]:
    """Return a section's figures as PNG files, by title."""
    images: dict[str, bytes] = {}
    with canvas.style():
        for drawing in drawings(section, change_maps):
            images[_unused(drawing.title, " ", images)] = _saved(drawing.figure, "png", _SCREEN_DPI)
    return images


def as_files(report: Report, change_maps: ChangeMaps, suffix: str) -> dict[str, bytes]:
    """Return each figure as a file of its own, by name. Several sections are told apart by number."""
    files: dict[str, bytes] = {}
    with canvas.style():
        for number, section in enumerate(report.sections, 1):
            for drawing in drawings(section, change_maps):
                words = f"{number} {drawing.stem}" if len(report.sections) > 1 else drawing.stem
                # \includegraphics takes these letters under any driver.
                stem = re.sub(r"[^a-z0-9-]+", "_", words.lower().replace(".", "p")).strip("_")[:_LONGEST_STEM]
                files[_unused(stem, "_", files)] = _saved(drawing.figure, suffix, _PRINT_DPI)
    return {f"{stem}.{suffix}": data for stem, data in files.items()}


def as_pdf(report: Report, change_maps: ChangeMaps) -> bytes:
    """Return every figure, one to a page, under its section's title."""
    from matplotlib.backends.backend_pdf import PdfPages  # Slow to import, and a run does not need it.

    file = io.BytesIO()
    with canvas.style(), PdfPages(file, metadata=_METADATA["pdf"]) as pages:
        for section in report.sections:
            for drawing in drawings(section, change_maps):
                _head(drawing.figure, section.title)
                pages.savefig(drawing.figure, dpi=_PRINT_DPI)
    return file.getvalue()


def illustrate(result: Result) -> dict[str, bytes]:
    """Return the figures that go with one cell in MLflow."""
    [section] = Report(label_cells([result])).sections
    with canvas.style():
        [drawing] = Charts(section.cells, _headings(section), COLUMN_WIDTH, intervals=True).roc_curves()
        return {"roc.png": _saved(drawing.figure, "png", _SCREEN_DPI)}


def drawings(section: Section, read: ChangeMaps) -> Iterator[Drawing]:
    """Yield the figures of a section's matched cells. They must be drawn and saved in `canvas.style`."""
    spec, headings, cells = section.spec, _headings(section), section.matched
    width = COLUMN_WIDTH if spec.width is None else spec.width
    charts = Charts(cells, headings, width, spec.intervals)
    if spec.x == PAYLOAD:
        yield from charts.against_payload()
    else:
        yield from charts.against(Swept.parse(spec.x))
    yield from charts.roc_curves()
    yield from change_maps(cells, headings, width, read)


def _headings(section: Section) -> Headings:
    return Headings(section, PAPER.names(section))


def _head(figure: Figure, title: str) -> None:
    lines = canvas.wrap(title, canvas.width_of(figure) - canvas.SIZE)
    canvas.grow(figure, canvas.LINE * len(lines))
    figure.suptitle("\n".join([*lines, figure.get_suptitle()]).strip())


def _unused(name: str, joint: str, taken: dict[str, bytes]) -> str:
    numbered = (f"{name}{joint}{number}" for number in count(2))
    return next(other for other in numbered if other not in taken) if name in taken else name


def _saved(figure: Figure, suffix: str, dpi: int) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=suffix, dpi=dpi, metadata=_METADATA[suffix])
    return file.getvalue()
