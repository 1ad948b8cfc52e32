"""What an archive of a study holds. Its paths are relative to the archive's root."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from stegmeter.errors import SettingError
from stegmeter.results.outbox import DAMAGE
from stegmeter.results.result import RECORD, FormatError, Result

MANIFEST = "manifest.json"
FORMAT = 1


class Recipe(BaseModel, frozen=True):
    """One job: its config, the plugin files that it loads, and the keys of the results that it gave."""

    config: str
    plugins: list[str]
    results: list[str]


class Need(BaseModel, frozen=True):
    """Files that the archive lacks, such as covers. One that has a `url` can be downloaded instead."""

    description: str
    url: str | None = None


class Manifest(BaseModel, frozen=True):
    """The archive's index.

    Attributes
    ----------
    results : list of str
        The keys of all results, in the table's order. One that came from Python has no recipe.
    needs : dict
        By name. A config has ``<name>`` in place of the path.
    inputs : list of str
        The files and folders in the archive that configs name.
    """

    format: int = FORMAT
    study: str
    results: list[str]
    recipes: list[Recipe]
    needs: dict[str, Need]
    inputs: list[str]


def read_manifest(folder: Path) -> tuple[Manifest, dict[str, Result]]:
    """Return an unpacked archive's index, and its results by key."""
    try:
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
        if manifest.format > FORMAT:
            raise FormatError(f"this study has format {manifest.format}, which is too new; upgrade stegmeter")
        return manifest, {key: Result.from_json((folder / record_path(key)).read_bytes()) for key in manifest.results}
    except FileNotFoundError as error:
        missing = Path(error.filename).relative_to(folder)
        raise SettingError(f"this is no whole study from `stegmeter share`: {missing} is missing") from None
    except DAMAGE:
        raise SettingError(f"this study is damaged: {MANIFEST} or a result cannot be read") from None


def record_path(key: str, name: str = RECORD) -> str:
    """Return where the archive keeps one of a result's files."""
    return f"results/{key}/{name}"


def placeholder(need: str) -> str:
    """Return what a config has in place of the path of a need."""
    return f"<{need}>"


def map_texts(node: Any, change: Callable[[str, str], str | None], key: str = "") -> Any:
    """Return nested values with each text changed, given the last key above it and the text."""
    if isinstance(node, dict):
        return {name: map_texts(value, change, str(name)) for name, value in node.items()}
    if isinstance(node, list):
        return [map_texts(value, change, key) for value in node]
    return change(key, node) if isinstance(node, str) else node
