"""A try on a cell's first cover: it compiles the kernels, fails early, sizes the cell and draws its change map."""

import io
import time
from typing import NamedTuple

import numpy as np
import PIL.Image

from stegmeter.core.arrays import Array
from stegmeter.core.colour import AnyImage, ColourImage, planes_of
from stegmeter.core.dct import as_plane
from stegmeter.core.images import Image, Jpeg
from stegmeter.stegos.shards import Shard
from stegmeter.wardens.base import Appetite, Warden

_MAP_SIDE = 512
# The highest probability of a change that an optimal coder reaches, which the map shows as white.
_FULL_CHANGE = 2 / 3


class Task(NamedTuple):
    """A warden, and one shard that it will see."""

    warden: Warden
    shard: Shard


class Preview(NamedTuple):
    """What one cover of this many `samples` took, and its change map as a PNG."""

    samples: int
    embedding_seconds: float
    appetite: Appetite
    change_map: bytes


def preview(task: Task) -> Preview:
    """Embed in the shard's first cover, and show the stego to the warden."""
    covers, source = task.shard.covers, task.shard.source
    cover = covers.load(covers.files[0])
    start = time.perf_counter()
    stego = source.stego(cover).image
    seconds = time.perf_counter() - start
    if channel := source.channel:
        strength = np.minimum(np.add(*channel.probabilities(cover.image)) / _FULL_CHANGE, 1)
    else:
        steps = np.abs(stego.values - cover.image.values)
        strength = steps / max(steps.max(), 1)
    return Preview(stego.values.size, seconds, task.warden.appetite(stego), _change_map(cover.image, strength))


def _change_map(cover: AnyImage, strength: Array) -> bytes:
    if isinstance(cover, ColourImage):
        strength = cover.split(strength)[0]
    return _side_by_side(planes_of(cover)[0], strength)


def _side_by_side(cover: Image, strength: Array) -> bytes:
    """The cover, then a map whose brightness is the square root of a change's probability or relative size."""
    height, width = cover.shape
    plane = as_plane(strength) if isinstance(cover, Jpeg) else strength
    plane = plane[:height, :width]
    brightness = 255 * np.sqrt(plane)
    picture = PIL.Image.fromarray(np.hstack([cover.pixels, brightness.astype(np.uint8)]))
    picture.thumbnail((2 * _MAP_SIDE, _MAP_SIDE), PIL.Image.Resampling.BOX)
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()
