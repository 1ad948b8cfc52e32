"""The tags that give MLflow's flat runs their structure, and names that MLflow accepts."""

import re
from collections.abc import Iterable

# What a run is: one of the four kinds below.
KIND = "stegmeter.kind"
# One result; one embedder's lines on the charts; the holder of the study's report; a run that another has replaced.
CELL, CURVE, REPORT, RETIRED = "cell", "curve", "report", "retired"

# Which saved view lists a run. A cell that a newer one has replaced, or whose result is lost, is in neither.
VIEW = "stegmeter.view"
TABLE, CHARTS, NO_VIEW = "table", "charts", "none"

KEY = "stegmeter.key"
FORMAT_TAG = "stegmeter.format"
# Grows with each request, and so orders the cells.
REQUESTED = "stegmeter.requested"
# A digest of what a run holds.
CONTENT = "stegmeter.content"
# The curve on which a cell is drawn.
DRAWN_ON = "stegmeter.curve"
# The name that a run was last given. Users may have changed it since.
NAME = "stegmeter.name"
PAPER = "stegmeter.paper"

# Format 1 nested each cell under its curve.
PARENT = "mlflow.parentRunId"
COLOUR = "mlflow.runColor"
DESCRIPTION = "mlflow.note.content"

_MAX_NAME = 230


def storable(text: str, length: int = _MAX_NAME) -> str:
    """Return text that any database takes: short, valid Unicode and free of NUL."""
    return text.encode(errors="replace").decode().replace("\0", "?")[:length]


def legal_keys(names: Iterable[str]) -> list[str]:
    """Return a different key for each name of a metric or param. One that MLflow accepts stays as it is.

    >>> legal_keys(["P@5", "P_5", "...rest"])
    ['P_5 no. 2', 'P_5', '_..rest']
    """
    names = list(names)
    # MLflow reads keys as paths, so they may not start with dots.
    stems = [re.sub(r"[^\w.\- ]|^\.|^$", "_", name)[:_MAX_NAME] for name in names]
    keys = [""] * len(names)
    taken: set[str] = set()
    for index in sorted(range(len(names)), key=lambda index: stems[index] != names[index]):
        key, number = stems[index], 1
        while key in taken:
            number += 1
            key = f"{stems[index]} no. {number}"
        taken.add(key)
        keys[index] = key
    return keys
