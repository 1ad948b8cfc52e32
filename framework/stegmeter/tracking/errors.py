"""The failures of a tracking store."""

from stegmeter.errors import StegmeterError


class TrackingError(StegmeterError):
    """A tracking store that cannot be reached or used."""


class RejectionError(TrackingError):
    """Data that a working store does not accept."""
