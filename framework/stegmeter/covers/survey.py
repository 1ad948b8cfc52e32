"""Looking at every file of a source once, and reading them again later."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from stegmeter.core.arrays import load_compiler
from stegmeter.core.digests import digest, digest_bytes
from stegmeter.covers.facts import CoverFile, inspect_file
from stegmeter.covers.preparation import Cover, Preparation
from stegmeter.covers.sources import Source
from stegmeter.errors import ImageError
from stegmeter.extensions.framework_code import code_digest
from stegmeter.files.images import naming
from stegmeter.storage.cache import Address, Arrays, Cache, decode, encode
from stegmeter.workers import Workers

CHUNK_FILES = 256
# So few chunks are read sooner than workers start.
_CHUNKS_WITHOUT_WORKERS = 4


@dataclass(frozen=True, eq=False)
class Survey:
    """Files of a source, and the facts about each."""

    source: Source
    preparation: Preparation
    files: Sequence[CoverFile]

    def __len__(self) -> int:
        return len(self.files)

    @cached_property
    def key(self) -> str:
        """Identifies the prepared images, whatever their names and their folder."""
        return digest(type(self.preparation).__name__, [file.prepared + file.identity for file in self.files])

    def of(self, files: Sequence[CoverFile]) -> Survey:
        """Return the survey of some of the files."""
        return replace(self, files=files)

    def load(self, file: CoverFile) -> Cover:
        """Read and prepare one of the files."""
        with naming(file.name):
            data = self.source.read(file.name)
            if digest_bytes(data) != file.identity:
                raise ImageError("changed during the run; run the command again")
            return self.preparation.cover(self.preparation.read(data, file.name, verify=False), file.identity)


def take_survey(
    source: Source, names: Sequence[str], preparation: Preparation, cache: Cache, workers: Workers
) -> Survey:
    """Inspect the files that the cache does not know as they are now."""
    chunks = [
        _Chunk(source, names[start : start + CHUNK_FILES], preparation, cache)
        for start in range(0, len(names), CHUNK_FILES)
    ]
    missing = [chunk for chunk in chunks if not cache.holds(chunk.address)]
    if len(missing) <= _CHUNKS_WITHOUT_WORKERS:
        if missing:
            # New files mean work to come, so the workers start meanwhile.
            workers.start([_get_ready] * workers.count())
        workers = Workers(1)
    title = f"Checking {source.label}" if len(names) > 1 else None
    inspected = list(workers.map(_Chunk.files, missing, title=title, unit="file", size=len))
    fresh = dict(zip(missing, inspected, strict=True))
    files = [file for chunk in chunks for file in (fresh[chunk] if chunk in fresh else chunk.files())]
    return Survey(source, preparation, files)


def _get_ready() -> None:
    """Unpickling this imports all that reads images."""
    load_compiler()


@dataclass(frozen=True, eq=False)
class _Chunk:
    source: Source
    names: Sequence[str]
    preparation: Preparation
    cache: Cache

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def address(self) -> Address:
        stamps = [(name, self.source.stamp(name)) for name in self.names]
        return Address("surveys", digest(str(self.source), stamps, asdict(self.preparation), code_digest(__name__)))

    def files(self) -> list[CoverFile]:
        entry = self.cache.load_or_compute(self.address, self._inspect)
        return [CoverFile(*facts) for facts in decode(entry["files"])]

    def _inspect(self) -> Arrays:
        return {"files": encode([inspect_file(self.source, name, self.preparation) for name in self.names])}
