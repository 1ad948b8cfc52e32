"""Which channel carries an embedder's messages in an image."""

from stegmeter.core import trellis
from stegmeter.core.colour import AnyImage, ColourImage
from stegmeter.core.domains import require_domain
from stegmeter.core.embedders import Channel, Embedder, ProbabilityEmbedder
from stegmeter.core.managed import require_codable
from stegmeter.core.precover import AnyPrecover
from stegmeter.core.sender import Cover, require_precover
from stegmeter.core.spread import Spread, plane_precovers, separate_planes
from stegmeter.core.views import Planes, sees_whole
from stegmeter.errors import PairingError
from stegmeter.messages.planes_channel import PlanesChannel
from stegmeter.messages.trellis_channel import TrellisChannel


def require_carrier(embedder: Embedder, image: AnyImage) -> None:
    """Refuse an embedder that cannot carry real messages in this image."""
    require_domain(embedder, image)
    if embedder.channel() is not None:
        return
    if not isinstance(embedder, ProbabilityEmbedder):
        raise PairingError(
            f"{embedder.name} only simulates: it has no costs, probabilities or channel to carry a message"
        )
    require_codable(embedder, "a real message")


def sending_channel(embedder: Embedder, cover: Cover, spread: Spread, height: int) -> Channel:
    """Return the channel that hides a message."""
    image, precover = cover
    if precover is None:
        require_precover(embedder, image.name)
    if spread == "joint" and embedder.channel() is not None and not sees_whole(embedder, image):
        # An embedder's own channel knows one plane.
        spread = "equal"
    used = separate_planes(embedder, image, spread)
    if used is None:
        return _whole_channel(embedder, image, precover, height)
    every = Planes(used.image, range(len(used.image.planes)))
    pairs = zip(every.pieces, plane_precovers(every, precover), strict=True)
    return PlanesChannel([_whole_channel(embedder, plane, known, height) for plane, known in pairs], used.indices)


def receiving_channels(embedder: Embedder, image: AnyImage) -> list[Channel]:
    """Return each channel that may have hidden a message, since the receiver is not told the spread."""
    height = trellis.DEFAULT_HEIGHT
    if not isinstance(image, ColourImage) or sees_whole(embedder, image):
        return [_whole_channel(embedder, image, None, height)]
    by_plane = PlanesChannel([_whole_channel(embedder, plane, None, height) for plane in image.planes], used=())
    if embedder.channel() is not None:
        return [by_plane]
    return [_whole_channel(embedder, image, None, height), by_plane]


def _whole_channel(embedder: Embedder, image: AnyImage, precover: AnyPrecover | None, height: int) -> Channel:
    own = embedder.channel()
    return TrellisChannel(require_codable(embedder), image, precover, height) if own is None else own
