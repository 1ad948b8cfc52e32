"""The figures that the two papers print, to be shown beside ours."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from stegmeter.core.parameters import unknown_choice
from stegmeter.results.result import CoversRecord, Result


@dataclass(frozen=True)
class Paper:
    """One published table, and the covers that it was measured on."""

    name: str
    source: str
    covers: str
    count: int
    size: str | None

    def figure(self, result: Result, metric: str = "P_E") -> str:
        """Return the paper's figure for this cell, in percent and as printed, or nothing."""
        variant = result.detector.parameters.get("order", "")
        changed = (result.detector.changed.keys() - {"order"}) or result.embedder.changed or result.test_covers
        where = (
            result.detector.name + str(variant),
            result.embedder.name,
            result.covers.quality,
            result.payload,
        )
        return "" if changed else _figures().get((self.name, metric, *where), "")

    def caveat(self, covers: CoversRecord) -> str:
        """Say how far our covers are from the paper's."""
        theirs = f"The paper's figures ({self.source}) are for {self.covers}"
        # Duplicates are left out here, and were not there.
        if abs(covers.count - self.count) <= 0.002 * self.count and covers.size == self.size:
            return f"{theirs}. These covers have that number and size; whether they are those images is not checked."
        return f"{theirs}. These covers differ ({covers.count:,}, {covers.size}), so compare rankings, not values."


_CRF = "the CRF paper, ACM Multimedia 2024, review draft"
PAPERS = {
    paper.name: paper
    for paper in (
        Paper("crf_table1", f"{_CRF}, Table 1", "10,000 BOSSBase covers of 512 x 512", 10_000, "512 x 512"),
        Paper("crf_table2", f"{_CRF}, Table 2", "10,000 ALASKAv2 covers of 512 x 512", 10_000, "512 x 512"),
        Paper(
            "ssis_table1",
            "Wu, MATEC Web of Conferences 22, 2015, Table 1; indicative only",
            "2,000 UCID and scanned images in unpaired splits",
            2000,
            None,
        ),
    )
}


def find_paper(name: str | None) -> Paper | None:
    """Return a published table by name."""
    if name and name not in PAPERS:
        raise unknown_choice("paper", name, PAPERS)
    return PAPERS[name] if name else None


@cache
def _figures() -> dict[tuple[object, ...], str]:
    with Path(__file__).with_name("published.csv").open(encoding="utf-8") as file:
        rows = list(csv.reader(file))[1:]
    return {
        (*key, float(payload)): figure
        for *key, payloads, figures in rows
        for payload, figure in zip(payloads.split(), figures.split(), strict=True)
    }
