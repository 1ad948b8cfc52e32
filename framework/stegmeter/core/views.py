"""An image as one embedder sees it: whole, or plane by plane."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.colour import AnyImage, ColourImage, planes_of
from stegmeter.core.domains import domains
from stegmeter.core.embedders import Embedder
from stegmeter.core.images import Image, Jpeg
from stegmeter.core.precover import AnyPrecover, ColourPrecover
from stegmeter.core.simulator import Directions


class View(ABC):
    """The pieces that an embedder is given, and how their arrays make up arrays shaped like ``image.values``."""

    image: AnyImage

    @property
    @abstractmethod
    def pieces(self) -> Sequence[AnyImage]:
        """The images that the embedder computes on."""

    @abstractmethod
    def precovers(self, precover: AnyPrecover) -> Sequence[AnyPrecover]:
        """Return each piece's precover."""

    @abstractmethod
    def split(self, array: Array) -> list[Array]:
        """Return each piece's share of an array, without copying it."""

    @abstractmethod
    def join(self, arrays: Sequence[Array], elsewhere: float) -> Array:
        """Return the pieces' arrays as one, which holds `elsewhere` in planes that were left out."""

    def split_pair(self, pair: Directions) -> list[Directions]:
        """`split` both directions."""
        return [Directions(*sides) for sides in zip(self.split(pair.plus), self.split(pair.minus), strict=True)]

    def join_pairs(self, pairs: Sequence[Directions], elsewhere: float) -> Directions:
        """`join` both directions. Symmetric ones stay so."""
        plus = self.join([pair.plus for pair in pairs], elsewhere)
        if all(pair.plus is pair.minus for pair in pairs):
            return Directions(plus, plus)
        return Directions(plus, self.join([pair.minus for pair in pairs], elsewhere))


@dataclass(frozen=True)
class Whole(View):
    """An image of the embedder's own domain."""

    image: AnyImage

    @property
    def pieces(self) -> Sequence[AnyImage]:
        return [self.image]

    def precovers(self, precover: AnyPrecover) -> Sequence[AnyPrecover]:
        return [precover]

    def split(self, array: Array) -> list[Array]:
        return [array.reshape(self.image.values.shape)]

    def join(self, arrays: Sequence[Array], elsewhere: float) -> Array:
        return arrays[0]


@dataclass(frozen=True)
class Planes(View):
    """Some planes of a colour image, by their indices."""

    image: ColourImage
    indices: Sequence[int]

    @property
    def pieces(self) -> Sequence[Image]:
        return [self.image.planes[index] for index in self.indices]

    @property
    def spans(self) -> list[slice]:
        """Where each piece lies in the image's values."""
        edges = accumulate((plane.values.size for plane in self.image.planes), initial=0)
        spans = [slice(start, end) for start, end in pairwise(edges)]
        return [spans[index] for index in self.indices]

    def precovers(self, precover: AnyPrecover) -> Sequence[AnyPrecover]:
        assert isinstance(precover, ColourPrecover)
        return [precover.planes[index] for index in self.indices]

    def split(self, array: Array) -> list[Array]:
        return [array[span].reshape(piece.values.shape) for span, piece in zip(self.spans, self.pieces, strict=True)]

    def join(self, arrays: Sequence[Array], elsewhere: float) -> Array:
        joined = np.empty(self.image.values.size, np.result_type(*arrays))
        if len(self.indices) < len(self.image.planes):
            joined.fill(elsewhere)
        for target, array in zip(self.split(joined), arrays, strict=True):
            target[...] = array
        return joined


def usable_planes(image: ColourImage) -> Planes:
    """Return the planes that are not flat, such as the chroma of a black-and-white picture is.

    A flat plane is never changed, as a flat grey image is never a cover.
    """
    usable = [index for index, plane in enumerate(planes_of(image)) if not _is_flat(plane)]
    return Planes(image, usable if usable else [0])


def _is_flat(plane: Image) -> bool:
    return plane.payload_base == 0 if isinstance(plane, Jpeg) else bool(np.ptp(plane.values) == 0)


def sees_whole(embedder: Embedder, image: AnyImage) -> bool:
    """Return whether the image is of the embedder's own domain, and not just its planes."""
    return isinstance(image, domains(embedder))


def view_of(embedder: Embedder, image: AnyImage) -> View:
    """Return what an embedder computes on."""
    if isinstance(image, ColourImage) and not sees_whole(embedder, image):
        return usable_planes(image)
    return Whole(image)
