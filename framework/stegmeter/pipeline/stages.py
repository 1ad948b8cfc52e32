"""One shard's stegos and features: loaded from the cache, or computed and stored there."""

import math
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.chains import divergence
from stegmeter.core.digests import digest, generator
from stegmeter.core.extraction import extract
from stegmeter.core.images import Image, Jpeg, Pixels
from stegmeter.core.sender import Sender
from stegmeter.covers.selection import Shard
from stegmeter.errors import PluginError
from stegmeter.extensions.methods import Method
from stegmeter.pipeline.cache import Address, Cache, decode, encode

Payload = float | None
Entry = dict[str, Array]
Measures = dict[str, float]


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a job's numbers, but for its covers, payloads and splits."""

    embedder: Method
    detector: Method
    classifier: Method
    seed: int
    height: int | None
    aware: bool
    cache: Cache

    def stegos_at(self, shard: Shard, payload: Payload) -> Address:
        """Return the address of a shard's stegos."""
        if shard.stegos:
            identities = [file.identity for file in shard.stegos.files]
            return Address("stegos", digest(shard.key, self.embedder.key, identities))
        return Address("stegos", digest(shard.key, self.embedder.key, payload, self.seed, self.height))

    def features_at(self, shard: Shard, payload: Payload) -> tuple[Address, Address]:
        """Return the addresses of the features of a shard's covers, and of its stegos."""
        of_stegos = Address("stego_features", digest(self.stegos_at(shard, payload).key, self.detector.key))
        if self.aware:
            # These serve one embedder and payload only, so they are worth no more than a stego's.
            return Address(
                "stego_features", digest(shard.key, self.detector.key, self.embedder.key, payload)
            ), of_stegos
        return Address("cover_features", digest(shard.key, self.detector.key)), of_stegos

    def rng(self, shard: Shard, index: int, payload: float) -> np.random.Generator:
        """Return the generator for one embedding."""
        return embedding_rng(self.seed, shard.covers.files[index].identity, self.embedder.name, payload)


def embedding_rng(seed: int, identity: str, embedder: str, payload: float) -> np.random.Generator:
    """Return the generator for one embedding. It depends on nothing else, least of all the order of work."""
    return generator("embed", seed, identity, embedder, payload)


