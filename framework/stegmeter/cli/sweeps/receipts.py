"""What jobs tell the process that started the sweep. A sweeper takes their return values, so this goes by files."""

import json
import logging
from dataclasses import dataclass, field
from pathlib import Path

from stegmeter.files.atomic import replacing
from stegmeter.pipeline.cell import Cell
from stegmeter.results.outbox import Request
from stegmeter.results.result import Result

log = logging.getLogger("stegmeter")


@dataclass
class Receipt:
    """The cells that a job was asked for, the results that it computed, and a line for each failure."""

    number: int
    sweep_folder: str
    requests: list[Request] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def fail(self, cell: str, error: Exception) -> None:
        """Note a failure. The job's log gets it now, and the screen at the end of the sweep."""
        self.failures.append(f"{cell}: {error}")
        log.debug("failed: %s: %s", cell, error)


@dataclass(frozen=True)
class Receipts:
    """A folder with one file for each job that ended."""

    folder: Path

    def put(self, receipt: Receipt) -> None:
        """Keep a job's receipt."""
        fields = vars(receipt) | {
            "requests": [vars(request) for request in receipt.requests],
            "results": [result.to_json().decode() for result in receipt.results],
        }
        with replacing(self.folder / f"{receipt.number}.json") as partial:
            partial.write_text(json.dumps(fields), encoding="utf-8")

    def read(self) -> dict[int, Receipt]:
        """Return them all, by the jobs' numbers."""
        receipts = {}
        for path in self.folder.glob("*.json"):
            fields = json.loads(path.read_bytes())
            fields["requests"] = [Request(**request) for request in fields["requests"]]
            fields["results"] = [Result.from_json(result.encode()) for result in fields["results"]]
            receipts[fields["number"]] = Receipt(**fields)
        return receipts


def request_for(cell: Cell) -> Request:
    """Return a cell's key, and the labels that its result should be shown under."""
    design = cell.design
    return Request(
        key=cell.key,
        covers_label=design.covers.label,
        test_covers_label=design.tested.label if design.has_test_set else None,
        extra_covers_label=design.extra.label if design.extra else None,
    )
