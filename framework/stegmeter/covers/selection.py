"""From inspected files to a cover set: leaving out, pairing with premade stegos, drawing and sharding."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import PurePosixPath

import numpy as np

from stegmeter.core.digests import digest
from stegmeter.core.domains import Domain
from stegmeter.core.images import Image, Pixels
from stegmeter.covers.settings import CoverSettings
from stegmeter.covers.sources import Source
from stegmeter.covers.survey import CoverFile, Preparation, load_file
from stegmeter.errors import ImageError, PairingError, SettingError

_MIN_COVERS = 4
_SHARD_COVERS, _SHARD_SAMPLES = 64, 2**24
# Grey levels by which a region of a stego may differ from its cover's.
_SKETCH_TOLERANCE = 8


@dataclass(frozen=True)
class Survey:
    """A source, and the facts about each of its files."""

    source: Source
    preparation: Preparation
    files: Sequence[CoverFile]


@dataclass(frozen=True)
class Shard:
    """A few covers, which one worker handles at a time. Premade `stegos` pair with them one to one."""

    covers: Survey
    stegos: Survey | None

    def __len__(self) -> int:
        return len(self.covers.files)

    @cached_property
    def key(self) -> str:
        """Identifies the prepared covers."""
        return digest([file.identity for file in self.covers.files], asdict(self.covers.preparation))

    def cover(self, index: int) -> Image:
        """Read a prepared cover."""
        return load_file(self.covers.source, self.covers.files[index], self.covers.preparation)

    def premade(self, index: int) -> Image:
        """Read a cover's premade stego."""
        assert self.stegos is not None
        return load_file(self.stegos.source, self.stegos.files[index], self.stegos.preparation)


@dataclass(frozen=True)
class CoverSet:
    """The covers of a job, in the order of their identities, and why other files are not among them."""

    label: str
    shards: tuple[Shard, ...]
    left_out: dict[str, str]

    @cached_property
    def files(self) -> list[CoverFile]:
        """Every cover."""
        return [file for shard in self.shards for file in shard.covers.files]

    @cached_property
    def key(self) -> str:
        """Identifies the prepared covers, whatever their names and their folder."""
        return digest([file.prepared + file.identity for file in self.files])

    @cached_property
    def stego_key(self) -> str:
        """Identifies the premade stegos, if any."""
        return digest([file.identity for shard in self.shards if shard.stegos for file in shard.stegos.files])


def select(
    survey: Survey, settings: CoverSettings, domain: Domain | None, seed: int, stegos: Survey | None = None
) -> CoverSet:
    """Choose the covers for an embedder of this domain, or for premade stegos."""
    left_out = {file.name: file.problem for file in survey.files if file.problem}
    _require_few(left_out, survey, "files", "unusable")
    files = _of_right_kind([file for file in survey.files if not file.problem], survey, settings, domain)

    distinct: dict[str, CoverFile] = {}
    for file in sorted(files, key=lambda file: (file.identity, file.name)):
        if (kept := distinct.setdefault(file.prepared, file)) is not file:
            left_out[file.name] = f"a duplicate of {kept.name}"
    files = list(distinct.values())

    partners: dict[str, CoverFile] = {}
    if stegos:
        partners, unpaired = _pair(files, survey, stegos)
        left_out |= unpaired
        files = [file for file in files if file.name in partners]

    if settings.limit:
        drawn = sorted(files, key=lambda file: digest("limit", seed, file.identity))[: settings.limit]
        files = sorted(drawn, key=lambda file: file.identity)
    if len(files) < _MIN_COVERS:
        causes = "".join(f"\n  {name}: {cause}" for name, cause in list(left_out.items())[:10])
        raise SettingError(
            f"{survey.source} gives {len(files)} usable covers; at least {_MIN_COVERS} are needed{causes}"
        )

    shards = tuple(
        Shard(
            Survey(survey.source, survey.preparation, group),
            stegos and Survey(stegos.source, stegos.preparation, [partners[file.name] for file in group]),
        )
        for group in _groups(files)
    )
    return CoverSet(settings.label or survey.source.label, shards, dict(sorted(left_out.items())))


