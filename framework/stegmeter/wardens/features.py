"""The features of a shard's covers or stegos: loaded from the cache, or computed and stored there."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.colour import AnyImage
from stegmeter.core.digests import digest
from stegmeter.core.extraction import extract, require_length
from stegmeter.extensions.framework_code import code_digest
from stegmeter.extensions.methods import Method
from stegmeter.stegos.shards import Shard, read_covers
from stegmeter.stegos.sources import SelectionChannel
from stegmeter.storage.cache import Address, Arrays


@dataclass(frozen=True)
class Extractor:
    """A feature detector. An aware one has the selection channel that it was trained for."""

    detector: Method
    channel: SelectionChannel | None = None

    @cached_property
    def key(self) -> str:
        """Identifies the features, given the image."""
        return digest(self.detector.key, self.channel.key if self.channel else None, code_digest(__name__))

    def features(self, image: AnyImage, cover: AnyImage | None = None) -> Array:
        """Return an image's features. A stego's `cover` serves only `probabilities_from=cover`."""
        detector = self.detector.build()
        if self.channel is None:
            return extract(detector, image)
        known = cover if cover is not None and detector.probabilities_from == "cover" else image
        return extract(detector, image, self.channel.probabilities(known))

    def require_unchanged(self) -> None:
        """Refuse to go on if a plugin behind the features has been edited."""
        self.detector.require_unchanged()
        if self.channel:
            self.channel.sending.method.require_unchanged()


@dataclass(frozen=True, eq=False)
class FeatureSet(ABC):
    """One extractor's features of one image for each cover of a shard."""

    extractor: Extractor
    shard: Shard

    @property
    @abstractmethod
    def address(self) -> Address:
        """Where they are cached."""

    @abstractmethod
    def images(self) -> Sequence[AnyImage]:
        """Return the images, in the order of the covers."""


class CoverFeatures(FeatureSet):
    """Those of the covers themselves."""

    @property
    def address(self) -> Address:
        # Aware features serve one embedder and payload only, so they are worth no more than a stego's.
        stage = "stego_features" if self.extractor.channel else "cover_features"
        return Address(stage, digest(self.shard.covers.key, self.extractor.key))

    def images(self) -> Sequence[AnyImage]:
        return [cover.image for cover in read_covers(self.shard.covers)]


class StegoFeatures(FeatureSet):
    """Those of the stegos."""

    @property
    def address(self) -> Address:
        return Address("stego_features", digest(self.shard.address.key, self.extractor.key))

    def images(self) -> Sequence[AnyImage]:
        return self.shard.stegos()


def extract_together(sets: Sequence[FeatureSet]) -> list[Arrays]:
    """Return the `features` of sets on the same covers, and the `seconds` that each image took."""
    return sets[0].shard.cache.load_or_compute_all(sets, _extract) if sets else []


def _extract(sets: list[FeatureSet]) -> list[Arrays]:
    images = {features: features.images() for features in sets}
    rows: dict[FeatureSet, list[Array]] = {features: [] for features in sets}
    seconds: dict[FeatureSet, list[float]] = {features: [] for features in sets}
    # With a cover's own sets first, they share the embedder's analysis of it.
    in_order = sorted(sets, key=lambda features: isinstance(features, StegoFeatures))
    for index, cover in enumerate(read_covers(sets[0].shard.covers)):
        for features in in_order:
            image = images[features][index]
            start = time.perf_counter()
            row = features.extractor.features(image, cover.image)
            seconds[features].append(time.perf_counter() - start)
            rows[features].append(row)
            require_length(features.extractor.detector.name, row.size, rows[features][0].size, image.name)
    for features in sets:
        features.extractor.require_unchanged()
    return [{"seconds": np.array(seconds[features]), "features": np.stack(rows[features])} for features in sets]
