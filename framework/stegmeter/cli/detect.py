"""`stegmeter detect`: a verdict on each image, from a saved model or from an attack."""

import argparse
import csv
import json
import logging
import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from tabulate import tabulate

from stegmeter.cli.batch import Images
from stegmeter.cli.choices import choose, load_plugins
from stegmeter.core.detectors import Attack
from stegmeter.covers.preparation import Preparation
from stegmeter.covers.sources import Source
from stegmeter.errors import ImageError, PluginError, SettingError
from stegmeter.extensions.methods import Method
from stegmeter.extensions.registry import registry
from stegmeter.files.paths import user_path
from stegmeter.files.unread import has_colour
from stegmeter.report.records import inert
from stegmeter.report.text import printable
from stegmeter.wardens import model_folder
from stegmeter.wardens.model import DEFAULT_FALSE_ALARMS, Model, Verdict, load_model

log = logging.getLogger("stegmeter")


class _Judge(ABC):
    """Gives verdicts. It is small, and each worker loads what it needs."""

    columns: Sequence[str]

    @abstractmethod
    def judge(self, data: bytes, name: str) -> Verdict:
        """Judge a file's bytes, or raise `ImageError`."""


@dataclass(frozen=True)
class _ModelJudge(_Judge):
    folder: Path
    files: tuple[Path, ...]
    device: str
    threshold: float
    # Tells a worker that the folder holds another model than it did.
    checksum: str

    columns = ("name", "score", "verdict", "reason")

    def judge(self, data: bytes, name: str) -> Verdict:
        return _loaded(self).judge(data, name, self.threshold)


@dataclass(frozen=True)
class _AttackJudge(_Judge):
    attack: Method

    columns = ("name", "score", "payload", "verdict", "reason")

    def judge(self, data: bytes, name: str) -> Verdict:
        # Turning an image grey would destroy what the attack looks for.
        found = self.attack.build().assess(Preparation(colour=has_colour(data)).read(data, name))
        return Verdict(name, found.score, found.verdict, found.reason, found.payload)


def detect(options: argparse.Namespace) -> None:
    """Print a row for each image. One that cannot be judged is "unknown", with the reason."""
    load_plugins(options)
    is_attack = options.model in registry(options.plugins).entries["detector"]
    if is_attack and not model_folder.is_model(user_path(options.model)):
        judge: _Judge = _attack_judge(options)
    else:
        judge = _model_judge(options)
    images = Images.of(options)
    verdicts = list(images.each(partial(_judge_file, judge, images.source), images.names, "Judging"))

    rows = [{column: getattr(verdict, column) for column in judge.columns} for verdict in verdicts]
    if options.format == "json":
        print(json.dumps(rows, indent=1))
    elif options.format == "csv":
        writer = csv.DictWriter(sys.stdout, judge.columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows({column: inert(value) for column, value in row.items()} for row in rows)
    else:
        print(tabulate([list(map(_shown, row.values())) for row in rows], judge.columns, disable_numparse=True))
    counts = Counter(verdict.verdict for verdict in verdicts)
    log.info("%d stego, %d cover, %d unknown.", counts["stego"], counts["cover"], counts["unknown"])


def _model_judge(options: argparse.Namespace) -> _ModelJudge:
    if options.set:
        raise SettingError("--set is for attacks; a model keeps the parameters that it was trained with")
    folder = user_path(options.model)
    model = load_model(folder, options.plugins, options.device)
    false_alarms = DEFAULT_FALSE_ALARMS if options.false_alarms is None else options.false_alarms
    threshold = model.threshold(false_alarms)
    # A plugin that has changed since the training is found here, before any image.
    _ = model.trained
    log.info(
        "%s, trained for %s, with P_E %.1f %%. Scores above %.4g are called stego, as %g %% of covers would be.",
        printable(model.warden.record.label),
        printable(model.card.trained_for),
        100 * model.p_e.value,
        threshold,
        100 * false_alarms,
    )
    return _ModelJudge(folder, options.plugins, options.device, threshold, model_folder.checksum_of(folder))


def _attack_judge(options: argparse.Namespace) -> _AttackJudge:
    method = choose(options, "detector", options.model, options.set)
    if not isinstance(method.build(), Attack):
        raise SettingError(f"{method.name} must be trained first: stegmeter train detector={method.name} ... -o MODEL")
    if options.false_alarms is not None:
        raise SettingError(f"{method.name} has no held-out covers to set a rate by; use --set threshold=X, or train it")
    return _AttackJudge(method)


@lru_cache(maxsize=1)
def _loaded(judge: _ModelJudge) -> Model:
    return load_model(judge.folder, judge.files, judge.device)


def _judge_file(judge: _Judge, source: Source, name: str) -> Verdict:
    try:
        return judge.judge(source.read(name), name)
    except (ImageError, PluginError) as error:
        return Verdict(name, None, "unknown", str(error))


def _shown(value: str | float | None) -> str:
    if isinstance(value, str):
        return printable(value)
    return "" if value is None else f"{value:.4g}"
