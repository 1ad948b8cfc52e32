"""BMP files."""

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.files.lossless.base import LosslessFile, decoding, opened
from stegmeter.files.lossless.rasters import raster_of

_FILE_SIZE = slice(2, 6)
_COLOUR_SPACE = slice(70, 74)
_PALETTE_LENGTH = slice(46, 50)
_EMBEDDED_PROFILE = b"DEBM"


class Bmp(LosslessFile):
    """Uncompressed rows of whole bytes are changed in place."""

    format = "BMP"
    signatures = (b"BM",)

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        picture = opened(data, self.format)
        codec, _, self._start, self._layout = picture.tile[0]
        with decoding():
            picture.load()
        self.raster = raster_of(picture)
        self.is_rewritable = (
            codec == "raw" and isinstance(self._layout, tuple) and set(self._layout[0]) <= set("LRGBAX")
        )
        # A stego may need a grey level that a short palette lacks.
        if picture.mode == "L" and 0 < int.from_bytes(data[_PALETTE_LENGTH], "little") < 256:
            self.is_rewritable = False

    def with_samples(self, samples: Array) -> bytes:
        assert isinstance(self._layout, tuple)
        order, row_bytes, direction = self._layout
        data = bytearray(self.data)
        shape = *samples.shape[:2], len(order)
        stored = np.ndarray(shape, np.uint8, data, self._start, (row_bytes, len(order), 1))[::direction]
        for index, channel in enumerate("RGB" if self.raster.is_colour else "L"):
            stored[..., order.index(channel)] = samples[..., index]
        return bytes(data)

    def bound_content(self) -> list[str]:
        found = {
            "colour profile": self.data[_COLOUR_SPACE] == _EMBEDDED_PROFILE,
            "trailing data": 0 < int.from_bytes(self.data[_FILE_SIZE], "little") < len(self.data.rstrip(b"\0")),
        }
        return [name for name, is_there in found.items() if is_there]
