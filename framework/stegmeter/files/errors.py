"""Errors about image files."""

from stegmeter.errors import ImageError


class GreyImageError(ImageError):
    """A file without colour planes, where colour was asked for."""

    def __init__(self, message: str = "grey: it has no colour planes") -> None:
        super().__init__(message)
