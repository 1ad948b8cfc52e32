"""`stegmeter features`: a feature matrix for other tools."""

import argparse
import logging
from functools import partial
from typing import Any

import numpy as np

from stegmeter.cli.batch import Batch, Images
from stegmeter.cli.choices import choose, choose_union, load_plugins
from stegmeter.cli.exporting import checked_settings, sending_for
from stegmeter.core.arrays import Array
from stegmeter.core.detectors import AwareDetector, FeatureDetector
from stegmeter.core.domains import domains, plane_kind
from stegmeter.core.extraction import require_length
from stegmeter.core.images import Jpeg, Pixels
from stegmeter.core.sender import require_probabilities
from stegmeter.covers.preparation import DEFAULT_QUALITY, Cover, Preparation
from stegmeter.covers.settings import CoverSettings
from stegmeter.errors import SettingError
from stegmeter.files.outputs import require_writable, writing
from stegmeter.stegos.sources import SelectionChannel
from stegmeter.wardens.features import Extractor

_MAT_MATRIX_BYTES = 2**31

log = logging.getLogger("stegmeter")


def features(options: argparse.Namespace) -> int:
    """Write `features`, with one row per image, and `names`. Return 1 if any file failed."""
    if (suffix := options.output.suffix.lower()) not in (".npz", ".mat"):
        raise SettingError(f"the output must end in .npz or .mat, not {options.output.name}")
    require_writable(options.output, options.overwrite)
    load_plugins(options)
    settings = checked_settings(options)
    extractors = []
    readers: list[Any] = []
    for method in choose_union(options, options.detector, options.set):
        if not isinstance(detector := method.build(), FeatureDetector):
            raise SettingError(f"{method.name} trains on images, so it has no features")
        channel = None
        readers.append(detector)
        if isinstance(detector, AwareDetector):
            if not options.embedder:
                raise SettingError(f"{detector.name} needs --embedder and --payload, for its change probabilities")
            embedder = choose(options, "embedder", options.embedder, options.embedder_set)
            readers.append(require_probabilities(embedder.build(), detector.name))
            channel = SelectionChannel(sending_for(embedder, settings), options.payload)
        extractors.append(Extractor(method, channel))

    batch: Batch[Array] = Batch.checked(Images.of(options), settings.covers, _preparation(readers, settings.covers))
    rows = batch.run(partial(_features, extractors), "Extracting")
    if rows:
        _write(rows, suffix, options)
    return batch.status()


def _preparation(readers: list[Any], wanted: CoverSettings) -> Preparation:
    """Lossless images are compressed if a plugin takes only JPEGs, or if all take them and a quality is given."""
    kinds = [set(map(plane_kind, domains(reader))) for reader in readers]
    quality = wanted.quality if all(Jpeg in taken for taken in kinds) else None
    if quality is None and not all(Pixels in taken for taken in kinds):
        quality = DEFAULT_QUALITY
    return Preparation(quality=quality, colour=wanted.colour)


def _features(extractors: list[Extractor], cover: Cover) -> Array:
    return np.concatenate([extractor.features(cover.image) for extractor in extractors])


def _write(rows: dict[str, Array], suffix: str, options: argparse.Namespace) -> None:
    length = next(iter(rows.values())).size
    for name, row in rows.items():
        require_length(options.detector, row.size, length, name)
    names, matrix = list(rows), np.stack(list(rows.values()))
    if suffix == ".mat" and matrix.nbytes >= _MAT_MATRIX_BYTES:
        raise SettingError("a .mat file holds less than 2 GB in one matrix; write .npz instead")
    with writing(options.output) as file:
        if suffix == ".npz":
            np.savez(file, features=matrix, names=np.array(names))
        else:
            import scipy.io  # Slow to import, and rarely needed.

            scipy.io.savemat(file, {"features": matrix, "names": np.array(names, object)}, oned_as="column")
    log.info("Wrote %d x %d features to %s.", *matrix.shape, options.output)
