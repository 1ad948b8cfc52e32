"""The figures that the two papers print, to be shown beside ours."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from stegmeter.core.parameters import unknown_choice
from stegmeter.results.result import CoversRecord, Result

# Duplicates are left out here, and were not there, so a count may fall short by this share.
_DUPLICATES = 0.002


class _Place(NamedTuple):
    paper: str
    metric: str
    detector: str
    embedder: str
    quality: str
    payload: float | None


@dataclass(frozen=True)
class Paper:
    """One published table, and the covers that it was measured on."""

    name: str
    source: str
    covers: str
    count: int
    size: str | None
    unit: str = "bpnzac"
    gives_rates: bool = False

    def figure(self, result: Result, metric: str = "P_E") -> str:
        """Return the paper's figure for this cell, in percent and as printed, or nothing."""
        if not self._has_setting(result):
            return ""
        detector = f"{result.detector.name}{result.detector.parameters.get('order', '')}"
        place = _Place(self.name, metric, detector, result.embedder.name, result.covers.quality, result.payload)
        return _figures().get(place, "")

    def caveat(self, covers: CoversRecord) -> str:
        """Say how far our covers are from the paper's."""
        theirs = f"The paper's figures ({self.source}) are for {self.covers}"
        if abs(covers.count - self.count) <= _DUPLICATES * self.count and covers.size == self.size:
            return f"{theirs}. These covers have that number and size; whether they are those images is not checked."
        return f"{theirs}. These covers differ ({covers.count:,}, {covers.size}), so compare rankings, not values."

    def _has_setting(self, result: Result) -> bool:
        # Both orders of the Markov detector are published.
        at_defaults = not result.embedder.changed and result.detector.changed.keys() <= {"order"}
        matched = result.test_covers is None and result.tested_on is None
        return at_defaults and matched and result.unit == self.unit and not result.covers.colour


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
            unit="bpp",
            gives_rates=True,
        ),
    )
}


def find_paper(name: str | None) -> Paper | None:
    """Return a published table by name."""
    if name and name not in PAPERS:
        raise unknown_choice("paper", name, PAPERS)
    return PAPERS[name] if name else None


@cache
def _figures() -> dict[_Place, str]:
    figures = {}
    with Path(__file__).with_name("published.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            payloads, percents = row.pop("payloads").split(), row.pop("percent").split()
            for payload, percent in zip(payloads, percents, strict=True):
                figures[_Place(**row, payload=float(payload))] = percent
    return figures
