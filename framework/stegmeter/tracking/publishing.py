"""Making the dashboard say what `stegmeter report` says. Each step writes only what differs."""

import html
import logging
from collections.abc import Mapping, Sequence

from mlflow.entities import Run

from stegmeter.core.digests import digest
from stegmeter.report.cells import Cell, label_cells
from stegmeter.report.document import Report
from stegmeter.report.page import as_html
from stegmeter.report.published import PAPERS, Paper
from stegmeter.results.colours import embedder_colours
from stegmeter.results.result import CHANGE_MAP, Result
from stegmeter.tracking import tags
from stegmeter.tracking.charts import plan_charts, points_by_embedder
from stegmeter.tracking.curves import draw_curves
from stegmeter.tracking.errors import TrackingError
from stegmeter.tracking.ledger import Ledger
from stegmeter.tracking.views import REPORT_FILE, save_views
from stegmeter.tracking.writer import cell_name, result_name

log = logging.getLogger("stegmeter")


def publish_views(ledger: Ledger) -> None:
    """Bring the table and the charts up to date."""
    cells = label_cells(ledger.results())
    colours = _colours(cells)
    _list_cells(ledger, cells, colours)
    charts = plan_charts(cells, list(ledger.entries))
    draw_curves(ledger, points_by_embedder(charts), colours)
    report = next(iter(ledger.runs[tags.REPORT]), None)
    save_views(ledger.store, charts, report.info.run_id if report else None)


def publish_all(ledger: Ledger, paper: Paper | None = None) -> None:
    """Bring the study's one report up to date too, which takes seconds. It keeps the last paper that was named."""
    store = ledger.store
    reports = ledger.runs[tags.REPORT]
    if ledger.entries and not reports:
        reports.append(store.start_run(tags.REPORT, "Report", {tags.VIEW: tags.NO_VIEW}))
    while len(reports) > (1 if ledger.entries else 0):
        store.retire(reports.pop())
    publish_views(ledger)
    for run in reports:
        _write_report(ledger, run, paper or PAPERS.get(run.data.tags.get(tags.PAPER, "")))


def _colours(cells: Sequence[Cell]) -> dict[str, str]:
    """Each embedder has the colour that it has in the figures. Lines that the figures lack take the next free ones."""
    names = {cell.embedder: cell.sender.plain.label for cell in cells if cell.matched}
    mismatched = sorted({cell.embedder for cell in cells if not cell.matched})
    of_figures = embedder_colours(list(names.values()))
    of_all = embedder_colours([*names.values(), *mismatched])
    free = [colour for colour in of_all.values() if colour not in of_figures.values()]
    return {label: of_figures[name] for label, name in names.items()} | dict(zip(mismatched, free, strict=False))


def _list_cells(ledger: Ledger, cells: Sequence[Cell], colours: Mapping[str, str]) -> None:
    """Put the report's cells in the table. A search also finds the others, so their names say what they are."""
    shown = {cell.result.key: cell for cell in cells}
    for key, entry in ledger.entries.items():
        if key in shown:
            _show(ledger, entry.run, cell_name(shown[key]), tags.TABLE)
            ledger.store.set_tags(entry.run, {tags.COLOUR: colours[shown[key].embedder]})
        else:
            _show(ledger, entry.run, tags.storable(f"[replaced] {result_name(entry.result)}"), tags.NO_VIEW)
    for lost in ledger.lost:
        ledger.store.set_tags(lost.run, {tags.VIEW: tags.NO_VIEW})


def _show(ledger: Ledger, run: Run, name: str, view: str) -> None:
    if run.data.tags.get(tags.NAME) != name:
        ledger.store.client.update_run(run.info.run_id, name=name)
    ledger.store.set_tags(run, {tags.NAME: name, tags.VIEW: view})


def _write_report(ledger: Ledger, run: Run, paper: Paper | None) -> None:
    store = ledger.store
    paper_name = paper.name if paper else "none"
    wanted = digest([entry.run.info.run_id for entry in ledger.entries.values()], paper_name)
    if run.data.tags.get(tags.CONTENT) == wanted and store.artifacts.holds(run, REPORT_FILE):
        return
    # Matplotlib takes a while to import, and a report that is up to date does not need it.
    from stegmeter.report.figures import section_images

    def change_map(result: Result) -> bytes:
        return ledger.attachment(result, CHANGE_MAP)

    try:
        report = Report(label_cells(ledger.results()), paper=paper, timings=True)
        page = as_html(report, [section_images(section, change_map) for section in report.sections])
    except TrackingError:
        raise
    except Exception as error:
        # One damaged picture must not fail every later run, nor leave an outdated page in place.
        log.warning("warning: the dashboard's report could not be drawn: %r", error)
        page = html.escape(f"This report could not be drawn: {error!r}")
        wanted = "none"
    store.artifacts.write(run, {REPORT_FILE: page.encode(errors="replace")})
    store.client.set_terminated(run.info.run_id, end_time=run.info.start_time)
    store.set_tags(run, {tags.PAPER: paper_name, tags.CONTENT: wanted})
