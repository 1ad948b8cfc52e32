"""`stegmeter embed`: stego files for other tools."""

import argparse
import logging
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from stegmeter.cli.batch import Batch, Images
from stegmeter.cli.choices import choose, load_plugins
from stegmeter.cli.exporting import checked_settings, sending_for
from stegmeter.core.domains import plane_kind
from stegmeter.core.embedders import Embedder
from stegmeter.core.images import Jpeg
from stegmeter.core.sender import require_codable, require_probabilities
from stegmeter.covers.pictures import find_pictures, refuse_stegos
from stegmeter.covers.preparation import Cover
from stegmeter.covers.sources import Folder
from stegmeter.errors import SettingError
from stegmeter.files.images import JPEG_SUFFIXES, SUFFIXES, image_bytes
from stegmeter.files.outputs import require_writable, write_output, writing
from stegmeter.pipeline.supply import fit_for, preparation_for, require_room
from stegmeter.stegos.sources import Embedded
from stegmeter.storage.cache import scratch_cache

_LOSSLESS_SUFFIXES = (".png", *(suffix for suffix in SUFFIXES if suffix not in JPEG_SUFFIXES))

log = logging.getLogger("stegmeter")


def embed(options: argparse.Namespace) -> int:
    """Write the very stegos that a run with this seed would measure. Return 1 if any file failed."""
    load_plugins(options)
    method = choose(options, "embedder", options.embedder, options.set)
    if not isinstance(embedder := method.build(), Embedder):
        raise SettingError(f"{embedder.name} makes no stegos")
    if options.maps:
        require_probabilities(embedder, "--maps")
    if options.height:
        require_codable(embedder)
    settings, images = checked_settings(options), Images.of(options)
    batch: Batch[None] = Batch.checked(images, settings.covers, preparation_for(embedder, settings.covers))
    batch.survey = fit_for(embedder, batch.survey)
    if not images.is_single:
        with scratch_cache() as cache:
            refuse_stegos(batch.survey, find_pictures(batch.survey.files, cache), cache)

    [payload] = settings.payload
    assert payload is not None
    source = Embedded(sending_for(method, settings), payload, options.seed, options.height)
    require_room(source, batch.survey.files, max)
    targets = _Targets(
        stegos=options.output,
        is_file=images.is_single and options.output.suffix.lower() in SUFFIXES,
        covers=options.covers_output,
        maps=options.maps,
        suffixes=JPEG_SUFFIXES if plane_kind(embedder.domain) is Jpeg else _LOSSLESS_SUFFIXES,
    )
    _require_nothing_lost(targets, batch, options)
    written = batch.run(partial(_write, source, targets), "Embedding")
    log.info("Wrote %d %s to %s.", len(written), "stego" if len(written) == 1 else "stegos", options.output)
    return batch.status()


@dataclass(frozen=True)
class _Targets:
    """Where the files made from a cover go. The first of `suffixes` is for a cover that has none of them."""

    stegos: Path
    is_file: bool
    covers: Path | None
    maps: bool
    suffixes: tuple[str, ...]

    def paths(self, name: str) -> dict[str, Path]:
        # An archive's member may be named anything, but lands inside the output folder.
        parts = name.replace("\\", "/").split("/")
        relative = Path(*(part.replace(":", "_") for part in parts if part not in ("", "..")))
        if relative.suffix.lower() not in self.suffixes:
            relative = relative.with_suffix(self.suffixes[0])
        paths = {"stego": self.stegos if self.is_file else self.stegos / relative}
        if self.covers:
            paths["cover"] = self.covers / relative.with_suffix(paths["stego"].suffix)
        if self.maps:
            paths["map"] = paths["stego"].with_suffix(".npz")
        return paths


def _require_nothing_lost(targets: _Targets, batch: Batch[None], options: argparse.Namespace) -> None:
    images = batch.images
    paths = [path for file in batch.survey.files for path in targets.paths(file.name).values()]
    real_paths = Counter(path.resolve() for path in paths)
    for path, count in real_paths.items():
        if count > 1:
            raise SettingError(f"two outputs would both be {path}; rename one input, or choose other folders")
    if isinstance(images.source, Folder):
        root = images.source.root.resolve()
        for folder in (path.resolve() for path in (options.output, options.covers_output) if path):
            if not images.is_single and (folder == root or (options.recursive and folder.is_relative_to(root))):
                raise SettingError(f"{folder} is among the covers, and nothing is ever written there")
        if clashes := real_paths.keys() & {(root / name).resolve() for name in images.names}:
            raise SettingError(f"the output would overwrite the cover {min(clashes)}")
    for path in paths:
        require_writable(path, options.overwrite)


def _write(source: Embedded, targets: _Targets, cover: Cover) -> None:
    paths = targets.paths(cover.image.name)
    write_output(paths["stego"], image_bytes(source.stego(cover).image, paths["stego"]))
    if "cover" in paths:
        write_output(paths["cover"], image_bytes(cover.image, paths["cover"]))
    if "map" in paths:
        plus, minus = source.sending.sender(cover.image, cover.precover).probabilities(source.payload)
        with writing(paths["map"]) as file:
            np.savez(file, plus=plus.astype(np.float32), minus=minus.astype(np.float32))
