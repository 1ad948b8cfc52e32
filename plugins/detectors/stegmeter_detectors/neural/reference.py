"""The embedder that covernet's shared stages learn from."""

from typing import NamedTuple

import numpy as np

import stegmeter
from stegmeter import Array, PayloadError, ProbabilityEmbedder
from stegmeter_detectors.neural.planes import Plane

_MAX_CHANCE = 1 / 3


class Reference(NamedTuple):
    """An embedder at a payload."""

    embedder: ProbabilityEmbedder
    payload: float

    def chances(self, plane: Plane, flattening: float) -> Array:
        """Return the mean of P(+1) and P(-1), with its log-odds multiplied by `flattening`.

        Below 1, that raises the payload: more changes, so more labels.
        """
        try:
            plus, minus = stegmeter.probabilities(self.embedder, plane, self.payload)
        except PayloadError:
            # A plane that is nearly flat has nothing to teach.
            return np.zeros(plane.values.shape, np.float32)
        chances = np.minimum((plus + minus) / 2, _MAX_CHANCE).astype(np.float32)
        odds = (chances / (1 - 2 * chances)) ** flattening
        return np.asarray(odds / (1 + 2 * odds))
