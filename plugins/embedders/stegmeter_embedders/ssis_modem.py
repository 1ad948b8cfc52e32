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
    """Return a soft decision for each column of `Modem.evidence`, above 0 where bit 1's noise is the nearer."""
    observed, response = evidence
    zero, one = (modulate(np.full(observed.size, bit, np.uint8), key) for bit in (0, 1))
    middle = (zero + one) / 2
    # Whatever the bits, the noise follows the middle, and that gives the strength away.
    strength = max(np.sum(observed * middle), 0) / max(np.sum(response * middle**2), 1e-30)
    return np.asarray((observed - strength * response * middle) * (one - zero))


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
        modes = stegmeter.block_dct(_whole_blocks(plane)).reshape(-1, 64)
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
        """Estimate the noise without the cover.

        Returns two rows: each sample's estimate, weighted by its reliability; and what a unit of noise adds to it.
        """
        restored = _trimmed_mean(mirror(pixels, 1))
        residual = pixels - restored
        weight = 1 / (box_mean(residual**2, 7) + 0.5)
        observed, response = self.samples(residual * weight), weight.ravel()
        if self.dct:
            means = stegmeter.block_dct(_whole_blocks(weight))[:, :, 0, 0].ravel() / 8
            response = means.repeat(observed.size // means.size)
        # Multiplicative noise is proportional to the cover's sample, for which the restored one stands in.
        gain = self.samples(restored) if self.multiplicative else 1
        return np.stack([observed * gain, response * gain**2])


def _whole_blocks(plane: Array) -> Array:
    return plane[: plane.shape[0] // 8 * 8, : plane.shape[1] // 8 * 8]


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
