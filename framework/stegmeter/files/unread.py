"""What a file holds beside the image that is read from it."""

import io

import PIL.Image
import PIL.ImageSequence

from stegmeter.core.digests import digest_bytes
from stegmeter.files.errors import GreyImageError
from stegmeter.files.images import is_jpeg, parse_colour_image, sample_bits

_OPAQUE = 255


def has_colour(data: bytes) -> bool:
    """Return whether a grey reading of a file would leave out colour planes."""
    try:
        parse_colour_image(data, "", verify=False)
    except GreyImageError:
        return False
    return True


def unread_digest(data: bytes) -> dict[str, str]:
    """Return a digest of each kind of picture data that reading a lossless file drops."""
    if is_jpeg(data):
        return {}
    if sample_bits(data) > 8:
        return {"samples of more than 8 bits": digest_bytes(data)}
    parts = {}
    with PIL.Image.open(io.BytesIO(data)) as picture:
        if picture.has_transparency_data:
            alpha = picture.convert("RGBA").getchannel("A")
            if alpha.getextrema() != (_OPAQUE, _OPAQUE):
                parts["transparency"] = digest_bytes(alpha.tobytes())
        if further := [page.tobytes() for page in PIL.ImageSequence.Iterator(picture)][1:]:
            parts["further pages"] = digest_bytes(b"".join(further))
    return parts
