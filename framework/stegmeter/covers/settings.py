"""How a user describes a cover set."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from stegmeter.core.images import MIN_SIDE
from stegmeter.files.paths import user_path

Side = Annotated[int, Field(ge=MIN_SIDE, le=12_000)]

# A second set is prepared like the first, or the detector would learn the difference.
_PREPARATION = ("quality", "resize", "crop", "colour")


def _two_shares(part: Any) -> Any:
    is_pair = isinstance(part, list | tuple) and len(part) == 2 and all(isinstance(end, int | float) for end in part)
    if not (is_pair and 0 <= part[0] < part[1] <= 1):
        raise ValueError("a part is [START,END], with 0 <= START < END <= 1")
    return part


class CoverSettings(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    """The ``covers`` keys; ``conf/covers/folder.yaml`` explains each."""

    path: Path | None = None
    url: str | None = None
    subfolder: str = ""
    recursive: bool = False
    names: Annotated[Path, AfterValidator(user_path)] | None = None
    part: Annotated[tuple[float, float], BeforeValidator(_two_shares)] | None = None
    quality: Annotated[int, Field(ge=1, le=100, strict=True)] | None = None
    resize: Side | None = None
    crop: Side | None = None
    colour: bool = False
    limit: Annotated[int, Field(ge=1)] | None = None
    label: str | None = None

    def beside(self, covers: CoverSettings) -> CoverSettings | None:
        """Complete `test_covers` or `extra_covers` from `covers`. Return None if no key of its own was given.

        With no files of its own, it is `covers` with whatever keys were given. Otherwise it takes only
        their preparation.
        """
        given = self.model_dump(exclude_defaults=True)
        if not given:
            return None
        has_files = self.path is not None or self.url is not None
        inherited = covers.model_dump(include=set(_PREPARATION) if has_files else None)
        return CoverSettings(**inherited | given)
