"""EBS: entropy block steganography."""

import numpy as np

import stegmeter
from stegmeter import Array, Jpeg

_WET, _FLOOR = 1e13, 1e-4
# The largest magnitude of an AC coefficient.
_REACH = 1023


class Ebs(stegmeter.CostEmbedder):
    """Costs are the square of a mode's quantisation step over the entropy of its block's non-zero AC values.

    Parameters
    ----------
    all_modes : bool
        True frees modes (0, 0), (0, 4), (4, 0) and (4, 4), which the reference program avoids.
    """

    name = "ebs"
    domain = Jpeg
    citation = (
        "C. Wang and J. Ni, An efficient JPEG steganographic scheme based on the block entropy of DCT "
        "coefficients, IEEE ICASSP, 2012"
    )
    all_modes: bool = False

    def costs(self, image: Jpeg) -> Array:
        costs = _costs(image.values.reshape(-1, 64), image.table.ravel() ** 2.0).reshape(image.values.shape)
        if not self.all_modes:
            costs[:, :, ::4, ::4] = _WET
        return costs


@stegmeter.kernel
def _costs(blocks: Array, squared_steps: Array) -> Array:
    logarithms = np.log(np.arange(64.0))
    counts, nonzero = np.zeros(2 * _REACH + 1, np.uint8), np.empty(64, np.uint16)
    costs = np.empty(blocks.shape)
    for block in range(len(blocks)):
        size = 0
        for mode in range(1, 64):
            nonzero[size] = blocks[block, mode] + _REACH
            size += 1 if blocks[block, mode] != 0 else 0
        for i in range(size):
            counts[nonzero[i]] += 1
        information = 0.0
        for i in range(size):
            information += logarithms[size] - logarithms[counts[nonzero[i]]]
        for i in range(size):
            counts[nonzero[i]] = 0
        entropy = information / max(size, 1)
        scale = 1 / entropy**2
        for mode in range(64):
            costs[block, mode] = min(squared_steps[mode] * scale + _FLOOR, _WET)
    return costs


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [Ebs]
