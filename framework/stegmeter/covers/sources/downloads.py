"""Archives that are fetched once, into the user's cache folder."""

import zipfile
from pathlib import Path

from stegmeter.errors import SettingError

_BY_HAND = "fetch it yourself and pass covers.path"


def download(url: str) -> Path:
    """Return the archive at an address. Anything else that the server sends is not kept."""
    import pooch  # Slow to import, and rarely needed.

    try:
        path = Path(pooch.retrieve(url, known_hash=None, path=pooch.os_cache("stegmeter"), progressbar=True))
    except (OSError, ValueError) as error:
        raise SettingError(f"cannot download {url} ({error}); {_BY_HAND}") from None
    if zipfile.is_zipfile(path):
        return path
    with path.open("rb") as file:
        is_page = file.read(1024).lstrip().startswith(b"<")
    received = "a web page" if is_page else f"{path.stat().st_size:,} bytes"
    path.unlink()
    raise SettingError(
        f"{url} gave {received} and not a whole zip archive, so the download was discarded; try again, or {_BY_HAND}"
    )
