"""Where cover files come from: a folder, a zip archive, a download, or the demo set."""

import importlib.resources
import io
import os
import re
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath

import PIL.Image

from stegmeter.core.parameters import unknown_choice
from stegmeter.covers.settings import CoverSettings
from stegmeter.errors import ImageError, SettingError
from stegmeter.files.images import SUFFIXES, read_file
from stegmeter.files.limits import MAX_ARCHIVE_BYTES, require_file_size
from stegmeter.files.paths import user_path

# Files with an unknown extension count as images if they begin like one.
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"P5\n")
# Those photographs in scikit-image's wheel that show no JPEG grid.
_PHOTOGRAPHS = ("astronaut", "camera", "brick", "gravel", "coffee", "clock_motion", "motorcycle_left")
_DEMO_SIDE, _DEMO_STRIDE = 128, 43


class Source(ABC):
    """Named image files. It is small and picklable, so workers read for themselves."""

    @property
    @abstractmethod
    def label(self) -> str:
        """What reports call it."""

    @abstractmethod
    def names(self) -> list[str]:
        """Return the image files' names, sorted, with forward slashes."""

    @abstractmethod
    def read(self, name: str) -> bytes:
        """Return a file's bytes, or raise `ImageError`."""

    @abstractmethod
    def stamp(self, name: str) -> object:
        """Return a JSON value that changes whenever the file may have."""


@dataclass(frozen=True)
class Folder(Source):
    """The image files in a folder."""

    root: Path
    recursive: bool = False

    def __str__(self) -> str:
        return str(self.root)

    @property
    def label(self) -> str:
        return self.root.name

    def names(self) -> list[str]:
        names = sorted(self._walk(self.root, self.recursive, frozenset()))
        if not names:
            raise _no_images(self, self._walk(self.root, True, frozenset()))
        return names

    def _walk(self, folder: Path, recursive: bool, above: frozenset[Path]) -> Iterable[str]:
        prefix = "" if folder == self.root else f"{folder.relative_to(self.root).as_posix()}/"
        for entry in list(os.scandir(folder)):
            if _hidden(entry.name):
                continue
            if entry.is_dir():
                # A link may lead back up.
                if recursive and (real := Path(entry).resolve()) not in above | {folder.resolve()}:
                    yield from self._walk(Path(entry), True, above | {folder.resolve(), real})
            elif entry.name.lower().endswith(SUFFIXES) or _begins_like_image(Path(entry)):
                yield prefix + entry.name

    def read(self, name: str) -> bytes:
        return read_file(self.root / name)

    def stamp(self, name: str) -> object:
        return _stamp(self.root / name)


@dataclass(frozen=True)
class Archive(Source):
    """The image files in a zip archive. They are read in place, so no member is ever written anywhere."""

    path: Path
    prefix: str
    recursive: bool

    @classmethod
    def at(cls, path: Path, subfolder: str, recursive: bool) -> "Archive":
        """Open an archive, looking inside the one folder that may wrap its content."""
        members = _open_archive(path, str(_stamp(path))).infolist()
        if (unpacked := sum(member.file_size for member in members)) > MAX_ARCHIVE_BYTES:
            raise SettingError(f"{path} unpacks to {unpacked:,} bytes, and the limit is {MAX_ARCHIVE_BYTES:,}")
        folders = {name.rpartition("/")[0] for name in cls(path, "", True).names()}
        wrapper = "/".join(os.path.commonprefix([folder.split("/") for folder in folders]))  # noqa: RUF071
        if subfolder and PurePosixPath(wrapper).name != subfolder.strip("/"):
            wrapper = f"{wrapper}/{subfolder}".strip("/")
        return cls(path, f"{wrapper}/" if wrapper else "", recursive)

    def __str__(self) -> str:
        return f"{self.path}/{self.prefix}".rstrip("/")

    @property
    def label(self) -> str:
        # pooch puts a digest of the address before a download's name.
        return re.sub("^[0-9a-f]{32}-", "", self.path.stem)

    def _archive(self) -> zipfile.ZipFile:
        return _open_archive(self.path, str(_stamp(self.path)))

    def names(self) -> list[str]:
        below = [
            name.removeprefix(self.prefix)
            for name in set(self._archive().namelist())
            if name.startswith(self.prefix)
            and name.lower().endswith(SUFFIXES)
            and not any(map(_hidden, name.split("/")))
        ]
        names = sorted(name for name in below if self.recursive or "/" not in name)
        if not names:
            raise _no_images(self, below)
        return names

    def read(self, name: str) -> bytes:
        member = self._archive().getinfo(self.prefix + name)
        require_file_size(member.file_size)
        try:
            with self._archive().open(member) as file:
                return file.read(member.file_size)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise ImageError(f"cannot be unpacked ({error})") from None

    def stamp(self, name: str) -> object:
        return _stamp(self.path)


