"""A report as data: one JSON object, or one CSV row, per cell."""

import csv
import io
import json
from typing import Any

from stegmeter.report.cells import Cell, cover_records
from stegmeter.report.comparison import worst_cases
from stegmeter.report.document import Report

Record = dict[str, Any]

_FORMULA_STARTS = ("=", "+", "-", "@")


def as_json(report: Report) -> str:
    """Return a list of objects. Errors are fractions."""
    return json.dumps(records(report), indent=1) + "\n"


def as_csv(report: Report) -> str:
    """Return the flat records as rows, with nested values as JSON."""
    rows = [{inert(key): inert(value) for key, value in flat(record).items()} for record in records(report)]
    file = io.StringIO()
    writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def records(report: Report) -> list[Record]:
    """Return each cell's fields."""
    worst = {case.cell for case in worst_cases(report.cells)}
    return [
        _measurement(report, cell)
        | _protocol(cell)
        | {"worst_case": cell in worst}
        | _comparisons(report, cell)
        | {"metrics": cell.result.metrics}
        for cell in report.cells
    ]


def flat(record: Record) -> Record:
    """Return a record with its metrics as fields, and its left-out files as a count. No metric hides a field."""
    fields = {key: value for key, value in record.items() if key != "metrics"} | {"left_out": len(record["left_out"])}
    return fields | {f"metrics.{key}" if key in fields else key: value for key, value in record["metrics"].items()}


def _measurement(report: Report, cell: Cell) -> Record:
    result, tested, classifier = cell.result, cell.result.test_covers, cell.result.classifier
    return {
        "embedder": result.embedder.name,
        "detector": result.detector.name,
        "classifier": classifier.name if classifier else None,
        "payload": result.payload,
        "unit": result.unit,
        "covers": result.covers.count,
        "p_e": result.p_e,
        "p_e_low": result.p_e_low,
        "p_e_high": result.p_e_high,
        "best": cell in report.best,
        "too_small": result.too_small,
        "demo": result.demo,
        "older_version": cell.older,
        "coding": result.coding,
        "splits": result.splits,
        "seed": result.seed,
        "covers_label": result.covers.label,
        "covers_digest": result.covers.digest,
        "quality": result.covers.quality,
        "size": result.covers.size,
        "test_covers": tested.count if tested else None,
        "test_covers_label": tested.label if tested else None,
        "test_quality": tested.quality if tested else None,
        "left_out": {name: cause for covers in cover_records(result) for name, cause in covers.left_out.items()},
        "embedder_parameters": result.embedder.parameters,
        "detector_parameters": result.detector.parameters,
        "classifier_parameters": classifier.parameters if classifier else None,
    }


def _protocol(cell: Cell) -> Record:
    result, sizes, extra = cell.result, cell.result.sizes, cell.result.extra_covers
    tested = result.tested_on if result.tested_on else result
    return {
        "study": result.study,
        "embedder_label": cell.sender.label,
        "detector_label": cell.detector,
        "mismatch": not cell.matched,
        "test_embedder": tested.embedder.name,
        "test_embedder_label": cell.test_sender.label,
        "test_embedder_parameters": tested.embedder.parameters,
        "test_payload": tested.payload,
        "test_coding": str(tested.scheme),
        "colour": result.covers.colour,
        "spread": result.spread,
        "copies": result.covers.copies,
        "planned_splits": result.planned_splits,
        "training_size": sizes.training if sizes else None,
        "validation_size": sizes.validation if sizes else None,
        "test_size": sizes.test if sizes else None,
        "extra_covers": extra.count if extra else None,
        "extra_covers_label": extra.label if extra else None,
        # The first release did not record it.
        "seconds": result.seconds if result.seconds else None,
    }


def _comparisons(report: Report, cell: Cell) -> Record:
    record: Record = {}
    if report.subtracted and (contrast := report.differences.get(cell)):
        record |= {
            "difference": contrast.estimate.value,
            "difference_low": contrast.estimate.low,
            "difference_high": contrast.estimate.high,
            "baseline": report.subtracted.label(contrast.base),
            "significant": contrast.significant,
            "p_value": contrast.p_value,
            "p_value_holm": contrast.adjusted,
        }
    if secure := report.secure_payloads.get(cell):
        record |= {"secure_payload": secure.value, "secure_payload_low": secure.low, "secure_payload_high": secure.high}
    if report.paper and (published := report.paper.figure(cell.result)):
        record["paper_p_e"] = round(float(published) / 100, 4)
    return record


def inert(value: Any) -> Any:
    """Keep a spreadsheet from running text as a formula."""
    if isinstance(value, dict):
        return json.dumps(value)
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS) else value
