"""The options that `embed` and `features` share, as the settings of a run."""

import argparse

from stegmeter.core.spread import require_spread
from stegmeter.extensions.methods import Method
from stegmeter.pipeline.settings import Settings
from stegmeter.stegos.sources import Sending


def checked_settings(options: argparse.Namespace) -> Settings:
    """Return the settings, checked as `run` checks them."""
    return Settings.checked(
        payload=options.payload,
        payload_unit=options.payload_unit,
        spread=options.spread,
        height=getattr(options, "height", None),
        covers={"quality": options.quality, "colour": options.colour},
    )


def sending_for(embedder: Method, settings: Settings) -> Sending:
    """Return an embedder with the unit and the spread that were asked for."""
    if settings.covers.colour:
        require_spread(embedder.build(), settings.spread)
    return Sending(embedder, settings.spread, settings.payload_unit)
