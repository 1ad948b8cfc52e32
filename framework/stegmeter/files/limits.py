"""The sizes that are accepted."""

from stegmeter.core.images import MIN_SIDE
from stegmeter.errors import ImageError

MAX_PIXELS = 150_000_000
MAX_FILE_BYTES = 2 * 10**9
MAX_ARCHIVE_BYTES = 500 * 10**9


def require_size(height: int, width: int) -> None:
    """Refuse an image by the size in its header, before any memory is spent on it."""
    if height * width > MAX_PIXELS:
        raise ImageError(f"too large: {width} x {height} pixels, and the limit is {MAX_PIXELS:,}")
    if min(height, width) < MIN_SIDE:
        raise ImageError(f"too small: {width} x {height} pixels, and the minimum is {MIN_SIDE} x {MIN_SIDE}")


def require_file_size(size: int) -> None:
    """Refuse a file by its length, before it is read."""
    if size > MAX_FILE_BYTES:
        raise ImageError(f"too large: {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}")
