"""The checks of plugins that compute on one image, and those of feature detectors."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.domains import Domain, domains
from stegmeter.core.extraction import extract
from stegmeter.errors import StegmeterError
from stegmeter.extensions.checks import samples
from stegmeter.extensions.checks.samples import Picture
from stegmeter.extensions.checks.suite import Check, Suite, require


class ImageSuite(Suite):
    """Each picture is tried in each of the plugin's domains."""

    timed_work = "image of 512 x 512"

    def __init__(self, plugin: Any) -> None:
        super().__init__(plugin)
        self.domains = domains(plugin)
        self.small, self.large = (self.sample(samples.textured(side, side), self.domains[0]) for side in (96, 512))

    def sample(self, picture: Picture, domain: Domain) -> Any:
        """Return what `run` takes."""
        return picture.image(domain)

    def values(self, sample: Any) -> Array:
        """Return the values of a sample's image."""
        return np.asarray(sample.values)

    def checks(self) -> Iterator[Check]:
        yield from super().checks()
        yield Check("input untouched", self._untouched)
        yield Check("odd sizes", partial(self.outputs, samples.odd_sizes()))
        yield Check("flat regions", partial(self.outputs, [samples.half_flat()]))

    def outputs(self, pictures: Sequence[Picture]) -> dict[str, Array]:
        """Run the plugin, and return its outputs by what they were made from."""
        return {
            f"{picture.name} as {domain.__name__}": self.run(self.plugin, self.sample(picture, domain))
            for picture in pictures
            for domain in self.domains
        }

    def _untouched(self) -> None:
        sample = self.sample(samples.textured(96, 96), self.domains[0])
        before = self.values(sample).copy()
        try:
            self.run(self.plugin, sample)
        except StegmeterError as error:
            require("read-only" not in str(error), f"it writes to its input; work on a copy\n{error}")
        require(np.array_equal(self.values(sample), before), "it changed its input; work on a copy")


class DetectorSuite(ImageSuite):
    """The checks of a feature extractor."""

    def run(self, plugin: Any, sample: Any) -> Array:
        return extract(plugin, sample, samples.some_probabilities(sample))

    def checks(self) -> Iterator[Check]:
        yield from super().checks()
        yield Check("finite values", partial(self.outputs, [samples.saturated()]))
        yield Check("constant feature length", self._constant_length)

    def _constant_length(self) -> None:
        pictures = [samples.textured(96, 96), *samples.odd_sizes(), samples.saturated()]
        # A run has images of one kind, so the length may depend on that.
        for domain in self.domains:
            lengths = {self.run(self.plugin, picture.image(domain)).size: picture.name for picture in pictures}
            described = ", ".join(f"{length} for {name}" for length, name in lengths.items())
            require(len(lengths) == 1, f"the number of features must not depend on the image, but is {described}")
