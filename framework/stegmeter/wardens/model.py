"""A trained detector that can be saved, moved and asked about suspect images."""

import logging
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.colour import AnyImage, ColourImage, planes_of
from stegmeter.core.detectors import FeatureDetector
from stegmeter.core.images import require_content
from stegmeter.core.training import TrainedDetector, Weights
from stegmeter.covers.facts import CoverFile
from stegmeter.covers.preparation import Preparation
from stegmeter.errors import ImageError, ModelError, PayloadError, SettingError
from stegmeter.extensions.methods import Method, MethodRecord
from stegmeter.extensions.registry import Kind
from stegmeter.files.images import read_file
from stegmeter.files.paths import user_path
from stegmeter.files.unread import has_colour
from stegmeter.results.statistics import Estimate
from stegmeter.stegos.sources import SelectionChannel, Sending
from stegmeter.wardens import model_folder
from stegmeter.wardens.base import Trained, Warden
from stegmeter.wardens.choice import make_warden
from stegmeter.wardens.familiarity import Looks
from stegmeter.wardens.model_folder import Card
from stegmeter.wardens.witness import require_same_witness

DEFAULT_FALSE_ALARMS = 0.05

# The arrays of a model, beside its weights.
WEIGHT_PREFIX = "weights/"
HELD_OUT_SCORES, SEEN_SIGNATURES, SEEN_CONTENTS = "held_out_scores", "seen_signatures", "seen_contents"

log = logging.getLogger("stegmeter")


class Verdict(NamedTuple):
    """What a detector says of one file. An "unknown" has a reason. Only some attacks estimate the `payload`."""

    name: str
    score: float | None
    verdict: Literal["stego", "cover", "unknown"]
    reason: str = ""
    payload: float | None = None


@dataclass(frozen=True, eq=False)
class Model:
    """A trained detector, from `train` or `load_model`.

    Attributes
    ----------
    p_e : Estimate
        Its error on the test covers, with the interval.
    weights : mapping
        The arrays that its training ended with.
    """

    card: Card
    arrays: Weights
    warden: Warden

    @property
    def p_e(self) -> Estimate:
        """Its error on the test covers, with the 95 % interval."""
        metrics = self.card.metrics
        return Estimate(metrics["P_E"], metrics["P_E_low"], metrics["P_E_high"])

    @property
    def detector(self) -> FeatureDetector | TrainedDetector:
        """The plugin that was trained or, of a union, the first."""
        detector: FeatureDetector | TrainedDetector = self.warden.detectors[0].build()
        return detector

    @property
    def weights(self) -> Weights:
        """The arrays that its training ended with."""
        own = (name for name in self.arrays if name.startswith(WEIGHT_PREFIX))
        return {name.removeprefix(WEIGHT_PREFIX): self.arrays[name] for name in own}

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write it to a new or empty folder or, with `overwrite`, over another model."""
        model_folder.write(user_path(folder), self.card, self.arrays, overwrite=overwrite)

    def scores(self, images: Sequence[AnyImage]) -> Array:
        """Return a score for each image, higher for a stego, without asking whether it is like the training covers."""
        for image in images:
            if isinstance(image, ColourImage) != self.card.familiar.colour:
                raise ImageError(f"{image.name}: the model needs read_image(path, colour={self.card.familiar.colour})")
        return self.trained.scores(images) if images else np.empty(0)

    def threshold(self, false_alarms: float = DEFAULT_FALSE_ALARMS) -> float:
        """Return the score that at most this share of new covers is expected to exceed."""
        if not 0 < false_alarms < 1:
            raise SettingError(f"the false-alarm rate is a fraction between 0 and 1, not {false_alarms}")
        scores = np.sort(self.arrays[HELD_OUT_SCORES])
        # A new cover is equally likely to fall into each of the gaps that the held-out ones leave.
        gaps = scores.size + 1
        gaps_above = math.floor(round(false_alarms * gaps, 6))
        if not gaps_above:
            log.warning(
                "warning: %d held-out covers cannot promise under %.2g %% of false alarms", scores.size, 100 / gaps
            )
        return float(scores[-max(gaps_above, 1)])

    def detect(self, path: str | os.PathLike[str], false_alarms: float = DEFAULT_FALSE_ALARMS) -> Verdict:
        """Judge a file. One that is unreadable, or unlike the training covers, gets "unknown" and the reason."""
        file, threshold = Path(path), self.threshold(false_alarms)
        try:
            return self.judge(read_file(file), file.name, threshold)
        except ImageError as error:
            return Verdict(file.name, None, "unknown", str(error))

    def judge(self, data: bytes, name: str, threshold: float) -> Verdict:
        """Judge a file's bytes, or raise `ImageError`."""
        familiar = self.card.familiar
        image = Preparation(colour=familiar.colour).read(data, name)
        if objection := familiar.objection(Looks.of(image)):
            return Verdict(name, None, "unknown", objection)
        if not (familiar.colour or familiar.from_colour_files) and has_colour(data):
            return Verdict(name, None, "unknown", "it is in colour, but the model was trained on grey images")
        require_content(planes_of(image)[0])
        try:
            [score] = self.trained.scores([image]).tolist()
        except PayloadError as error:
            return Verdict(name, None, "unknown", str(error))
        return Verdict(name, score, "stego" if score > threshold else "cover")

    @cached_property
    def trained(self) -> Trained:
        """The warden with its weights, once its plugins are known to compute what they did in training."""
        self.warden.require_ready()
        trained = self.warden.restore(self.weights)
        require_same_witness(trained, self.arrays, self.warden.record.name)
        return trained

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "trained"}


