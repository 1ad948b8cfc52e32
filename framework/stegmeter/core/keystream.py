"""Keyed random choices that sender and receiver share, whatever their NumPy versions."""

import hmac
from dataclasses import dataclass, field

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from stegmeter.core.arrays import Array, kernel


@dataclass(frozen=True)
class Key:
    """A 32-byte secret. Each purpose gets its own subkey, and each subkey an AES-CTR stream."""

    secret: bytes = field(repr=False)

    def derive(self, purpose: bytes) -> Key:
        """Return the subkey for a purpose (HMAC-SHA-256)."""
        return Key(hmac.digest(self.secret, purpose, "sha256"))

    def stream(self, size: int) -> bytes:
        """Return the first `size` bytes of this key's stream."""
        return Cipher(algorithms.AES(self.secret), modes.CTR(bytes(16))).encryptor().update(bytes(size))

    def mask(self, data: bytes) -> bytes:
        """XOR a few bytes with the stream. Masking twice restores them."""
        return bytes(a ^ b for a, b in zip(data, self.stream(len(data)), strict=True))

    def permutation(self, size: int) -> Array:
        """Return a keyed order of ``range(size)``."""
        return _shuffled(np.frombuffer(self.stream(8 * size), "<u8"))


@kernel
def _shuffled(draws: Array) -> Array:
    order = np.empty(draws.size, np.uint32)
    for i in range(draws.size):
        j = np.uint64((draws[i] >> np.uint64(12)) * 2.0**-52 * (i + 1))
        order[i] = order[j]
        order[j] = i
    return order
