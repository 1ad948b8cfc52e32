"""The contract's checks, for plugin authors to run on their own code."""

import inspect
import math
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import cloudpickle
import numpy as np
from scipy.ndimage import gaussian_filter

from stegmeter.core.arrays import Array
from stegmeter.core.blame import blame
from stegmeter.core.classification import classify, train
from stegmeter.core.detectors import AwareDetector, Detector
from stegmeter.core.domains import domains
from stegmeter.core.embedders import Embedder
from stegmeter.core.extraction import extract
from stegmeter.core.images import Image, Jpeg, Pixels
from stegmeter.core.sender import Sender
from stegmeter.core.simulator import PAYLOAD_TOLERANCE
from stegmeter.errors import PluginError, StegmeterError
from stegmeter.extensions.registry import require_classifier

_PAYLOAD = 0.4
Check = tuple[str, Callable[[], object]]


@dataclass(frozen=True)
class CheckReport:
    """Each check's explanation of its failure, or None; and the seconds per 512 x 512 image, or per fit."""

    outcomes: dict[str, str | None]
    seconds: float

    @property
    def failures(self) -> dict[str, str]:
        """The checks that failed."""
        return {name: why for name, why in self.outcomes.items() if why}


def check(plugin: Any) -> CheckReport:
    """Run the contract's checks on an embedder, detector or classifier, given as a class or an instance.

    Raises
    ------
    PluginError
        With an explanation of each failure, so that a test needs no assertion of its own.
    """
    report = run_checks(plugin() if inspect.isclass(plugin) else plugin)
    if report.failures:
        raise PluginError("\n".join(f"{name}: {why}" for name, why in report.failures.items()))
    return report


def run_checks(plugin: Any) -> CheckReport:
    """Run every check, whatever fails."""
    suite = _ImageChecks(plugin) if isinstance(plugin, Embedder | Detector | AwareDetector) else _FitChecks(plugin)
    outcomes: dict[str, str | None] = {}
    for name, run in suite.checks():
        try:
            run()
            outcomes[name] = None
        except StegmeterError as error:
            outcomes[name] = str(error)
    times = []
    for _ in range(0 if any(outcomes.values()) else 3):
        start = time.perf_counter()
        suite.run(plugin, suite.large)
        times.append(time.perf_counter() - start)
    return CheckReport(outcomes, statistics.median(times) if times else math.nan)


def _require(condition: object, explanation: str) -> None:
    if not condition:
        raise PluginError(explanation)


class _Checks:
    """The checks that all kinds share."""

    small: Any
    large: Any

    def __init__(self, plugin: Any) -> None:
        self.plugin = plugin
        self.name = getattr(plugin, "name", type(plugin).__name__)

    def run(self, plugin: Any, sample: Any) -> Array:
        raise NotImplementedError

    def checks(self) -> Iterator[Check]:
        yield "determinism", self._deterministic
        yield "pickling", self._picklable

    def _deterministic(self) -> None:
        first = self.run(self.plugin, self.small).copy()
        self.run(self.plugin, self.large)
        _require(
            np.array_equal(first, self.run(self.plugin, self.small)),
            "the same input and seed gave two results; draw only from the generator or the random_state that "
            "is passed in, and keep no state between calls",
        )

    def _picklable(self) -> None:
        with blame(self.name, "being pickled, as workers need"):
            copy = cloudpickle.loads(cloudpickle.dumps(self.plugin))
        same = np.array_equal(self.run(copy, self.small), self.run(self.plugin, self.small))
        _require(same, "a pickled copy gives another result")


