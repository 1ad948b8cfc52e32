"""A plugin whose costs can be edited in many ways, and a stage that computes with it."""

from pathlib import Path

import numpy as np

import stegmeter
from stegmeter.workers import Workers
from support import jpeg

SHAPE = "(1.0 + abs(image.values)) ** -({})"
# No fixed image has this quality, so only tracing can see what matters here alone.
RARE = 50


def verified(method):
    return method.verified(Path("workspace"), Workers(1))


def work(method):
    """Do as a stage does, and return its number."""
    chances = [stegmeter.probabilities(method.build(), jpeg(seed, quality=RARE), 0.3) for seed in (0, 1)]
    method.require_unchanged()
    return float(np.sum(chances))


def rarely(power):
    return SHAPE.format(f"({power}) if image.quality == {RARE} else 1")
