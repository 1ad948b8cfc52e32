"""Spread-spectrum image steganography: additive or multiplicative, on pixels or on 8 x 8 DCT coefficients."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

import stegmeter
from stegmeter import Embedding, Key, Pixels
from stegmeter_embedders.ssis_channel import SpreadSpectrumChannel
from stegmeter_embedders.ssis_modem import Modem, interleaver, modulate

Strength = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class SpreadSpectrum(stegmeter.Embedder):
    """The four variants' implementation. The payload is the share of samples that carry a bit.

    Parameters
    ----------
    strength : float
        The noise's standard deviation: in grey levels if additive, relative to the sample if multiplicative.
    power_ratio_db : float, optional
        Sets the strength for each cover instead, as the ratio of the noise's power in a marked sample to the
        cover's variance.
    """

    domain = Pixels
    max_payload = 1.0
    citation = (
        "L. M. Marvel, C. G. Boncelet and C. T. Retter, Spread spectrum image steganography, "
        "IEEE Transactions on Image Processing 8(8), 1999"
    )
    modem: ClassVar[Modem]
    strength: Strength = 4.42
    power_ratio_db: Annotated[float, Field(ge=-100, le=100)] | None = None

    def amplitude(self, image: Pixels) -> float:
        """Return the strength for this cover."""
        if self.power_ratio_db is None:
            return self.strength
        gain = np.mean(np.square(image.values)) if self.modem.multiplicative else 1
        return float(np.sqrt(10 ** (self.power_ratio_db / 10) * image.values.var() / max(gain, 1e-30)))

    def embed(self, image: Pixels, analysis: Pixels, bits: float, rng: np.random.Generator) -> Embedding:
        key, size = Key(rng.bytes(32)), self.modem.size(image.shape)
        count = round(bits / image.payload_base * size)
        amplitude = self.amplitude(image)
        noise = np.zeros(size, np.float32)
        message = np.unpackbits(np.frombuffer(rng.bytes(-(-count // 8)), np.uint8), count=count)
        noise[interleaver(key, size)[:count]] = amplitude * modulate(message, key)
        carried = count / size * image.payload_base
        return Embedding(self.modem.add(image.values, noise), carried, {"strength": amplitude})

    def channel(self) -> SpreadSpectrumChannel:
        return SpreadSpectrumChannel(self.modem, self.amplitude)


class Additive(SpreadSpectrum):
    """Keyed Gaussian noise is added to pixels."""

    name = "ssis_additive"
    modem = Modem(dct=False, multiplicative=False)


class Multiplicative(SpreadSpectrum):
    """Pixels are multiplied by 1 plus keyed Gaussian noise."""

    name = "ssis_multiplicative"
    modem = Modem(dct=False, multiplicative=True)
    strength: Strength = 0.05


class DctAdditive(SpreadSpectrum):
    """Keyed Gaussian noise is added to the AC coefficients of the pixels' 8 x 8 DCT."""

    name = "ssis_dct_additive"
    modem = Modem(dct=True, multiplicative=False)


class DctMultiplicative(SpreadSpectrum):
    """All coefficients of the pixels' 8 x 8 DCT are multiplied by 1 plus keyed Gaussian noise."""

    name = "ssis_dct_multiplicative"
    modem = Modem(dct=True, multiplicative=True)
    strength: Strength = 0.05


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [Additive, Multiplicative, DctAdditive, DctMultiplicative]
