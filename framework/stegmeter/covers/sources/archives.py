"""Cover files in a zip archive. They are read in place, so no member is ever written anywhere."""

import lzma
import os
import re
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from stegmeter.core.parameters import unknown_choice
from stegmeter.covers.sources.base import SIGNATURE_BYTES, Source, begins_like_image, is_hidden, no_images, stamp_of
from stegmeter.errors import ImageError, SettingError
from stegmeter.files.images import SUFFIXES
from stegmeter.files.limits import require_file_size

# Each compression has its own. RuntimeError is for passwords and unknown methods, and OSError is bzip2's.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)


@dataclass(frozen=True)
class Archive(Source):
    """The image files in one folder of a zip archive. `prefix` is empty or ends in a slash."""

    path: Path
    prefix: str
    recursive: bool
    named_folder: str = ""

    @classmethod
    def at(cls, path: Path, subfolder: str, recursive: bool, named_folder: str = "") -> Archive:
        """Open an archive, looking inside the folders that may wrap all its content, or at one that is named.

        `named_folder` is what the user's path had after the archive's name. It gives the label.
        """
        wanted = _parts(f"{named_folder}/{subfolder}")
        images = _contents(path).images
        if not images:
            raise no_images(cls(path, "", recursive), [])
        folders = {tuple(name.split("/")[:-1]) for name in images}
        wrapper = tuple(os.path.commonprefix(list(folders)))  # noqa: RUF071
        # The user may have named all, some or none of the wrapping folders.
        for depth in range(len(wrapper), -1, -1):
            chosen = (*wrapper[:depth], *wanted)
            if any(folder[: len(chosen)] == chosen for folder in folders):
                return cls(path, "".join(f"{part}/" for part in chosen), recursive, named_folder)
        known = sorted("/".join(folder[len(wrapper) :] if folder != wrapper else folder[-1:]) for folder in folders)
        nearby = [name for name in known if name][:20]
        hint = f": {unknown_choice('folder', '/'.join(wanted), nearby)}" if nearby else ""
        raise SettingError(f"{path} holds no images in {'/'.join(wanted)}{hint}")

    def __str__(self) -> str:
        return f"{self.path}/{self.prefix}".rstrip("/")

    @property
    def label(self) -> str:
        if self.named_folder:
            return self.prefix.split("/")[-2]
        # pooch puts a digest of the address before a download's name.
        return re.sub("^[0-9a-f]{32}-", "", self.path.stem)

    def names(self) -> list[str]:
        below = [name.removeprefix(self.prefix) for name in _contents(self.path).images if name.startswith(self.prefix)]
        names = sorted(name for name in below if self.recursive or "/" not in name)
        if not names:
            raise no_images(self, below)
        return names

    def read(self, name: str) -> bytes:
        contents = _contents(self.path)
        member = contents.members.get(self.prefix + name)
        if member is None:
            raise ImageError(f"not in {self}")
        require_file_size(member.file_size)
        return contents.read(member, member.file_size)

    def stamp(self, name: str) -> object:
        return stamp_of(self.path)


class _Contents:
    """An open archive. Its files are named with forward slashes, where some Windows programs write backslashes."""

    def __init__(self, path: Path) -> None:
        with path.open("rb"):
            # Any error from here on is about the content.
            try:
                self._file = zipfile.ZipFile(path)
            except _ZIP_ERRORS:
                raise SettingError(f"{path} is neither a folder nor a whole zip archive") from None
        named = ((member.filename.replace("\\", "/"), member) for member in self._file.infolist())
        self.members = {name: member for name, member in named if not name.endswith("/")}

    @cached_property
    def images(self) -> list[str]:
        visible = (name for name in self.members if not any(map(is_hidden, name.split("/"))))
        return [name for name in visible if name.lower().endswith(SUFFIXES) or begins_like_image(self._start(name))]

    def read(self, member: zipfile.ZipInfo, size: int) -> bytes:
        try:
            with self._file.open(member) as file:
                return file.read(size)
        except _ZIP_ERRORS as error:
            raise ImageError(f"cannot be unpacked ({error})") from None

    def _start(self, name: str) -> bytes:
        with suppress(ImageError):
            return self.read(self.members[name], SIGNATURE_BYTES)
        return b""


def unpacked_size(path: Path) -> int:
    """Return the bytes that an archive says it holds."""
    return sum(member.file_size for member in _contents(path).members.values())


def _parts(folder: str) -> list[str]:
    return [part for part in re.split(r"[/\\]", folder) if part not in ("", ".")]


def _contents(path: Path) -> _Contents:
    return _cached_contents(path, str(stamp_of(path)))


@lru_cache(maxsize=4)
def _cached_contents(path: Path, stamp: str) -> _Contents:
    return _Contents(path)
