"""Features from the empirical matrix of an image's Markov chain."""

from typing import Literal

import numpy as np

import stegmeter
from stegmeter import Array, EmpiricalMatrix, Image, Jpeg, Pixels, Scan, kernel

_LEVELS = np.arange(256)
_ZONES, _REACH = 5, 5


class Markov(stegmeter.Detector):
    """Entries on and near the diagonal of the empirical matrix: 129 at order 1, and 374 at order 2.

    Parameters
    ----------
    order : 1 or 2
        Higher orders serve `stegmeter.divergence` only.
    scan : "auto", "row", "column" or "hilbert"
        "auto" scans rows at order 1, and the Hilbert curve at order 2.
    selection : "zones" or "peaks"
        At order 2. The published 374 features were not found, so both are stand-ins of ours. "peaks" extends
        the first-order selection directly.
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
    selection: Literal["zones", "peaks"] = "zones"
    logarithm: bool = True

    def extract(self, image: Image) -> Array:
        matrix = EmpiricalMatrix.of(stegmeter.scan_pixels(image.pixels, self.scan, self.order), self.order)
        features = (first_order if self.order == 1 else zones if self.selection == "zones" else peaks)(matrix)
        return np.asarray(np.log(features + 1 / matrix.counts.sum()) if self.logarithm else features, np.float32)


def first_order(matrix: EmpiricalMatrix) -> Array:
    """The six highest diagonal entries, each with ten to its left, then every fourth of the other 250."""
    diagonal, highest = _diagonal(matrix, 6)
    steps = np.column_stack([np.zeros(11, int), np.arange(11)])
    return np.concatenate([matrix.at(highest[:, None, None] - steps).ravel(), np.delete(diagonal, highest)[::4]])


def peaks(matrix: EmpiricalMatrix) -> Array:
    """The ten highest diagonal entries, each with 30 neighbours, then every fourth diagonal entry."""
    diagonal, highest = _diagonal(matrix, 10)
    return np.concatenate([_neighbours(matrix, highest, 10), diagonal[::4]])


def zones(matrix: EmpiricalMatrix) -> Array:
    """180 sums along the diagonal, the ten highest entries on it with 12 neighbours, and its sorted profile.

    The sums pool the entries at each offset from the diagonal, within five zones of brightness. Offsets that
    differ only in direction or sign are pooled too.
    """
    sums = _zone_sums(matrix.cells, matrix.counts) / matrix.counts.sum()
    sums = sums + sums.swapaxes(1, 2)
    sums = sums + sums[:, ::-1, ::-1]
    before, after = np.indices(sums.shape[1:]) - _REACH
    diagonal, highest = _diagonal(matrix, 10)
    distinct = sums[:, (before <= after) & (before + after <= 0)].ravel()
    return np.concatenate([distinct, _neighbours(matrix, highest, 4), np.sort(diagonal)[::-4]])


@kernel
def _zone_sums(cells: Array, counts: Array) -> Array:
    sums = np.zeros((_ZONES, 2 * _REACH + 1, 2 * _REACH + 1))
    for i in range(cells.size):
        middle = cells[i] >> 8 & 255
        before, after = (cells[i] >> 16) - middle, (cells[i] & 255) - middle
        if max(abs(before), abs(after)) <= _REACH:
            sums[middle * _ZONES // 256, before + _REACH, after + _REACH] += counts[i]
    return sums


def _neighbours(matrix: EmpiricalMatrix, levels: Array, reach: int) -> Array:
    """Each level's diagonal entry, then those with one of the three indices lowered by 1 to `reach`."""
    steps = np.vstack([np.zeros(3, int), np.kron(np.eye(3, dtype=int), np.arange(1, reach + 1)[:, None])])
    return matrix.at(levels[:, None, None] - steps).ravel()


def _diagonal(matrix: EmpiricalMatrix, count: int) -> tuple[Array, Array]:
    """Return the diagonal, and the grey levels of its highest entries; ties go to the lower level."""
    diagonal = matrix.at(np.repeat(_LEVELS[:, None], matrix.order + 1, axis=1))
    return diagonal, np.argsort(-diagonal, kind="stable")[:count]


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [Markov]
