"""`stegmeter hide` and `stegmeter reveal`."""

import argparse
import logging
from pathlib import Path
from typing import Any

import numpy as np

from stegmeter.cli.choices import choose, load_plugins
from stegmeter.core.embedders import Embedder
from stegmeter.errors import MessageError, SettingError
from stegmeter.files.carriers import Carrier
from stegmeter.files.images import naming
from stegmeter.files.outputs import require_writable, write_output
from stegmeter.messages import framing

log = logging.getLogger("stegmeter")


def hide(options: argparse.Namespace) -> None:
    """Write a stego file, once the message is known to come back out of those very bytes."""
    embedder, key = _sender(options, [options.cover, options.message])
    carrier = Carrier.read(options.cover)
    with naming(options.cover):
        carrier = carrier.ready_for(options.output)
    with options.message.open("rb") as file:
        # No embedder fits a byte in each value, so a longer file need not be read to be refused.
        message = file.read(carrier.image.values.size)
        if file.read(1):
            raise MessageError(
                f"{options.message} is far above the capacity of {framing.capacity(embedder, carrier.image)} bytes"
            )
    stego = framing.hide(embedder, carrier.image, message, key, options.height)
    with naming(options.cover):
        data = carrier.file_with(stego)
    with naming(f"the stego of {options.cover}"):
        written = Carrier.parse(data, options.output.name).image
    if not np.array_equal(written.values, stego.values):
        raise MessageError(f"a file like {options.cover} does not keep the stego exactly; use another cover")
    write_output(options.output, data)
    log.info("Hid %d bytes in %s, and read them back.", len(message), options.output)


def reveal(options: argparse.Namespace) -> None:
    """Write the message, if the key is right and the stego whole."""
    embedder, key = _sender(options, [options.stego])
    message = framing.reveal(embedder, Carrier.read(options.stego).image, key)
    write_output(options.output, message, private=True)
    log.info("Wrote %d bytes to %s.", len(message), options.output)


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
