"""`stegmeter report`."""

import argparse
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from stegmeter.errors import SettingError, StegmeterError
from stegmeter.files.outputs import STANDARD_OUTPUT, require_writable, write_output
from stegmeter.report import records, text
from stegmeter.report.cells import FILTERS, filter_cells, label_cells
from stegmeter.report.document import Report
from stegmeter.report.latex import latex
from stegmeter.report.published import find_paper
from stegmeter.report.spec import Spec, read_spec
from stegmeter.results.result import CHANGE_MAP, Result
from stegmeter.tracking.study import Study

log = logging.getLogger("stegmeter")

_WRITERS: dict[str, Callable[[Report], str]] = {
    "table": text.terminal,
    "md": text.markdown,
    "tex": latex,
    "json": records.as_json,
    "csv": records.as_csv,
}
_ILLUSTRATED = ("html", "pdf")
# The options that a spec can give too.
_SHARED = ("baseline", "own_base", "secure_payload", "paper", "timings", "x", "width")


def report(options: argparse.Namespace) -> None:
    """Write the report to a file or to standard output, and its figures to a folder if asked."""
    output = options.output if options.output else STANDARD_OUTPUT
    form = _format(options)
    spec = _spec(options)
    paper = find_paper(spec.paper)
    require_writable(output, options.overwrite)
    if options.spec and output.is_file() and output.samefile(options.spec):
        raise SettingError(f"{output} is the spec; write the report to another file")

    study = Study(options.workspace, options.study)
    results = study.results()
    if not results and form != "json":
        raise StegmeterError(f"there are no results in {study}; `stegmeter run` makes some")
    filters = {key: getattr(options, key) for key in FILTERS if getattr(options, key)}
    cells = filter_cells(spec.choose(label_cells(results)), filters)
    spec.require_axis(cells)
    timings = spec.timings or form == "html"
    content = Report(cells, spec.baseline, spec.secure_payload, paper, timings, spec.own_base, spec)

    # Everything is made and checked before anything is written.
    change_maps = partial(_change_map, study)
    data = _render(content, form, change_maps)
    figures = _figures(content, change_maps, options) if options.figures else {}
    write_output(output, data)
    for path, figure in figures.items():
        write_output(path, figure)
        log.info("Wrote %s", text.printable(str(path)))


def _format(options: argparse.Namespace) -> str:
    suffix = options.output.suffix.removeprefix(".").lower() if options.output else ""
    by_suffix = suffix if suffix in (*_WRITERS, *_ILLUSTRATED) else "table"
    form: str = options.format if options.format else by_suffix
    if suffix in ("png", "svg") and not options.format:
        raise SettingError(f"a report has several figures; write them with --figures DIR --figure-format {suffix}")
    if form == "pdf" and not options.output:
        raise SettingError("a PDF needs a file: add -o FILE")
    if options.x and form not in _ILLUSTRATED and not options.figures:
        raise SettingError("--x is the figures' axis: add --figures DIR, or write html or pdf")
    if options.figure_format and not options.figures:
        raise SettingError("--figure-format needs --figures DIR")
    return form


def _spec(options: argparse.Namespace) -> Spec:
    spec = read_spec(options.spec) if options.spec else Spec()
    given = {key: getattr(options, key) for key in _SHARED if getattr(options, key) is not None}
    if given.keys() & {"baseline", "own_base"}:
        # Either replaces whichever the spec has.
        given = {"baseline": None, "own_base": False} | given
    return spec.overridden(given)


def _change_map(study: Study, result: Result) -> bytes:
    return study.attachment(result, CHANGE_MAP)


def _render(content: Report, form: str, change_maps: Callable[[Result], bytes]) -> bytes:
    if form in _WRITERS:
        return _WRITERS[form](content).encode(errors="replace")
    # Matplotlib takes a while to import, and tables do not need it.
    from stegmeter.report.figures import as_pdf, section_images
    from stegmeter.report.page import as_html

    if form == "pdf":
        _require_drawable(content)
        return as_pdf(content, change_maps)
    images = [section_images(section, change_maps) for section in content.sections]
    return as_html(content, images).encode(errors="replace")


def _figures(content: Report, change_maps: Callable[[Result], bytes], options: argparse.Namespace) -> dict[Path, bytes]:
    from stegmeter.report.figures import as_files

    _require_drawable(content)
    files = as_files(content, change_maps, options.figure_format if options.figure_format else "pdf")
    figures = {options.figures / name: data for name, data in files.items()}
    for path in figures:
        require_writable(path, options.overwrite)
    return figures


def _require_drawable(content: Report) -> None:
    if not any(cell.matched for cell in content.cells):
        raise SettingError("there is nothing to draw: figures show only detectors tested on what they were trained for")
