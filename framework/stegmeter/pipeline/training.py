"""Training a model to keep: a cell's first split, and what later verdicts need to know about it."""

import time
from itertools import compress
from typing import NamedTuple

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.errors import SettingError
from stegmeter.extensions.methods import MethodRecord
from stegmeter.files.unread import has_colour
from stegmeter.pipeline.cell import Cell, Job
from stegmeter.pipeline.estimate import get_ready
from stegmeter.pipeline.footprint import training_bytes
from stegmeter.pipeline.groundwork import lay_groundwork, require_sight
from stegmeter.pipeline.run import preview_all
from stegmeter.pipeline.summary import summarise
from stegmeter.results.result import Result
from stegmeter.stegos.pairs import ShardedPairs
from stegmeter.wardens.familiarity import Familiar, Looks
from stegmeter.wardens.model import (
    HELD_OUT_SCORES,
    SEEN_CONTENTS,
    SEEN_SIGNATURES,
    WEIGHT_PREFIX,
    Model,
    covers_seen_by,
    models_asked_by,
)
from stegmeter.wardens.model_folder import Card, ChannelRecord
from stegmeter.wardens.trial import Outcome, Trial, run_errands
from stegmeter.wardens.witness import take_witness
from stegmeter.workers import Workers

# Enough to tell whether a set of covers holds colour files.
_FILES_CHECKED_FOR_COLOUR = 50


class Kept(NamedTuple):
    """A model, and the result that was measured with it."""

    model: Model
    result: Result


def train_model(job: Job, workers: Workers) -> Kept:
    """Train and test the one cell of a job, on its one split."""
    cell = _only_cell(job)
    [trial] = cell.trials
    cell.warden.require_savable()
    familiar = _familiar(trial.lesson.training)
    can_calibrate = np.array([not familiar.objection(Looks.of_file(file)) for file in trial.test.files])
    if not can_calibrate.any():
        raise SettingError("no test cover is like the training covers, so none could set the model's threshold")
    get_ready([job], workers)

    start = time.perf_counter()
    tried = preview_all(job, workers)[cell]
    measured = lay_groundwork(job, tried.appetite, workers, job.label)
    seconds = time.perf_counter() - start
    require_sight(cell, measured)
    memory = training_bytes(cell, tried.appetite)
    with cell.warden.trainers(workers) as trainers:
        seconds += run_errands([trial], trainers, memory, job.label)
        [(outcome, arrays)] = trainers.map(_train, [trial], bytes_each=memory)
    cell.workspace.cache.trim()

    result = summarise(cell, measured, [outcome], tried.change_map, seconds)
    arrays[HELD_OUT_SCORES] = outcome.test_scores[can_calibrate, 0]
    arrays |= _seen(cell)
    return Kept(Model(_card(cell, familiar, result), arrays, cell.warden), result)


def _only_cell(job: Job) -> Cell:
    if len(job.cells) > 1:
        raise SettingError("a model is trained for one payload")
    [cell] = job.cells
    if len(cell.trials) > 1:
        raise SettingError("a model is trained on one split; test_size says how many covers are held out")
    if cell.warden.channel and any(part.parameters.get("probabilities_from") == "cover" for part in _records(cell)):
        raise SettingError("a saved model never has a suspect's cover, so probabilities_from must be image")
    return cell


def _records(cell: Cell) -> list[MethodRecord]:
    """Return the detectors as a saved model needs them."""
    records = []
    for detector in cell.warden.detectors:
        left_out = getattr(detector.build(), "training_only", ())
        kept = {name: value for name, value in detector.record.parameters.items() if name not in left_out}
        records.append(detector.record.model_copy(update={"parameters": kept}))
    return records


def _train(trial: Trial) -> tuple[Outcome, dict[str, Array]]:
    outcome, trained = trial.run_and_keep()
    weights = {WEIGHT_PREFIX + name: array for name, array in trained.weights().items()}
    return outcome, weights | take_witness(trained, like=trial.lesson.training.cover(0))


def _familiar(training: ShardedPairs) -> Familiar:
    sample = training.members[:_FILES_CHECKED_FOR_COLOUR]
    colour_jpegs = any(file.is_jpeg and has_colour(shard.covers.source.read(file.name)) for shard, file in sample)
    colour = training.shards[0].covers.preparation.colour
    return Familiar.of(training.files, colour=colour, from_colour_files=colour_jpegs)


def _seen(cell: Cell) -> dict[str, Array]:
    design = cell.design
    [split] = design.splits
    files = list(compress(design.covers.files, split.training | split.validation))
    if design.extra:
        files += design.extra.files
    # What it learned from another model, it learned from that model's covers.
    for method in [cell.source.method, *cell.warden.detectors]:
        for folder in models_asked_by(method):
            files += covers_seen_by(folder)
    views = dict.fromkeys((file.content, bytes.fromhex(each)) for file in files for each in file.signatures)
    return {
        SEEN_CONTENTS: np.array([content.encode() for content, _ in views]),
        SEEN_SIGNATURES: np.array([np.frombuffer(signature, np.uint8) for _, signature in views]),
    }


def _card(cell: Cell, familiar: Familiar, result: Result) -> Card:
    channel = None
    if aware := cell.warden.channel:
        sending = aware.sending
        channel = ChannelRecord(
            embedder=sending.method.record, payload=aware.payload, spread=sending.spread, unit=sending.unit
        )
    payload = "an unknown payload" if result.payload is None else f"{result.payload:g} {result.unit}"
    return Card(
        detectors=_records(cell),
        classifier=result.classifier,
        channel=channel,
        familiar=familiar,
        trained_for=f"{result.embedder.label} at {payload} on {result.covers.label}",
        metrics=result.metrics,
        versions=result.versions,
    )
