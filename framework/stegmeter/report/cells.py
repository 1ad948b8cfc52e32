"""Which results a report shows, and under which labels."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from stegmeter.core.coding import Coding
from stegmeter.core.parameters import unknown_choice
from stegmeter.errors import SettingError
from stegmeter.extensions.methods import MethodRecord
from stegmeter.report.variants import Attack, Siblings, Variant, wrapped
from stegmeter.results.result import CoversRecord, Result


class Scale(NamedTuple):
    """What cells must share for their payloads, and their errors, to be comparable."""

    trial: str
    unit: str
    spread: str | None


class Setting(NamedTuple):
    """What the cells of a section share. `sizes` says how each split divides the covers, if that was chosen."""

    covers: str
    splits: int
    sizes: str
    seed: int

    def __str__(self) -> str:
        splits = "1 split" if self.splits == 1 else f"{self.splits} splits"
        return f"{self.covers}; {splits}{self.sizes}, seed {self.seed}"


@dataclass(frozen=True, eq=False)
class Cell:
    """A result with labels that tell it from every unlike one.

    Attributes
    ----------
    sender, test_sender : Variant
        The embedders of the training stegos and of the test stegos.
    setting : Setting
        What its section shares, with the planned number of splits.
    asked : int
        Its place in the order in which the results were asked for.
    """

    result: Result
    sender: Variant
    test_sender: Variant
    attack: Attack
    setting: Setting
    asked: int

    @property
    def covers(self) -> str:
        """Its setting in words."""
        return str(self.setting)

    @property
    def embedder(self) -> str:
        """The label of its curve's stegos."""
        if self.matched:
            return self.sender.label
        at = "" if self.test_payload == self.result.payload else f" at {payload_text(self.test_payload)}"
        return f"{self.sender.label}, tested on {self.test_sender.label}{at}"

    @property
    def detector(self) -> str:
        """The attack's label."""
        return self.attack.label

    @property
    def matched(self) -> bool:
        """Whether the detector was tested on what it was trained for."""
        return self.result.tested_on is None

    @property
    def test_payload(self) -> float | None:
        """The payload of the test stegos."""
        return self.result.tested_on.payload if self.result.tested_on else self.result.payload

    @property
    def older(self) -> bool:
        """Whether one of its plugins has changed since."""
        return self.sender.older or self.test_sender.older or self.attack.older

    @cached_property
    def scale(self) -> Scale:
        """Its group of columns."""
        return Scale(self.result.trial, self.result.unit, self.result.spread)

    @cached_property
    def quality(self) -> str:
        """The quality of its covers in a few words, and the spread if they are in colour."""
        quality = " to ".join(dict.fromkeys(map(_quality, self.result.cover_sets)))
        return f"{quality}, {self.result.spread} spread" if self.result.spread else quality


def payload_text(payload: float | None) -> str:
    """Return a payload as users type it."""
    return "unknown" if payload is None else f"{payload:.12g}"


def _spellings(payload: float | None) -> list[str]:
    if payload is None:
        return [payload_text(payload)]
    with_zeros = [f"{payload:.{digits}f}" for digits in range(1, 5)]
    return [payload_text(payload), f"{payload:g}", *(text for text in with_zeros if float(text) == payload)]


def _names(variant: Variant | None) -> list[str]:
    return [variant.name, *variant.aliases] if variant else ["none"]


# The values that a cell answers to. The first is the one that an error offers.
FILTERS: dict[str, Callable[[Cell], list[str]]] = {
    "embedder": lambda cell: _names(cell.sender),
    "detector": lambda cell: [cell.attack.detector.name, cell.result.detector.label, *cell.attack.aliases],
    "classifier": lambda cell: _names(cell.attack.classifier),
    "payload": lambda cell: _spellings(cell.result.payload),
    "covers": lambda cell: [cell.result.covers.label],
    "quality": lambda cell: [cell.result.covers.quality, cell.result.covers.quality.partition(" ")[0]],
    "coding": lambda cell: [cell.result.scheme.kind, cell.result.coding],
    "seed": lambda cell: [str(cell.result.seed)],
    "splits": lambda cell: [str(cell.result.splits), str(_table_splits(cell.result))],
    "test_embedder": lambda cell: _names(cell.test_sender),
    "test_payload": lambda cell: _spellings(cell.test_payload),
    "unit": lambda cell: [cell.result.unit],
    "spread": lambda cell: [cell.result.spread] if cell.result.spread else ["none"],
}


def matches(cell: Cell, key: str, pattern: str) -> bool:
    """Whether a cell answers to one value of a filter, which may hold * and ?."""
    return any(value == pattern or fnmatchcase(value, pattern) for value in FILTERS[key](cell))


def filter_cells(cells: list[Cell], filters: Mapping[str, Sequence[str]]) -> list[Cell]:
    """Keep the cells that match one value of every filter."""
    kept = cells
    for key, patterns in filters.items():
        if key not in FILTERS:
            raise unknown_choice("filter", key, FILTERS)
        matching: set[Cell] = set()
        for pattern in patterns:
            found = {cell for cell in cells if matches(cell, key, pattern)}
            if not found:
                raise unknown_choice(key, pattern, {FILTERS[key](cell)[0] for cell in cells})
            matching |= found
        kept = [cell for cell in kept if cell in matching]
    if filters and not kept:
        raise SettingError("no result matches all the filters together")
    return kept


