"""`stegmeter hide` and `stegmeter reveal`."""

import argparse
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stegmeter.cli.choices import choose, load_plugins
from stegmeter.core.colour import AnyImage, planes_of
from stegmeter.core.embedders import Embedder
from stegmeter.core.images import Image, Pixels
from stegmeter.errors import MessageError, SettingError
from stegmeter.files.carriers import Carrier
from stegmeter.files.images import image_bytes, naming, read_file, read_image, require_jpeg_name
from stegmeter.files.outputs import require_writable, write_output
from stegmeter.files.unread import has_colour
from stegmeter.messages import framing

log = logging.getLogger("stegmeter")


class _Hidden(NamedTuple):
    """The plane that carries a message, and the file that holds the plane."""

    plane: Image
    file: bytes
    message_bytes: int


def hide(options: argparse.Namespace) -> None:
    """Write a stego file, once the message is known to come back out of those very bytes."""
    embedder, key = _sender(options, [options.cover, options.message])
    hiding = _compressing if options.quality is not None else _in_place
    hidden = hiding(embedder, key, options)
    with naming(f"the stego of {options.cover}"):
        written = Carrier.parse(hidden.file, options.output.name).image
    if not np.array_equal(written.values, hidden.plane.values):
        raise MessageError(f"a file like {options.cover} does not keep the stego exactly; use another cover")
    write_output(options.output, hidden.file)
    log.info("Hid %d bytes in %s, and read them back.", hidden.message_bytes, options.output)


def reveal(options: argparse.Namespace) -> None:
    """Write the message, if the key is right and the stego whole."""
    embedder, key = _sender(options, [options.stego])
    message = framing.reveal(embedder, Carrier.read(options.stego).image, key)
    write_output(options.output, message, private=True)
    log.info("Wrote %d bytes to %s.", len(message), options.output)


def _in_place(embedder: Embedder, key: bytes, options: argparse.Namespace) -> _Hidden:
    carrier = Carrier.read(options.cover)
    if embedder.needs_precover and isinstance(carrier.image, Pixels):
        raise SettingError(f"{embedder.name} compresses its cover itself, so it needs --quality")
    with naming(options.cover):
        carrier = carrier.ready_for(options.output)
    message = _message(options.message, carrier.image, partial(framing.capacity, embedder, carrier.image))
    stego = framing.hide(embedder, carrier.image, message, key, options.height)
    with naming(options.cover):
        return _Hidden(stego, carrier.file_with(stego), len(message))


def _compressing(embedder: Embedder, key: bytes, options: argparse.Namespace) -> _Hidden:
    require_jpeg_name(options.cover.name, options.output)
    with naming(options.cover):
        is_colour = has_colour(read_file(options.cover))
    cover: Any = read_image(options.cover, colour=is_colour)
    # `reveal` reads a JPEG's luminance.
    how: dict[str, Any] = {"quality": options.quality, "spread": "luminance"}
    message = _message(options.message, cover, partial(framing.capacity, embedder, cover, **how))
    stego = framing.hide(embedder, cover, message, key, options.height, **how)
    return _Hidden(planes_of(stego)[0], image_bytes(stego, options.output), len(message))


def _message(path: Path, cover: AnyImage, capacity: Callable[[], int]) -> bytes:
    with path.open("rb") as file:
        # No embedder fits a byte in each value, so a longer file need not be read to be refused.
        message = file.read(cover.values.size)
        if file.read(1):
            raise MessageError(f"{path} is far above the capacity of {capacity()} bytes")
    return message


def _sender(options: argparse.Namespace, inputs: list[Path]) -> tuple[Any, bytes]:
    for path in [*inputs, options.key_file]:
        if options.output.exists() and path.exists() and options.output.samefile(path):
            raise SettingError(f"the output would overwrite {path}")
    require_writable(options.output, options.overwrite)
    load_plugins(options)
    embedder = choose(options, "embedder", options.embedder, options.set).build()
    if not isinstance(embedder, Embedder):
        raise SettingError(f"{embedder.name} cannot carry a message")
    # Editors add a byte-order mark or a line ending to a password, and not the same on every system.
    return embedder, options.key_file.read_bytes().removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n")
