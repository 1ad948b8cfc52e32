"""HCF-COM: the centre of mass of the histogram's characteristic function."""

from typing import Literal

import numpy as np

import stegmeter
from stegmeter import Array, Image, Jpeg, Pixels

_LEVELS = 256


class HcfCom(stegmeter.Detector):
    """One feature: the mean frequency in the histogram's spectrum, which added noise lowers.

    Parameters
    ----------
    form : "sealwatch" or "paper"
        "paper" is the mean of k = 0 to 128. The default is sealwatch's mean of (k - 1) / 256, without k = 0.
    calibrated : bool
        Divide by the value for the image averaged over 2 x 2 blocks, as Ker does.
    """

    name = "hcf_com"
    domain = (Pixels, Jpeg)
    classifier = "threshold"
    citation = (
        "J. Harmsen and W. Pearlman, Steganalysis of additive-noise modelable information hiding, "
        "SPIE Security and Watermarking of Multimedia Contents, 2003"
    )
    form: Literal["sealwatch", "paper"] = "sealwatch"
    calibrated: bool = False

    def extract(self, image: Image) -> Array:
        pixels = image.pixels
        centre = self._centre(pixels)
        if self.calibrated:
            centre = _ratio(centre, self._centre(_halved(pixels)))
        return np.array([centre], np.float32)

    def _centre(self, pixels: Array) -> float:
        magnitudes = np.abs(np.fft.rfft(np.bincount(pixels.ravel(), minlength=_LEVELS)))
        if self.form == "paper":
            return _mean_index(magnitudes)
        return _mean_index(magnitudes[1:]) / _LEVELS


def _mean_index(weights: Array) -> float:
    return _ratio(float(np.arange(weights.size) @ weights), float(weights.sum()))


def _ratio(numerator: float, denominator: float) -> float:
    """A level histogram has no spectrum, and gives 0."""
    return numerator / denominator if denominator else 0.0


def _halved(pixels: Array) -> Array:
    height, width = (side // 2 for side in pixels.shape)
    blocks = pixels[: 2 * height, : 2 * width].reshape(height, 2, width, 2)
    return np.asarray(blocks.sum(axis=(1, 3), dtype=np.int16) // 4)


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [HcfCom]
