"""BBC: block boundary continuity, in its form that updates costs."""

from typing import Annotated

import numpy as np
from pydantic import Field

import stegmeter
from stegmeter import Array, Jpeg, Step
from stegmeter_embedders.neighbours import beside, favour, quarters

# A basis function has the same sign at both ends of a block if its frequency is even.
_END_SIGNS = (-1) ** np.arange(8, dtype=np.int32)


class Bbc(stegmeter.LatticeEmbedder):
    """Four lattices of blocks are embedded in turn, and a change is cheaper if it continues the next block's.

    Parameters
    ----------
    base : embedder
        Gives the costs. With "bbm", that scheme runs inside each lattice.
    factor : float
        Multiplies the favoured change's cost.
    """

    name = "bbc"
    domain = Jpeg
    citation = (
        "W. Li, W. Zhang, K. Chen, W. Zhou and N. Yu, Defining joint distortion for JPEG steganography, "
        "ACM IH&MMSec, 2018"
    )
    base: stegmeter.ProbabilityEmbedder = "juniward"  # type: ignore[assignment]
    factor: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 0.5

    def parts(self, image: Jpeg) -> Array:
        rows, columns = image.values.shape[:2]
        return quarters(rows, columns)[:, :, None, None]

    def shares(self, image: Jpeg) -> Array:
        nonzero_ac = image.values != 0
        nonzero_ac[:, :, 0, 0] = False
        return np.asarray(nonzero_ac)

    def costs(self, step: Step) -> tuple[Array, Array]:
        across = _END_SIGNS * beside(step.changes, axis=1)
        down = _END_SIGNS[:, None] * beside(step.changes, axis=0)
        return favour(step.costs, across + down, self.factor)


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [Bbc]
