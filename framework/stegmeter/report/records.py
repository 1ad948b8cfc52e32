"""A report as data: one JSON object, or one CSV row, per cell."""

import csv
import io
import json
from typing import Any

from stegmeter.report.cells import Cell
from stegmeter.report.document import Report
from stegmeter.results.result import OLDER


def as_json(report: Report) -> str:
    """Return a list of objects. Errors are fractions."""
    return json.dumps([_record(report, cell) for cell in report.cells], indent=1) + "\n"


def as_csv(report: Report) -> str:
    """Return the same fields as columns, with the metrics spread out and other nested values as JSON."""
    rows = []
    for cell in report.cells:
        record = _record(report, cell)
        record |= record.pop("metrics") | {"left_out": len(record["left_out"])}
        rows.append({_inert(key): _inert(value) for key, value in record.items()})
    file = io.StringIO()
    writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def _record(report: Report, cell: Cell) -> dict[str, Any]:
    result, tested = cell.result, cell.result.test_covers
    record: dict[str, Any] = {kind: method.name for kind, method in result.methods.items()}
    record |= {
        "payload": result.payload,
        "unit": result.unit,
        "covers": result.covers.count,
        "p_e": result.p_e,
        "p_e_low": result.p_e_low,
        "p_e_high": result.p_e_high,
        "best": cell in report.best,
        "too_small": result.too_small,
        "demo": result.demo,
        "older_version": OLDER in cell.embedder + cell.detector,
        "coding": result.coding,
        "splits": result.splits,
        "seed": result.seed,
        "covers_label": result.covers.label,
        "covers_digest": result.covers.digest,
        "quality": result.covers.quality,
        "size": result.covers.size,
        "test_covers": tested and tested.count,
        "test_covers_label": tested and tested.label,
        "test_quality": tested and tested.quality,
        "left_out": {name: cause for covers in result.cover_sets for name, cause in covers.left_out.items()},
    }
    record |= {f"{kind}_parameters": method.parameters for kind, method in result.methods.items()}
    if cell in report.differences:
        record |= dict(zip(("difference", "difference_low", "difference_high"), report.differences[cell], strict=True))
        record |= {"baseline": report.baseline, "significant": report.significant(cell)}
    if cell in report.secure_payloads:
        keys = "secure_payload", "secure_payload_low", "secure_payload_high"
        record |= dict(zip(keys, report.secure_payloads[cell], strict=True))
    if report.paper and (published := report.paper.figure(result)):
        record["paper_p_e"] = round(float(published) / 100, 4)
    return record | {"metrics": result.metrics}


def _inert(value: Any) -> Any:
    """Keep a spreadsheet from running text as a formula."""
    if isinstance(value, dict):
        return json.dumps(value)
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
