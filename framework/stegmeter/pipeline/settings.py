"""How a user describes a job, apart from its plugins."""

from pathlib import Path
from typing import Annotated, Any

import pydantic
from pydantic import BaseModel, BeforeValidator, Field, field_validator

from stegmeter.core.parameters import explain, unknown_choice
from stegmeter.covers.settings import CoverSettings
from stegmeter.errors import SettingError


def _listed(value: Any) -> Any:
    return list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else [value]


class Settings(BaseModel, frozen=True, extra="forbid"):
    """The top-level keys; ``conf/config.yaml`` explains each."""

    payload: Annotated[list[float | None], BeforeValidator(_listed), Field(min_length=1)]
    covers: CoverSettings
    test_covers: CoverSettings | None = None
    height: Annotated[int, Field(ge=7, le=12)] | None = None
    splits: Annotated[int, Field(ge=1)] = 10
    seed: int = 0
    workers: Annotated[int, Field(ge=1)] | None = None
    workspace: Path
    cache_gb: Annotated[float, Field(ge=0)] = 20.0

    @field_validator("payload")
    @classmethod
    def _distinct(cls, payloads: list[float | None]) -> list[float | None]:
        # Hydra's range(0.1, 0.5, 0.1) yields 0.30000000000000004.
        return list(dict.fromkeys(None if payload is None else round(payload, 12) + 0.0 for payload in payloads))

    @classmethod
    def checked(cls, **values: Any) -> "Settings":
        """Validate, with errors that name the key."""
        try:
            return cls(**values)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            if first["type"] == "extra_forbidden":
                keys = (CoverSettings if len(first["loc"]) > 1 else cls).model_fields
                raise unknown_choice("key", first["loc"][-1], keys) from None
            if first["loc"][-1] == "quality":
                raise SettingError(f"quality must be a whole number from 1 to 100, not {first['input']!r}") from None
            raise explain(error) from None
