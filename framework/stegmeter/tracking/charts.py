"""Which charts a study has, and which points each embedder has on them. Nothing here touches MLflow."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from stegmeter.report.cells import Cell, group
from stegmeter.tracking.tags import legal_keys

# MLflow keeps a view in one tag, which has room for about twice as many.
MAX_CHARTS = 300


@dataclass(frozen=True)
class Chart:
    """One detector on one cover set.

    Attributes
    ----------
    section : str
        The covers and splits, in full.
    metric, axis : str
        The keys of the metrics on its two axes. MLflow shows the first as its title. Premade stegos of unknown
        payload have no `axis`, and are drawn as bars.
    """

    section: str
    metric: str
    axis: str | None
    cells: list[Cell]


@dataclass(frozen=True)
class Point:
    """A cell on its chart."""

    chart: Chart
    cell: Cell


# What tells two charts apart. A title has only those facts that it needs, so that it is not cut off.
_FACTS: tuple[Callable[[Cell], str], ...] = (
    lambda cell: "on " + " to ".join(covers.label for covers in cell.result.cover_sets),
    lambda cell: " to ".join(f"q{covers.quality}" for covers in cell.result.cover_sets if covers.quality.isdigit()),
    lambda cell: f"with {cell.result.classifier.label}" if cell.result.classifier else "",
    lambda cell: f"{cell.result.spread} spread" if cell.result.spread else "",
    lambda cell: f"of {cell.result.covers.count} covers",
    lambda cell: f"in {cell.result.planned_splits or cell.result.splits} splits",
    lambda cell: f"seed {cell.result.seed}",
    lambda cell: "at unknown payload" if cell.result.payload is None else "",
    lambda cell: f"by {cell.result.unit}",
    lambda cell: "in an older version" if cell.attack.older else "",
)


def plan_charts(cells: Sequence[Cell], order: Sequence[str]) -> list[Chart]:
    """Return the charts, starting with the covers that were asked for last. `order` has the keys, oldest first."""
    # Sorted by what never changes, so that a chart keeps its metric as the study grows.
    groups = list(group(sorted(cells, key=lambda cell: cell.result.finished), _chart_of).values())
    metrics = legal_keys(_titles([alike[0] for alike in groups]))
    charts = [
        Chart(_section(alike[0]), metric, _axis(alike[0]), alike) for metric, alike in zip(metrics, groups, strict=True)
    ]
    place = {key: index for index, key in enumerate(order)}
    newest = {
        section: max(place[cell.result.key] for cell in alike) for section, alike in group(cells, _section).items()
    }
    charts.sort(key=lambda chart: (-newest[chart.section], min(place[cell.result.key] for cell in chart.cells)))
    return charts[:MAX_CHARTS]


def points_by_embedder(charts: Sequence[Chart]) -> dict[str, list[Point]]:
    """Return each embedder's points on all charts. A chart's legend lists every run, so one run holds them all."""
    points = defaultdict(list)
    for chart in charts:
        for cell in chart.cells:
            points[cell.embedder].append(Point(chart, cell))
    return dict(points)


def _chart_of(cell: Cell) -> Hashable:
    result = cell.result
    # Labels may leave out what is the same throughout a report's section, but unlike curves never share a line.
    return _section(cell), cell.detector, _axis(cell), result.trial


def _section(cell: Cell) -> str:
    return f"{cell.covers}; {cell.quality}"


def _axis(cell: Cell) -> str | None:
    return None if cell.result.payload is None else f"payload in {cell.result.unit}"


def _titles(samples: Sequence[Cell]) -> list[str]:
    titles = [f"P_E under {cell.result.detector.label}" for cell in samples]
    for fact in _FACTS:
        longer = [f"{title} {fact(cell)}" for title, cell in zip(titles, samples, strict=True)]
        if len(set(longer)) > len(set(titles)):
            titles = longer
    # A key may hold none of the signs in a label such as gfr(orientations=16).
    plain = str.maketrans({"+": " and "} | dict.fromkeys("()[]=,'", " "))
    return [" ".join(title.translate(plain).split()) for title in titles]
