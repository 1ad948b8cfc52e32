"""Paths as users type them."""

import os
from pathlib import Path


def user_path(text: str | os.PathLike[str]) -> Path:
    """Return an absolute path, with a leading ``~`` expanded if it names a home folder."""
    # Path.expanduser raises for a folder that merely starts with a tilde, and Path.absolute keeps "..".
    return Path(os.path.abspath(os.path.expanduser(text)))  # noqa: PTH100, PTH111
