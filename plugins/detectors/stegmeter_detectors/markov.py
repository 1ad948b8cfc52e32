"""Features from the empirical matrix of an image's Markov chain."""

from typing import Literal

import numpy as np

import stegmeter
from stegmeter import Array, EmpiricalMatrix, Image, Jpeg, Pixels, Scan

_LEVELS = np.arange(256)
_DISTANCES = np.arange(1, 11)


class Markov(stegmeter.Detector):
    """Entries on and near the diagonal of the empirical matrix: 129 at order 1, and 374 at order 2.

    Parameters
    ----------
    order : 1 or 2
        Higher orders serve `stegmeter.divergence` only.
    scan : "auto", "row", "column" or "hilbert"
        "auto" scans rows at order 1, and the Hilbert curve at order 2.
    logarithm : bool
        Take the logarithm of each frequency, plus that of one occurrence.
    """

    name = "markov"
    domain = (Pixels, Jpeg)
    classifier = "svm"
    citation = (
        "K. Sullivan, U. Madhow, S. Chandrasekaran and B. S. Manjunath, Steganalysis for Markov cover data "
        "with applications to images, IEEE TIFS 1(2), 2006; Zhang, Liu, Wang, Dai and Wang, "
        "Acta Electronica Sinica 38(11), 2010"
    )
    order: Literal[1, 2] = 2
    scan: Scan = "auto"
    logarithm: bool = True

    def extract(self, image: Image) -> Array:
        matrix = EmpiricalMatrix.of(stegmeter.scan_pixels(image.pixels, self.scan, self.order), self.order)
        features = first_order(matrix) if self.order == 1 else around_peaks(matrix)
        return np.asarray(np.log(features + 1 / matrix.counts.sum()) if self.logarithm else features, np.float32)


def first_order(matrix: EmpiricalMatrix) -> Array:
    """The six highest diagonal entries, each with ten to its left, then every fourth of the other 250."""
    diagonal, peaks = _diagonal(matrix, 6)
    steps = np.column_stack([np.zeros(11, int), np.arange(11)])
    return np.concatenate([matrix.at(peaks[:, None, None] - steps).ravel(), np.delete(diagonal, peaks)[::4]])


def around_peaks(matrix: EmpiricalMatrix) -> Array:
    """The ten highest diagonal entries, each with the 30 that lower one index; then every fourth."""
    diagonal, peaks = _diagonal(matrix, 10)
    steps = np.vstack([np.zeros(3, int), np.kron(np.eye(3, dtype=int), _DISTANCES[:, None])])
    return np.concatenate([matrix.at(peaks[:, None, None] - steps).ravel(), diagonal[::4]])


def _diagonal(matrix: EmpiricalMatrix, count: int) -> tuple[Array, Array]:
    """Return the diagonal, and the grey levels of its highest entries; ties go to the lower level."""
    diagonal = matrix.at(np.repeat(_LEVELS[:, None], matrix.order + 1, axis=1))
    return diagonal, np.argsort(-diagonal, kind="stable")[:count]


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [Markov]
