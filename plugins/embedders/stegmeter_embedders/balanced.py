"""balanced: changes that a model of covers cannot tell from chance.

If a change from x to x + e is exactly as likely as the change back, p(x) beta+(x) = p(x + e) beta-(x + e), then
embedding leaves the distribution of covers as it was. With r = p(x + e) / p(x), multiplying the odds of each change
by any g(r) = r g(1 / r) comes near that, and covernet's first stage estimates those ratios.

Barker's g(r) = 2 r / (1 + r) is the one that suffers least from errors in r: unlike the square root, it never more
than doubles a change's odds on the model's word.
"""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

import stegmeter
from stegmeter import Array, Image

# The network's most extreme log-ratios are its least reliable.
_LOG_RATIOS = (-6, 4)


class Balanced(stegmeter.Wrapper):
    """Tilts its base towards the changes that make a cover more likely. The receiver needs no model.

    Parameters
    ----------
    base : embedder
        Gives the costs.
    model : Path
        A folder made by ``stegmeter train detector=covernet``.
    pull : float
        Multiplies the model's preference for one direction over the other. At 1 the model is taken at its word.
    """

    name = "balanced"
    base: stegmeter.ProbabilityEmbedder = "crf"  # type: ignore[assignment]
    model: Path | None = None
    # The model has only seen noisy images, and many values change at once. Both call for more than 1.
    pull: Annotated[float, Field(ge=0, le=4)] = 1.4

    def require_ready(self) -> None:
        _ = self._cover_model

    def tilt(self, image: Image) -> tuple[Array, Array]:
        one_lower, one_higher = (side.clip(*_LOG_RATIOS) for side in self._cover_model(image))
        either_way = (one_higher + one_lower) / 2
        upwards = self.pull * (one_higher - one_lower) / 2
        return _barker(either_way + upwards), _barker(either_way - upwards)

    @cached_property
    def _cover_model(self) -> Callable[[Image], tuple[Array, Array]]:
        if self.model is None:
            raise stegmeter.PairingError(
                "balanced needs embedder.model, which `stegmeter train detector=covernet` makes"
            )
        model = stegmeter.load_model(self.model)
        detector: Any = model.detector
        if not hasattr(detector, "cover_model"):
            raise stegmeter.SettingError(f"balanced needs a covernet, but {self.model} holds {detector.name}")
        ratios: Callable[[Image], tuple[Array, Array]] = detector.cover_model(model.weights)
        return ratios

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_cover_model"}


def _barker(log_ratio: Array) -> Array:
    """Return ln g(r), given ln r."""
    return np.asarray(np.log(2 / (1 + np.exp(-log_ratio))))


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [Balanced]
