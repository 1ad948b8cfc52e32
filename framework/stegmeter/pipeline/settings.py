"""How a user describes a job. The command and the Python functions share these keys, defaults and rules."""

from pathlib import Path
from typing import Annotated, Any, Self

import pydantic
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, PlainValidator

from stegmeter.core.parameters import explain, unknown_choice
from stegmeter.core.spread import Spread
from stegmeter.core.units import Unit
from stegmeter.covers.settings import CoverSettings
from stegmeter.covers.splits import Size
from stegmeter.errors import SettingError
from stegmeter.files.paths import user_path
from stegmeter.results.result import DEFAULT_STUDY

DEFAULT_PAYLOAD = 0.4
COVER_KEYS = ("covers", "test_covers", "extra_covers")

# Hydra's range(0.1, 0.5, 0.1) yields 0.30000000000000004.
_PAYLOAD_DECIMALS = 12


def _listed(value: Any) -> Any:
    return list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else [value]


def _rounded(payload: float) -> float:
    # Adding zero turns -0.0 into 0.0.
    return round(payload, _PAYLOAD_DECIMALS) + 0.0


def _size(size: Any) -> Size:
    if type(size) is int and size >= 0:
        return size
    if isinstance(size, float) and 0 <= size < 1:
        return size
    raise ValueError("it is a whole number of covers, or a share of them from 0 to below 1")


Payload = Annotated[float, AfterValidator(_rounded)]
Positive = Annotated[int, Field(ge=1)]


class Settings(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    """The keys of ``stegmeter run`` apart from the plugins; docs/running.md explains each."""

    # None stands for the usual payload, which for premade stegos is unknown.
    payload: Annotated[list[Payload | None], BeforeValidator(_listed), Field(min_length=1)] = [None]
    test_payload: Payload | None = None
    payload_unit: Unit | None = None
    spread: Spread = "joint"
    height: Annotated[int, Field(ge=7, le=12)] | None = None

    covers: CoverSettings = CoverSettings()
    test_covers: CoverSettings | None = None
    extra_covers: CoverSettings | None = None

    splits: Positive | None = None
    test_size: Annotated[Size, PlainValidator(_size)] | None = None
    validation_size: Annotated[Size, PlainValidator(_size)] | None = None
    seed: int = 0

    study: Annotated[str, Field(min_length=1, max_length=200)] = DEFAULT_STUDY
    device: str = "auto"
    workers: Positive | None = None
    workspace: Annotated[Path, AfterValidator(user_path), Field(validate_default=True)] = Path("stegmeter-workspace")
    cache_gb: Annotated[float, Field(ge=0)] = 20.0

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Validate, with errors that name the key, and complete the other cover sets from `covers`."""
        try:
            settings = cls(**values)
        except pydantic.ValidationError as error:
            raise _explained(error) from None
        covers = settings.covers
        others = {"test_covers": settings.test_covers, "extra_covers": settings.extra_covers}
        return settings.model_copy(update={key: other.beside(covers) for key, other in others.items() if other})


def _explained(error: pydantic.ValidationError) -> SettingError:
    first = error.errors()[0]
    where = first["loc"]
    if first["type"] == "extra_forbidden":
        keys = CoverSettings.model_fields if where[0] in COVER_KEYS else Settings.model_fields
        return unknown_choice("key", where[-1], keys)
    if where[-1] == "quality":
        return SettingError(f"quality must be a whole number from 1 to 100, not {first['input']!r}")
    return explain(error)