def _require_few(problems: dict[str, str], survey: Survey, what: str, how: str) -> None:
    if len(problems) > max(3, 0.05 * len(survey.files)):
        listed = "".join(f"\n  {name}: {cause}" for name, cause in sorted(problems.items())[:20])
        more = f"\n  and {len(problems) - 20} more" if len(problems) > 20 else ""
        raise ImageError(
            f"{len(problems)} of the {len(survey.files)} {what} in {survey.source} are {how}, "
            f"which is more than 5 %; mend or remove them:{listed}{more}"
        )


def _of_right_kind(
    files: list[CoverFile], survey: Survey, settings: CoverSettings, domain: Domain | None
) -> list[CoverFile]:
    jpegs = [file for file in files if file.is_jpeg]
    if not jpegs:
        return files
    where = f"{survey.source} holds JPEG files, such as {jpegs[0].name}"
    if domain is Pixels:
        raise PairingError(
            f"a pixel embedder needs lossless covers, but {where}. Changes to a decoded JPEG are trivial to "
            "detect, so the result would mean nothing"
        )
    if settings.resize or settings.crop:
        raise SettingError(f"only lossless covers can be resized or cropped, but {where}")
    if domain is None and len(jpegs) < len(files):
        raise SettingError(f"covers for premade stegos must be of one kind, but {where}, beside lossless ones")
    chosen = [file for file in files if not settings.quality or file.quality == str(settings.quality)]
    if not chosen:
        found = ", ".join(f"{count} of {quality}" for quality, count in Counter(f.quality for f in files).items())
        raise PairingError(
            f"no cover in {survey.source} has quality {settings.quality} (there are {found}), "
            "and JPEG covers are never recompressed"
        )
    return chosen


def _pair(files: list[CoverFile], covers: Survey, stegos: Survey) -> tuple[dict[str, CoverFile], dict[str, str]]:
    """Match each cover with the stego of its name or, failing that, of its name without the extension."""
    by_name, by_stem = {file.name: [file] for file in stegos.files}, defaultdict(list)
    for file in stegos.files:
        by_stem[_stem(file)].append(file)
    partners, unpaired = {}, {}
    for cover in files:
        candidates = by_name.get(cover.name) or by_stem.get(_stem(cover), [])
        if why := _mismatch(cover, candidates):
            unpaired[cover.name] = why
        else:
            partners[cover.name] = candidates[0]
    _require_few(unpaired, covers, "covers", f"without a matching stego in {stegos.source}")
    for stem in by_stem.keys() - {_stem(file) for file in covers.files}:
        unpaired[f"{stegos.source.label}/{by_stem[stem][0].name}"] = "a stego without a cover"
    return partners, unpaired


def _stem(file: CoverFile) -> PurePosixPath:
    return PurePosixPath(file.name).with_suffix("")


def _mismatch(cover: CoverFile, candidates: list[CoverFile]) -> str:
    if len(candidates) != 1:
        return f"several stegos have its name: {[c.name for c in candidates]}" if candidates else "its stego is missing"
    stego = candidates[0]
    if stego.problem:
        return f"its stego is unusable: {stego.problem}"
    if stego.is_jpeg != cover.is_jpeg:
        kinds = ("a JPEG", "lossless") if stego.is_jpeg else ("lossless", "a JPEG")
        raise SettingError(
            f"the stego {stego.name} is {kinds[0]}, but its cover {cover.name} is {kinds[1]}: the detector would "
            "measure the compressor, not the embedding. Use the very files that the stegos were made from"
        )
    if (stego.height, stego.width) != (cover.height, cover.width):
        return f"its stego is {stego.width} x {stego.height}, not {cover.width} x {cover.height}"
    if stego.table != cover.table:
        return "its stego has another quantisation table"
    return (
        "its stego shows another picture"
        if np.abs(np.subtract(stego.sketch, cover.sketch)).max() > _SKETCH_TOLERANCE
        else ""
    )


def _groups(files: list[CoverFile]) -> Iterator[list[CoverFile]]:
    # Small sets still get enough shards to keep a few workers busy.
    most = min(_SHARD_COVERS, -(-len(files) // 4))
    group: list[CoverFile] = []
    for file in files:
        group.append(file)
        if len(group) == most or sum(member.samples for member in group) >= _SHARD_SAMPLES:
            yield group
            group = []
    if group:
        yield group
