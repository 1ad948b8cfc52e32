"""How a user describes a cover set."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from stegmeter.core.images import MIN_SIDE

Side = Annotated[int, Field(ge=MIN_SIDE, le=12_000)]


class CoverSettings(BaseModel, frozen=True, extra="forbid"):
    """The ``covers`` keys; ``conf/covers/folder.yaml`` explains each."""

    path: Path | None = None
    url: str | None = None
    subfolder: str = ""
    recursive: bool = False
    quality: Annotated[int, Field(ge=1, le=100, strict=True)] | None = None
    resize: Side | None = None
    crop: Side | None = None
    limit: Annotated[int, Field(ge=1)] | None = None
    label: str | None = None