def group[Item, Key: Hashable](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Group items, keeping their order."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def curves(cells: Iterable[Cell]) -> list[list[Cell]]:
    """Group the matched cells of known payload that differ in it alone, from the lowest payload up."""
    points = [cell for cell in cells if cell.matched and cell.result.payload is not None]
    return list(group(sorted(points, key=by_payload), lambda cell: (cell.scale, cell.attack, cell.sender)).values())


def by_payload(cell: Cell) -> float:
    """Sort cells by payload, with the unknown one first."""
    return payload_rank(cell.result.payload)


def payload_rank(payload: float | None) -> float:
    """Sort payloads, with the unknown one first."""
    return -1 if payload is None else payload


def by_quality(cell: Cell) -> tuple[int, str]:
    """Sort cells by quality. The length comes first, so that 100 follows 95."""
    return len(cell.quality), cell.quality


def label_cells(results: Sequence[Result]) -> list[Cell]:
    """Keep the newest of each cell, given results from oldest to newest, and sort them by their labels."""
    newest = {(result.curve, result.unit, result.payload): place for place, result in enumerate(results)}
    kept = {place: results[place] for place in newest.values()}
    versions, names = _Versions(results), _cover_names(kept.values())
    cells = []
    for setting, places in group(kept, lambda place: _setting(kept[place], names)).items():
        siblings = Siblings(method for place in places for method in kept[place].methods.values())
        cells += [_cell(kept[place], setting, place, siblings, versions) for place in places]
    return sorted(cells, key=lambda c: (c.covers, by_quality(c), c.detector, c.embedder, by_payload(c)))


class _Versions:
    """The newest code of each plugin, and the newest of the files that it read."""

    def __init__(self, results: Sequence[Result]) -> None:
        self._codes: dict[Hashable, str] = {}
        self._inputs: dict[Hashable, str] = {}
        for result in results:
            for role, method in result.methods.items():
                self._codes[self._plugin(role, method)] = method.code
                self._inputs[result.trial, method.label] = method.inputs

    def is_older(self, result: Result, role: str) -> bool:
        method = result.methods[role]
        code, inputs = self._codes[self._plugin(role, method)], self._inputs[result.trial, method.label]
        return method.code != code or method.inputs != inputs

    @staticmethod
    def _plugin(role: str, method: MethodRecord) -> Hashable:
        # A wrapper's code includes its base's, so another base is no newer version.
        return "embedder" if role == "test_embedder" else role, method.name, *wrapped(method).values()


def _cell(result: Result, setting: Setting, asked: int, siblings: Siblings, versions: _Versions) -> Cell:
    def variant(role: str, scheme: Coding | None = None) -> Variant:
        coding = scheme if scheme and scheme.kind == "stc" else None
        return replace(siblings.variant(result.methods[role]), coding=coding, older=versions.is_older(result, role))

    sender = variant("embedder", result.scheme)
    test_sender = variant("test_embedder", result.tested_on.scheme) if result.tested_on else sender
    attack = Attack(variant("detector"), variant("classifier") if result.classifier else None)
    return Cell(result, sender, test_sender, attack, setting, asked)


def cover_records(result: Result) -> list[CoversRecord]:
    """Return all of a result's cover sets, with those that only trained."""
    return [*result.cover_sets, result.extra_covers] if result.extra_covers else result.cover_sets


def _cover_names(results: Iterable[Result]) -> dict[str, str]:
    """Different sets that would be described alike get part of their digest."""
    sets = {covers.files: covers for result in results for covers in cover_records(result)}
    names = {}
    for alike in group(sets.values(), lambda covers: (covers.label, covers.count)).values():
        for covers in alike:
            names[covers.files] = f"{covers.label} #{covers.files[:6]}" if len(alike) > 1 else covers.label
    return names


def _setting(result: Result, names: Mapping[str, str]) -> Setting:
    covers = _describe(result.covers, names)
    if result.extra_covers:
        covers += f", trained also on {_describe(result.extra_covers, names)}"
    if result.test_covers:
        covers += f", tested on {_describe(result.test_covers, names)}"
    division = ""
    if sizes := result.sizes:
        validation = f", {sizes.validation:,} validation" if sizes.validation else ""
        division = f" of {sizes.training:,} training{validation} and {sizes.test:,} test covers"
    return Setting(covers, _table_splits(result), division, result.seed)


def section_title(cells: Sequence[Cell]) -> str:
    """Return the setting that cells share, with the splits that were run. Networks alone run fewer than planned."""
    most = max(cell.result.splits for cell in cells)
    return str(cells[0].setting._replace(splits=most))


def _table_splits(result: Result) -> int:
    return result.splits if result.planned_splits is None else result.planned_splits


def _describe(covers: CoversRecord, names: Mapping[str, str]) -> str:
    kind = "colour covers" if covers.colour else "covers"
    facts = [f"{covers.count:,} {kind}", covers.size, covers.preparation]
    return f"{names[covers.files]} ({', '.join(filter(None, facts))})"


def _quality(covers: CoversRecord) -> str:
    if len(covers.qualities) > 1:
        return "mixed qualities"
    return covers.quality if covers.quality == "lossless" else f"quality {covers.quality}"
