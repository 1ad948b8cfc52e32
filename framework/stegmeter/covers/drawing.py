"""The order in which `covers.limit` draws files. It needs their bytes, but not their images."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from stegmeter.core.digests import digest, digest_bytes
from stegmeter.covers.sources import Source
from stegmeter.covers.survey import CHUNK_FILES
from stegmeter.errors import ImageError
from stegmeter.extensions.framework_code import code_digest
from stegmeter.storage.cache import Address, Arrays, Cache, decode, encode
from stegmeter.workers import progress_bar

# Among 8 sqrt(n) of n files, a folder in which one cover in ten has its stego is expected to show five such pairs.
_SAMPLE_FACTOR = 8
_FILES_PER_ENTRY = 2048


def lot(identity: str, seed: int) -> str:
    """Return a file's lot. The lowest are drawn."""
    return digest("limit", seed, identity)


def in_order_of_lots(source: Source, names: Sequence[str], seed: int, cache: Cache) -> list[str]:
    """Return the names, from the first that is drawn to the last."""
    lots: list[str] = []
    with progress_bar(f"Drawing from {source.label}", len(names), "file") as bar:
        for start in range(0, len(names), _FILES_PER_ENTRY):
            chunk = names[start : start + _FILES_PER_ENTRY]
            stamps = [(name, source.stamp(name)) for name in chunk]
            address = Address("surveys", digest("lots", str(source), stamps, seed, code_digest(__name__)))
            lots += decode(cache.load_or_compute(address, partial(_lots, source, chunk, seed))["lots"])
            bar.update(len(chunk))
    return [name for _, name in sorted(zip(lots, names, strict=True))]


def sample_sizes(limit: int, files: int) -> Iterator[int]:
    """Yield how many of the first files to inspect, if the last number gave too few covers. None if all are best.

    >>> list(sample_sizes(500, 10_000)), list(sample_sizes(500, 1000))
    ([1024, 2048, 4096], [])
    """
    size = CHUNK_FILES * math.ceil(max(limit, _SAMPLE_FACTOR * math.sqrt(files)) / CHUNK_FILES)
    while 2 * size <= files:
        yield size
        size *= 2


def _lots(source: Source, names: Sequence[str], seed: int) -> Arrays:
    return {"lots": encode([lot(_identity(source, name), seed) for name in names])}


def _identity(source: Source, name: str) -> str:
    try:
        return digest_bytes(source.read(name))
    except ImageError:
        # It takes its chance like any other, and is named if it is inspected.
        return name
