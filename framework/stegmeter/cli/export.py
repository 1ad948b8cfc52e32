"""`stegmeter embed` and `stegmeter features`: files for other tools."""

import argparse
import logging
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import scipy.io

from stegmeter.cli.choices import choose, load_plugins
from stegmeter.core.arrays import Array
from stegmeter.core.detectors import AwareDetector
from stegmeter.core.digests import digest_bytes
from stegmeter.core.domains import domains
from stegmeter.core.embedders import Embedder
from stegmeter.core.extraction import extract
from stegmeter.core.images import Image, Jpeg, Pixels, require_content
from stegmeter.core.sender import Sender, require_probabilities
from stegmeter.core.tables import standard_table
from stegmeter.covers.settings import CoverSettings
from stegmeter.covers.sources import Folder, Source, open_source
from stegmeter.covers.survey import DEFAULT_QUALITY, Preparation
from stegmeter.errors import ImageError, PluginError, SettingError
from stegmeter.extensions.methods import Method
from stegmeter.files.atomic import replacing
from stegmeter.files.images import JPEG_SUFFIXES, SUFFIXES, naming, parse_image, write_image
from stegmeter.files.lossless import FORMATS
from stegmeter.pipeline.stages import embedding_rng
from stegmeter.workers import in_parallel, worker_count

Output = TypeVar("Output")

log = logging.getLogger("stegmeter")

_CHUNK = 32


@dataclass(frozen=True)
class _Inputs:
    """The images that a command was given."""

    source: Source
    names: list[str]
    preparation: Preparation
    single: bool
    workers: int | None

    @classmethod
    def of(cls, options: argparse.Namespace, compress: bool) -> "_Inputs":
        quality = DEFAULT_QUALITY if options.quality is None else options.quality
        standard_table(quality)
        if options.workers is not None and options.workers < 1:
            raise SettingError(f"--workers must be at least 1, not {options.workers}")
        path, preparation = options.input, Preparation(quality=quality if compress else None)
        if path.is_file() and path.suffix.lower() != ".zip":
            return cls(Folder(path.parent), [path.name], preparation, True, 1)
        source = open_source(CoverSettings(path=path, recursive=options.recursive))
        return cls(source, source.names(), preparation, False, options.workers)

    def each(self, task: Callable[[str, str, Image], Output], title: str) -> Iterator[tuple[str, Output]]:
        """Yield the task's output for each usable image, and name the others."""
        chunks = [self.names[start : start + _CHUNK] for start in range(0, len(self.names), _CHUNK)]
        workers = min(len(chunks), worker_count(self.workers, 0))
        job = partial(_apply, self.source, self.preparation, task)
        for outputs in in_parallel(job, chunks, workers, None if self.single else title, size=len):
            for name, output in outputs:
                if not isinstance(output, ImageError):
                    yield name, output
                elif self.single:
                    raise output
                else:
                    log.warning("left out %s", output)


def _apply(
    source: Source, preparation: Preparation, task: Callable[[str, str, Image], Output], names: list[str]
) -> list[tuple[str, Output | ImageError]]:
    outputs: list[tuple[str, Output | ImageError]] = []
    for name in names:
        try:
            with naming(name):
                data = source.read(name)
                outputs.append((name, task(name, digest_bytes(data), preparation.apply(parse_image(data, name)))))
        except ImageError as error:
            outputs.append((name, error))
    return outputs


def embed(options: argparse.Namespace) -> None:
    """Write the very stegos that a run with this seed would measure."""
    load_plugins(options)
    method = choose(options, "embedder", options.embedder, options.set)
    if not isinstance(embedder := method.build(), Embedder):
        raise SettingError(f"{embedder.name} makes no stegos")
    if options.maps or options.height:
        require_probabilities(embedder, "--maps" if options.maps else "--height")
    inputs = _Inputs.of(options, compress=embedder.domain is Jpeg)
    targets = _targets(options, inputs, JPEG_SUFFIXES if embedder.domain is Jpeg else (".png", *FORMATS))
    task = partial(_write_stego, method, options.payload + 0.0, options.seed, options.height, targets)
    if not (count := sum(1 for _ in inputs.each(task, "Embedding"))):
        raise ImageError(f"no image in {inputs.source} is usable")
    log.info("Wrote %d stego%s to %s.", count, "s" * (count > 1), options.output)


