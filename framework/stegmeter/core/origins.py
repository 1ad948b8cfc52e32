"""The file that an image came from, which the files layer attaches so that a stego can be written into it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from stegmeter.core.arrays import Array


class Coefficients(NamedTuple):
    """What a JPEG file stores of one plane."""

    values: Array
    table: Array


@dataclass(frozen=True, eq=False)
class JpegOrigin:
    """A JPEG file, and the place of one plane in it.

    Attributes
    ----------
    data : bytes
        The file as it was read.
    rewrite : callable
        Returns `data` with some of its planes, given by index, replaced.
    index : int
        Which plane this is.
    planes : dict
        The present content of all planes of a colour image, by index.
    """

    data: bytes = field(repr=False)
    rewrite: Callable[[bytes, Mapping[int, Coefficients]], bytes]
    index: int = 0
    planes: Mapping[int, Coefficients] = field(default_factory=dict, repr=False)

    def file_with(self, plane: Coefficients) -> bytes:
        """Return the file that holds this content in the plane's place."""
        return self.rewrite(self.data, {**self.planes, self.index: plane})
