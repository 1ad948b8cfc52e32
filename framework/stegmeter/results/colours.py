"""The colour of each embedder, for figures and the dashboard alike."""

import colorsys
from collections.abc import Iterator, Sequence
from itertools import count

# Okabe and Ito's colours, then Tol's muted ones. Readers with any common colour blindness can tell either set apart.
_BLUE, _VERMILION, _GREEN, _ORANGE, _PINK, _SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
_INDIGO, _WINE, _OLIVE, _FOREST, _PURPLE, _GREY = "#332288", "#882255", "#999933", "#117733", "#aa4499", "#777777"
_SAND, _ROSE, _TEAL = "#ddcc77", "#cc6677", "#44aa99"

# JPEG and spatial embedders seldom share a chart, so they share colours. Where they meet, the first listed wins.
_BUILT_IN = {
    "juniward": _BLUE,
    "crf": _VERMILION,
    "jmipod": _GREEN,
    "uerd": _ORANGE,
    "nsf5": _PINK,
    "balanced": _INDIGO,
    "esi": _WINE,
    "si_uniward": _SKY,
    "si_uerd": _SAND,
    "bbc": _OLIVE,
    "bbm": _FOREST,
    "f5": _PURPLE,
    "ebs": _TEAL,
    "cmd": _ROSE,
    "suniward": _BLUE,
    "hill": _VERMILION,
    "mipod": _GREEN,
    "wow": _ORANGE,
    "lsbm": _PINK,
    "lsbr": _PURPLE,
    "hugo": _SKY,
    "ssis_additive": _GREY,
    "ssis_multiplicative": _TEAL,
    "ssis_dct_additive": _OLIVE,
    "ssis_dct_multiplicative": _SAND,
}
# The colours of the most compared embedders come last, so that a newcomer seldom has to give one back.
_SPARE = (
    *(_INDIGO, _SKY, _WINE, _OLIVE, _GREY, _PURPLE, _SAND, _FOREST, _ROSE, _TEAL),
    *(_PINK, _ORANGE, _GREEN, _VERMILION, _BLUE),
)
_GOLDEN_TURN = (5**0.5 - 1) / 2
_LIGHTNESSES = (0.3, 0.5, 0.7)


def embedder_colours(labels: Sequence[str]) -> dict[str, str]:
    """Return a different hex colour for each label. A built-in embedder at its defaults keeps its own.

    >>> embedder_colours(["mine", "juniward"])
    {'mine': '#332288', 'juniward': '#0072b2'}
    """
    colours: dict[str, str] = {}
    for name, colour in _BUILT_IN.items():
        if name in labels and colour not in colours.values():
            colours[name] = colour
    free = (colour for colour in _endless_palette() if colour not in colours.values())
    for label in sorted(set(labels) - colours.keys()):
        colours[label] = next(free)
    return {label: colours[label] for label in labels}


def _endless_palette() -> Iterator[str]:
    """No larger palette is safe for every reader, so further colours differ in lightness as well as in hue."""
    yield from _SPARE
    for index in count():
        lightness = _LIGHTNESSES[index % len(_LIGHTNESSES)]
        channels = colorsys.hls_to_rgb(index * _GOLDEN_TURN % 1, lightness, 0.6)
        yield "#" + bytes(round(255 * channel) for channel in channels).hex()
