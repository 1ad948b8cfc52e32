"""The name and the place of each embedder, detector and payload of a section, for tables and figures alike."""

from collections.abc import Callable, Hashable, Iterable

from stegmeter.report.cells import Cell, Scale, by_quality, group, payload_rank, payload_text
from stegmeter.report.document import Section
from stegmeter.report.names import Names
from stegmeter.report.table import Heading


class Headings:
    """Rows keep the order that was asked for, and columns ascend, unless the spec lists them."""

    def __init__(self, section: Section, names: Names) -> None:
        self.names = names
        place = section.spec.place
        asked = sorted(section.cells, key=lambda cell: cell.asked)

        def in_order(*keys: str) -> list[Cell]:
            return sorted(asked, key=lambda cell: place(cell, *keys))

        trained = [cell.sender for cell in in_order("embedder")]
        tested = [cell.test_sender for cell in in_order("test_embedder")]
        self._senders = _ranked(trained, names.variant)
        # Unless the spec lists them, the matrix's columns follow its rows, so that the diagonal is one.
        self._test_senders = _ranked(
            tested if "test_embedder" in section.spec.filters else trained + tested, names.variant
        )
        self._attacks = _ranked((cell.attack for cell in in_order("detector", "classifier")), names.attack)

        ascending = sorted(asked, key=lambda c: (place(c, "payload"), payload_rank(c.result.payload)))
        self._payloads = _ranked((cell.result.payload for cell in ascending), payload_text)
        ascending = sorted(asked, key=lambda c: (place(c, "test_payload"), payload_rank(c.test_payload)))
        self._test_payloads = _ranked((cell.test_payload for cell in ascending), payload_text)

        ascending = sorted(asked, key=lambda c: (place(c, "quality", "unit", "spread"), by_quality(c)))
        texts = _scale_texts(ascending)
        self._scales = _ranked(texts, texts.__getitem__)

    def embedder(self, cell: Cell) -> Heading:
        """Return the heading of the training stegos' embedder."""
        return self._senders[cell.sender]

    def test_embedder(self, cell: Cell) -> Heading:
        """Return the heading of the test stegos' embedder."""
        return self._test_senders[cell.test_sender]

    def detector(self, cell: Cell) -> Heading:
        """Return the heading of the detector."""
        return self._attacks[cell.attack]

    def payload(self, cell: Cell) -> Heading:
        """Return the heading of the training stegos' payload."""
        return self._payloads[cell.result.payload]

    def test_payload(self, cell: Cell) -> Heading:
        """Return the heading of the test stegos' payload."""
        return self._test_payloads[cell.test_payload]

    def scale(self, cell: Cell) -> Heading:
        """Return the heading of the quality, the spread and the unit."""
        covers = self.covers(cell)
        return Heading(covers.rank, f"{covers.text}, {cell.result.unit}")

    def covers(self, cell: Cell) -> Heading:
        """Return that heading without the unit."""
        return self._scales[cell.scale]


def at_payload(cell: Cell) -> str:
    """Return a cell's payload as the end of a title."""
    result = cell.result
    return "at an unknown payload" if result.payload is None else f"at {payload_text(result.payload)} {result.unit}"


def _ranked[Key: Hashable](keys: Iterable[Key], text: Callable[[Key], str]) -> dict[Key, Heading]:
    return {key: Heading(rank, text(key)) for rank, key in enumerate(dict.fromkeys(keys))}


def _scale_texts(cells: list[Cell]) -> dict[Scale, str]:
    texts = {cell.scale: cell.quality for cell in cells}
    # Covers that were prepared differently may still be described alike.
    for alike in group(texts, lambda scale: (texts[scale], scale.unit)).values():
        if len(alike) > 1:
            texts.update({scale: f"{texts[scale]} #{scale.trial[:6]}" for scale in alike})
    return texts
