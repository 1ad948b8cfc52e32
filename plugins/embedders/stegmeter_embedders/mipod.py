"""MiPOD: minimising the power of the optimal detector, for pixels."""

from collections.abc import Sequence

import numpy as np

import stegmeter
from stegmeter import Array, Pixels
from stegmeter_embedders import fisher
from stegmeter_embedders.filters import box_mean
from stegmeter_embedders.variance import estimate_noise


class Mipod(stegmeter.ProbabilityEmbedder):
    """Changes minimise the Fisher information of independent Gaussian pixels."""

    name = "mipod"
    domain = Pixels
    citation = (
        "V. Sedighi, R. Cogranne and J. Fridrich, Content-adaptive steganography by minimizing statistical "
        "detectability, IEEE TIFS 11(2), 2016"
    )

    def analyze(self, image: Pixels) -> Array:
        """Return the smoothed Fisher information."""
        variance = estimate_noise(image.values, window=9, degree=9)[0]
        return box_mean(1 / np.maximum(variance, 0.01) ** 2, 7)

    def probabilities(self, analysis: Array, bits: float) -> Array:
        return fisher.solve([analysis], bits).betas[0]

    def joint_probabilities(self, analyses: Sequence[Array], bits: float) -> list[Array]:
        return fisher.solve(analyses, bits).betas


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [Mipod]
