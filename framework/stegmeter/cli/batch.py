"""The images that `embed`, `features` and `detect` work on. One that fails does not stop the others."""

import argparse
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from stegmeter.covers.facts import CoverFile
from stegmeter.covers.preparation import Cover, Preparation
from stegmeter.covers.selection import of_quality, unusable_files
from stegmeter.covers.settings import CoverSettings
from stegmeter.covers.sources import Folder, Source, open_source
from stegmeter.covers.survey import Survey, take_survey
from stegmeter.errors import ImageError, SettingError, StegmeterError
from stegmeter.storage.cache import scratch_cache
from stegmeter.workers import Workers

_CHUNK_IMAGES = 32

log = logging.getLogger("stegmeter")


@dataclass(frozen=True)
class Images:
    """An image, a folder or an archive, as a command was given it."""

    source: Source
    names: list[str]
    is_single: bool
    workers: Workers

    @classmethod
    def of(cls, options: argparse.Namespace) -> Images:
        """Find the files."""
        if options.workers is not None and options.workers < 1:
            raise SettingError(f"--workers must be at least 1, not {options.workers}")
        path = options.input
        if path.is_file() and path.suffix.lower() != ".zip":
            return cls(Folder(path.parent), [path.name], True, Workers(1))
        source = open_source(CoverSettings(path=path, recursive=options.recursive))
        names = source.names()
        # One chunk is done sooner than a worker starts.
        return cls(source, names, False, Workers(1 if len(names) <= _CHUNK_IMAGES else options.workers))

    def each[Item, Output](self, task: Callable[[Item], Output], items: Sequence[Item], title: str) -> Iterator[Output]:
        """Yield the task's output for each item, in order, and show the progress."""
        chunks = [items[start : start + _CHUNK_IMAGES] for start in range(0, len(items), _CHUNK_IMAGES)]
        shown = None if self.is_single else title
        for outputs in self.workers.map(partial(_on_chunk, task), chunks, title=shown, size=len):
            yield from outputs


@dataclass
class Batch[Output]:
    """Images that were judged by the rules of `run`, and a line for each that failed."""

    images: Images
    survey: Survey
    failures: list[str]

    @classmethod
    def checked(cls, images: Images, wanted: CoverSettings, preparation: Preparation) -> Batch[Output]:
        """Refuse a set with too many unusable files, or none of the quality asked for, before any work."""
        with scratch_cache() as cache:
            survey = take_survey(images.source, images.names, preparation, cache, images.workers)
        problems = [f"{name}: {cause}" for name, cause in unusable_files(survey).items()]
        if not (files := of_quality(survey, wanted)):
            raise ImageError(
                problems[0] if images.is_single else "\n  ".join([f"no image in {images.source} is usable:", *problems])
            )
        if others := len(survey) - len(problems) - len(files):
            log.warning("left out %d JPEG files whose quality is not %d", others, wanted.quality)
        return cls(images, survey.of(files), problems)

    def run(self, task: Callable[[Cover], Output], title: str) -> dict[str, Output]:
        """Return the task's output for each image that it does not fail on, by name."""
        attempt = partial(_attempt, task, self.survey.of([]))
        outputs = {}
        for output, file in zip(self.images.each(attempt, self.survey.files, title), self.survey.files, strict=True):
            if not isinstance(output, _Failed):
                outputs[file.name] = output
            elif self.images.is_single:
                raise output.error
            else:
                self.failures.append(f"{file.name}: {output.error}")
        return outputs

    def status(self) -> int:
        """List the failures, and return the exit status."""
        for failure in self.failures:
            log.error("error: left out %s", failure)
        if not self.failures:
            return 0
        log.error("%d of %d files failed.", len(self.failures), len(self.images.names))
        return 1


@dataclass(frozen=True)
class _Failed:
    error: Exception


def _on_chunk[Item, Output](task: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    return list(map(task, items))


def _attempt[Output](task: Callable[[Cover], Output], survey: Survey, file: CoverFile) -> Output | _Failed:
    try:
        return task(survey.load(file))
    except (StegmeterError, OSError) as error:
        return _Failed(error)
