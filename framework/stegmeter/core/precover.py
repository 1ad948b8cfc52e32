"""Side information: the uncompressed image that a JPEG cover is made from."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.dct import block_dct
from stegmeter.core.images import Jpeg, Pixels


@dataclass(frozen=True, eq=False)
class Precover:
    """A lossless image, and the quantisation table that it is about to be compressed with.

    It is never part of an image, or a stego would carry it to the detector.
    """

    image: Pixels
    table: Array = field(repr=False)

    @cached_property
    def unrounded(self) -> Array:
        """The exact DCT coefficients over their steps, shaped like the cover's values."""
        padded = np.pad(self.image.values, [(0, -side % 8) for side in self.image.shape], mode="edge")
        return np.asarray(block_dct(padded - 128) / self.table)

    @cached_property
    def cover(self) -> Jpeg:
        """The rounded coefficients. libjpeg's integer DCT would differ in a few, which a detector could learn."""
        rounded = np.trunc(self.unrounded + np.copysign(0.5, self.unrounded))
        return Jpeg(rounded.astype(np.int32), self.table, self.image.shape, name=self.image.name)
