"""A model on disk, format 1: ``model.json`` describes it, and ``arrays.npz`` holds its numbers."""

import io
import json
import secrets
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pydantic
from pydantic import BaseModel

from stegmeter.core.digests import digest, digest_bytes
from stegmeter.core.spread import Spread
from stegmeter.core.training import Weights
from stegmeter.core.units import Unit
from stegmeter.errors import ModelError, SettingError
from stegmeter.extensions.methods import MethodRecord
from stegmeter.files.atomic import PARTIAL_SUFFIX
from stegmeter.wardens.familiarity import Familiar

FORMAT = 1
CARD, ARRAYS = "model.json", "arrays.npz"


class ChannelRecord(BaseModel, frozen=True):
    """The embedder whose change probabilities an aware model computes for each image."""

    embedder: MethodRecord
    payload: float
    spread: Spread
    unit: Unit | None


class Card(BaseModel, frozen=True):
    """All of a model but its arrays.

    Attributes
    ----------
    trained_for : str
        The embedder, the payload and the covers, for people to read.
    metrics : dict
        What was measured on the test covers, by MLflow's names.
    """

    detectors: list[MethodRecord]
    classifier: MethodRecord | None
    channel: ChannelRecord | None
    familiar: Familiar
    trained_for: str
    metrics: dict[str, float]
    versions: dict[str, str]


def is_model(path: Path) -> bool:
    """Return whether a path is a model's folder."""
    return (path / CARD).is_file() and (path / ARRAYS).is_file()


def require_room(folder: Path, *, overwrite: bool) -> None:
    """Refuse to save a model where something would be lost."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise SettingError(f"{folder} exists and is no folder")
    content = {path.name for path in folder.iterdir()}
    if content - {CARD, ARRAYS}:
        raise SettingError(f"{folder} holds other files than a model's; choose a new folder")
    if content and not overwrite:
        raise SettingError(f"{folder} holds a model already; choose a new folder, or add --overwrite")


def write(folder: Path, card: Card, arrays: Weights, *, overwrite: bool) -> None:
    """Save a model. The folder holds either the old one or the new one, never parts of both."""
    require_room(folder, overwrite=overwrite)
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    fields = card.model_dump(mode="json")
    document = {"format": FORMAT, **fields, "checksum": _checksum(fields, file.getvalue())}

    target = folder.resolve()
    new, old = (target.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}") for _ in range(2))
    new.mkdir(parents=True)
    try:
        (new / ARRAYS).write_bytes(file.getvalue())
        (new / CARD).write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
        if target.exists():
            target.rename(old)
        new.rename(target)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(new, ignore_errors=True)


def read(folder: Path) -> tuple[Card, Weights]:
    """Return a model's card and arrays."""
    if not (folder / CARD).is_file():
        raise ModelError(f"{folder} is no model: it has no {CARD}; `stegmeter train` makes one")
    try:
        fields = json.loads((folder / CARD).read_bytes())
        if (found := fields.pop("format")) > FORMAT:
            raise ModelError(
                f"the model {folder} has format {found}, but this stegmeter reads up to {FORMAT}; upgrade stegmeter"
            )
        checksum, data = fields.pop("checksum"), (folder / ARRAYS).read_bytes()
        if checksum != _checksum(fields, data):
            raise ModelError(f"the model {folder} is damaged: its files do not match their checksum")
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            return Card(**fields), dict(arrays)
    except FileNotFoundError:
        raise ModelError(f"the model {folder} is damaged: {ARRAYS} is missing") from None
    except ValueError, KeyError, TypeError, AttributeError, pydantic.ValidationError:
        raise ModelError(f"the model {folder} is damaged: {CARD} does not describe a model") from None


def checksum_of(folder: Path) -> str:
    """Identify the model in a folder."""
    return digest_bytes((folder / CARD).read_bytes())


def _checksum(fields: dict[str, Any], arrays: bytes) -> str:
    return digest(fields, digest_bytes(arrays))
