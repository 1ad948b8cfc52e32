"""Digests and seeds that depend on their inputs alone."""

import hashlib
import json
from pathlib import Path

import numpy as np


def digest(*parts: object) -> str:
    """Return 32 hexadecimal digits that identify JSON values."""
    return digest_bytes(json.dumps(parts, sort_keys=True).encode())


def digest_bytes(data: bytes | memoryview) -> str:
    """Return 32 hexadecimal digits that identify bytes."""
    return hashlib.sha256(data).hexdigest()[:32]


def digest_file(path: Path) -> str:
    """Return 32 hexadecimal digits that identify a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def generator(*parts: object) -> np.random.Generator:
    """Return a random generator seeded by JSON values."""
    return np.random.default_rng(int(digest(*parts), 16))
