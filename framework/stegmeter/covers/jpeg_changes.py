"""Whether two JPEG versions of a picture differ by embedding, or only by how they were computed.

Other arithmetic changes the coefficients that lay near the middle of two steps. That happens at a rate of one over the
step, in smooth and busy blocks alike, and often in one direction. An adaptive embedder prefers busy blocks and small
steps far more, and goes either way. F5 and its kin take any non-zero AC coefficient as readily as any other.
"""

import io
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from stegmeter.core.arrays import Array
from stegmeter.core.dct import as_blocks
from stegmeter.core.images import Jpeg, Pixels

# Two stegos of one cover may have gone opposite ways.
LARGEST_CHANGE = 2
FEWEST_CHANGES = 12
# In standard deviations of what chance gives.
SIGNIFICANT = 3.0

_AC_MODES = 63
# Larger magnitudes are too few to count separately.
_MAGNITUDES = 8
# Saving again repeats most of the changes that it made before, and by chance up to a tenth of an embedder's.
_RESAVED_SHARE = 0.25
# A mode's coefficients are not quite symmetric, so neither are F5's changes.
_MODE_BIAS_ALLOWANCE = 0.02
# Arithmetic that errs in one direction does so by less than this, in the units of the steps.
_ROUNDING_BIAS = 0.25
# The natural logarithm of how much likelier F5 must be than rounding.
_F5_EVIDENCE = 2.0


def is_embedding(first: Jpeg, second: Jpeg) -> bool:
    """Return whether two JPEGs of one shape differ as a cover and its stego do, or as two of its stegos."""
    changes = second.values - first.values
    if not np.array_equal(first.table, second.table) or not 0 < np.abs(changes).max() <= LARGEST_CHANGE:
        return False
    # Decoding clips some blocks, and saving them again changes them in any way.
    kept = ~(_clipped_blocks(first) | _clipped_blocks(second))
    changes = changes[kept]
    if np.count_nonzero(changes) < FEWEST_CHANGES:
        return False
    repeated = (changes * _resaving(first)[kept] > 0) | (changes * _resaving(second)[kept] < 0)
    if np.count_nonzero(repeated) > _RESAVED_SHARE * np.count_nonzero(changes):
        return False
    pair = _Pair(_ac(first.values[kept]), _ac(second.values[kept]), _ac(first.table)[0])
    # A fast transform errs in one direction at each mode.
    if columns_lean(np.sign(pair.changes), _MODE_BIAS_ALLOWANCE):
        return False
    keeps_dc = not changes[:, 0, 0].any()
    return (keeps_dc and pair.is_like_f5()) or pair.is_adaptive()


def columns_lean(signs: Array, allowance: float) -> bool:
    """Return whether the non-zero signs within each column agree beyond chance, with a correlation above this."""
    signs = signs[:, signs.any(axis=0)]
    counts = np.count_nonzero(signs, axis=0)
    excess = (signs.sum(axis=0) ** 2 / counts - 1 - allowance * (counts - 1)).sum()
    return _standardised(excess, 2 * (1 - 1 / counts).sum()) > SIGNIFICANT


