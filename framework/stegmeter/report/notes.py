"""What a reader must know about a section: its terms, and its caveats."""

from collections.abc import Iterable, Iterator

from stegmeter.report.cells import Cell, cover_records, group, payload_text
from stegmeter.report.document import Report, Section
from stegmeter.report.headings import Headings

_P_E = "P_E is the mean of the false-alarm and missed-detection rates. Higher is more secure, and 50 % is guessing."
_UNITS = {
    "bpnzac": "bits per non-zero AC coefficient (bpnzac)",
    "bpp": "bits per pixel (bpp)",
    "bpc": "bits per pixel value or DCT coefficient (bpc)",
    "bits": "bits per image",
}
_COLOUR_UNITS = _UNITS | {
    "bpnzac": "bits per non-zero AC coefficient of all three planes (bpnzac)",
    "bpp": "bits per pixel, for all three planes together (bpp)",
    "bpc": "bits per value of all three planes (bpc)",
}
_SPREADS = {
    "joint": "A joint spread lets the embedder divide the message among the planes.",
    "equal": "An equal spread gives each plane a third of the message.",
    "luminance": "A luminance spread puts the whole message in the luminance.",
}
_CODINGS = {
    "simulated": "Simulated at the rate-distortion bound, with no real message",
    "direct": "Simulated by the embedder's own rule, with no real message",
    "stc": "Real random messages, by syndrome-trellis coding",
    "premade": "Stego files made elsewhere, whose payload was not measured",
}
_COUNTS = {
    "unchanged_stegos": "Some stegos equal their cover",
    "unseen_stegos": "Some changed stegos have their cover's features, so the detector is blind to them",
}
_MOST_COUNTS = 6


def terms(section: Section) -> list[str]:
    """Return what P_E and the payload mean here."""
    results = [cell.result for cell in section.cells]
    meanings = _COLOUR_UNITS if results[0].covers.colour else _UNITS
    units = _distinct(meanings[result.unit] for result in results)
    payload = f"The payload is the message's length in {' or '.join(units)}."
    spreads = {result.spread for result in results}
    return [_P_E, payload, *(text for spread, text in _SPREADS.items() if spread in spreads)]


def caveats(report: Report, section: Section, headings: Headings) -> list[str]:
    """Return how the figures came about, and what limits them."""
    cells = sorted(section.cells, key=lambda cell: (headings.detector(cell), headings.embedder(cell)))
    notes = [*_methods(cells, headings), *_counts(cells, headings)]
    for cell in cells:
        notes += _limits(cell)
        if report.paper:
            notes.append(report.paper.caveat(cell.result.covers))
    return _distinct(notes)


def _methods(cells: list[Cell], headings: Headings) -> Iterator[str]:
    names = headings.names
    kinds = {cell.sender: cell.result.scheme.kind for cell in cells}
    kinds |= {cell.test_sender: cell.result.tested_on.scheme.kind for cell in cells if cell.result.tested_on}
    for kind, senders in group(kinds, kinds.__getitem__).items():
        yield f"{_CODINGS[kind]}: {', '.join(map(names.variant, senders))}."

    by_classifier = group(cells, lambda cell: names.unnamed_classifier(cell.attack))
    for classifier, alike in by_classifier.items():
        if classifier:
            whose = f" of {_detectors(alike, headings)}" if len(by_classifier) > 1 else ""
            yield f"Classifier{whose}: {names.variant(classifier)}."

    fewer = [cell for cell in cells if cell.result.planned_splits not in (None, cell.result.splits)]
    for splits, alike in group(fewer, lambda cell: cell.result.splits).items():
        first = "split" if splits == 1 else f"{splits} splits"
        detectors = _detectors(alike, headings)
        yield f"Trained and tested on the first {first} only, and still paired cover by cover: {detectors}."
    if networks := [cell for cell in cells if cell.result.classifier is None]:
        detectors = _detectors(networks, headings)
        yield f"These intervals leave out the luck of training, so confirm a close call with other seeds: {detectors}."


def _counts(cells: list[Cell], headings: Headings) -> Iterator[str]:
    for metric, meaning in _COUNTS.items():
        counts = []
        for cell in cells:
            count = int(cell.result.metrics.get(metric, 0))
            if count and cell.result.payload != 0 and cell.test_payload != 0:
                counts.append(f"{count:,} of {_stegos(cell, metric, headings)}")
        if counts := _distinct(counts):
            more = f"; and {len(counts) - _MOST_COUNTS} more cases" if len(counts) > _MOST_COUNTS else ""
            yield f"{meaning}: {'; '.join(counts[:_MOST_COUNTS])}{more}."


def _stegos(cell: Cell, metric: str, headings: Headings) -> str:
    stegos = f"{headings.embedder(cell).text} at {payload_text(cell.result.payload)}"
    if not cell.matched:
        stegos += f" and {headings.test_embedder(cell).text} at {payload_text(cell.test_payload)}"
    return f"{stegos} under {headings.detector(cell).text}" if metric == "unseen_stegos" else stegos


def _limits(cell: Cell) -> Iterator[str]:
    result = cell.result
    if result.demo:
        yield "Demo covers overlap, so these intervals are too narrow, and nothing here is significant."
    if result.too_small:
        yield "The sample is too small, and the interval too wide, to conclude anything."
    for covers in cover_records(result):
        if covers.left_out:
            yield f"{len(covers.left_out):,} left out of {covers.label}; the JSON report names them."
        if covers.copies:
            yield f"Copies of another cover in {covers.label}, which count as one trial with it: {covers.copies:,}."
        if len(covers.qualities) > 1:
            mix = ", ".join(f"{count:,} at {quality}" for quality, count in covers.qualities.items())
            yield f"The mixed qualities of {covers.label}: {mix}."
    if cell.older:
        yield "An older version is a plugin whose code or files have changed since; run those cells again."


def _detectors(cells: list[Cell], headings: Headings) -> str:
    return ", ".join(_distinct(headings.detector(cell).text for cell in cells))


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))
