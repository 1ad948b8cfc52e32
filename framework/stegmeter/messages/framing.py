"""Encryption and framing of real messages, the same over every channel.

The header is a fresh 12-byte nonce and the body's masked length. The body is the message under
ChaCha20-Poly1305, which also authenticates the header.
"""

import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from stegmeter.core import trellis
from stegmeter.core.blame import blame
from stegmeter.core.domains import require_domain
from stegmeter.core.embedders import HEADER_BYTES, Channel, Embedder, ProbabilityEmbedder
from stegmeter.core.images import Image, require_content
from stegmeter.core.keystream import Key
from stegmeter.core.sender import SameImage
from stegmeter.errors import MessageError, PairingError
from stegmeter.messages.trellis_channel import TrellisChannel

_NONCE_BYTES, _TAG_BYTES = 12, 16
_LENGTH_BYTES = HEADER_BYTES - _NONCE_BYTES
# The receiver needs the key to find anything at all in the image, so the salt cannot travel in it.
_SALT = b"stegmeter message format 1"


def capacity(embedder: Embedder, image: Image) -> int:
    """Return the longest message, in bytes, that `hide` accepts for this cover. Negative if there is none."""
    channel = _channel(embedder, image)
    with blame(embedder.name, image.name):
        require_content(image)
        # Any key measures the same channel, and a fixed one gives the same answer every time.
        return channel.capacity(image, Key(bytes(32))) - _TAG_BYTES


def hide(
    embedder: Embedder, image: SameImage, message: bytes, key: bytes, height: int = trellis.DEFAULT_HEIGHT
) -> SameImage:
    """Return a stego from which `reveal` is known to recover the message.

    `key` is a password or any secret bytes. `height` is the constraint height of a syndrome-trellis code.

    Raises
    ------
    MessageError
        If the message does not fit, with the capacity.
    """
    room = capacity(embedder, image)
    if len(message) > room:
        limit = f"is {room} bytes" if room >= 0 else "is 0 bytes: it is too small, flat or noisy even for the header"
        raise MessageError(
            f"the message has {len(message)} bytes, but with {embedder.name} the capacity of {image.name} {limit}"
        )
    channel, master = _channel(embedder, image, height), _stretch(key)
    with blame(embedder.name, image.name):
        for _ in range(trellis.ATTEMPTS):
            nonce = secrets.token_bytes(_NONCE_BYTES)
            session = master.derive(b"session" + nonce)
            header = nonce + session.derive(b"length").mask((len(message) + _TAG_BYTES).to_bytes(_LENGTH_BYTES))
            body = ChaCha20Poly1305(session.derive(b"cipher").secret).encrypt(nonce, message, header)
            try:
                values = channel.write(image, header, master.derive(b"header"), body, session.derive(b"body"))
                stego: SameImage = image.with_values(values)  # type: ignore[assignment]
                _open(channel, stego, master)
            except MessageError:
                continue
            return stego
        raise MessageError(f"the message could not be read back; the estimated capacity is {room} bytes, so try fewer")


def reveal(embedder: Embedder, image: Image, key: bytes) -> bytes:
    """Return the message in a stego.

    Raises
    ------
    MessageError
        If the key or the embedder is wrong, or the image is damaged or holds no message.
    """
    channel, master = _channel(embedder, image), _stretch(key)
    with blame(embedder.name, image.name):
        try:
            return _open(channel, image, master)
        except MessageError:
            raise MessageError("no message found: the key or the embedder is wrong, or the image was changed") from None


def _open(channel: Channel, image: Image, master: Key) -> bytes:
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


def _channel(embedder: Embedder, image: Image, height: int = trellis.DEFAULT_HEIGHT) -> Channel:
    require_domain(embedder, image)
    if channel := embedder.channel():
        return channel
    if isinstance(embedder, ProbabilityEmbedder):
        return TrellisChannel(embedder, height)
    raise PairingError(f"{embedder.name} only simulates: it has no costs, probabilities or channel to carry a message")
