"""SPAM: the subtractive pixel adjacency matrix."""

import numpy as np

import stegmeter
from stegmeter import Array, Image, Jpeg, Pixels
from stegmeter_detectors.cooccurrence import cooccurrence

_LIMIT = 3


class Spam(stegmeter.Detector):
    """686 frequencies of three pixel differences in a row, along the axes and along the diagonals.

    The 343 of the axes come first. Each difference is a pixel less the next, clipped to -3..3, and the third
    varies fastest.

    Parameters
    ----------
    conditional : bool
        True gives the paper's probabilities of the third difference, given the first two. The default is the
        joint frequencies that sealwatch computes.
    """

    name = "spam"
    domain = (Pixels, Jpeg)
    citation = (
        "T. Pevný, P. Bas and J. Fridrich, Steganalysis by subtractive pixel adjacency matrix, IEEE TIFS 5(2), 2010"
    )
    conditional: bool = False

    def extract(self, image: Image) -> Array:
        x = image.pixels.astype(np.int16)
        axes = self._runs(x[:, :-1] - x[:, 1:], (0, 1)) + self._runs(x[:-1] - x[1:], (1, 0))
        diagonals = self._runs(x[:-1, :-1] - x[1:, 1:], (1, 1)) + self._runs(x[:-1, 1:] - x[1:, :-1], (1, -1))
        return np.concatenate([axes.ravel() / 4, diagonals.ravel() / 4], dtype=np.float32)

    def _runs(self, differences: Array, step: tuple[int, int]) -> Array:
        """The frequencies of three differences along a step, plus those against it."""
        levels = (differences.clip(-_LIMIT, _LIMIT) + _LIMIT).astype(np.uint8)
        forward = cooccurrence(levels, 2 * _LIMIT + 1, 3, step)
        # Walking back reverses each run and negates its differences.
        both = np.stack([forward, np.flip(forward).T])
        totals = both.sum(axis=3, keepdims=True) if self.conditional else forward.sum()
        return np.asarray((both / np.maximum(totals, 1)).sum(axis=0))


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [Spam]
