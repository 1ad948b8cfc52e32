"""The folders of a workspace that computing uses."""

from dataclasses import dataclass
from pathlib import Path

from stegmeter.storage.cache import Cache

_BYTES_PER_GIGABYTE = 1e9


@dataclass(frozen=True)
class Workspace:
    """A workspace, and the limit of its cache in gigabytes."""

    path: Path
    cache_gb: float

    @property
    def cache(self) -> Cache:
        """What is quick to compute again: surveys, stegos, features and scores."""
        return Cache(self.path / "cache" / "v1", self.cache_gb * _BYTES_PER_GIGABYTE)

    @property
    def models(self) -> Cache:
        """Trained weights. They may have taken days, so no limit drops them."""
        return Cache(self.path / "models")

    def checkpoints(self, key: str) -> Path:
        """Return the folder of a training that is under way."""
        return self.path / "models" / "checkpoints" / key
