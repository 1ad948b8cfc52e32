"""CRF: a conditional random field over the same DCT mode in neighbouring blocks.

Equation numbers are the paper's. docs/methods.md lists its errata, and our readings of its open points.
"""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

import stegmeter
from stegmeter import Array, Jpeg, kernel
from stegmeter_embedders import fisher
from stegmeter_embedders.suniward import uniward_costs
from stegmeter_embedders.variance import coefficient_variance, estimate_noise

_ZIGZAG = sorted(np.ndindex(8, 8), key=lambda mode: (sum(mode), mode[0] if sum(mode) % 2 else mode[1]))


class RandomField(NamedTuple):
    """The terms of the energy (eq. 25), without the factor 2 that the multiplier absorbs.

    Attributes
    ----------
    precision : ``(rows, columns, 64)``
        One over each coefficient's variance.
    mode_weights : ``(64,)``
    own : ``(rows, columns)``
        The block's weight, plus that of its edges over (1 - r^2)^2.
    vertical, horizontal : ``(rows + 1, columns)`` and ``(rows, columns + 1)``
        Each edge's weight times r^2 / (1 - r^2)^2, above and left of each block; 0 outside the image.
    """

    precision: Array
    mode_weights: Array
    own: Array
    vertical: Array
    horizontal: Array


class Crf(stegmeter.ProbabilityEmbedder):
    """Changes minimise weighted unary and pairwise Kullback-Leibler potentials.

    Parameters
    ----------
    smoothing : bool
        Smooth the information across blocks in each pass, as J-MiPOD does. False is the paper's literal text.
    correlations : bool
        False sets every correlation between blocks to 0.
    weights : "all", "blocks", "modes" or "none"
        Which weights of eq. 25 apply. Pairwise weights go with those of the blocks.
    passes : int
        Passes of the solver.
    penalised_modes : int, optional
        How many of the last modes in zig-zag order weigh 5. The default is the paper's 16 at quality 75 and
        3 at 95, linear between and constant beyond.
    level_shift : float
        Added to the decompressed image.
    """

    name = "crf"
    domain = Jpeg
    citation = (
        "Model-based non-independent distortion cost design for effective JPEG steganography, ACM Multimedia, 2024"
    )
    smoothing: bool = True
    correlations: bool = True
    weights: Literal["all", "blocks", "modes", "none"] = "all"
    passes: Annotated[int, Field(ge=1)] = 3
    penalised_modes: Annotated[int, Field(ge=0, le=64)] | None = None
    level_shift: float = 0.0

    def analyze(self, image: Jpeg) -> RandomField:
        pixels = image.decompress()
        pixels += self.level_shift
        pixel_variance, noise = estimate_noise(pixels, window=5, degree=3)
        rows, columns = image.values.shape[:2]
        precision = 1 / coefficient_variance(pixel_variance, image, floor=1e-10).astype(np.float32)

        blocks = np.ones((rows, columns))
        if self.weights in ("all", "blocks"):  # eq. 26
            blocks = uniward_costs(pixels).reshape(rows, 8, -1).sum(axis=1).reshape(rows, columns, 8).sum(axis=2)
        own = blocks.copy()
        vertical, horizontal = np.zeros((rows + 1, columns)), np.zeros((rows, columns + 1))
        down, across = _correlations(noise)
        # The horizontal edges are the vertical ones of the transposed grid.
        for r, weight, total, coupling in (
            (down, blocks, own, vertical),
            (across.T, blocks.T, own.T, horizontal.T),
        ):
            squared = np.minimum(r**2, 0.99**2) * self.correlations
            edge = (weight[:-1] + weight[1:]) / 2 / (1 - squared) ** 2
            total[:-1] += edge
            total[1:] += edge
            coupling[1:-1] = edge * squared
        terms = self._mode_weights(image.quality), own, vertical, horizontal
        return RandomField(precision.reshape(rows, columns, 64), *(term.astype(np.float32) for term in terms))

    def probabilities(self, analysis: RandomField, bits: float) -> Array:
        return self.joint_probabilities([analysis], bits)[0]

    def joint_probabilities(self, analyses: Sequence[RandomField], bits: float) -> list[Array]:
        betas, multiplier = [np.ones_like(field.precision) for field in analyses], 1.0
        for _ in range(self.passes):
            information = [_information(*field, beta) for field, beta in zip(analyses, betas, strict=True)]
            if self.smoothing:
                information = [fisher.smooth_across_blocks(plane) for plane in information]
            betas, multiplier = fisher.solve(information, bits, multiplier)
        return [beta.reshape(*beta.shape[:2], 8, 8) for beta in betas]

    def _mode_weights(self, quality: int) -> Array:
        count = self.penalised_modes
        if count is None:
            count = min(max(round(16 - 0.65 * (quality - 75)), 3), 16)
        weights = np.ones((8, 8))
        if self.weights in ("all", "modes"):
            for mode in _ZIGZAG[64 - count :]:
                weights[mode] = 5
        return weights.ravel()


def _correlations(noise: Array) -> tuple[Array, Array]:
    """Return Pearson's r (eq. 34) of each block's noise with the block below, and with the one on its right."""
    blocks = np.ascontiguousarray(stegmeter.as_blocks(noise)).reshape(noise.shape[0] // 8, -1, 64)
    _standardise(blocks)
    return np.vecdot(blocks[:-1], blocks[1:]), np.vecdot(blocks[:, :-1], blocks[:, 1:])


@kernel
def _standardise(blocks: Array) -> None:
    for m in range(blocks.shape[0]):
        for n in range(blocks.shape[1]):
            mean, energy = 0.0, 0.0
            for i in range(blocks.shape[2]):
                mean += blocks[m, n, i] / 64
            for i in range(blocks.shape[2]):
                energy += (blocks[m, n, i] - mean) ** 2
            # In a flat block, round-off alone would decide r.
            scale = 1 / np.sqrt(energy) if energy >= 1e-12 else 0.0
            for i in range(blocks.shape[2]):
                blocks[m, n, i] = (blocks[m, n, i] - mean) * scale


@kernel
def _information(
    precision: Array, mode_weights: Array, own: Array, vertical: Array, horizontal: Array, beta: Array
) -> Array:
    """U + V of eqs. 30 and 31 with their weights, at the previous pass's beta."""
    rows, columns, modes = precision.shape
    pull = precision * beta
    information = np.empty_like(precision)
    for m in range(rows):
        up, down = max(m - 1, 0), min(m + 1, rows - 1)
        for n in range(columns):
            left, right = max(n - 1, 0), min(n + 1, columns - 1)
            above, below = vertical[m, n], vertical[m + 1, n]
            before, after, alone = horizontal[m, n], horizontal[m, n + 1], own[m, n]
            for i in range(modes):
                coupled = above * pull[up, n, i] + below * pull[down, n, i]
                coupled += before * pull[m, left, i] + after * pull[m, right, i]
                total = mode_weights[i] * precision[m, n, i] * (alone * precision[m, n, i] + coupled / beta[m, n, i])
                information[m, n, i] = min(total, np.float32(1e35))
    return information


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [Crf]
