"""SPAM: the subtractive pixel adjacency matrix."""

import numpy as np

import stegmeter
from stegmeter import Array, Image, Jpeg, Pixels
from stegmeter_detectors.cooccurrence import cooccurrence

_LIMIT = 3


class Spam(stegmeter.Detector):
    """686 second-order transition probabilities of pixel differences, along the axes and the diagonals."""

    name = "spam"
    domain = (Pixels, Jpeg)
    citation = (
        "T. Pevný, P. Bas and J. Fridrich, Steganalysis by subtractive pixel adjacency matrix, IEEE TIFS 5(2), 2010"
    )

    def extract(self, image: Image) -> Array:
        x = image.pixels.astype(np.int16)
        axes = _transitions(x[:, :-1] - x[:, 1:], (0, 1)) + _transitions(x[:-1] - x[1:], (1, 0))
        diagonals = _transitions(x[:-1, :-1] - x[1:, 1:], (1, 1)) + _transitions(x[:-1, 1:] - x[1:, :-1], (1, -1))
        return np.concatenate([axes.ravel() / 4, diagonals.ravel() / 4], dtype=np.float32)


def _transitions(differences: Array, step: tuple[int, int]) -> Array:
    """P(third difference | first two) along a step, plus the same against it."""
    levels = (differences.clip(-_LIMIT, _LIMIT) + _LIMIT).astype(np.uint8)
    forward = cooccurrence(levels, 2 * _LIMIT + 1, 3, step)
    # Walking back reverses each run and negates its differences.
    both = np.stack([forward, np.flip(forward).T])
    return np.asarray((both / np.maximum(both.sum(axis=3, keepdims=True), 1)).sum(axis=0))


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [Spam]
