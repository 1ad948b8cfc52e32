"""Encryption and framing of real messages, the same over every channel.

The header is a fresh 12-byte nonce and the body's masked length. The body is the message under
ChaCha20-Poly1305, which also authenticates the header.
"""

import secrets
from contextlib import suppress
from typing import overload

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from stegmeter.core import trellis
from stegmeter.core.blame import blame
from stegmeter.core.colour import AnyImage, ColourImage, ColourJpeg, ColourPixels
from stegmeter.core.embedders import HEADER_BYTES, Channel, Embedder
from stegmeter.core.images import Jpeg, Pixels, require_content
from stegmeter.core.keystream import Key
from stegmeter.core.sender import cover_for
from stegmeter.core.spread import Spread
from stegmeter.core.views import usable_planes
from stegmeter.errors import MessageError
from stegmeter.messages.channels import receiving_channels, require_carrier, sending_channel

_NONCE_BYTES, _TAG_BYTES = 12, 16
_LENGTH_BYTES = HEADER_BYTES - _NONCE_BYTES
# The receiver needs the key to find anything at all in the image, so the salt cannot travel in it.
_SALT = b"stegmeter message format 1"


def capacity(embedder: Embedder, image: AnyImage, *, quality: int | None = None, spread: Spread = "joint") -> int:
    """Return the longest message, in bytes, that `hide` accepts for this cover. Negative if there is none."""
    cover = cover_for(embedder, image, quality)
    require_carrier(embedder, cover.image)
    with blame(embedder.name, image.name):
        return _room(sending_channel(embedder, cover, spread, trellis.DEFAULT_HEIGHT), cover.image)


def _room(channel: Channel, image: AnyImage) -> int:
    require_content(usable_planes(image).pieces[0] if isinstance(image, ColourImage) else image)
    # Any key measures the same channel, and a fixed one gives the same answer every time.
    return channel.capacity(image, Key(bytes(32))) - _TAG_BYTES


@overload
def hide[SameImage: AnyImage](
    embedder: Embedder,
    image: SameImage,
    message: bytes,
    key: bytes,
    height: int = ...,
    *,
    quality: None = None,
    spread: Spread = ...,
) -> SameImage: ...
@overload
def hide(
    embedder: Embedder,
    image: Pixels | ColourPixels,
    message: bytes,
    key: bytes,
    height: int = ...,
    *,
    quality: int,
    spread: Spread = ...,
) -> Jpeg | ColourJpeg: ...
def hide(
    embedder: Embedder,
    image: AnyImage,
    message: bytes,
    key: bytes,
    height: int = trellis.DEFAULT_HEIGHT,
    *,
    quality: int | None = None,
    spread: Spread = "joint",
) -> AnyImage:
    """Return a stego from which `reveal` is known to recover the message.

    `key` is a password or any secret bytes. `height` is the constraint height of a syndrome-trellis code.
    `quality` and `spread` are as in `embed`.

    Raises
    ------
    MessageError
        If the message does not fit, with the capacity.
    """
    cover = cover_for(embedder, image, quality)
    require_carrier(embedder, cover.image)
    with blame(embedder.name, image.name):
        channel = sending_channel(embedder, cover, spread, height)
        room = _room(channel, cover.image)
    if len(message) > room:
        limit = f"is {room} bytes" if room >= 0 else "is 0 bytes: it is too small, flat or noisy even for the header"
        raise MessageError(
            f"the message has {len(message)} bytes, but with {embedder.name} the capacity of {image.name} {limit}"
        )
    master = _stretch(key)
    with blame(embedder.name, image.name):
        for _ in range(trellis.ATTEMPTS):
            with suppress(MessageError):
                stego = _seal(channel, cover.image, message, master)
                _find(embedder, stego, master)
                return stego
        raise MessageError(f"the message could not be read back; the estimated capacity is {room} bytes, so try fewer")


def reveal(embedder: Embedder, image: AnyImage, key: bytes) -> bytes:
    """Return the message in a stego.

    Raises
    ------
    MessageError
        If the key or the embedder is wrong, or the image is damaged or holds no message.
    """
    require_carrier(embedder, image)
    master = _stretch(key)
    with blame(embedder.name, image.name):
        return _find(embedder, image, master)


def _seal(channel: Channel, cover: AnyImage, message: bytes, master: Key) -> AnyImage:
    nonce = secrets.token_bytes(_NONCE_BYTES)
    session = master.derive(b"session" + nonce)
    header = nonce + session.derive(b"length").mask((len(message) + _TAG_BYTES).to_bytes(_LENGTH_BYTES))
    body = ChaCha20Poly1305(session.derive(b"cipher").secret).encrypt(nonce, message, header)
    return cover.with_values(channel.write(cover, header, master.derive(b"header"), body, session.derive(b"body")))


def _find(embedder: Embedder, image: AnyImage, master: Key) -> bytes:
    for channel in receiving_channels(embedder, image):
        with suppress(MessageError):
            return _open(channel, image, master)
    raise MessageError("no message found: the key or the embedder is wrong, or the image was changed")


def _open(channel: Channel, image: AnyImage, master: Key) -> bytes:
    header = channel.read_header(image, master.derive(b"header"))
    nonce = header[:_NONCE_BYTES]
    session = master.derive(b"session" + nonce)
    size = int.from_bytes(session.derive(b"length").mask(header[_NONCE_BYTES:]))
    if size < _TAG_BYTES:
        raise MessageError("the header makes no sense")
    body = channel.read_body(image, master.derive(b"header"), size, session.derive(b"body"))
    try:
        return ChaCha20Poly1305(session.derive(b"cipher").secret).decrypt(nonce, body, header)
    except InvalidTag:
        raise MessageError("the message is not authentic") from None


def _stretch(key: bytes) -> Key:
    if not key:
        raise MessageError("the key is empty")
    return Key(Scrypt(_SALT, length=32, n=2**17, r=8, p=1).derive(key))