@dataclass(frozen=True)
class Demo(Source):
    """Overlapping crops of a few photographs, which need no download."""

    @property
    def label(self) -> str:
        return "demo"

    def names(self) -> list[str]:
        return sorted(
            f"{name}-{x}-{y}.pgm"
            for name in _PHOTOGRAPHS
            for x in range(0, _photograph(name).width - _DEMO_SIDE + 1, _DEMO_STRIDE)
            for y in range(0, _photograph(name).height - _DEMO_SIDE + 1, _DEMO_STRIDE)
        )

    def read(self, name: str) -> bytes:
        photograph, *corner = name.removesuffix(".pgm").split("-")
        x, y = map(int, corner)
        file = io.BytesIO()
        _photograph(photograph).crop((x, y, x + _DEMO_SIDE, y + _DEMO_SIDE)).save(file, "PPM")
        return file.getvalue()

    def stamp(self, name: str) -> object:
        return _stamp(_photograph_path(name.partition("-")[0]))


def open_source(settings: CoverSettings) -> Source:
    """Return the source that the settings describe, downloading it the first time if need be."""
    if settings.path is None and settings.url is None:
        return Demo()
    path = user_path(settings.path or _download(str(settings.url)))
    if path.is_file():
        return Archive.at(path, settings.subfolder, settings.recursive)
    path /= settings.subfolder
    if not path.is_dir():
        nearby = [entry.name for entry in path.parent.glob("*") if entry.is_dir() and not _hidden(entry.name)]
        hint = f": {unknown_choice('folder', path.name, nearby)}" if 0 < len(nearby) <= 20 else ""
        raise SettingError(f"{path} does not exist{hint}")
    return Folder(path, settings.recursive)


def _download(url: str) -> Path:
    import pooch  # Slow to import, and rarely needed.

    try:
        return Path(pooch.retrieve(url, known_hash=None, path=pooch.os_cache("stegmeter"), progressbar=True))
    except OSError as error:
        raise SettingError(f"cannot download {url} ({error}); fetch it yourself and pass covers.path") from None


def _hidden(name: str) -> bool:
    return (name.startswith(".") and name not in (".", "..")) or name == "__MACOSX"


def _begins_like_image(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4).startswith(_SIGNATURES)
    return False


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return [str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def _no_images(source: Source, below: Iterable[str]) -> SettingError:
    subfolders = sorted({name.rpartition("/")[0] for name in below})
    if not subfolders:
        return SettingError(f"{source} holds no images (JPEG, PGM, PNG, TIFF or BMP)")
    return SettingError(
        f"{source} holds no images itself, but these subfolders do: {', '.join(subfolders[:20])}. "
        "Name one (covers.subfolder=NAME), or take them all (covers.recursive=true)"
    )


@lru_cache(maxsize=4)
def _open_archive(path: Path, stamp: str) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise SettingError(f"{path} is neither a folder nor a whole zip archive") from None


def _photograph_path(name: str) -> Path:
    return Path(str(importlib.resources.files("skimage")), "data", f"{name}.png")


@cache
def _photograph(name: str) -> PIL.Image.Image:
    with PIL.Image.open(_photograph_path(name)) as picture:
        return picture.convert("L")
