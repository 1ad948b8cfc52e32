"""SI-UNIWARD: J-UNIWARD for a sender who has the uncompressed image."""

import numpy as np

import stegmeter
from stegmeter import Array, Jpeg, Precover
from stegmeter_embedders.juniward import JUniward, juniward_costs

# An error above this is an exact half.
HALF = 0.4999
_LEAST_COST = 1e-4


class SiUniward(stegmeter.SideInformedEmbedder):
    """A coefficient may be rounded the other way, at the cost of the distortion that this adds to the precover's.

    Parameters
    ----------
    ternary : bool
        Also allow the opposite change, at J-UNIWARD's full cost (Denemark and Fridrich, 2015).
    """

    name = "si_uniward"
    citation = JUniward.citation
    ternary: bool = False

    def costs(self, image: Jpeg, precover: Precover) -> tuple[Array, Array]:
        costs = juniward_costs(precover.pixels, image.table)
        error = np.abs(precover.errors)
        towards = (1 - 2 * error) * costs + _LEAST_COST
        plus, minus = precover.by_direction(towards, away=costs if self.ternary else np.inf)
        # The basis functions of modes (0,0), (0,4), (4,0) and (4,4) are +-1/8, so exact halves are common there.
        # Changing them all for free would show.
        halves = error[:, :, ::4, ::4] > HALF
        plus[:, :, ::4, ::4][halves] = minus[:, :, ::4, ::4][halves] = np.inf
        return plus, minus


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [SiUniward]