class _ImageChecks(_Checks):
    def __init__(self, plugin: Embedder | Detector | AwareDetector) -> None:
        super().__init__(plugin)
        self.small, self.large = (self._images(_texture(side, side), "a textured image")[0] for side in (96, 512))

    def _images(self, pixels: Array, name: str, quality: int = 75) -> list[Image]:
        image = Pixels(pixels, name=name)
        return [image.compress(quality) if domain is Jpeg else image for domain in domains(self.plugin)]

    def run(self, plugin: Any, sample: Image) -> Array:
        if isinstance(plugin, Embedder):
            return Sender(plugin, sample).embed(_PAYLOAD, np.random.default_rng(0))[0].values
        chance = np.random.default_rng(0).random(sample.values.shape) / 10 * (sample.values != 0)
        return extract(plugin, sample, (chance, chance))

    def checks(self) -> Iterator[Check]:
        flat, saturated = _texture(96, 96), _texture(96, 96)
        flat[:, :48], saturated[:32], saturated[64:] = 128, 0, 255
        odd = self._images(_texture(77, 101), "a 101 x 77 image") + self._images(_texture(32, 32), "a 32 x 32 image")
        yield from super().checks()
        yield "input untouched", self._untouched
        yield "odd sizes", partial(self._accepts, odd)
        yield "flat regions", partial(self._accepts, self._images(flat, "a half flat image"))
        extreme = self._images(saturated, "an image with black and white regions", 100)
        if isinstance(self.plugin, Embedder):
            yield "value range", partial(self._accepts, extreme)
            yield "achieved payload", self._meets_payload
        else:
            yield "finite values", partial(self._accepts, extreme)
            yield "constant feature length", partial(self._constant_length, [self.small, *odd, *extreme])

    def _accepts(self, images: list[Image]) -> None:
        for image in images:
            self.run(self.plugin, image)

    def _untouched(self) -> None:
        image = self.small.with_values(self.small.values)
        try:
            self.run(self.plugin, image)
        except StegmeterError as error:
            _require("read-only" not in str(error), f"it writes to its input; work on a copy\n{error}")
        _require(np.array_equal(image.values, self.small.values), "it changed its input; work on a copy")

    def _meets_payload(self) -> None:
        for payload in 0.1, _PAYLOAD:
            stego, embedding = Sender(self.plugin, self.large).embed(payload, np.random.default_rng(0))
            wanted = payload * self.large.payload_base
            _require((stego.values != self.large.values).any(), f"at payload {payload} it changes nothing")
            # A whole number of changes may overshoot by the dozen bits that the last one carries.
            missed = abs(embedding.bits - wanted) > max(PAYLOAD_TOLERANCE * wanted, 12)
            _require(not missed, f"it carries {embedding.bits:.6g} bits, where {wanted:.6g} were asked for")

    def _constant_length(self, images: list[Image]) -> None:
        lengths = {self.run(self.plugin, image).size: image.name for image in images}
        described = ", ".join(f"{length} for {name}" for length, name in lengths.items())
        _require(len(lengths) == 1, f"the number of features must not depend on the image, but is {described}")


class _FitChecks(_Checks):
    def __init__(self, plugin: Any) -> None:
        require_classifier(type(plugin))
        super().__init__(plugin)
        self.small, self.large = _pairs(60, 10), _pairs(200, 100)

    def run(self, plugin: Any, sample: Array) -> Array:
        with blame(self.name, f"{len(sample) // 2} pairs of {sample.shape[1]} features"):
            return classify(train(plugin, sample, seed=0), sample)

    def checks(self) -> Iterator[Check]:
        yield from super().checks()
        yield "input untouched", self._untouched
        yield "finite values", partial(self.run, self.plugin, np.pad(self.small, [(0, 0), (0, 2)]))
        yield "identical classes", partial(self.run, self.plugin, self.small[::2].repeat(2, axis=0))
        yield "direction", self._direction

    def _untouched(self) -> None:
        features = self.small.copy()
        self.run(self.plugin, features)
        _require(np.array_equal(features, self.small), "it changed its input; work on a copy")

    def _direction(self) -> None:
        accuracy = np.mean((self.run(self.plugin, self.small) > 0) == np.arange(len(self.small)) % 2)
        _require(
            accuracy > 0.75,
            f"scores above 0 must mean stego, but are right for {accuracy:.0%} of an easy set",
        )


def _texture(height: int, width: int) -> Array:
    """Smooth shading, and noise that grows from left to right."""
    rng = np.random.default_rng(height)
    shading = gaussian_filter(rng.normal(size=(height, width)), 4) * 400
    noise = rng.normal(size=(height, width)) * np.linspace(3, 25, width)
    return np.asarray((128 + shading + noise).clip(0, 255), np.uint8)


def _pairs(count: int, features: int) -> Array:
    """Covers in even rows; their stegos, well apart, in odd ones."""
    rows = np.random.default_rng(count).normal(size=(2 * count, features)).astype(np.float32)
    rows[1::2] += 2
    return rows
