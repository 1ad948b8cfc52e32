"""maxSRMd2: the spatial rich model, aware of the selection channel."""

from functools import cache, reduce
from typing import Literal

import numpy as np

import stegmeter
from stegmeter import Array, Pixels
from stegmeter_detectors.cooccurrence import Run, count_runs
from stegmeter_detectors.srm import LEVELS, ROW, Count, Scans, Steps, submodels

# The runs along rows. The oblique one is pooled with its mirror image.
_RUNS: dict[str, list[Run]] = {
    "d2": [((0, 0), (0, 1), (1, 2), (1, 3)), ((1, 0), (1, 1), (0, 2), (0, 3))],
    "straight": [ROW],
}


class MaxSrmD2(stegmeter.AwareDetector):
    """SRM's 34,671 bins along oblique runs, each run weighted by the largest change probability at its pixels.

    Parameters
    ----------
    scan : "d2" or "straight"
        "straight" has SRM's own runs, which makes it maxSRM.
    steps : "all" or "q1"
        "q1" keeps the finest quantisation only: 12,753 features.
    """

    name = "maxsrmd2"
    domain = Pixels
    citation = (
        "T. Denemark, V. Sedighi, V. Holub, R. Cogranne and J. Fridrich, Selection-channel-aware rich model for "
        "steganalysis of digital images, IEEE WIFS, 2014"
    )
    scan: Literal["d2", "straight"] = "d2"
    steps: Steps = "all"

    def extract(self, image: Pixels, probabilities: tuple[Array, Array]) -> Array:
        rate = np.add(*probabilities, dtype=float)
        # The features ignore the scale; this one keeps tiny probabilities within float32.
        rate = (rate / max(rate.max(), 1e-300) * 1e30).astype(np.float32)
        across = _RUNS[self.scan]
        down = [tuple((right, below) for below, right in run) for run in across]
        scans = Scans(_weighted(rate, across), _weighted(rate, down))
        return np.concatenate([part for _, part in submodels(image.pixels, self.steps, scans)], dtype=np.float32)


def _weighted(rate: Array, runs: list[Run]) -> Count:
    @cache
    def weights(run: Run, border: int) -> Array:
        """The largest rate along each run, in residuals that drop a border."""
        height, width = (np.array(rate.shape) - 2 * border - np.max(run, axis=0)).clip(min=0)
        members = (rate[border + down :, border + right :][:height, :width] for down, right in run)
        return reduce(np.maximum, members)

    def count(levels: Array) -> Array:
        border = (len(rate) - len(levels)) // 2
        return reduce(np.add, (count_runs(levels, LEVELS, run, weights(run, border)) for run in runs))

    return count


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [MaxSrmD2]
