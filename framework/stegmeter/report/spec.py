"""The file that lays out a table for a paper: ``report --spec table.yaml``."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
import yaml
from pydantic import BeforeValidator, Field, field_validator

from stegmeter.core.parameters import explain, unknown_choice
from stegmeter.errors import SettingError
from stegmeter.report.cells import FILTERS, Cell, filter_cells, group, matches
from stegmeter.report.names import PaperNames
from stegmeter.report.variants import wrapped

# IEEEtran's \columnwidth and \textwidth, in points.
COLUMN_WIDTH, PAGE_WIDTH = 252.0, 516.0
_NAMED_WIDTHS = {"column": COLUMN_WIDTH, "page": PAGE_WIDTH}
_NARROWEST, _WIDEST = 120, 1000

PAYLOAD = "payload"

TableKind = Literal["errors", "matrix", "rates", "differences", "secure_payload", "timings"]


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


_Values = Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1)]


class Spec(pydantic.BaseModel, frozen=True):
    """How to show a report. docs/reports.md describes the keys; in the file, each filter is a key of its own."""

    filters: dict[str, _Values] = {}
    names: dict[str, Annotated[str, Field(min_length=1)]] = {}
    columns: Literal["payload", "detector"] = "payload"
    tables: Annotated[list[TableKind], BeforeValidator(_as_list), Field(min_length=1)] | None = None
    intervals: bool = True
    worst_case: bool = True
    notes: bool = True
    caption: str | None = None
    label: str | None = None
    width: float | None = None
    x: str = PAYLOAD
    baseline: str | None = None
    own_base: bool = False
    secure_payload: float | None = None
    paper: str | None = None
    timings: bool = False

    @field_validator("width", mode="before")
    @classmethod
    def _in_points(cls, width: Any) -> float:
        text = str(_NAMED_WIDTHS.get(str(width).lower(), width)).removesuffix("pt").strip()
        if not re.fullmatch(r"\d+(\.\d*)?", text) or not _NARROWEST <= float(text) <= _WIDEST:
            raise ValueError(f"give column, page, or {_NARROWEST} to {_WIDEST} points")
        return float(text)

    @field_validator("secure_payload")
    @classmethod
    def _below_guessing(cls, p_e: float) -> float:
        if not 0 < p_e < 0.5:
            raise ValueError("it takes P_E as a fraction between 0 and 0.5")
        return p_e

    @field_validator("label")
    @classmethod
    def _safe_in_latex(cls, label: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9:._/+-]+", label):
            raise ValueError("a label takes letters, digits and :._/+-")
        return label

    def overridden(self, options: Mapping[str, Any]) -> Spec:
        """Return it with these options, checked, in place of its own."""
        try:
            spec = Spec(**self.model_dump(exclude_unset=True) | dict(options))
        except pydantic.ValidationError as error:
            raise SettingError(str(explain(error)).removeprefix("filters.")) from None
        if spec.baseline and spec.own_base:
            raise SettingError("a baseline and each variant's own base exclude each other; choose one")
        return spec

    def choose(self, cells: list[Cell]) -> list[Cell]:
        """Return the cells that it asks for, having checked its names against all of them."""
        known = {name for cell in cells for name in _nameable(cell)}
        for name in self.names:
            if name not in known:
                raise unknown_choice("plugin under names:", name, {name for name in known if "()" not in name})
        chosen = filter_cells(cells, self.filters)
        for section in group(chosen, lambda cell: cell.covers).values():
            self._require_distinct_names(section)
        return chosen

    def require_axis(self, cells: Sequence[Cell]) -> None:
        """Refuse an x axis that none of the drawn cells has."""
        methods = [pair for cell in cells if cell.matched for pair in cell.result.methods.items()]
        axes = {PAYLOAD, *(f"{role}.{name}" for role, method in methods for name in method.parameters)}
        if self.x not in axes:
            raise unknown_choice("x axis", self.x, axes)

    def place(self, cell: Cell, *keys: str) -> list[int]:
        """Return where a cell stands in the lists of these filters."""
        return [_place(cell, key, self.filters[key]) for key in keys if key in self.filters]

    def _require_distinct_names(self, cells: Sequence[Cell]) -> None:
        names = PaperNames(self.names, cells)
        senders = {sender.label: names.variant(sender) for c in cells for sender in (c.sender, c.test_sender)}
        attacks = {cell.detector: names.attack(cell.attack) for cell in cells}
        for shown in senders, attacks:
            for name, labels in group(shown, shown.__getitem__).items():
                if self.names and len(labels) > 1:
                    raise SettingError(f"{labels[0]} and {labels[1]} would both be named {name!r}; rename one")


def read_spec(path: Path) -> Spec:
    """Read and check a spec file."""
    try:
        return _from_file(yaml.load(path.read_bytes(), _TextLoader))
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = "indent with spaces, and quote text that holds : * or %"
        raise SettingError(f"{path}{line}: not valid YAML: {error.problem}; {advice}") from None
    except yaml.YAMLError:
        raise SettingError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from None


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as it was typed, so that a name such as NO or 1.10 stays one."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        for first, *repeats in group((key for key, _ in node.value), lambda key: key.value).values():
            if repeats:
                raise SettingError(f"{first.value} is given again on line {repeats[0].start_mark.line + 1}")
        return mapping


def _from_file(content: Any) -> Spec:
    if content is None:
        return Spec()
    if not isinstance(content, dict):
        raise SettingError("a spec is made of lines such as `caption: Errors on BOSSBase`")
    options = Spec.model_fields.keys() - {"filters"}
    for key, value in content.items():
        if key not in options and key not in FILTERS:
            raise unknown_choice("key", key, [*options, *FILTERS])
        if value == "":
            raise SettingError(f"{key} has no value")
    filters = {key: value for key, value in content.items() if key in FILTERS}
    return Spec().overridden({"filters": filters} | {key: value for key, value in content.items() if key in options})


def _place(cell: Cell, key: str, patterns: list[str]) -> int:
    """A cell's own label outranks its plugin's name or a wildcard, which other cells match too."""
    _, *labels = FILTERS[key](cell)
    exact = (index for index, pattern in enumerate(patterns) if pattern in labels)
    wider = (index for index, pattern in enumerate(patterns) if matches(cell, key, pattern))
    return next(chain(exact, wider), len(patterns))


def _nameable(cell: Cell) -> list[str]:
    variants = filter(None, [cell.sender, cell.test_sender, cell.attack.detector, cell.attack.classifier])
    labels = [label for variant in variants for label in (variant.name, *variant.name.split("+"), *variant.aliases)]
    return [*labels, cell.detector, *wrapped(cell.result.embedder).values()]
