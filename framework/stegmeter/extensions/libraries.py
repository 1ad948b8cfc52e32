"""The versions of installed libraries."""

import importlib.metadata
from contextlib import suppress
from functools import cache

from stegmeter.core.digests import digest

# The libraries that the framework computes with, by module, with the names that they are installed under.
NUMERICAL = {
    "jpegio": "pyjpegio",
    "numba": "numba",
    "numpy": "numpy",
    "PIL": "pillow",
    "scipy": "scipy",
    "simplejpeg": "simplejpeg",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "tifffile": "tifffile",
    "torch": "torch",
}

_providers = cache(importlib.metadata.packages_distributions)


@cache
def library_version(module: str) -> list[str]:
    """Identify the installed library that has this top-level module."""
    versions = [module]
    for distribution in _distributions(module):
        versions.append(distribution.version)
        if distribution.read_text("direct_url.json"):
            # Installed from a folder or from git, so it can change under one version.
            lines = (distribution.read_text("RECORD") or "").splitlines()
            versions.append(digest([line for line in lines if line.startswith(module) and ".pyc," not in line]))
    return versions


def _distributions(module: str) -> list[importlib.metadata.Distribution]:
    # Searching all that is installed takes most of a second.
    with suppress(importlib.metadata.PackageNotFoundError):
        return [importlib.metadata.distribution(NUMERICAL.get(module, module))]
    return [importlib.metadata.distribution(name) for name in sorted(set(_providers().get(module, [])))]