class ShardWork:
    """The stages of one shard. Each cover is read at most once."""

    def __init__(self, recipe: Recipe, shard: Shard) -> None:
        self._recipe, self._shard = recipe, shard
        self._cover = cache(shard.cover)

    def measures(self, payloads: Sequence[Payload]) -> list[list[Measures]]:
        """Complete every stage, and return what was measured on each image at each payload."""
        stegos = self.stegos(payloads)
        measures = [decode(entry["measures"]) for entry in stegos]
        for images, (_, features) in zip(measures, self.features(payloads, stegos), strict=True):
            for image, seconds in zip(images, features["seconds"].tolist(), strict=True):
                image["seconds_features"] = seconds
        return measures

    def stegos(self, payloads: Sequence[Payload]) -> list[Entry]:
        """Return each payload's stegos, as compressed differences from the covers."""
        addresses = [self._recipe.stegos_at(self._shard, payload) for payload in payloads]
        return self._obtain(addresses, lambda missing: self._embed([payloads[i] for i in missing]))

    def features(self, payloads: Sequence[Payload], stegos: list[Entry] | None = None) -> list[tuple[Entry, Entry]]:
        """Return each payload's cover features and stego features."""
        of_covers, of_stegos = zip(
            *(self._recipe.features_at(self._shard, payload) for payload in payloads), strict=True
        )
        if stegos is None and all(found := [self._recipe.cache.load(address) for address in of_covers + of_stegos]):
            return list(zip(found[: len(payloads)], found[len(payloads) :], strict=True))  # type: ignore[arg-type]
        made = stegos or self.stegos(payloads)
        covers = self._obtain(
            of_covers if self._recipe.aware else of_covers[:1],
            lambda missing: self._extract([(payloads[i], None) for i in missing]),
        )
        changed = self._obtain(of_stegos, lambda missing: self._extract([(payloads[i], made[i]) for i in missing]))
        return list(zip(covers if self._recipe.aware else covers * len(payloads), changed, strict=True))

    def _obtain(self, addresses: Sequence[Address], compute: Callable[[list[int]], list[Entry]]) -> list[Entry]:
        recipe = self._recipe
        entries = [recipe.cache.load(address) for address in addresses]
        if not all(entries):
            with recipe.cache.computing(addresses[entries.index(None)].key):
                entries = [entry or recipe.cache.load(at) for entry, at in zip(entries, addresses, strict=True)]
                missing = [i for i, entry in enumerate(entries) if entry is None]
                start = time.perf_counter()
                computed = compute(missing) if missing else []
                seconds = (time.perf_counter() - start) / max(len(missing), 1)
                recipe.embedder.require_unchanged()
                recipe.detector.require_unchanged()
                for i, entry in zip(missing, computed, strict=True):
                    entries[i] = recipe.cache.store(addresses[i], entry, seconds)
        return [entry for entry in entries if entry]

    def _embed(self, payloads: Sequence[Payload]) -> list[Entry]:
        # Covers are the outer loop, so that one analysis at a time is in memory.
        by_cover = [self._embed_cover(index, payloads) for index in range(len(self._shard))]
        return [
            {
                "ends": np.cumsum([0, *(len(changes) for changes, _ in made)]),
                "changes": np.frombuffer(b"".join(changes for changes, _ in made), np.uint8),
                "measures": encode([measures for _, measures in made]),
            }
            for made in zip(*by_cover, strict=True)
        ]

    def _embed_cover(self, index: int, payloads: Sequence[Payload]) -> list[tuple[bytes, Measures]]:
        cover = self._cover(index)
        if self._shard.stegos:
            return [_record(cover, self._shard.premade(index), {})] * len(payloads)
        sender, made = Sender(self._recipe.embedder.build(), cover), []
        analysis_seconds = _timed(lambda: sender.analysis)[1]
        for payload in payloads:
            assert payload is not None
            rng = self._recipe.rng(self._shard, index, payload)
            (stego, embedding), seconds = _timed(sender.embed, payload, rng, self._recipe.height)
            measures = {name: float(value) for name, value in embedding.measures.items()}
            measures["achieved_payload"] = embedding.bits / cover.payload_base
            measures |= {"seconds_analysis": analysis_seconds, "seconds_embedding": seconds}
            made.append(_record(cover, stego, measures))
        return made

    def _extract(self, wanted: Sequence[tuple[Payload, Entry | None]]) -> list[Entry]:
        """Return the features of the covers, or of the stegos in an entry, at each payload."""
        detector = self._recipe.detector.build()
        embedder = self._recipe.embedder.build() if self._recipe.aware else None
        rows: list[list[tuple[Array, float]]] = [[] for _ in wanted]
        for index in range(len(self._shard)):
            cover = self._cover(index)
            of_cover = embedder and Sender(embedder, cover)
            for (payload, stegos), done in zip(wanted, rows, strict=True):
                image = _restore(cover, stegos, index) if stegos else cover
                start = time.perf_counter()
                chances = None
                if embedder and of_cover and payload is not None:
                    own = stegos and detector.probabilities_from == "image"
                    chances = (Sender(embedder, image) if own else of_cover).probabilities(payload)
                # A detector may hand out the same buffer every time.
                done.append((extract(detector, image, chances).copy(), time.perf_counter() - start))
                require_length(self._recipe, done[-1][0].size, done[0][0].size, image.name)
        return [
            {
                "seconds": np.array([seconds for _, seconds in done]),
                "features": np.stack([row for row, _ in done]),
            }
            for done in rows
        ]


def require_length(recipe: Recipe, length: int, expected: int, name: str) -> None:
    """Refuse features whose number depends on the image."""
    if length != expected:
        raise PluginError(
            f"{recipe.detector.name} gives {length} features for {name}, but {expected} for another image"
        )


def psnr(cover: Image, stego: Image) -> float:
    """Return the peak signal-to-noise ratio in dB, for JPEG images before rounding. Infinite if equal."""
    change = (stego.values - cover.values).astype(np.float32)
    if isinstance(cover, Jpeg):
        change *= cover.table
    error = float(np.square(change).mean())
    return 10 * math.log10(255**2 / error) if error else math.inf


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def _record(cover: Image, stego: Image, measures: Measures) -> tuple[bytes, Measures]:
    """Return the compressed differences, and the measures with those of the change itself."""
    changed = (stego.values != cover.values).ravel()
    places = np.flatnonzero(changed)
    steps = (stego.values.ravel()[places] - cover.values.ravel()[places]).astype("<i2")
    measures = measures | {
        "change_rate": places.size / cover.payload_base,
        "unchanged_stegos": float(not places.size),
    }
    measures["PSNR"] = psnr(cover, stego) if places.size else math.nan
    if isinstance(cover, Pixels):
        measures |= {f"divergence_order_{order}": divergence(cover, stego, order) for order in range(3)}
    return zlib.compress(np.packbits(changed).tobytes() + steps.tobytes(), 1), measures


def _restore(cover: Image, stegos: Entry, index: int) -> Image:
    data = zlib.decompress(stegos["changes"][stegos["ends"][index] : stegos["ends"][index + 1]].data)
    values = cover.values.flatten()
    changed = np.unpackbits(np.frombuffer(data, np.uint8, -(-values.size // 8)), count=values.size)
    values[np.flatnonzero(changed.view(bool))] += np.frombuffer(data[-(-values.size // 8) :], "<i2")
    return cover.with_values(values.reshape(cover.values.shape))
