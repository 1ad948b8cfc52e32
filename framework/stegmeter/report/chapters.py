"""A report put into words, for the terminal or for readers of a paper."""

from collections.abc import Callable
from typing import NamedTuple

from stegmeter.errors import SettingError
from stegmeter.report import notes
from stegmeter.report.document import Report, Section
from stegmeter.report.headings import Headings
from stegmeter.report.names import Names, PaperNames, TypedNames
from stegmeter.report.table import Table
from stegmeter.report.tabulation import Tabulator


class Voice(NamedTuple):
    """How a format names the plugins of a section, and what it calls a marked value."""

    names: Callable[[Section], Names]
    mark: str


TERMINAL = Voice(lambda section: TypedNames(section.spec.names), "Starred")
PAPER = Voice(lambda section: PaperNames(section.spec.names, section.cells), "Bold")


class Chapter(NamedTuple):
    """A section in words. Its `caption` is the user's, for the first table."""

    title: str
    caption: str | None
    tables: list[Table]
    terms: list[str]
    caveats: list[str]

    @property
    def titles(self) -> list[str]:
        """What stands above each table."""
        titles = [table.title for table in self.tables]
        return [self.caption, *titles[1:]] if self.caption and titles else titles

    @property
    def notes(self) -> list[str]:
        """All that explains the tables, each sentence once."""
        legends = [sentence for table in self.tables for sentence in table.legend]
        return list(dict.fromkeys([*self.terms, *legends, *self.caveats]))


def chapters(report: Report, voice: Voice) -> list[Chapter]:
    """Return one for each section."""
    found = []
    for section in report.sections:
        headings = Headings(section, voice.names(section))
        tables = Tabulator(report, section, headings, voice.mark).tables()
        caveats = notes.caveats(report, section, headings)
        found.append(Chapter(section.title, report.spec.caption, tables, notes.terms(section), caveats))
    if report.spec.tables and not any(chapter.tables for chapter in found):
        raise SettingError(f"these results and options give none of the spec's tables: {', '.join(report.spec.tables)}")
    return found