def load_model(folder: str | os.PathLike[str], plugins: Iterable[Any] = (), device: str = "auto") -> Model:
    """Open a model that `train` saved. Nothing in its folder is ever run.

    Parameters
    ----------
    plugins : iterable
        Those of its plugins that are not installed: files, as for ``-p``, or classes.
    device : str
        For a network: "auto", "cpu" or a PyTorch device.

    Raises
    ------
    ModelError
        If the model is missing, damaged, or from a newer release.
    """
    card, arrays = model_folder.read(user_path(folder))
    given = list(plugins)
    classes = {getattr(plugin, "name", plugin.__name__): plugin for plugin in given if isinstance(plugin, type)}
    files = tuple(user_path(plugin) for plugin in given if not isinstance(plugin, type))

    def method(kind: Kind, record: MethodRecord, parameters: dict[str, Any]) -> Method:
        if record.name in classes:
            return Method.of(classes[record.name](**parameters))
        try:
            return Method.named(kind, record.name, parameters, files)
        except SettingError as error:
            raise ModelError(f"the model {folder} needs its {kind}, installed or given by -p: {error}") from None

    def classifier(usual: str) -> Method:
        assert card.classifier is not None
        # Importing a module of the model's choice would be running its code.
        if "." in card.classifier.name and not card.classifier.name.startswith("sklearn."):
            raise ModelError(f"the model {folder} names the classifier {card.classifier.name}, which is no plugin")
        # Its parameters are among its weights.
        return method("classifier", card.classifier, {})

    detectors = [method("detector", record, record.parameters) for record in card.detectors]
    channel = None
    if card.channel:
        embedder = method("embedder", card.channel.embedder, card.channel.embedder.parameters)
        channel = SelectionChannel(Sending(embedder, card.channel.spread, card.channel.unit), card.channel.payload)
    return Model(card, arrays, make_warden(detectors, classifier, device).against("its embedder", channel))


def models_asked_by(method: Method) -> list[Path]:
    """Return the saved models that a plugin's parameters name."""
    return [path for path in method.paths() if model_folder.is_model(path)]


def covers_seen_by(folder: Path) -> list[CoverFile]:
    """Return what a model remembers of the covers that it learned from: enough to find their copies."""
    _, arrays = model_folder.read(folder)
    contents = arrays[SEEN_CONTENTS].astype(str).tolist()
    return [
        CoverFile("", content=content, prepared=content, signatures=[signature.tobytes().hex()])
        for content, signature in zip(contents, arrays[SEEN_SIGNATURES], strict=True)
    ]
