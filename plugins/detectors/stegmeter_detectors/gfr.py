"""GFR: Gabor filter residuals, and its selection-channel-aware form."""

from functools import cache

import numpy as np

import stegmeter
from stegmeter import Array, Jpeg
from stegmeter_detectors.oriented_residuals import oriented_histograms
from stegmeter_detectors.phase_histograms import AWARE_CITATION, change_bound

_SCALES = np.array([0.5, 0.75, 1.0, 1.25])


class Gfr(stegmeter.Detector):
    """17,000 phase-aware histogram bins of Gabor residuals at 2 phases, 4 scales and 32 orientations."""

    name = "gfr"
    domain = Jpeg
    citation = (
        "X. Song, F. Liu, C. Yang, X. Luo and Y. Zhang, Steganalysis of adaptive JPEG steganography using "
        "2D Gabor filters, ACM IH&MMSec, 2015"
    )

    def extract(self, image: Jpeg) -> Array:
        return _features(image, None)


class ScaGfr(stegmeter.AwareDetector):
    """GFR with each residual weighted by the change that embedding is expected to make in it."""

    name = "sca_gfr"
    domain = Jpeg
    citation = AWARE_CITATION

    def extract(self, image: Jpeg, probabilities: tuple[Array, Array]) -> Array:
        return _features(image, change_bound(image, probabilities))


def quantisation_steps(quality: int) -> Array:
    """Return the step for each scale.

    The authors give them at quality 75 and 95. Ours are the line through those two against libjpeg's
    scaling of the table.
    """
    percent = 5000 / quality if quality < 50 else 200 - 2 * quality
    return (10 + 3 * percent) / 80 * np.arange(1, 5)


@cache
def _gabor_filters() -> Array:
    """``(phase, scale, orientation, 8, 8)`` for orientations 0 to 8: 16 - n transposes n, and 32 - n mirrors it."""
    phase, scale, angle, y, x = np.ix_(
        np.array([0, np.pi / 2]), _SCALES, np.arange(9) * np.pi / 32, 3.5 - np.arange(8), np.arange(8) - 3.5
    )
    u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    raw = np.exp(-(u**2 + v**2 / 4) / (2 * scale**2)) * np.cos(1.12 * np.pi * u / scale + phase)
    bias = raw.sum(axis=(3, 4), keepdims=True) / np.abs(raw).sum(axis=(3, 4), keepdims=True)
    return np.asarray(raw - np.abs(raw) * bias)


def _features(image: Jpeg, bound: Array | None) -> Array:
    filters = _gabor_filters() / quantisation_steps(image.quality)[:, None, None, None]
    histograms = oriented_histograms(image, filters.reshape(2, -1, 8, 8), bound)
    # Orientations 0 and 16 are their own mirror images, so averaging leaves them as they are.
    means = histograms.mean(axis=3).reshape(*filters.shape[:3], 2, -1)
    first, transposed = means[:, :, :, 0], means[:, :, :-1, 1]
    return np.concatenate([first, transposed[:, :, ::-1]], axis=2).ravel()


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [Gfr, ScaGfr]
