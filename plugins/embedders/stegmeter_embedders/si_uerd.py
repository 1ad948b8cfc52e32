"""SI-UERD: UERD for a sender who has the uncompressed image."""

from typing import Annotated

import numpy as np
from pydantic import Field

import stegmeter
from stegmeter import Array, Jpeg, Precover
from stegmeter_embedders.si_uniward import HALF
from stegmeter_embedders.uerd import Uerd, uerd_costs

_CORRECTION_BY_QUALITY = {75: 0.01, 95: 0.1}


class SiUerd(stegmeter.SideInformedEmbedder):
    """UERD's costs from the unrounded coefficients, lowered where rounding the other way adds little error.

    Parameters
    ----------
    ternary : bool
        Allow both changes. False allows one, and never turns +-1 into 0.
    correction : float, optional
        Taken off an error of exactly one half, which would be changed for free. The default is the authors':
        0.01 at quality 75, 0.1 at 95, and none at the others.
    """

    name = "si_uerd"
    citation = Uerd.citation
    ternary: bool = True
    correction: Annotated[float, Field(ge=0, le=HALF)] | None = None

    def costs(self, image: Jpeg, precover: Precover) -> tuple[Array, Array]:
        costs = uerd_costs(precover.unrounded, image.table)
        error = np.abs(precover.errors)
        usual = _CORRECTION_BY_QUALITY.get(image.quality, 0.0)
        error[error > HALF] -= usual if self.correction is None else self.correction
        if self.ternary:
            return precover.by_direction(towards=(1 - 2 * error) * costs, away=costs)
        change = np.where(precover.errors < 0, -1, 1)
        shrinks = image.values + change == 0
        change[shrinks] *= -1
        costs *= np.where(shrinks, 2, 0.5 - error)
        return np.where(change > 0, costs, np.inf), np.where(change < 0, costs, np.inf)


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [SiUerd]