@dataclass(frozen=True)
class _Pair:
    """Two images' AC coefficients ``(blocks, 63)``, and their steps."""

    first: Array
    second: Array
    steps: Array

    @cached_property
    def changes(self) -> Array:
        return np.asarray(self.second - self.first)

    def is_like_f5(self) -> bool:
        """Return whether the changes are spread evenly over the non-zero coefficients."""
        # F5 only shrinks, so the larger magnitude is the cover's.
        magnitudes = np.maximum(np.abs(self.first), np.abs(self.second))
        classes = _classes(np.arange(_AC_MODES), magnitudes)
        counts = _histogram(classes)
        changed = _histogram(classes[self.changes != 0])[:, 1:]
        # Rounding reaches the lower edge of a bin, which is fuller where the histogram is steep.
        heights = counts + 1.0
        heights[:, 0] *= 2
        heights[:, -1] = heights[:, -2]
        edges = np.sqrt(heights[:, :-1] / heights[:, 1:])
        by_arithmetic = _evidence_for_even(changed, counts[:, 1:], edges / self.steps[:, None])
        by_dead_zone = _evidence_for_even(changed, counts[:, 1:], edges)
        shrinkage = ((np.abs(self.first) - np.abs(self.second)) * self.steps).sum()
        beyond_rounding = abs(shrinkage) > _ROUNDING_BIAS * np.count_nonzero(magnitudes)
        return bool(by_dead_zone > _F5_EVIDENCE and (beyond_rounding or by_arithmetic > _F5_EVIDENCE))

    def is_adaptive(self) -> bool:
        """Return whether the changes prefer busy blocks or small steps, and no direction."""
        if _grows(self.first, self.changes) or _grows(self.second, -self.changes):
            return False
        # Either may be the cover.
        texture = min(self._liking_for_texture(self.first), self._liking_for_texture(self.second))
        small_steps = min(self._liking_for_small_steps(self.first), self._liking_for_small_steps(self.second))
        return max(texture, small_steps, (texture + small_steps) / math.sqrt(2)) > SIGNIFICANT

    def _liking_for_texture(self, cover: Array) -> float:
        """Return how much busier changed coefficients' blocks are than those of others of their mode and magnitude."""
        blocks, modes = np.nonzero(cover)
        changed = self.changes[blocks, modes] != 0
        shared = np.minimum(np.abs(self.first), np.abs(self.second)) * self.steps
        texture = np.log(shared.sum(axis=1)[blocks] - shared[blocks, modes] + self.steps.min())
        classes = _classes(modes, np.abs(cover[blocks, modes]))
        sizes = np.bincount(classes)[classes]
        texture -= np.bincount(classes, texture)[classes] / sizes
        rates = np.bincount(classes, changed)[classes] / sizes
        return _standardised(texture[changed].sum(), (rates * (1 - rates) * texture**2).sum())

    def _liking_for_small_steps(self, cover: Array) -> float:
        """Return how much smaller changed coefficients' steps are than a rate of one over the step would give."""
        changed = np.count_nonzero((self.changes != 0) & (cover != 0), axis=0)
        if not changed.any():
            return 0.0
        expected = np.count_nonzero(cover, axis=0) / self.steps
        smallness = np.log(self.steps.min() / self.steps)
        smallness -= np.average(smallness, weights=expected)
        return _standardised((changed * smallness).sum(), changed.sum() * np.average(smallness**2, weights=expected))


def _grows(values: Array, changes: Array) -> bool:
    """Return whether the changes take non-zero values away from zero more often than towards it."""
    outwards = np.sign(values * changes)
    return _standardised(outwards.sum(), int(np.count_nonzero(outwards))) > SIGNIFICANT


def _ac(blocks: Array) -> Array:
    return blocks.reshape(-1, 64)[:, 1:]


def _classes(modes: Array, magnitudes: Array) -> Array:
    return np.asarray(modes * _MAGNITUDES + np.minimum(magnitudes, _MAGNITUDES - 1))


def _histogram(classes: Array) -> Array:
    return np.bincount(classes.ravel(), minlength=_AC_MODES * _MAGNITUDES).reshape(_AC_MODES, _MAGNITUDES)


def _evidence_for_even(changed: Array, counts: Array, rates: Array) -> float:
    """Return the log-likelihood ratio of one rate of change for all classes, against rates in these proportions."""
    return float((changed * np.log(np.average(rates, weights=counts) / rates)).sum())


def _standardised(deviation: float, variance: float) -> float:
    return float(deviation / math.sqrt(variance)) if variance > 0 else 0.0


def _resaving(image: Jpeg) -> Array:
    """Return what decoding and compressing again would add to each coefficient."""
    return np.asarray(Jpeg.from_pixels(image.pixels, image.table).values - image.values)


def _clipped_blocks(image: Jpeg) -> Array:
    """Return which blocks reach an end of the range, in grey or any colour, or over the picture's edge."""
    height, width = image.shape
    clipped = np.isin(image.decode(), Pixels.limits)
    clipped[height:] = clipped[:, width:] = True
    if image.container:
        with JpegImageFile(io.BytesIO(image.container)) as picture:
            clipped[:height, :width] |= np.isin(np.asarray(picture.convert("RGB")), Pixels.limits).any(axis=2)
    return np.asarray(as_blocks(clipped).any(axis=(2, 3)))
