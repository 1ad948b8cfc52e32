"""A trial on a job's first cover: it compiles the kernels, fails early, sizes the job and draws its change maps."""

import io
import time
from dataclasses import dataclass

import numpy as np
import PIL.Image

from stegmeter.core.arrays import Array
from stegmeter.core.dct import as_plane
from stegmeter.core.embedders import ProbabilityEmbedder
from stegmeter.core.extraction import extract
from stegmeter.core.images import Image, Jpeg
from stegmeter.core.sender import Sender
from stegmeter.covers.selection import Shard
from stegmeter.pipeline.stages import Payload, Recipe

_MAP_SIDE = 512


@dataclass(frozen=True)
class Probe:
    """The number of features, the seconds that each stage took per sample, and the change map as a PNG."""

    features: int
    embedding_seconds: float
    feature_seconds: float
    change_map: bytes


def probe(recipe: Recipe, shard: Shard, payload: Payload) -> Probe:
    """Embed in the shard's first cover and extract its features."""
    cover, start = shard.cover(0), time.perf_counter()
    if shard.stegos:
        stego, sender = shard.premade(0), None
    else:
        assert payload is not None
        sender = Sender(recipe.embedder.build(), cover)
        stego = sender.embed(payload, recipe.rng(shard, 0, payload), recipe.height)[0]
    embedded = time.perf_counter()
    chances = None
    if sender and payload is not None and isinstance(sender.embedder, ProbabilityEmbedder):
        chances = sender.probabilities(payload)
    detector, ready = recipe.detector.build(), time.perf_counter()
    features = extract(detector, cover, chances)
    # An aware detector needs the embedder's analysis of every image.
    extracting = time.perf_counter() - ready + recipe.aware * (embedded - start)
    strength = np.add(*chances) if chances else np.abs(stego.values - cover.values)
    size = cover.values.size
    return Probe(features.size, (embedded - start) / size, extracting / size, _side_by_side(cover, strength))


def _side_by_side(cover: Image, strength: Array) -> bytes:
    """The cover, then a map whose brightness is the square root of a change's probability or relative size."""
    plane = (as_plane(strength) if isinstance(cover, Jpeg) else strength)[: cover.shape[0], : cover.shape[1]]
    brightness = 255 * np.sqrt(np.minimum(plane / max(plane.max(), 2 / 3), 1))
    picture = PIL.Image.fromarray(np.hstack([cover.pixels, brightness.astype(np.uint8)]))
    picture.thumbnail((2 * _MAP_SIDE, _MAP_SIDE), PIL.Image.Resampling.BOX)
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()
