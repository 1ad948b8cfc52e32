"""LSB matching."""

import numpy as np

import stegmeter
from stegmeter import Array, Pixels


class LsbMatching(stegmeter.CostEmbedder):
    """Every pixel is as cheap as any other. Like the rest, it is optimally coded."""

    name = "lsbm"
    domain = Pixels
    citation = "T. Sharp, An implementation of key-based digital signal steganography, Information Hiding, 2001"

    def costs(self, image: Pixels) -> Array:
        return np.ones(image.shape)


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [LsbMatching]
