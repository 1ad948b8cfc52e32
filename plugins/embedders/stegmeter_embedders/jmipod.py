"""J-MiPOD: minimising the power of the optimal detector, for JPEG coefficients."""

from collections.abc import Sequence

import numpy as np

import stegmeter
from stegmeter import Array, Jpeg
from stegmeter_embedders import fisher
from stegmeter_embedders.variance import coefficient_variance, estimate_noise


class JMipod(stegmeter.ProbabilityEmbedder):
    """Changes minimise the Fisher information of independent Gaussian coefficients.

    Parameters
    ----------
    level_shift : float
        Added to the decompressed image. It matters, through the Wiener filter's zero padding. The authors'
        last release has 128; their earlier ones have 0.
    smoothing : bool
        Smooth the information across blocks. ALASKA2's stegos fit best without it, and with a level shift of 0.
    """

    name = "jmipod"
    domain = Jpeg
    citation = (
        "R. Cogranne, Q. Giboulot and P. Bas, Efficient steganography in JPEG images by minimizing "
        "performance of optimal detector, IEEE TIFS 17, 2022"
    )
    level_shift: float = 128.0
    smoothing: bool = True

    def analyze(self, image: Jpeg) -> Array:
        """Return the Fisher information."""
        pixels = image.decompress()
        pixels += self.level_shift
        variance = coefficient_variance(estimate_noise(pixels, window=3, degree=3)[0], image, floor=1e-5)
        information = 1 / np.square(variance, out=variance).astype(np.float32)
        return fisher.smooth_across_blocks(information) if self.smoothing else information

    def probabilities(self, analysis: Array, bits: float) -> Array:
        return fisher.solve([analysis], bits).betas[0]

    def joint_probabilities(self, analyses: Sequence[Array], bits: float) -> list[Array]:
        return fisher.solve(analyses, bits).betas


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [JMipod]
