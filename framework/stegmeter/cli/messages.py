"""`stegmeter hide` and `stegmeter reveal`."""

import argparse
import logging
from pathlib import Path
from typing import Any

from stegmeter.cli.choices import choose, load_plugins
from stegmeter.core.embedders import Embedder
from stegmeter.errors import MessageError, SettingError
from stegmeter.files.atomic import write_bytes
from stegmeter.files.carriers import Carrier
from stegmeter.messages import framing

log = logging.getLogger("stegmeter")


def hide(options: argparse.Namespace) -> None:
    """Write a stego file, once the message is known to come back out of those very bytes."""
    embedder, key = _sender(options, [options.cover, options.message])
    carrier = Carrier.read(options.cover)
    # A wrong suffix is refused before the work.
    carrier.file_with(carrier.image, options.output)
    with options.message.open("rb") as file:
        # No embedder fits a byte in each value, so a longer file need not be read to be refused.
        message = file.read(carrier.image.values.size)
        if file.read(1):
            raise MessageError(
                f"{options.message} is far above the capacity of {framing.capacity(embedder, carrier.image)} bytes"
            )
    stego = framing.hide(embedder, carrier.image, message, key, options.height)
    data = carrier.file_with(stego, options.output)
    if (Carrier.parse(data, options.output.name).image.values != stego.values).any():
        raise MessageError(f"the format of {options.output.name} does not keep the stego exactly; use .png")
    write_bytes(options.output, data)
    log.info("Hid %d bytes in %s, and read them back.", len(message), options.output)


def reveal(options: argparse.Namespace) -> None:
    """Write the message, if the key is right and the stego whole."""
    embedder, key = _sender(options, [options.stego])
    message = framing.reveal(embedder, Carrier.read(options.stego).image, key)
    write_bytes(options.output, message, private=True)
    log.info("Wrote %d bytes to %s.", len(message), options.output)


def _sender(options: argparse.Namespace, inputs: list[Path]) -> tuple[Any, bytes]:
    for path in [*inputs, options.key_file]:
        if options.output.exists() and path.exists() and options.output.samefile(path):
            raise SettingError(f"the output would overwrite {path}")
    load_plugins(options)
    embedder = choose(options, "embedder", options.embedder, options.set).build()
    if not isinstance(embedder, Embedder):
        raise SettingError(f"{embedder.name} cannot carry a message")
    # Editors add a byte-order mark or a line ending to a password, and not the same on every system.
    return embedder, options.key_file.read_bytes().removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n")
