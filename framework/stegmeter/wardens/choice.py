"""From a user's choice of detector and classifier to a warden. A new kind of warden is added here."""

from collections.abc import Callable, Sequence

from stegmeter.core.training import TrainedDetector
from stegmeter.errors import SettingError
from stegmeter.extensions.methods import Method
from stegmeter.wardens.base import Warden
from stegmeter.wardens.classified import FeatureWarden
from stegmeter.wardens.self_trained import SelfTrainedWarden


def make_warden(detectors: Sequence[Method], classifier: Callable[[str], Method], device: str) -> Warden:
    """Return the warden for one detector or a union. `classifier` gives the chosen one, given the usual one's name."""
    self_trained = [detector for detector in detectors if isinstance(detector.build(), TrainedDetector)]
    if not self_trained:
        return FeatureWarden(tuple(detectors), classifier(detectors[0].build().classifier))
    if len(detectors) > 1:
        raise SettingError(f"only feature sets can be joined with +, and {self_trained[0].name} has no features")
    return SelfTrainedWarden((detectors[0],), device)
