"""A few covers with their stegos: the unit that workers compute and that the cache keeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from stegmeter.core.colour import AnyImage
from stegmeter.core.digests import digest
from stegmeter.covers.preparation import Cover
from stegmeter.covers.survey import Survey
from stegmeter.extensions.framework_code import code_digest
from stegmeter.stegos import differences
from stegmeter.stegos.sources import Measures, StegoSource
from stegmeter.storage.cache import Address, Arrays, Cache, decode, encode


@dataclass(frozen=True, eq=False)
class Shard:
    """Some covers, and the source of their stegos."""

    covers: Survey
    source: StegoSource
    cache: Cache

    def __len__(self) -> int:
        return len(self.covers)

    @cached_property
    def address(self) -> Address:
        """Where its stegos are cached."""
        return Address("stegos", digest(self.covers.key, self.source.key, code_digest(__name__)))

    def stegos(self) -> Stegos:
        """Return its stegos, from the cache if they are there."""
        return embed_together([self])[0]


@dataclass(frozen=True)
class Stegos(Sequence[AnyImage]):
    """A shard's stegos, held as compressed differences."""

    covers: Survey
    entry: Arrays

    def __len__(self) -> int:
        return len(self.covers)

    def __getitem__(self, index: int) -> AnyImage:  # type: ignore[override]
        start, end = self.entry["ends"][index], self.entry["ends"][index + 1]
        return differences.unpack(read_covers(self.covers)[index].image, self.entry["changes"][start:end].data)

    @property
    def measures(self) -> list[Measures]:
        """The figures about each."""
        measures: list[Measures] = decode(self.entry["measures"])
        return measures


# Every stage of a shard reads its covers, and a worker finishes one shard before it starts the next.
@lru_cache(maxsize=1)
def read_covers(covers: Survey) -> list[Cover]:
    """Return a shard's covers."""
    return [covers.load(file) for file in covers.files]


def embed_together(shards: Sequence[Shard]) -> list[Stegos]:
    """Return the stegos of shards that have the same covers. All payloads share each cover's analysis."""
    entries = shards[0].cache.load_or_compute_all(shards, _embed)
    return [Stegos(shard.covers, entry) for shard, entry in zip(shards, entries, strict=True)]


def _embed(shards: list[Shard]) -> list[Arrays]:
    changes: dict[Shard, list[bytes]] = {shard: [] for shard in shards}
    measures: dict[Shard, list[Measures]] = {shard: [] for shard in shards}
    for cover in read_covers(shards[0].covers):
        for shard in shards:
            stego = shard.source.stego(cover)
            changes[shard].append(differences.pack(cover.image, stego.image))
            measures[shard].append(stego.measures | differences.measure(cover.image, stego.image))
    for shard in shards:
        shard.source.method.require_unchanged()
    return [
        {
            "ends": np.cumsum([0, *map(len, changes[shard])]),
            "changes": np.frombuffer(b"".join(changes[shard]), np.uint8),
            "measures": encode(measures[shard]),
        }
        for shard in shards
    ]
