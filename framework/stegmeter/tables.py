"""A study's results as a pandas table."""

import os
from collections.abc import Iterable
from typing import Any

import pandas as pd

from stegmeter.errors import StegmeterError
from stegmeter.files.paths import user_path
from stegmeter.report.cells import filter_cells, label_cells, payload_text
from stegmeter.report.document import Report
from stegmeter.report.records import Record, flat, records
from stegmeter.results.result import DEFAULT_STUDY

_ROLES = ("embedder", "detector", "classifier", "test_embedder")


def load_results(
    workspace: str | os.PathLike[str] = "stegmeter-workspace",
    study: str = DEFAULT_STUDY,
    **filters: str | float | Iterable[str | float],
) -> pd.DataFrame:
    """Return one row for each cell, with the columns of ``stegmeter report --format csv``.

    Each parameter has a column too, such as ``embedder.passes``. Errors are fractions.

    Parameters
    ----------
    workspace, study
        As in `stegmeter run`. ``MLFLOW_TRACKING_URI`` takes the workspace's place if it is set.
    **filters
        Those of `stegmeter report`, each with one value or several: ``detector="gfr", payload=[0.2, 0.4]``.

    Raises
    ------
    StegmeterError
        If there are no results, or none for a filter.
    """
    # MLflow takes seconds to import, which `from stegmeter import *` should not cost.
    from stegmeter.tracking.study import Study

    found = Study(user_path(workspace), study)
    results = found.results()
    if not results:
        raise StegmeterError(f"there are no results in {found}; `stegmeter run` makes some")
    cells = filter_cells(label_cells(results), {key: _texts(values) for key, values in filters.items()})
    return pd.DataFrame([flat(record) | _parameters(record) for record in records(Report(cells))])


def _texts(values: str | float | Iterable[str | float]) -> list[str]:
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    # Computed payloads, such as 3 * 0.1, carry round-off.
    return [payload_text(value) if isinstance(value, float) else str(value) for value in several]


def _parameters(record: Record) -> dict[str, Any]:
    by_role = {role: record[f"{role}_parameters"] for role in _ROLES}
    return {f"{role}.{name}": value for role, given in by_role.items() if given for name, value in given.items()}
