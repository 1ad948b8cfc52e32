"""BBM: block boundary maintenance."""

import numpy as np

import stegmeter
from stegmeter import Array, Jpeg, Step
from stegmeter_embedders.neighbours import favour

# The 52 other modes come first, and the four lowest last.
_PARTS = np.zeros((8, 8), int)
_PARTS[:2, 2:4] = _PARTS[2:4, :2] = 1
_PARTS[:2, :2] = 2

# How far two frequencies move a block's two edges alike. Those of unlike parity agree at one and differ at the other.
_AT_EDGE = stegmeter.dct_matrix()[:, 0]
_OVERLAP = np.outer(_AT_EDGE, _AT_EDGE) * (np.add.outer(range(8), range(8)) % 2 == 0)

# The favoured change is as good as free long before this, and its cost stays above 0.
_LARGEST_EXPONENT = 20.0


class Bbm(stegmeter.LatticeEmbedder):
    """Three sets of modes are embedded in turn, and a change is cheaper if it restores its block's boundary.

    Parameters
    ----------
    base : embedder
        Gives the costs.
    """

    name = "bbm"
    domain = Jpeg
    citation = (
        "Y. Wang, W. Zhang, W. Li and N. Yu, Non-additive cost functions for JPEG steganography based on block "
        "boundary maintenance, IEEE TIFS 16, 2021"
    )
    base: stegmeter.ProbabilityEmbedder = "juniward"  # type: ignore[assignment]

    def parts(self, image: Jpeg) -> Array:
        return _PARTS

    def costs(self, step: Step) -> tuple[Array, Array]:
        plus, minus = step.costs
        blocks = step.part.any(axis=(2, 3)) & step.changes.any(axis=(2, 3))
        steps = step.image.table.astype(float)
        moved = step.changes[blocks] * steps
        gain = -8 * steps * (moved @ _OVERLAP + _OVERLAP @ moved)
        factor = np.exp(-np.minimum(np.abs(gain), _LARGEST_EXPONENT))
        plus[blocks], minus[blocks] = favour((plus[blocks], minus[blocks]), gain, factor)
        return plus, minus


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [Bbm]
