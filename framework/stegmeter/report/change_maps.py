"""Where each embedder changes one cover."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import PIL.Image
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from stegmeter.core.arrays import Array
from stegmeter.report import canvas
from stegmeter.report.canvas import Drawing
from stegmeter.report.cells import Cell, group
from stegmeter.report.charts import at_common_payload
from stegmeter.report.headings import Headings, at_payload
from stegmeter.results.result import Result

# Returns a result's picture: its first cover, and beside it the map.
ChangeMaps = Callable[[Result], bytes]

_WHITE = 255
_PANEL_WIDTH, _BAR_HEIGHT, _BAR_ROOM = 84, 6, 30
_MOST_MAPS = 17


@dataclass(frozen=True)
class _Scale:
    """What a map's brightness means: the square root of a quantity's share of `full`."""

    meaning: str
    colours: str
    full: float
    ticks: tuple[float, ...]


_PROBABILITY = _Scale("probability of a change", "inferno", 2 / 3, (0, 0.01, 0.05, 0.2, 0.4, 0.6))
_RELATIVE = _Scale("change, as a share of the largest", "gray", 1, (0, 0.05, 0.25, 0.5, 1))


class _Map(NamedTuple):
    name: str
    cover: Array
    changes: Array
    scale: _Scale


def change_maps(cells: Sequence[Cell], headings: Headings, width: float, read: ChangeMaps) -> Iterator[Drawing]:
    """Yield a figure for each quality, at one payload."""
    for _, alike in sorted(group(cells, headings.scale).items()):
        shown = at_common_payload(alike, among=alike)
        embedders = sorted(group(shown, headings.embedder).items())
        maps = [found for name, own in embedders[:_MOST_MAPS] if (found := _read(name.text, own, read))]
        if maps:
            covers = headings.covers(shown[0]).text
            where = "one cover's first plane" if shown[0].result.covers.colour else "one cover"
            title = f"Changes to {where}, {covers}, {at_payload(shown[0])}"
            if len(maps) < len(embedders):
                title += f" ({len(maps)} of {len(embedders)} embedders)"
            yield Drawing(f"Change maps: {covers}", f"changes {covers}", _figure(title, maps, width))


def _read(name: str, cells: Sequence[Cell], read: ChangeMaps) -> _Map | None:
    """Any of an embedder's cells has its map, so one whose file is lost or damaged gives way to the next."""
    for cell in cells:
        try:
            picture = PIL.Image.open(io.BytesIO(read(cell.result))).convert("L")
        except FileNotFoundError, PIL.UnidentifiedImageError:
            continue
        cover, beside = np.array_split(np.asarray(picture), 2, axis=1)
        has_probabilities = cell.result.scheme.kind in ("simulated", "stc")
        return _Map(name, cover, beside, _PROBABILITY if has_probabilities else _RELATIVE)
    return None


def _figure(title: str, maps: Sequence[_Map], width: float) -> Figure:
    count = len(maps) + 1
    columns = min(count, max(round(width / _PANEL_WIDTH), 1))
    rows = -(-count // columns)
    side = width / columns - canvas.SIZE
    names = [canvas.wrap(name, side) for name in ("cover", *(found.name for found in maps))]
    heading = canvas.wrap(title, width - canvas.SIZE)
    scales = list(dict.fromkeys(found.scale for found in maps))

    high, wide = maps[0].changes.shape
    picture_height = side * min(high / wide, 2)
    row_height = picture_height + canvas.LINE * (max(map(len, names)) + 1)
    bars_height = len(scales) * (_BAR_HEIGHT + _BAR_ROOM)
    figure = canvas.blank(width, canvas.LINE * len(heading) + rows * row_height + bars_height)
    figure.suptitle("\n".join(heading))
    heights = [picture_height] * rows + [_BAR_HEIGHT] * len(scales)
    grid = figure.add_gridspec(len(heights), columns, height_ratios=heights)

    panels = [figure.add_subplot(grid[divmod(index, columns)]) for index in range(count)]
    panels[0].imshow(maps[0].cover, cmap="gray", vmin=0, vmax=_WHITE)
    for axes, found in zip(panels[1:], maps, strict=True):
        axes.imshow(found.changes, cmap=found.scale.colours, vmin=0, vmax=_WHITE)
    for axes, lines in zip(panels, names, strict=True):
        axes.set_title("\n".join(lines), pad=2)
        axes.set_axis_off()
    for row, scale in enumerate(scales, rows):
        brightness = ScalarMappable(Normalize(0, 1), scale.colours)
        bar = figure.colorbar(brightness, figure.add_subplot(grid[row, :]), orientation="horizontal")
        bar.set_ticks(np.sqrt(np.divide(scale.ticks, scale.full)).tolist(), labels=[f"{t:g}" for t in scale.ticks])
        bar.set_label(scale.meaning)
    return figure
