"""CMD: clustering modification directions."""

from typing import Annotated

import numpy as np
from pydantic import Field

import stegmeter
from stegmeter import Array, Pixels, Step
from stegmeter_embedders.neighbours import beside, favour, quarters


class Cmd(stegmeter.LatticeEmbedder):
    """Four lattices of pixels are embedded in turn, and a change is cheaper in the direction of its neighbours'.

    Parameters
    ----------
    base : embedder
        Gives the costs, anew on the stego before each lattice.
    divisor : float
        The paper's alpha, which divides the favoured change's cost.
    """

    name = "cmd"
    domain = Pixels
    citation = (
        "B. Li, M. Wang, X. Li, S. Tan and J. Huang, A strategy of clustering modification directions in spatial "
        "image steganography, IEEE TIFS 10(9), 2015"
    )
    base: stegmeter.ProbabilityEmbedder = "hill"  # type: ignore[assignment]
    divisor: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 9.0

    def parts(self, image: Pixels) -> Array:
        return quarters(*image.shape)

    def shares(self, image: Pixels) -> Array:
        return np.ones(image.shape)

    def costs(self, step: Step) -> tuple[Array, Array]:
        around = beside(step.changes, axis=0) + beside(step.changes, axis=1)
        return favour(step.current_costs, around, 1 / self.divisor)


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [Cmd]
