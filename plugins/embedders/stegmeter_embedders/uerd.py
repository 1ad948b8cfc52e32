"""UERD: uniform embedding revisited distortion."""

import numpy as np

import stegmeter
from stegmeter import Array, Jpeg

_WET = 1e13


class Uerd(stegmeter.CostEmbedder):
    """Costs are a mode's quantisation step over the energy of its block and the blocks around it."""

    name = "uerd"
    domain = Jpeg
    citation = (
        "L. Guo, J. Ni, W. Su, C. Tang and Y.-Q. Shi, Using statistical image model for JPEG steganography: "
        "uniform embedding revisited, IEEE TIFS 10(12), 2015"
    )

    def costs(self, image: Jpeg) -> Array:
        return uerd_costs(image.values, image.table)


def uerd_costs(coefficients: Array, table: Array) -> Array:
    """Return each coefficient's cost. They may be rounded or not."""
    steps = table.ravel().astype(float)
    steps[0] = (steps[1] + steps[8]) / 2
    return _costs(coefficients.reshape(*coefficients.shape[:2], 64), steps).reshape(coefficients.shape)


@stegmeter.kernel
def _costs(blocks: Array, steps: Array) -> Array:
    rows, columns, modes = blocks.shape
    ac_steps = steps.copy()
    ac_steps[0] = 0
    energy = np.empty((rows, columns))
    for m in range(rows):
        for n in range(columns):
            total = 0.0
            for mode in range(modes):
                total += abs(blocks[m, n, mode]) * ac_steps[mode]
            energy[m, n] = total
    costs = np.empty(blocks.shape)
    for m in range(rows):
        for n in range(columns):
            total = 0.75 * energy[m, n]
            for i in (max(m - 1, 0), m, min(m + 1, rows - 1)):
                for j in (max(n - 1, 0), n, min(n + 1, columns - 1)):
                    total += 0.25 * energy[i, j]
            inverse = 1 / total
            for mode in range(modes):
                costs[m, n, mode] = min(steps[mode] * inverse, _WET)
    return costs


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [Uerd]
