"""HUGO: highly undetectable stego, with additive costs and no model correction."""

import numpy as np

import stegmeter
from stegmeter import Array, Pixels, kernel
from stegmeter_embedders.filters import mirror

_WET = 1e8
_REACH = 3
_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
_ONE = np.float32(1)


class Hugo(stegmeter.CostEmbedder):
    """A change costs the runs of three differences that it destroys and creates; smooth runs weigh most."""

    name = "hugo"
    domain = Pixels
    citation = (
        "T. Pevný, T. Filler and P. Bas, Using high-dimensional image models to perform highly undetectable "
        "steganography, Information Hiding, 2010"
    )

    def costs(self, image: Pixels) -> tuple[Array, Array]:
        plus, minus = np.zeros(image.shape), np.zeros(image.shape)
        _add_costs(mirror(image.values, _REACH).astype(np.float32), plus, minus)
        darkest, brightest = image.limits
        plus[image.values == brightest] = _WET
        minus[image.values == darkest] = _WET
        return plus, minus


@kernel
def _weight(first: np.float32, second: np.float32, third: np.float32) -> np.float32:
    return np.float32(_ONE / (_ONE + np.sqrt(first * first + second * second + third * third)))


@kernel
def _weights(a: np.float32, b: np.float32, c: np.float32, d: np.float32, e: np.float32, f: np.float32) -> np.float32:
    """The total weight of the four runs in six differences."""
    return _weight(a, b, c) + _weight(b, c, d) + _weight(c, d, e) + _weight(d, e, f)


@kernel
def _add_costs(padded: Array, plus: Array, minus: Array) -> None:
    height, width = plus.shape
    differences = np.empty((2 * _REACH, width), np.float32)
    for y in range(height):
        for down, right in _DIRECTIONS:
            for place in range(-_REACH, _REACH):
                here = padded[y + _REACH + place * down, _REACH + place * right :]
                ahead = padded[y + _REACH + (place + 1) * down, _REACH + (place + 1) * right :]
                for x in range(width):
                    differences[place + _REACH, x] = ahead[x] - here[x]
            for x in range(width):
                a, b, c = differences[0, x], differences[1, x], differences[2, x]
                d, e, f = differences[3, x], differences[4, x], differences[5, x]
                before = _weights(a, b, c, d, e, f)
                plus[y, x] += before + _weights(a, b, c + _ONE, d - _ONE, e, f)
                minus[y, x] += before + _weights(a, b, c - _ONE, d + _ONE, e, f)


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [Hugo]
