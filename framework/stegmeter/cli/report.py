"""`stegmeter report`."""

import argparse
import logging
import sys

from stegmeter.errors import SettingError, StegmeterError
from stegmeter.files.atomic import write_bytes
from stegmeter.report import records, text
from stegmeter.report.cells import FILTERS, filter_cells, label_cells
from stegmeter.report.document import Report
from stegmeter.report.published import find_paper
from stegmeter.results.result import CHANGE_MAP, Result
from stegmeter.tracking.study import Study

log = logging.getLogger("stegmeter")

_WRITERS = {
    "table": text.terminal,
    "md": text.markdown,
    "tex": text.latex,
    "json": records.as_json,
    "csv": records.as_csv,
}


def report(options: argparse.Namespace) -> None:
    """Write the report to a file or to standard output."""
    suffix = options.output.suffix[1:].lower() if options.output else ""
    form = options.format or (suffix if suffix in (*_WRITERS, "html", "pdf") else "table")
    if options.secure_payload is not None and not 0 < options.secure_payload < 0.5:
        raise SettingError(f"--secure-payload takes P_E as a fraction between 0 and 0.5, not {options.secure_payload}")
    if form == "pdf" and not options.output:
        raise SettingError("a PDF needs a file: add -o FILE")
    paper, study = find_paper(options.paper), Study(options.workspace, options.study)
    results = study.results()
    if not results and form != "json":
        raise StegmeterError(f"there are no results in {study}; `stegmeter run` makes some")
    filters = {key: getattr(options, key) for key in FILTERS if getattr(options, key)}
    cells = filter_cells(label_cells(results), filters)
    content = Report(cells, options.baseline, options.secure_payload, paper, options.timings or form == "html")

    def change_map(result: Result) -> bytes:
        return study.attachment(result, CHANGE_MAP)

    if form in _WRITERS:
        data = _WRITERS[form](content).encode(errors="replace")
    else:
        # Matplotlib takes a while to import, and tables do not need it.
        from stegmeter.report.figures import as_pdf, section_images
        from stegmeter.report.page import as_html

        if form == "pdf":
            data = as_pdf(content, change_map)
        else:
            data = as_html(content, [section_images(s, change_map) for s in content.sections]).encode(errors="replace")
    if options.output:
        write_bytes(options.output, data)
    else:
        sys.stdout.buffer.write(data)
