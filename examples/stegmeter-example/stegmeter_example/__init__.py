"""The hooks. Each class has a module of its own, so that editing one recomputes nothing of the others."""

from pathlib import Path

import stegmeter
from stegmeter_example.blockiness import Blockiness
from stegmeter_example.magnitude import Magnitude
from stegmeter_example.shrunk_lda import ShrunkLda


@stegmeter.hookimpl
def stegmeter_embedders():
    return [Magnitude]


@stegmeter.hookimpl
def stegmeter_detectors():
    return [Blockiness]


@stegmeter.hookimpl
def stegmeter_classifiers():
    return [ShrunkLda]


@stegmeter.hookimpl
def stegmeter_presets():
    return [Path(__file__).parent / "presets"]
