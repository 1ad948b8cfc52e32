"""Where cover files come from: a folder, a zip archive, a download, or the demo set."""

from pathlib import Path

from stegmeter.core.parameters import unknown_choice
from stegmeter.covers.settings import CoverSettings
from stegmeter.covers.sources.archives import Archive, unpacked_size
from stegmeter.covers.sources.base import Source, is_hidden
from stegmeter.covers.sources.demo import Demo
from stegmeter.covers.sources.downloads import download
from stegmeter.covers.sources.folders import Folder
from stegmeter.errors import SettingError
from stegmeter.files.limits import MAX_ARCHIVE_BYTES
from stegmeter.files.paths import user_path

__all__ = ["Archive", "Demo", "Folder", "Source", "open_source"]


def open_source(settings: CoverSettings) -> Source:
    """Return the source that the settings describe, downloading it the first time if need be.

    The path may lead into an archive, as ``alaska2.zip/UERD`` does.
    """
    if settings.path is None and settings.url is None:
        return Demo()
    path = download(str(settings.url)) if settings.path is None else user_path(settings.path)
    archive = next((each for each in (path, *path.parents) if each.is_file()), None)
    if archive is None:
        return Folder(_existing(path / settings.subfolder), settings.recursive)
    if (size := unpacked_size(archive)) > MAX_ARCHIVE_BYTES:
        raise SettingError(f"{archive} unpacks to {size:,} bytes, and the limit is {MAX_ARCHIVE_BYTES:,}")
    return Archive.at(archive, settings.subfolder, settings.recursive, "/".join(path.relative_to(archive).parts))


def _existing(folder: Path) -> Path:
    if folder.is_dir():
        return folder
    nearby = [entry.name for entry in folder.parent.glob("*") if entry.is_dir() and not is_hidden(entry.name)]
    hint = f": {unknown_choice('folder', folder.name, nearby)}" if 0 < len(nearby) <= 20 else ""
    raise SettingError(f"{folder} does not exist{hint}")
