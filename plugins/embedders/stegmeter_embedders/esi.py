"""Estimated side information: a filtered decompression stands in for the precover."""

from typing import Annotated

import numpy as np
from pydantic import Field

import stegmeter
from stegmeter import Array, Jpeg
from stegmeter_embedders.filters import correlate
from stegmeter_embedders.neighbours import favour

_THIRDS = [1 / 3] * 3
# In flat regions the estimate is the cover itself, and round-off must not give it a direction.
_ROUND_OFF = 1e-9


class Esi(stegmeter.Wrapper):
    """A change is cheaper if it leads towards the Wiener-filtered image. It needs no precover.

    Parameters
    ----------
    base : embedder
        Gives the costs.
    factor : float
        Multiplies the favoured change's cost.
    """

    name = "esi"
    domain = Jpeg
    citation = (
        "W. Li, K. Chen, W. Zhang, H. Zhou, Y. Wang and N. Yu, JPEG steganography with estimated side-information, "
        "IEEE TCSVT 30(7), 2020"
    )
    base: stegmeter.ProbabilityEmbedder = "juniward"  # type: ignore[assignment]
    factor: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 0.65

    def adjust(self, image: Jpeg, costs: tuple[Array, Array]) -> tuple[Array, Array]:
        estimate = _wiener(image.decompress() + 128)
        errors = stegmeter.block_dct(estimate - 128) / image.table - image.values
        errors[np.abs(errors) < _ROUND_OFF] = 0
        return favour(costs, errors, self.factor)


def _wiener(pixels: Array) -> Array:
    """Filter over 3 x 3 windows, with zeros outside. The noise is the windows' mean variance."""
    padded = np.pad(pixels, 1)
    mean = correlate(padded, _THIRDS, _THIRDS)
    variance = correlate(padded**2, _THIRDS, _THIRDS) - mean**2
    noise = max(variance.mean(), _ROUND_OFF)
    return np.asarray(mean + (pixels - mean) * (1 - noise / np.maximum(variance, noise)))


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [Esi]
