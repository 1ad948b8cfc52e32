"""`covers.names`: a text file that lists the files to use."""

import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath

from stegmeter.covers.sources import Source
from stegmeter.errors import SettingError

_MOST_NAMED = 5


def listed_names(source: Source, listing: Path) -> list[str]:
    """Return the source's files that a list names, one to a line, with or without the extension."""
    try:
        lines = listing.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise SettingError(f"the list of names {listing} cannot be read ({error.strerror})") from None
    except UnicodeDecodeError:
        raise SettingError(f"the list of names {listing} is not text in UTF-8; save it as that") from None

    by_name, by_stem = defaultdict(list), defaultdict(list)
    for name in source.names():
        by_name[_composed(name)].append(name)
        by_stem[without_suffix(_composed(name))].append(name)

    chosen, missing = set(), []
    for line in filter(None, map(str.strip, lines)):
        name = PurePosixPath(_composed(line).replace("\\", "/")).as_posix()
        matches = by_name[name] if by_name[name] else by_stem[name]
        if len(matches) > 1:
            raise SettingError(f"{line!r} in {listing} could be {' or '.join(matches)}; write the whole name")
        if not matches and not line.startswith("#"):
            missing.append(line)
        chosen.update(matches)
    if missing:
        examples = ", ".join(map(repr, missing[:_MOST_NAMED]))
        raise SettingError(f"{source} lacks {len(missing):,} of the files that {listing} lists, such as {examples}")
    if not chosen:
        raise SettingError(f"the list of names {listing} is empty")
    return sorted(chosen)


def without_suffix(name: str) -> str:
    """Return a file's name without its extension."""
    return PurePosixPath(name).with_suffix("").as_posix()


def _composed(name: str) -> str:
    """macOS stores an accent apart from its letter, and editors do not."""
    return unicodedata.normalize("NFC", name)
