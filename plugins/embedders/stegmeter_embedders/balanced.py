"""balanced: changes that a model of covers cannot tell from chance.

If a change from x to x + e is exactly as likely as the change back, p(x) beta+(x) = p(x + e) beta-(x + e), then
embedding leaves the distribution of covers as it was. Multiplying the odds of each change by the square root of
p(x + e) / p(x) comes near that, and covernet's first stage estimates those ratios.
"""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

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
    power : float
        That of the ratio of likelihoods. One half balances each change against its reverse.
    """

    name = "balanced"
    base: stegmeter.ProbabilityEmbedder = "crf"  # type: ignore[assignment]
    model: Path | None = None
    power: Annotated[float, Field(ge=0, le=2)] = 0.5

    def require_ready(self) -> None:
        _ = self._cover_model

    def tilt(self, image: Image) -> tuple[Array, Array]:
        one_lower, one_higher = self._cover_model(image)
        return self.power * one_higher.clip(*_LOG_RATIOS), self.power * one_lower.clip(*_LOG_RATIOS)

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


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [Balanced]
