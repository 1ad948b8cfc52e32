"""The disk cache: what can be recomputed, in checksummed files that appear by atomic rename.

An entry is a ``.npy`` file of one record of arrays, followed by the seconds that it took and a checksum. Any
entry may vanish at any time; whoever misses it computes it again.
"""

import io
import json
import mmap
import os
import struct
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from stegmeter.core.arrays import Array
from stegmeter.files.atomic import PARTIAL_SUFFIX, locked, replacing

# How much likelier an entry of each stage is to be needed again. Cover features serve every embedder and
# payload, and stegos every detector; stego features serve one cell, whose result MLflow holds.
REUSE = {"surveys": 20.0, "cover_features": 20.0, "stegos": 4.0, "stego_features": 1.0, "scores": 1.0}

_VERSION = "v1"
_TRAILER = struct.Struct("<dQ")
_ABANDONED_SECONDS = 3600


class Address(NamedTuple):
    """Where an entry is: its stage, and the digest of all that it depends on."""

    stage: str
    key: str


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
    """The cache of a workspace, with a size `limit` in bytes."""

    workspace: Path
    limit: float = 20e9

    def path(self, address: Address) -> Path:
        """Return an entry's file."""
        return self.workspace / "cache" / _VERSION / address.stage / f"{address.key}.npy"

    def load(self, address: Address) -> dict[str, Array] | None:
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
        except (FileNotFoundError, ValueError):
            return None
        with suppress(OSError):
            os.utime(self.path(address))
        return {name: record[name][0] for name in dtype.names or ()}

    def store(self, address: Address, arrays: Mapping[str, Array], seconds: float) -> dict[str, Array]:
        """Write an entry that took `seconds` to compute, and return its arrays."""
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
        return dict(arrays)

    def computing(self, key: str) -> AbstractContextManager[None]:
        """Wait while another process computes the same thing. This saves work; correctness does not need it."""
        return locked(self.workspace / "cache" / "locks" / key[:3])

    def entries(self) -> Iterator[Stored]:
        """List what is stored."""
        for path in (self.workspace / "cache" / _VERSION).glob("*/*.npy"):
            with suppress(FileNotFoundError):
                status = path.stat()
                yield Stored(Address(path.parent.name, path.stem), status.st_size, status.st_mtime)

    def trim(self, reserve: float = 0, keep: Collection[Address] = ()) -> int:
        """Drop the entries worth least until `reserve` more bytes fit. Return the bytes freed."""
        for path in (self.workspace / "cache" / _VERSION).glob(f"*/.*{PARTIAL_SUFFIX}"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    path.unlink()
        entries = list(self.entries())
        excess, freed = sum(entry.size for entry in entries) + reserve - self.limit, 0
        for entry in sorted((e for e in entries if e.address not in keep), key=self._worth) if excess > 0 else []:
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
        idle_days = max(time.time() - entry.last_used, 0) / 86400
        return seconds * REUSE.get(entry.address.stage, 0) / entry.size / (1 + idle_days)


def _seed(address: Address) -> int:
    """Ties a checksum to its entry, so that a whole file under the wrong name counts as damaged."""
    return xxhash.xxh3_64_intdigest(address.key.encode())
