"""The modulator and the blind demodulator of spread-spectrum image steganography."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtri

import stegmeter
from stegmeter import Array, Key, kernel
from stegmeter_embedders.filters import box_mean, mirror

_HALF_TURN = np.uint16(1 << 15)


@cache
def _quantiles() -> Array:
    return np.asarray(ndtri((np.arange(1 << 16) + 0.5) / (1 << 16)), np.float32)


def _phases(key: Key, size: int) -> Array:
    return np.frombuffer(key.derive(b"carrier").stream(2 * size), "<u2")


def interleaver(key: Key, size: int) -> Array:
    """Return the keyed order in which samples are used."""
    return key.derive(b"interleaver").permutation(size)


def modulate(bits: Array, key: Key) -> Array:
    """Return standard Gaussian noise that carries bits: the quantile at a keyed u, or at u + 1/2 mod 1."""
    return np.asarray(_quantiles().take(_phases(key, bits.size) ^ (bits * _HALF_TURN)))


def demodulate(evidence: Array, key: Key) -> Array:
    """Return a soft decision for each sample, above 0 for bit 1."""
    ones = np.ones(evidence.size, np.uint8)
    return np.asarray(evidence * (modulate(ones, key) - modulate(1 - ones, key)))


@dataclass(frozen=True)
class Modem:
    """Where noise goes (pixels or DCT coefficients), and whether it is added or multiplies."""

    dct: bool
    multiplicative: bool

    def size(self, shape: tuple[int, int]) -> int:
        """Return the number of samples. DCT variants use whole blocks, and the additive one leaves DC alone."""
        if not self.dct:
            return shape[0] * shape[1]
        return (shape[0] // 8) * (shape[1] // 8) * (64 if self.multiplicative else 63)

    def samples(self, plane: Array) -> Array:
        """Return a plane's samples as a vector."""
        if not self.dct:
            return plane.ravel()
        modes = stegmeter.block_dct(plane[: plane.shape[0] // 8 * 8, : plane.shape[1] // 8 * 8]).reshape(-1, 64)
        return (modes if self.multiplicative else modes[:, 1:]).ravel()

    def add(self, pixels: Array, noise: Array) -> Array:
        """Return the pixels after `noise` is put into their samples, rounded and clipped."""
        if self.multiplicative:
            noise = noise * self.samples(pixels)
        if self.dct:
            rows, columns = pixels.shape[0] // 8, pixels.shape[1] // 8
            modes = np.zeros((rows * columns, 64))
            modes[:, 0 if self.multiplicative else 1 :] = noise.reshape(len(modes), -1)
            noise = np.zeros(pixels.shape)
            noise[: 8 * rows, : 8 * columns] = stegmeter.inverse_block_dct(modes.reshape(rows, columns, 8, 8))
        return np.asarray(np.rint(noise.reshape(pixels.shape) + pixels).clip(0, 255), np.int32)

    def evidence(self, pixels: Array) -> Array:
        """Estimate the noise in each sample without the cover, weighted by how reliable it is there."""
        restored = _trimmed_mean(mirror(pixels, 1))
        residual = pixels - restored
        variance = box_mean(residual**2, 7) + 0.5
        if not self.multiplicative:
            return self.samples(residual / variance)
        # A coefficient's noise is proportional to the coefficient, for which the stego's own has to stand in.
        return np.asarray(self.samples(residual / variance) * self.samples(restored))


@kernel
def _trimmed_mean(padded: Array) -> Array:
    """The restoration filter: the mean of each 3 x 3 window without its smallest and its largest value."""
    restored = np.empty((padded.shape[0] - 2, padded.shape[1] - 2))
    for y in range(restored.shape[0]):
        for x in range(restored.shape[1]):
            total, low, high = 0.0, 255.0, 0.0
            for i in range(3):
                for j in range(3):
                    value = padded[y + i, x + j]
                    total, low, high = total + value, min(low, value), max(high, value)
            restored[y, x] = (total - low - high) / 7
    return restored
