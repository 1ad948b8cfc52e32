"""How a cell's stegos came about."""

from typing import Literal

from pydantic import BaseModel


class Coding(BaseModel, frozen=True):
    """The way, and a trellis code's constraint height. "direct" is an embedder that makes its own changes."""

    kind: Literal["simulated", "direct", "premade", "stc"]
    height: int | None = None

    def __str__(self) -> str:
        return f"stc(h={self.height})" if self.kind == "stc" else self.kind
