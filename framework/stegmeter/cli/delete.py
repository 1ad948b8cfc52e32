"""`stegmeter delete`."""

import argparse
import logging
import sys
from collections.abc import Hashable

from tabulate import tabulate

from stegmeter.errors import SettingError, StegmeterError
from stegmeter.report.cells import FILTERS, Cell, filter_cells, label_cells, payload_text
from stegmeter.report.text import printable
from stegmeter.results.result import Result
from stegmeter.tracking import tags
from stegmeter.tracking.study import Study

log = logging.getLogger("stegmeter")


def delete(options: argparse.Namespace) -> None:
    """List the cells that the same filters would report, and delete them once the user agrees."""
    filters = {key: getattr(options, key) for key in FILTERS if getattr(options, key)}
    if not filters and not options.lost:
        raise SettingError("name the results to delete with filters, such as --embedder uerd; --embedder '*' takes all")
    if filters and options.lost:
        raise SettingError("--lost takes no filters, since nothing is known about a lost result")
    study = Study(options.workspace, options.study)
    keys = _show_lost(study) if options.lost else _show_matches(study, filters)
    if not keys:
        raise StegmeterError(f"there are no such results in {study}")
    count = f"{len(keys)} result" if len(keys) == 1 else f"{len(keys)} results"
    if not options.yes and not _agrees(f"Delete {count}?"):
        raise StegmeterError("nothing was deleted; answer y, or add --yes")
    study.delete(keys)
    log.info("Deleted %s. The dashboard can restore deleted runs until `mlflow gc` removes them.", count)


def _show_lost(study: Study) -> set[str]:
    for lost in study.lost:
        print(printable(str(lost)))
    return {lost.run.data.tags[tags.KEY] for lost in study.lost}


def _show_matches(study: Study, filters: dict[str, list[str]]) -> set[str]:
    results = study.results()
    if not results:
        return set()
    cells = filter_cells(label_cells(results), filters)
    rows = [[printable(text) for text in _row(cell)] for cell in cells]
    print(tabulate(rows, ["embedder", "detector", "payload", "P_E in %", "covers"], disable_numparse=True))
    # The results that these have replaced go too, or the report would show them instead.
    places = {_place(cell.result) for cell in cells}
    keys = {result.key for result in results if _place(result) in places}
    if len(keys) > len(cells):
        print(f"and {len(keys) - len(cells)} more that older versions of the plugins gave for the same cells")
    return keys


def _place(result: Result) -> Hashable:
    return result.curve, result.unit, result.payload


def _row(cell: Cell) -> list[str]:
    result = cell.result
    payload = f"{payload_text(result.payload)} {result.unit}"
    return [cell.embedder, cell.detector, payload, f"{100 * result.p_e:.2f}", f"{cell.covers}; {cell.quality}"]


def _agrees(question: str) -> bool:
    sys.stdout.flush()
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not sys.stdin.isatty():
        print(file=sys.stderr)
    return answer.strip().lower() in ("y", "yes")
