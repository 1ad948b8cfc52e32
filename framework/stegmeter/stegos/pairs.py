"""Covers with a source of stegos: lazy, and picklable."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.colour import AnyImage
from stegmeter.core.digests import digest
from stegmeter.core.training import Pairs, Probabilities
from stegmeter.covers.facts import CoverFile
from stegmeter.covers.preparation import Cover
from stegmeter.covers.selection import CoverSet
from stegmeter.errors import PairingError
from stegmeter.stegos.shards import Shard
from stegmeter.stegos.sources import SelectionChannel, StegoSource
from stegmeter.storage.cache import Cache


class Part(NamedTuple):
    """The pairs that are taken from one shard, by their places in it."""

    shard: Shard
    rows: Array


@dataclass(frozen=True, eq=False)
class ShardedPairs(Pairs):
    """Those pairs of some shards where the mask `chosen` is true."""

    shards: Sequence[Shard]
    chosen: Array

    @classmethod
    def of(cls, covers: CoverSet, source: StegoSource, cache: Cache) -> ShardedPairs:
        """Pair every cover of a set."""
        shards = [Shard(part, source.only_for(part.files), cache) for part in covers.shards]
        return cls(shards, np.ones(len(covers), bool))

    def where(self, chosen: Array) -> ShardedPairs:
        """Return the pairs where a mask over all the shards' covers is true."""
        return replace(self, chosen=chosen)

    def __add__(self, other: ShardedPairs) -> ShardedPairs:
        return ShardedPairs([*self.shards, *other.shards], np.concatenate([self.chosen, other.chosen]))

    def __len__(self) -> int:
        return int(np.count_nonzero(self.chosen))

    @cached_property
    def covers_key(self) -> str:
        """Identifies the covers."""
        return digest([shard.covers.key for shard in self.shards], np.packbits(self.chosen).tobytes().hex())

    @cached_property
    def key(self) -> str:
        """Identifies the covers and their stegos."""
        return digest(self.covers_key, [shard.address.key for shard in self.shards])

    def parts(self) -> Iterator[Part]:
        """Yield the pairs shard by shard."""
        masks = np.split(self.chosen, np.cumsum([len(shard) for shard in self.shards])[:-1])
        for shard, mask in zip(self.shards, masks, strict=True):
            if mask.any():
                yield Part(shard, np.flatnonzero(mask))

    @property
    def files(self) -> list[CoverFile]:
        """The facts about each cover."""
        return [file for _, file in self.members]

    @property
    def payload(self) -> float | None:
        return self.shards[0].source.payload

    @property
    def has_probabilities(self) -> bool:
        return self._channel is not None

    def cover(self, index: int) -> AnyImage:
        return _cover_at(self, index).image

    def pair(self, index: int, draw: int = 0) -> tuple[AnyImage, AnyImage]:
        shard, _ = self.members[index]
        cover = _cover_at(self, index)
        return cover.image, shard.source.stego(cover, draw).image

    def probabilities(self, image: AnyImage) -> Probabilities:
        if self._channel is None:
            raise PairingError(f"{self.shards[0].source.method.name} has no change probabilities")
        return self._channel.probabilities(image)

    def at(self, payload: float) -> ShardedPairs:
        return replace(self, shards=[replace(shard, source=shard.source.at(payload)) for shard in self.shards])

    @cached_property
    def _channel(self) -> SelectionChannel | None:
        return self.shards[0].source.channel

    @cached_property
    def members(self) -> list[tuple[Shard, CoverFile]]:
        """Each pair's shard, and the facts about its cover."""
        return [(shard, shard.covers.files[row]) for shard, rows in self.parts() for row in rows]


# The same object again lets further draws, and the probabilities, share the embedder's analysis of it.
@lru_cache(maxsize=1)
def _cover_at(pairs: ShardedPairs, index: int) -> Cover:
    shard, file = pairs.members[index]
    return shard.covers.load(file)
