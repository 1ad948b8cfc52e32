"""The disk cache: what can be recomputed, in checksummed files that appear by atomic rename.

An entry is a ``.npy`` file of one record of arrays, followed by the seconds that it took and a checksum. Any
entry may vanish at any time; whoever misses it computes it again.
"""

import io
import json
import math
import mmap
import os
import struct
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import xxhash

from stegmeter.core.arrays import Array
from stegmeter.files.atomic import PARTIAL_SUFFIX, locked, replacing

# How much likelier an entry of each stage is to be needed again. Cover features serve every embedder and
# payload, and stegos every detector; stego features serve one cell, whose result MLflow holds.
REUSE = {"surveys": 20.0, "cover_features": 20.0, "stegos": 4.0, "stego_features": 1.0, "scores": 1.0}

Arrays = Mapping[str, Array]

_TRAILER = struct.Struct("<dQ")
_ABANDONED_SECONDS = 3600
_DAY_SECONDS = 86400


class Address(NamedTuple):
    """Where an entry is: its stage, and the digest of all that it depends on."""

    stage: str
    key: str


class Cacheable(Protocol):
    """Something that can be computed, and kept at an address."""

    @property
    def address(self) -> Address:
        """Where it is kept."""


class Stored(NamedTuple):
    """An entry on disk."""

    address: Address
    size: int
    last_used: float


def encode(value: object) -> Array:
    """Turn a JSON value into an array that an entry can hold."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def decode(array: Array) -> Any:
    """Undo `encode`."""
    return json.loads(array.tobytes())


@dataclass(frozen=True)
class Cache:
    """A folder of entries, with a size `limit` in bytes."""

    folder: Path
    limit: float = math.inf

    def load_or_compute(self, address: Address, compute: Callable[[], Arrays]) -> Arrays:
        """Return an entry, computing and storing it if it is missing."""
        return self.load_or_compute_all([_At(address)], lambda missing: [compute()])[0]

    def load_or_compute_all[Item: Cacheable](
        self, items: Sequence[Item], compute: Callable[[list[Item]], Sequence[Arrays]]
    ) -> list[Arrays]:
        """Return each item's entry. Those that are missing are computed in one call, so that they can share work."""
        found: dict[Address, Arrays] = {}

        def still_missing() -> list[Item]:
            wanted = {item.address: item for item in items if item.address not in found}
            found.update({address: entry for address in wanted if (entry := self.load(address)) is not None})
            return [item for address, item in wanted.items() if address not in found]

        if missing := still_missing():
            with self._computing(missing[0].address):
                # Another process may have stored them while this one waited.
                if missing := still_missing():
                    start = time.perf_counter()
                    entries = compute(missing)
                    seconds_each = (time.perf_counter() - start) / len(missing)
                    for item, entry in zip(missing, entries, strict=True):
                        self._store(item.address, entry, seconds_each)
                        found[item.address] = entry
        return [found[item.address] for item in items]

    def holds(self, address: Address) -> bool:
        """Return whether an entry seems to be there, for estimates."""
        return self.path(address).exists()

    def path(self, address: Address) -> Path:
        """Return an entry's file."""
        return self.folder / address.stage / f"{address.key}.npy"

    def load(self, address: Address) -> Arrays | None:
        """Return read-only arrays mapped from disk, or None if the entry is missing or damaged."""
        try:
            with self.path(address).open("rb") as file:
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                checksum = xxhash.xxh3_64_intdigest(memoryview(data)[: -_TRAILER.size], _seed(address))
                if len(data) < _TRAILER.size or checksum != _TRAILER.unpack(data[-_TRAILER.size :])[1]:
                    return None
                np.lib.format.read_magic(file)
                dtype = np.lib.format.read_array_header_1_0(file)[2]
                record = np.frombuffer(data, dtype, count=1, offset=file.tell())
        except FileNotFoundError, ValueError:
            return None
        with suppress(OSError):
            os.utime(self.path(address))
        return {name: record[name][0] for name in dtype.names or ()}

    def _store(self, address: Address, arrays: Arrays, seconds: float) -> None:
        record = np.empty(1, [(name, array.dtype, array.shape) for name, array in arrays.items()])
        for name, array in arrays.items():
            record[name] = array
        header = io.BytesIO()
        np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(record))
        checksum = xxhash.xxh3_64(seed=_seed(address))
        # Someone may delete the whole cache folder meanwhile, which loses nothing but this entry.
        with (
            suppress(FileNotFoundError),
            replacing(self.path(address)) as partial,
            partial.open("wb") as file,
        ):
            for part in header.getvalue(), record.view(np.uint8).data:
                file.write(part)
                checksum.update(part)
            file.write(_TRAILER.pack(seconds, checksum.intdigest()))

    @contextmanager
    def _computing(self, address: Address) -> Iterator[None]:
        """Wait while another process computes the same thing. This saves work; correctness does not need it."""
        lock = self.folder / "locks" / address.key
        with locked(lock):
            yield
            with suppress(OSError):
                lock.unlink()

    def entries(self) -> Iterator[Stored]:
        """List what is stored."""
        for path in self.folder.glob("*/*.npy"):
            with suppress(FileNotFoundError):
                status = path.stat()
                yield Stored(Address(path.parent.name, path.stem), status.st_size, status.st_mtime)

    def trim(self, reserve: float = 0, keep: Collection[Address] = ()) -> int:
        """Drop the entries worth least until `reserve` more bytes fit. Return the bytes freed."""
        for path in self.folder.glob(f"*/.*{PARTIAL_SUFFIX}"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    path.unlink()
        entries = list(self.entries())
        excess = sum(entry.size for entry in entries) + reserve - self.limit
        if excess <= 0:
            return 0
        freed = 0
        for entry in sorted((entry for entry in entries if entry.address not in keep), key=self._worth):
            if freed >= excess:
                break
            # Windows refuses while another process maps the file.
            with suppress(FileNotFoundError, PermissionError):
                self.path(entry.address).unlink()
                freed += entry.size
        return freed

    def _worth(self, entry: Stored) -> float:
        """The seconds that an entry is expected to save, per byte."""
        try:
            with self.path(entry.address).open("rb") as file:
                file.seek(-_TRAILER.size, os.SEEK_END)
                seconds = float(_TRAILER.unpack(file.read())[0])
        except OSError:
            return 0.0
        idle_days = max(time.time() - entry.last_used, 0) / _DAY_SECONDS
        return seconds * REUSE.get(entry.address.stage, 0) / entry.size / (1 + idle_days)


@contextmanager
def scratch_cache() -> Iterator[Cache]:
    """Yield a cache that is thrown away afterwards, for work without a workspace."""
    with tempfile.TemporaryDirectory(prefix="stegmeter-", ignore_cleanup_errors=True) as folder:
        yield Cache(Path(folder))


class _At(NamedTuple):
    address: Address


def _seed(address: Address) -> int:
    """Ties a checksum to its entry, so that a whole file under the wrong name counts as damaged."""
    return xxhash.xxh3_64_intdigest(address.key.encode())
