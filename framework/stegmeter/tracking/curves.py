"""The runs that carry the charts' lines, one for each embedder. They are derived from the cells, and follow them.

MLflow cannot delete a point. So a curve gains points in place, and is replaced when it must lose one.
"""

import math
from collections.abc import Mapping, Sequence

from mlflow.entities import Metric, Run

from stegmeter.core.digests import digest
from stegmeter.tracking import tags
from stegmeter.tracking.charts import Point
from stegmeter.tracking.ledger import Ledger

# A chart pairs the values of two metrics by their steps, which are integers.
_STEPS_PER_UNIT = 10**9
_LAST_STEP = 2**62
# A tooltip prints every digit, down to the round-off.
_DIGITS = 6

_NOTE = (
    "This run draws one embedder's lines on the study's charts. Outside them, MLflow shows only each line's last "
    "point; the table of cells has every number with its payload. Deleting this run deletes all its cells."
)


def draw_curves(ledger: Ledger, points: Mapping[str, Sequence[Point]], colours: Mapping[str, str]) -> None:
    """Make the curves show exactly these points."""
    store = ledger.store
    outdated = {run.info.run_id: run for run in ledger.runs[tags.CURVE]}
    for embedder, wanted in points.items():
        cells = [ledger.entries[point.cell.result.key].run for point in wanted]
        drawn_on = [cell.data.tags.get(tags.DRAWN_ON) for cell in cells]
        curve = _extendable(list(outdated.values()), embedder, wanted, drawn_on)
        if curve is None:
            curve = store.start_run(tags.CURVE, embedder, {tags.KEY: digest(embedder), tags.DESCRIPTION: _NOTE})
        curve_id = curve.info.run_id
        outdated.pop(curve_id, None)
        # The digest comes first and the cells' tags last, so that a curve which was cut short is replaced.
        store.set_tags(curve, {tags.CONTENT: _content(wanted), tags.COLOUR: colours[embedder]})
        if new := [point for point, place in zip(wanted, drawn_on, strict=True) if place != curve_id]:
            store.client.log_batch(curve_id, _metrics(new, curve.info.start_time))
            store.client.set_terminated(curve_id, end_time=curve.info.start_time)
        store.set_tags(curve, {tags.VIEW: tags.CHARTS})
        for cell in cells:
            store.set_tags(cell, {tags.DRAWN_ON: curve_id})
    for curve in outdated.values():
        store.retire(curve)


def _extendable(curves: list[Run], embedder: str, wanted: Sequence[Point], drawn_on: list[str | None]) -> Run | None:
    """Find a curve of this embedder that holds none but wanted points."""
    for curve in curves:
        if curve.data.tags[tags.KEY] == digest(embedder):
            held = [point for point, place in zip(wanted, drawn_on, strict=True) if place == curve.info.run_id]
            if curve.data.tags.get(tags.CONTENT) == _content(held):
                return curve
    return None


def _content(points: Sequence[Point]) -> str:
    return digest(sorted([point.chart.metric, point.cell.result.key, point.cell.result.p_e] for point in points))


def _metrics(points: Sequence[Point], when: int) -> list[Metric]:
    """With one timestamp for all, MLflow orders points by step and drops those that it has already."""
    values: dict[tuple[str, int], float] = {}
    for point in points:
        payload = point.cell.result.payload or 0.0
        step = round(payload * _STEPS_PER_UNIT)
        values[point.chart.metric, step] = round(point.cell.result.p_e, _DIGITS)
        if point.chart.axis:
            values[point.chart.axis, step] = payload
            # A table shows each metric's last value, and the lines may end at different payloads.
            values[point.chart.axis, _LAST_STEP] = math.nan
    return [Metric(key, value, when, step) for (key, step), value in values.items()]
