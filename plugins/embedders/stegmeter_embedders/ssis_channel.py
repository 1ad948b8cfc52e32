"""Real messages over spread spectrum: Reed-Solomon outside, repetition with soft combining inside."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from reedsolo import ReedSolomonError, RSCodec

import stegmeter
from stegmeter import HEADER_BYTES, Array, Key, MessageError, Pixels
from stegmeter_embedders.ssis_modem import Modem, demodulate, interleaver, modulate

_HEADER_PARITY, _BODY_PARITY = 8, 32
_BLOCK = 255
# The header takes one sample in this many.
_HEADER_SHARE = 5
# Combined bits at this many standard deviations err 0.2 % of the time: a quarter of what the body's code mends.
_MARGIN = 2.9


@dataclass(frozen=True)
class SpreadSpectrumChannel(stegmeter.Channel):
    """Every sample carries a bit, so the shorter the message, the more often each bit is repeated."""

    modem: Modem
    amplitude: Callable[[Pixels], float]

    def capacity(self, image: Pixels, key: Key) -> int:
        """Measure the channel with a trial embedding, and see how many repetitions a bit needs."""
        soft = self.trial(image, key)
        if soft.mean() <= 0:
            return 0
        repetitions = max(1.0, (_MARGIN * soft.std() / soft.mean()) ** 2)
        if soft.size // _HEADER_SHARE < repetitions * 8 * (HEADER_BYTES + _HEADER_PARITY):
            return 0
        blocks, rest = divmod(int((soft.size - soft.size // _HEADER_SHARE) / repetitions / 8), _BLOCK)
        return blocks * (_BLOCK - _BODY_PARITY) + max(rest - _BODY_PARITY, 0)

    def trial(self, image: Pixels, key: Key) -> Array:
        """Send a random bit in every sample, and return the soft decisions: above 0 where they are right."""
        key = key.derive(b"trial")
        bits = np.frombuffer(key.stream(self.modem.size(image.shape)), np.uint8) & 1
        stego = self.modem.add(image.values, self.amplitude(image) * modulate(bits, key))
        return np.asarray(demodulate(self.modem.evidence(stego), key) * (2.0 * bits - 1))

    def write(self, image: Pixels, header: bytes, key: Key, body: bytes, body_key: Key) -> Array:
        noise = np.empty(self.modem.size(image.shape), np.float32)
        parts = (header, _HEADER_PARITY, key, None), (body, _BODY_PARITY, body_key, body_key)
        for data, parity, carrier, shuffle in parts:
            places = self._places(image, key, shuffle)
            bits = np.unpackbits(np.frombuffer(RSCodec(parity).encode(data), np.uint8))
            noise[places] = modulate(np.resize(bits, places.size), carrier)
        return self.modem.add(image.values, self.amplitude(image) * noise)

    def read_header(self, image: Pixels, key: Key) -> bytes:
        return self._read(image, self._places(image, key, None), HEADER_BYTES, _HEADER_PARITY, key)

    def read_body(self, image: Pixels, key: Key, size: int, body_key: Key) -> bytes:
        return self._read(image, self._places(image, key, body_key), size, _BODY_PARITY, body_key)

    def _places(self, image: Pixels, key: Key, body_key: Key | None) -> Array:
        """The header's samples or, given its key, the body's."""
        order = interleaver(key, self.modem.size(image.shape))
        header, body = np.split(order, [order.size // _HEADER_SHARE])
        return header if body_key is None else body[interleaver(body_key, body.size)]

    def _read(self, image: Pixels, places: Array, size: int, parity: int, key: Key) -> bytes:
        bits = 8 * (size + parity * -(-size // (_BLOCK - parity)))
        if bits > places.size:
            raise MessageError("the image is too small for the message that its header announces")
        soft = demodulate(self.modem.evidence(image.values)[:, places], key)
        combined = np.bincount(np.arange(soft.size) % bits, soft)
        try:
            return bytes(RSCodec(parity).decode(np.packbits(combined > 0).tobytes())[0])
        except ReedSolomonError:
            raise MessageError("there are more errors than the code can mend") from None
