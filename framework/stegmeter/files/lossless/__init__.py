"""PGM, PNG, TIFF and BMP files to pixels and back."""

from stegmeter.files.lossless.formats import FORMATS, lossless_format, parse_lossless

__all__ = ["FORMATS", "lossless_format", "parse_lossless"]
