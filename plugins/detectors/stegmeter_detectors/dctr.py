"""DCTR: histograms of the undecimated DCT, and its selection-channel-aware form."""

import stegmeter
from stegmeter import Array, Jpeg
from stegmeter_detectors.phase_histograms import AWARE_CITATION, change_bound
from stegmeter_detectors.separable_residuals import separable_histograms


class Dctr(stegmeter.Detector):
    """8,000 phase-aware histogram bins of the residuals of the 64 DCT basis functions."""

    name = "dctr"
    domain = Jpeg
    citation = (
        "V. Holub and J. Fridrich, Low-complexity features for JPEG steganalysis using undecimated DCT, "
        "IEEE TIFS 10(2), 2015"
    )

    def extract(self, image: Jpeg) -> Array:
        return _features(image, None)


class ScaDctr(stegmeter.AwareDetector):
    """DCTR with each residual weighted by the change that embedding is expected to make in it."""

    name = "sca_dctr"
    domain = Jpeg
    citation = AWARE_CITATION

    def extract(self, image: Jpeg, probabilities: tuple[Array, Array]) -> Array:
        return _features(image, change_bound(image, probabilities))


def quantisation_step(quality: int) -> float:
    """Return the authors' step for the residuals: 4 at quality 75, and 0.8 at 95."""
    return max(8 * (2 - quality / 50), 0.2) if quality >= 50 else min(400 / quality, 100)


def _features(image: Jpeg, bound: Array | None) -> Array:
    return separable_histograms(image, stegmeter.dct_matrix(), quantisation_step(image.quality), bound).ravel()


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [Dctr, ScaDctr]
