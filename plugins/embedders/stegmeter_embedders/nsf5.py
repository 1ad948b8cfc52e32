"""nsF5: F5 without shrinkage."""

import math

import numpy as np
import scipy
from scipy.special import entr

import stegmeter
from stegmeter import Embedding, Jpeg


class NsF5(stegmeter.Embedder):
    """As few non-zero AC coefficients as an optimal binary code needs move one step towards zero."""

    name = "nsf5"
    domain = Jpeg
    max_payload = 1.0
    citation = (
        "J. Fridrich, T. Pevný and J. Kodovský, Statistically undetectable JPEG steganography: dead ends, "
        "challenges, and opportunities, ACM Multimedia and Security Workshop, 2007"
    )

    def embed(self, image: Jpeg, analysis: Jpeg, bits: float, rng: np.random.Generator) -> Embedding:
        usable = image.values != 0
        usable[:, :, 0, 0] = False
        size = image.payload_base
        wanted = min(bits / size, _binary_entropy(0.5))
        rate = scipy.optimize.brentq(lambda rate: _binary_entropy(rate) - wanted, 0, 0.5)
        chosen = rng.choice(np.flatnonzero(usable), math.ceil(rate * size), replace=False)
        values = image.values.flatten()
        values[chosen] -= np.sign(values[chosen])
        return Embedding(values.reshape(image.values.shape), size * _binary_entropy(chosen.size / size))


def _binary_entropy(rate: float) -> float:
    return float(entr(rate) + entr(1 - rate)) / math.log(2)


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [NsF5]
