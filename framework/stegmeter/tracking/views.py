"""A study's saved views and description. MLflow does not document their format, so browser tests guard it."""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import Any

from stegmeter.core.digests import digest
from stegmeter.tracking import tags
from stegmeter.tracking.charts import MAX_CHARTS, Chart
from stegmeter.tracking.store import Store

REPORT_FILE = "report.html"

_VIEW_TAG = "mlflow.sharedViewState."
# A digest of the description as it was last written. If it differs, a user has edited it.
_DESCRIBED = "stegmeter.description"
_WORKFLOW = "workflowType=machine_learning"
_MAX_TAG_LENGTH = 20_000
_CHART_HEIGHT = 320
_MARGIN = 0.02

_COLUMN_WIDTHS = {
    "params.`embedder`": 100,
    "params.`detector`": 90,
    "params.`payload`": 80,
    "metrics.`P_E`": 80,
    "metrics.`P_E_low`": 90,
    "metrics.`P_E_high`": 90,
    "attributes.`Dataset`": 200,
}


def view_link(store: Store, view: str) -> str:
    """Return the address of a view, from the server's root."""
    mode = "CHART" if view == tags.CHARTS else "TABLE"
    query = f"compareRunsMode={mode}&{_WORKFLOW}&viewStateShareKey={view}"
    return f"#/experiments/{store.experiment}/runs?{query}"


def save_views(store: Store, charts: Sequence[Chart], report_run: str | None) -> None:
    """Write the views and the description, where they differ from what the experiment has."""
    experiment = store.client.get_experiment(store.experiment)
    wanted = {
        _VIEW_TAG + tags.CHARTS: _envelope("Charts of P_E", _charts_view(charts), experiment.creation_time),
        _VIEW_TAG + tags.TABLE: _envelope("Table of cells", _table_view(), experiment.creation_time),
        "mlflow.experimentKind": "custom_model_development",
    }
    present = experiment.tags.get(tags.DESCRIPTION)
    if not present or digest(present) == experiment.tags.get(_DESCRIBED):
        description = _description(store, charts, report_run)
        wanted |= {_DESCRIBED: digest(description), tags.DESCRIPTION: description}
    for key, value in wanted.items():
        if experiment.tags.get(key) != value:
            store.client.set_experiment_tag(store.experiment, key, value)


def _description(store: Store, charts: Sequence[Chart], report_run: str | None) -> str:
    links = [f"[Charts]({view_link(store, tags.CHARTS)})", f"[Table]({view_link(store, tags.TABLE)})"]
    if report_run:
        page = f"#/experiments/{store.experiment}/runs/{report_run}/artifacts/{REPORT_FILE}"
        links.append(f"[Report]({page}?{_WORKFLOW})")
    text = (
        "P\\_E is a detector's error: **higher is more secure.** It is the mean of its false alarms and its misses, so "
        "0.5 is guessing. The payload is in bits per non-zero AC coefficient (bpnzac), pixel (bpp) or value (bpc). "
        "P\\_E\\_low and P\\_E\\_high bound a 95 % interval; the report says which differences are significant. "
        "Reloading the page drops a view; these links bring it back."
    )
    if len(charts) == MAX_CHARTS:
        text += f" Only the newest {MAX_CHARTS} charts are drawn."
    return f"{' · '.join(links)} · {text}"


def _table_view() -> dict[str, Any]:
    return _view(tags.TABLE)


def _charts_view(charts: Sequence[Chart]) -> dict[str, Any]:
    sections, cards = [], []
    for number, name in enumerate(dict.fromkeys(chart.section for chart in charts)):
        alike = [chart for chart in charts if chart.section == name]
        errors = [cell.result.p_e for chart in alike for cell in chart.cells]
        shared_range = {"yMin": round(min(errors) - _MARGIN, 3), "yMax": round(max(errors) + _MARGIN, 3)}
        section = {"uuid": f"s{number}", "name": tags.storable(name), "display": True, "isReordered": True}
        sections.append(section | {"columns": 1, "cardHeight": _CHART_HEIGHT})
        cards += [_card(chart) | {"metricSectionId": f"s{number}", "range": shared_range} for chart in alike]
    # MLflow adds a chart for every metric that has none.
    axes = sorted({chart.axis for chart in charts if chart.axis})
    cards += [{"type": "LINE", "metricKey": axis, "deleted": True} for axis in axes]
    return _view(tags.CHARTS) | {
        "compareRunSections": sections,
        "compareRunCharts": [card | {"uuid": f"c{number}"} for number, card in enumerate(cards)],
        "isAccordionReordered": True,
        # The list of runs is the legend that counts: a chart's own has two lines, and lies below a small screen.
        "runListHidden": False,
    }


def _card(chart: Chart) -> dict[str, Any]:
    if chart.axis is None:
        return {"type": "BAR", "metricKey": chart.metric}
    return {
        "type": "LINE",
        "metricKey": chart.metric,
        "xAxisKey": "metric",
        "selectedXAxisMetricKey": chart.axis,
        "lineSmoothness": 0,
    }


def _view(view: str) -> dict[str, Any]:
    return {
        "searchFilter": f"tags.`{tags.VIEW}` = '{view}'",
        "orderByKey": "tags.`mlflow.runName`",
        "orderByAsc": True,
        "runsHiddenMode": "SHOW_ALL",
        "selectedColumns": list(_COLUMN_WIDTHS),
        "columnOrder": list(_COLUMN_WIDTHS),
        "columnWidths": _COLUMN_WIDTHS,
    }


def _envelope(name: str, state: dict[str, Any], created: int | None) -> str:
    """A view with a name is listed in the page's menu of views."""

    def wrap(text: str) -> str:
        return json.dumps({"name": name, "createdAt": created or 0, "state": text})

    plain = json.dumps(state, separators=(",", ":"))
    if len(wrap(plain)) <= _MAX_TAG_LENGTH:
        return wrap(plain)
    return wrap("deflate;" + base64.b64encode(zlib.compress(plain.encode())).decode())
