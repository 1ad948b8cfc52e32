"""A report as one HTML page that asks nothing of the network."""

import base64
from pathlib import Path

import jinja2

from stegmeter.report.chapters import PAPER, chapters
from stegmeter.report.document import Report


def as_html(report: Report, images: list[dict[str, bytes]]) -> str:
    """Return the page, given each section's figures."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    template = environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    sections = zip(chapters(report, PAPER), images, strict=True)
    return template.render(sections=sections, spec=report.spec, citations=report.citations)
