"""From a survey to a cover set: what is left out, what is drawn, and the shards that workers take."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.digests import digest
from stegmeter.covers.drawing import lot
from stegmeter.covers.facts import CoverFile
from stegmeter.covers.pictures import find_pictures, numbered_in_order, refuse_stegos
from stegmeter.covers.settings import CoverSettings
from stegmeter.covers.signatures import picture_position
from stegmeter.covers.survey import Survey
from stegmeter.errors import ImageError, PairingError, SettingError
from stegmeter.storage.cache import Cache

MIN_COVERS = 4

# More unusable files than both of these mean that something is wrong with the set as a whole.
_TOLERATED_FILES = 3
_TOLERATED_SHARE = 0.05
_MOST_LISTED = 20

_SHARD_COVERS = 64
_SHARD_SAMPLES = 2**24
# Small sets still get enough shards to keep a few workers busy.
_FEWEST_SHARDS = 4


@dataclass(frozen=True, eq=False)
class CoverSet:
    """Covers in the order of their identities.

    Attributes
    ----------
    pictures : array
        The picture that each cover shows, numbered from 0 in that order. Copies share a number.
    left_out : dict
        Why other files of the source are not among them.
    """

    settings: CoverSettings
    survey: Survey
    pictures: Array
    left_out: Mapping[str, str]

    def __len__(self) -> int:
        return len(self.survey)

    @property
    def files(self) -> Sequence[CoverFile]:
        """Every cover."""
        return self.survey.files

    @property
    def label(self) -> str:
        """What reports call it."""
        return self.settings.label if self.settings.label else self.survey.source.label

    @cached_property
    def key(self) -> str:
        """Identifies the prepared covers, whatever their names and their folder."""
        return digest([file.prepared + file.identity for file in self.files])

    @cached_property
    def shards(self) -> list[Survey]:
        """A few covers each, which one worker handles at a time."""
        # Every trial takes all shards to its worker, which compares no pictures.
        light = [file._replace(sketch=[], signatures=[]) for file in self.files]
        return [self.survey.of(files) for files in _shard_files(light)]

    def keeping(self, kept: Array, left_out: Mapping[str, str] | None = None) -> CoverSet:
        """Return the covers where a mask is true, and note why the others are gone if that needs saying."""
        files = [file for file, is_kept in zip(self.files, kept, strict=True) if is_kept]
        causes = {**self.left_out, **(left_out or {})}
        require_enough(self.survey.of(files), causes)
        pictures = numbered_in_order(self.pictures[kept])
        return replace(self, survey=self.survey.of(files), pictures=pictures, left_out=dict(sorted(causes.items())))

    def drawn(self, seed: int) -> CoverSet:
        """Return the covers that `covers.limit` leaves."""
        if not self.settings.limit:
            return self
        lots = np.array([lot(file.identity, seed) for file in self.files])
        return self.keeping(lots.argsort().argsort() < self.settings.limit)


def select(survey: Survey, settings: CoverSettings, cache: Cache) -> CoverSet:
    """Return the distinct usable covers that the settings ask for."""
    left_out = unusable_files(survey)
    distinct: dict[str, CoverFile] = {}
    for file in sorted(of_quality(survey, settings), key=lambda file: (file.identity, file.name)):
        if (kept := distinct.setdefault(file.prepared, file)) is not file:
            left_out[file.name] = f"a duplicate of {kept.name}"
    chosen = survey.of(list(distinct.values()))
    require_enough(chosen, left_out)

    # Files of other qualities take part, so that a picture lies in the same part at every quality.
    usable = sorted((file for file in survey.files if not file.problem), key=lambda file: file.identity)
    picture_of = dict(zip((file.identity for file in usable), find_pictures(usable, cache).tolist(), strict=True))
    pictures = np.array([picture_of[file.identity] for file in chosen.files])
    refuse_stegos(chosen, pictures, cache)
    covers = CoverSet(settings, chosen, numbered_in_order(pictures), dict(sorted(left_out.items())))
    if not settings.part:
        return covers

    first_files = {picture_of[file.identity]: file for file in reversed(usable)}
    positions = np.array([picture_position(bytes.fromhex(first_files[p].signatures[0])) for p in pictures.tolist()])
    start, end = settings.part
    return covers.keeping((start <= positions) & (positions < end))


def unusable_files(survey: Survey) -> dict[str, str]:
    """Return the cause for each file that cannot be used, unless there are too many."""
    problems = {file.name: file.problem for file in survey.files if file.problem}
    # A grey file in a colour set is whole, so it says nothing about the state of the others.
    damaged = {file.name: file.problem for file in survey.files if file.problem and not file.lacks_colour}
    require_few(damaged, len(survey), f"files in {survey.source} are unusable")
    return problems


def of_quality(survey: Survey, settings: CoverSettings) -> list[CoverFile]:
    """Return the usable files that have the quality asked for. JPEG files are selected, never recompressed."""
    files = [file for file in survey.files if not file.problem]
    jpegs = [file for file in files if file.is_jpeg]
    if jpegs and (settings.resize or settings.crop):
        raise SettingError(
            f"only lossless covers can be resized or cropped, but {survey.source} holds JPEG files, "
            f"such as {jpegs[0].name}"
        )
    if not (jpegs and settings.quality):
        return files
    if chosen := [file for file in files if file.quality == str(settings.quality)]:
        return chosen
    found = ", ".join(f"{count} of {quality}" for quality, count in Counter(file.quality for file in files).items())
    raise PairingError(
        f"no cover in {survey.source} has quality {settings.quality} (there are {found}), "
        "and JPEG covers are never recompressed"
    )


def require_few(problems: Mapping[str, str], total: int, complaint: str) -> None:
    """Refuse a set in which too many files have a problem."""
    if len(problems) > max(_TOLERATED_FILES, _TOLERATED_SHARE * total):
        raise ImageError(
            f"{len(problems)} of the {total} {complaint}, which is more than {100 * _TOLERATED_SHARE:g} %; "
            f"mend or remove them:{_listed(problems)}"
        )


def require_enough(survey: Survey, left_out: Mapping[str, str]) -> None:
    """Refuse a set that is too small to split."""
    if len(survey) < MIN_COVERS:
        raise SettingError(
            f"{survey.source} gives {len(survey)} usable covers; at least {MIN_COVERS} are needed{_listed(left_out)}"
        )


def _listed(problems: Mapping[str, str]) -> str:
    lines = [f"{name}: {cause}" for name, cause in sorted(problems.items())[:_MOST_LISTED]]
    if len(problems) > _MOST_LISTED:
        lines.append(f"and {len(problems) - _MOST_LISTED} more")
    return "".join(f"\n  {line}" for line in lines)


def _shard_files(files: Sequence[CoverFile]) -> Iterator[list[CoverFile]]:
    most_covers = min(_SHARD_COVERS, -(-len(files) // _FEWEST_SHARDS))
    shard: list[CoverFile] = []
    samples = 0
    for file in files:
        shard.append(file)
        samples += file.samples
        if len(shard) == most_covers or samples >= _SHARD_SAMPLES:
            yield shard
            shard, samples = [], 0
    if shard:
        yield shard
