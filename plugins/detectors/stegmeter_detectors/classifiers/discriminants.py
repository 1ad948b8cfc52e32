"""Fisher linear discriminants on some features of a bootstrap sample, at several sizes at once.

The leading block of a Cholesky factor is the factor of the leading block. So one factorisation, at the largest
subspace, gives a discriminant at every smaller one.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from stegmeter import Array, FeatureBlocks, kernel
from stegmeter_detectors.classifiers.base import Scaling
from stegmeter_detectors.classifiers.gram import MAX_NORM, gram, zero_rows

# Added to the diagonal of standardised features' scatter, until it can be factorised.
_RIDGES = 10.0 ** np.arange(-5, 2)
_FEATURES_AT_ONCE = 8
_IMAGES_AT_ONCE = 1024


class Columns(NamedTuple):
    """The training features, less their means: ``levels[feature, image]`` in int16.

    One level is `unit` standard deviations.
    """

    levels: Array
    unit: Array
    is_stego: Array

    @classmethod
    def of(cls, blocks: FeatureBlocks, scaling: Scaling, is_stego: Array) -> Columns:
        """Read the features."""
        levels = np.empty(blocks.shape[::-1], np.int16)
        for rows, block in scaling.levels(blocks):
            _transpose(block, rows.start, levels)
        return cls(levels, scaling.scale / scaling.gain, is_stego)

    def discriminants(self, features: Array, draws: Array, sizes: Array) -> Array:
        """Return weights for the levels, with a column for each size: the discriminant on so many leading features."""
        by_class = [np.flatnonzero(draws * side) for side in (~self.is_stego, self.is_stego)]
        drawn, covers = np.concatenate(by_class).astype(np.uint32), by_class[0].size
        is_stego, counts = self.is_stego[drawn], draws[drawn]
        shares = counts / np.where(is_stego, counts[is_stego].sum(), counts[~is_stego].sum())
        centred = zero_rows(features.size, drawn.size)
        shift, gain = _centre(self.levels, features, drawn, shares.astype(np.float32), covers, centred)

        # A constant feature has no unit, and any will do.
        units = self.unit[features]
        squared_deviation = np.square(gain / np.where(units > 0, units, 1))
        # Histograms that sum to 1 make the scatter singular, and float32 can then make it indefinite.
        for ridge in _RIDGES:
            scatter = gram(centred, features.size)
            scatter[np.diag_indices_from(scatter)] += ridge * squared_deviation
            factor, failed = lapack.spotrf(scatter, lower=1, clean=0, overwrite_a=1)
            if not failed:
                break
        halfway = blas.strsv(factor, gain * shift, lower=1)
        leading = halfway[:, None] * (np.arange(features.size)[:, None] < sizes)
        return np.asarray(gain[:, None] * blas.strsm(1.0, factor, leading, lower=1, trans_a=1))

    def project(self, features: Array, weights: Array, sizes: Array) -> Array:
        """Return every image's projection on each discriminant: ``(sizes, images)``."""
        spare = -features.size % _FEATURES_AT_ONCE
        by_size = np.zeros((sizes.size, features.size + spare), np.float32)
        by_size[:, : features.size] = weights.T
        return _project(self.levels, np.append(features, np.zeros(spare, features.dtype)), by_size, sizes)


@kernel
def _transpose(block: Array, first: int, levels: Array) -> None:
    column = np.empty(len(block), np.int16)
    for j in range(block.shape[1]):
        for i in range(column.size):
            column[i] = block[i, j]
        # Whole vectors are written to far places several times as fast as single values.
        for i in range(column.size):
            levels[j, np.uint64(first + i)] = column[i]


@kernel
def _centre(
    levels: Array, features: Array, drawn: Array, shares: Array, covers: int, centred: Array
) -> tuple[Array, Array]:
    """Fill `centred` with the drawn images: centred by class, weighted, and stretched to `MAX_NORM`.

    The covers are drawn first. Return the stegos' mean less the covers', and the factor of that stretch.
    """
    shift, gain = np.zeros(features.size, np.float32), np.zeros(features.size, np.float32)
    roots, row = np.sqrt(shares), np.empty(drawn.size, np.float32)
    for j in range(features.size):
        source, squares = levels[features[j]], np.float32(0)
        for i in range(drawn.size):
            row[i] = source[drawn[i]]
        for sign, start, end in ((-1, 0, covers), (1, covers, drawn.size)):
            values, share, root = row[start:end], shares[start:end], roots[start:end]
            mean = np.float32(0)
            for i in range(values.size):
                mean += values[i] * share[i]
            for i in range(values.size):
                values[i] = (values[i] - mean) * root[i]
                squares += values[i] * values[i]
            shift[j] += sign * mean
        # Less than one level is round-off.
        gain[j] = stretch = np.float32(MAX_NORM / max(np.sqrt(squares), 1))
        for i in range(drawn.size):
            centred[j, i] = np.int16(np.rint(row[i] * stretch))
    return shift, gain


@kernel
def _project(levels: Array, features: Array, by_size: Array, sizes: Array) -> Array:
    images = levels.shape[1]
    projections = np.zeros((sizes.size, images), np.float32)
    values = np.empty(_FEATURES_AT_ONCE * _IMAGES_AT_ONCE, np.float32)
    for first in range(0, features.size, _FEATURES_AT_ONCE):
        for start in range(0, images, _IMAGES_AT_ONCE):
            count = min(_IMAGES_AT_ONCE, images - start)
            for j in range(_FEATURES_AT_ONCE):
                for i in range(count):
                    values[j * _IMAGES_AT_ONCE + i] = levels[features[first + j], np.uint64(start + i)]
            for size in range(sizes.size):
                if sizes[size] <= first:
                    continue
                for i in range(count):
                    total = np.float32(0)
                    for j in range(_FEATURES_AT_ONCE):
                        total += by_size[size, np.uint64(first + j)] * values[j * _IMAGES_AT_ONCE + i]
                    projections[size, np.uint64(start + i)] += total
    return projections
