"""Embedders that know the uncompressed image that their cover is made from."""

from abc import abstractmethod
from typing import Any

import numpy as np

from stegmeter.core.colour import AnyImage, ColourJpeg
from stegmeter.core.embedders import Embedder
from stegmeter.core.images import Jpeg
from stegmeter.core.laws import CostLaw, Law, has_multiplier, law_of
from stegmeter.core.managed import ManagedEmbedder
from stegmeter.core.outputs import ArrayOrPair, checked_pair
from stegmeter.core.precover import AnyPrecover, guessed_precover
from stegmeter.core.simulator import Directions
from stegmeter.core.views import view_of
from stegmeter.errors import PairingError, PluginError


class SideInformedEmbedder(ManagedEmbedder):
    """An embedder whose costs depend on the rounding errors of its cover's compression.

    Its covers are lossless, and its stegos are JPEGs. An aware detector never sees the precover: it gets the
    costs for the decoded image with no rounding error, and the cheaper direction's for both.
    """

    domain = Jpeg

    @property
    def needs_precover(self) -> bool:
        """It does."""
        return True

    @abstractmethod
    def costs(self, image: Any, precover: Any) -> ArrayOrPair:
        """Return costs as a `CostEmbedder` does, given also the `Precover` that `image` was rounded from."""


def require_precover(embedder: Embedder, cover_name: str) -> None:
    """Refuse an embedder that needs a precover, for a cover that is already a JPEG."""
    if embedder.needs_precover:
        raise PairingError(
            f"{embedder.name} needs the rounding errors of its cover's compression, but {cover_name} is already a "
            "JPEG, which has lost them; give it a lossless cover and a quality"
        )


@law_of.register
def _law(embedder: SideInformedEmbedder, image: AnyImage, precover: AnyPrecover | None) -> Law:
    if not isinstance(image, Jpeg | ColourJpeg):
        raise PluginError("a side-informed embedder's domain must be stegmeter.Jpeg or stegmeter.ColourJpeg")
    view = view_of(embedder, image)
    precovers = view.precovers(guessed_precover(image) if precover is None else precover)
    pairs = zip(view.pieces, precovers, strict=True)
    costs = [checked_pair(embedder.costs(piece, known), piece, "costs") for piece, known in pairs]
    if precover is None:
        costs = [_either_direction(pair) for pair in costs]
    law = CostLaw(view, costs)
    law.analysis = law
    return law


def _either_direction(costs: Directions) -> Directions:
    cheaper = np.minimum(*costs)
    return Directions(cheaper, cheaper)


@has_multiplier.register
def _has_multiplier(embedder: SideInformedEmbedder) -> bool:
    return True
