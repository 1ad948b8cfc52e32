"""The embedder's stand-in for stego files made elsewhere."""

import re
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator

from stegmeter.core.parameters import Plugin

_NAME = "{name}"


def _names_the_cover(pattern: str) -> str:
    if pattern.count(_NAME) != 1:
        raise ValueError(f"it must hold {_NAME} once, as in {_NAME}_alpha_0.4_seed_*")
    return pattern


class Premade(Plugin):
    """Stego files made by another program, paired with the covers by name.

    Parameters
    ----------
    path : Path
        A folder of stegos, which may be a zip archive or lie inside one.
    pattern : str
        The stegos' names. ``{name}`` is the cover's without its extension, and ``*`` is any text. The extension
        may be left out.
    """

    name = "premade"
    path: Path | None = None
    pattern: Annotated[str, AfterValidator(_names_the_cover)] = _NAME

    def cover_of(self, stego: str) -> str | None:
        """Return the name, without its extension, of a stego's cover, or None if the pattern does not fit.

        >>> Premade(pattern="{name}_alpha_0.4_seed_*").cover_of("sub/1_2_alpha_0.4_seed_7.jpg")
        'sub/1_2'
        """
        path = PurePosixPath(stego)
        for candidate in path.stem, path.name:
            if found := self._expression.fullmatch(candidate):
                return path.with_name(found[1]).as_posix()
        return None

    @property
    def _expression(self) -> re.Pattern[str]:
        escaped = re.escape(self.pattern)
        return re.compile(escaped.replace(re.escape(_NAME), "(.+)").replace(r"\*", ".*"), re.DOTALL)
