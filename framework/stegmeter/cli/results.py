"""`stegmeter report` and `stegmeter ui`. They read MLflow alone."""

import argparse
import logging
import sys
import webbrowser
from contextlib import suppress

from stegmeter.errors import SettingError, StegmeterError
from stegmeter.files.atomic import write_bytes
from stegmeter.report import records, text
from stegmeter.report.cells import FILTERS, filter_cells, label_cells
from stegmeter.report.document import Report
from stegmeter.report.published import find_paper
from stegmeter.results.outbox import Outbox
from stegmeter.results.result import CHANGE_MAP, Result
from stegmeter.tracking.dashboard import chart_link, serving
from stegmeter.tracking.store import Store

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
    paper, store = find_paper(options.paper), Store(options.workspace, create=False)
    if waiting := Outbox(options.workspace).keys():
        log.warning("warning: %d results are not in MLflow yet; the next `stegmeter run` logs them", len(waiting))
    runs = store.cells()
    if not runs and form != "json":
        raise StegmeterError(f"there are no results in {store}; `stegmeter run` makes some")
    filters = {key: getattr(options, key) for key in FILTERS if getattr(options, key)}
    cells = filter_cells(label_cells(store.results(runs.values())), filters)
    content = Report(cells, options.baseline, options.secure_payload, paper, options.timings or form == "html")

    def change_map(result: Result) -> bytes:
        return store.artifact(runs[result.key], CHANGE_MAP)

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


def ui(options: argparse.Namespace) -> None:
    """Serve the dashboard until interrupted. A tracking server has its own, so only its link is needed."""
    store = Store(options.workspace, create=False)

    def show(server: str) -> None:
        print(chart_link(store, server), flush=True)
        if not options.no_browser:
            # A text-mode browser would take over the terminal, and cannot show the chart.
            with suppress(webbrowser.Error):
                if type(webbrowser.get()) is not webbrowser.GenericBrowser:
                    webbrowser.open(chart_link(store, server))

    if store.is_server:
        show(str(store))
        return
    with suppress(KeyboardInterrupt), serving(store, options.port) as (address, server):
        show(address)
        log.info("The chart's steps are payloads in thousandths of a bit. Press Ctrl-C to stop.")
        server.wait()