@dataclass(frozen=True)
class _Targets:
    """Where the files made from a cover go."""

    stegos: Path
    is_file: bool
    covers: Path | None
    maps: bool
    suffixes: tuple[str, ...]

    def paths(self, name: str) -> dict[str, Path]:
        # An archive's member may be named anything, but lands inside the output folder.
        relative = Path(
            *(part for part in name.replace("\\", "/").split("/") if part not in ("", "..") and ":" not in part)
        )
        if relative.suffix.lower() not in self.suffixes:
            relative = relative.with_suffix(self.suffixes[0])
        paths = {"stego": self.stegos if self.is_file else self.stegos / relative}
        if self.covers:
            paths["cover"] = self.covers / relative.with_suffix(paths["stego"].suffix)
        if self.maps:
            paths["map"] = paths["stego"].with_suffix(".npz")
        return paths


def _targets(options: argparse.Namespace, inputs: _Inputs, suffixes: tuple[str, ...]) -> _Targets:
    is_file = inputs.single and options.output.suffix.lower() in SUFFIXES
    targets = _Targets(options.output, is_file, options.covers_output, options.maps, suffixes)
    paths = [path for name in inputs.names for path in targets.paths(name).values()]
    for path, count in Counter(path.resolve() for path in paths).items():
        if count > 1:
            raise SettingError(f"two outputs would both be {path}; rename one input, or choose other folders")
    if isinstance(inputs.source, Folder) and not inputs.single:
        for folder in filter(None, [options.output, options.covers_output]):
            root, folder = inputs.source.root.resolve(), folder.resolve()
            if folder == root or (options.recursive and folder.is_relative_to(root)):
                raise SettingError(f"{folder} is among the covers, and nothing is ever written there")
    # Any image that is in the way might be someone's cover.
    if not options.overwrite and (taken := [path for path in paths if path.exists()]):
        raise SettingError(f"{taken[0]} exists, and might be a cover; choose another output, or add --overwrite")
    if isinstance(inputs.source, Folder):
        covers = {(inputs.source.root / name).resolve() for name in inputs.names}
        if clashes := [path for path in paths if path.resolve() in covers]:
            raise SettingError(f"the output would overwrite the cover {clashes[0]}")
    return targets


def _write_stego(
    method: Method,
    payload: float,
    seed: int,
    height: int | None,
    targets: _Targets,
    name: str,
    identity: str,
    cover: Image,
) -> None:
    require_content(cover)
    sender, paths = Sender(method.build(), cover), targets.paths(name)
    write_image(sender.embed(payload, embedding_rng(seed, identity, method.name, payload), height)[0], paths["stego"])
    if "cover" in paths:
        write_image(cover, paths["cover"])
    if "map" in paths:
        plus, minus = (side.astype(np.float32) for side in sender.probabilities(payload))
        with replacing(paths["map"]) as partial_file, partial_file.open("wb") as file:
            np.savez(file, plus=plus, minus=minus)


def features(options: argparse.Namespace) -> None:
    """Write `features`, with one row per image, and `names`."""
    if (suffix := options.output.suffix.lower()) not in (".npz", ".mat"):
        raise SettingError(f"the output must end in .npz or .mat, not {options.output.name}")
    load_plugins(options)
    method, embedder = choose(options, "detector", options.detector, options.set), None
    takes = domains(detector := method.build())
    if isinstance(detector, AwareDetector):
        if not options.embedder:
            raise SettingError(f"{detector.name} needs --embedder and --payload, for its change probabilities")
        embedder = choose(options, "embedder", options.embedder, options.embedder_set)
        takes = domains(require_probabilities(embedder.build(), detector.name))
    inputs = _Inputs.of(options, compress=Pixels not in takes or (options.quality is not None and Jpeg in takes))
    rows = dict(inputs.each(partial(_features, method, embedder, options.payload), "Extracting"))
    if not rows:
        raise ImageError(f"no image in {inputs.source} is usable")
    if len(lengths := {row.size for row in rows.values()}) > 1:
        raise PluginError(f"{detector.name} gives vectors of different lengths: {sorted(lengths)[:10]}")
    names, matrix = list(rows), np.stack(list(rows.values()))
    with replacing(options.output) as partial_file, partial_file.open("wb") as file:
        if suffix == ".npz":
            np.savez(file, features=matrix, names=np.array(names))
        elif matrix.nbytes >= 2**31:
            raise SettingError("a .mat file holds less than 2 GB in one matrix; write .npz instead")
        else:
            scipy.io.savemat(file, {"features": matrix, "names": np.array(names, object)}, oned_as="column")
    log.info("Wrote %d x %d features to %s.", *matrix.shape, options.output)


def _features(method: Method, embedder: Method | None, payload: float, name: str, identity: str, image: Image) -> Array:
    if embedder:
        require_content(image)
    chances = Sender(embedder.build(), image).probabilities(payload) if embedder else None
    return extract(method.build(), image, chances).copy()
