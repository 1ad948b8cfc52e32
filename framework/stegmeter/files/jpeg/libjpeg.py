"""The two libraries that wrap libjpeg: jpegio for coefficients, and simplejpeg for its strict decoder."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jpegio
import simplejpeg

from stegmeter.files.jpeg.segments import damaged


def complaint(picture: bytes) -> str | None:
    """Return the first warning that decoding raises, if any. jpegio only prints it, and makes up missing blocks."""
    try:
        simplejpeg.decode_jpeg(picture, colorspace="GRAY", strict=True, min_factor=8, min_height=1, min_width=1)
    except ValueError as error:
        return str(error)
    return None


def opened(picture: bytes) -> Any:
    """Return jpegio's object for a file."""
    with _scratch(picture) as path:
        try:
            return jpegio.read(path)
        except RuntimeError as error:
            raise damaged(str(error).removeprefix("[JSTRUCT] ")) from None


def saved(file: Any) -> bytes:
    """Return the file that jpegio writes for its object."""
    with _scratch(b"") as path:
        file.write(path)
        return Path(path).read_bytes()


@contextmanager
def _scratch(data: bytes) -> Iterator[str]:
    """jpegio reads and writes only by path. A file in memory is faster, but not every build of Python has them."""
    if hasattr(os, "memfd_create"):
        with os.fdopen(os.memfd_create("image.jpg"), "wb", buffering=0) as file:
            file.write(data)
            yield f"/proc/self/fd/{file.fileno()}"
    else:
        with tempfile.NamedTemporaryFile(buffering=0) as named:
            named.write(data)
            yield named.name
