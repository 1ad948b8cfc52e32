"""How figures look: type for print, one panel to a figure, and the legend above it."""

import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from stegmeter.report.text import printable

# TeX's points, in which widths are given. Matplotlib's are a little larger, which leaves a margin of safety.
POINTS_PER_INCH = 72.27
SIZE = 8
LINE = 1.25 * SIZE
# What the ticks and the label of the vertical axis take of the width.
_AXIS_ROOM = 45
_KEY_ROOM, _KEY_LINE = 4 * SIZE, 1.35 * SIZE
_MOST_KEY_COLUMNS = 4
# A panel's height as a share of its width, within these limits. The lower one is what the axis's label needs.
_SHAPE, _SHORTEST, _TALLEST = 0.66, 160, 220

_SETTINGS: Any = {
    # STIX comes with Matplotlib, and matches a paper's Times.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "mathtext.fontset": "stix",
    "font.size": SIZE,
    "axes.titlesize": SIZE,
    "figure.titlesize": SIZE,
    # A dollar sign in a name is not mathematics.
    "text.parse_math": False,
    "axes.grid": True,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.3,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.0,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.4,
    "legend.labelspacing": 0.25,
    "legend.borderaxespad": 0.1,
    # Publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
}


class Drawing(NamedTuple):
    """A figure, what it shows, and the start of its file's name."""

    title: str
    stem: str
    figure: Figure


class Key(NamedTuple):
    """A line of a legend."""

    handle: Artist
    name: str


@contextmanager
def style() -> Iterator[None]:
    """Draw and save figures in this block."""
    # A script that the fonts lack is no reason to warn.
    warnings.filterwarnings("ignore", "Glyph .* missing from font")
    with matplotlib.rc_context(_SETTINGS):
        yield


def blank(width: float, height: float) -> Figure:
    """Return a figure of this size in points."""
    return Figure((width / POINTS_PER_INCH, height / POINTS_PER_INCH), layout="constrained")


def grow(figure: Figure, points: float) -> None:
    """Make a figure taller, for something that would otherwise squeeze its panel."""
    figure.set_figheight(figure.get_figheight() + points / POINTS_PER_INCH)


def width_of(figure: Figure) -> float:
    """Return a figure's width in points."""
    return figure.get_figwidth() * POINTS_PER_INCH


def panel(title: str, width: float) -> tuple[Figure, Axes]:
    """Return a figure with one titled panel."""
    figure = blank(width, min(max(_SHAPE * width, _SHORTEST), _TALLEST))
    axes = figure.add_subplot()
    lines = wrap(title, width - _AXIS_ROOM)
    axes.set_title("\n".join(lines), pad=3)
    grow(figure, LINE * (len(lines) - 1))
    return figure, axes


def add_legend(figure: Figure, keys: Sequence[Key]) -> None:
    """Put a legend under the panel, where it can hide no data, in as many columns as fit."""
    room = width_of(figure) - SIZE
    names = [wrap(key.name, room - _KEY_ROOM) for key in keys]
    widest = max(text_width(line) for lines in names for line in lines)
    most = max(1, min(int(room / (widest + _KEY_ROOM)), _MOST_KEY_COLUMNS))
    rows = -(-len(keys) // most)
    columns = -(-len(keys) // rows)
    wrapped = sum(len(lines) - 1 for lines in names)
    grow(figure, _KEY_LINE * (rows + wrapped))
    legend = figure.legend([key.handle for key in keys], ["key"] * len(keys), loc="outside lower center", ncols=columns)
    # Given to `legend`, a name that starts with an underscore might be left out.
    for text, lines in zip(legend.get_texts(), names, strict=True):
        text.set_text("\n".join(lines))


def crowded(figure: Figure, places: Sequence[float], labels: Sequence[str]) -> bool:
    """Whether tick labels would touch, given their places from 0 to 1 along the axis."""
    length = width_of(figure) - _AXIS_ROOM
    ticks = zip(places, map(text_width, labels), strict=True)
    return any(
        (right - left) * length < (first + second + SIZE) / 2 for (left, first), (right, second) in pairwise(ticks)
    )


def text_width(text: str) -> float:
    """Return the width of one line in points."""
    width, _, _ = text_to_path.get_text_width_height_descent(text, FontProperties(), ismath=False)
    return width


def wrap(text: str, width: float) -> list[str]:
    """Return the lines of a text, none wider than `width` points."""
    text = printable(text)
    letters = len(text)
    lines = [text]
    while letters > 1 and (widest := max(map(text_width, lines))) > width:
        letters = max(1, min(letters - 1, int(letters * width / widest)))
        lines = textwrap.wrap(text, letters, break_on_hyphens=False)
    return lines
