"""The hooks. They only announce things; ordinary classes do the work."""

from collections.abc import Iterable
from pathlib import Path

import pluggy

hookspec = pluggy.HookspecMarker("stegmeter")
hookimpl = pluggy.HookimplMarker("stegmeter")


@hookspec
def stegmeter_embedders() -> Iterable[type] | None:
    """Return subclasses of `Embedder`."""


@hookspec
def stegmeter_detectors() -> Iterable[type] | None:
    """Return subclasses of `Detector`, `AwareDetector` or `TrainedDetector`."""


@hookspec
def stegmeter_classifiers() -> Iterable[type] | None:
    """Return scikit-learn estimator classes, each with a `name` attribute."""


@hookspec
def stegmeter_presets() -> Iterable[Path] | None:
    """Return folders of Hydra configs, laid out like ``conf/``: ``experiment/NAME.yaml`` and so on."""
