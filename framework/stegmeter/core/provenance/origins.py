"""Whose code a file holds."""

import importlib.metadata
import importlib.util
import os
import re
import sys
import sysconfig
from enum import Enum, auto
from functools import cache
from pathlib import Path

FRAMEWORK = Path(__file__).parents[2]

_INSTALLED = re.compile(r".*[/\\](?:site|dist)-packages[/\\]([^/\\.]+)")
_plugin_packages: set[str] = set()


class Origin(Enum):
    """A library counts by its version. Other code counts by its source, and a user's is also watched at work."""

    FRAMEWORK = auto()
    BUILT_IN = auto()
    LIBRARY = auto()
    USER = auto()


@cache
def file_origin(file: str) -> Origin:
    """Tell whose a file is. Code with no file, such as a notebook's, is the user's."""
    if file.startswith(f"{FRAMEWORK}{os.sep}"):
        return Origin.FRAMEWORK
    if file.startswith(_built_in_folders()):
        return Origin.BUILT_IN
    if installed := _INSTALLED.match(file):
        return Origin.USER if installed[1] in _plugin_packages else Origin.LIBRARY
    if file.startswith(("<frozen ", sysconfig.get_path("stdlib") + os.sep)):
        return Origin.LIBRARY
    return Origin.USER


def module_origin(name: str) -> Origin:
    """Tell whose an imported module is."""
    if name == "__main__":
        return Origin.USER
    if file := getattr(sys.modules.get(name), "__file__", None):
        return file_origin(file)
    return Origin.LIBRARY if name.partition(".")[0] in sys.stdlib_module_names else Origin.USER


def claim_package(module: str) -> None:
    """Count a plugin's package as the user's code, although it is installed."""
    if (package := module.partition(".")[0]) not in _plugin_packages:
        _plugin_packages.add(package)
        file_origin.cache_clear()


@cache
def _built_in_folders() -> tuple[str, ...]:
    points = importlib.metadata.distribution("stegmeter").entry_points.select(group="stegmeter")
    specs = [importlib.util.find_spec(package) for package in {point.module.partition(".")[0] for point in points}]
    return tuple(folder + os.sep for spec in specs if spec for folder in spec.submodule_search_locations or [])
