"""Pairing covers with stego files that were made elsewhere."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from stegmeter.covers.facts import CoverFile
from stegmeter.covers.names import without_suffix
from stegmeter.covers.selection import CoverSet, require_few
from stegmeter.covers.survey import Survey
from stegmeter.errors import SettingError
from stegmeter.files.unread import unread_change

# A program that embeds where nothing is read does so in every file, so a few tell.
_FILES_CHECKED_FOR_LOSS = 16


class Matching(NamedTuple):
    """The covers that have a stego, and each one's stego under its identity."""

    covers: CoverSet
    partners: dict[str, CoverFile]


def match(covers: CoverSet, all_covers: Survey, stegos: Survey, cover_of: Callable[[str], str | None]) -> Matching:
    """Give each cover the stego of its name or, failing that, those that `cover_of` says are its.

    `cover_of` turns a stego's name into its cover's, without the extension, or into None for other files.
    """
    by_stem = defaultdict(list)
    for stego in stegos.files:
        if (stem := cover_of(stego.name)) is not None:
            by_stem[stem].append(stego)

    partners, unpaired = {}, {}
    for cover in covers.files:
        candidates = by_stem.get(without_suffix(cover.name), [])
        if namesakes := [stego for stego in candidates if stego.name == cover.name]:
            candidates = namesakes
        if why := _mismatch(cover, candidates):
            unpaired[cover.name] = why
        else:
            partners[cover.identity] = candidates[0]
    hint = "" if partners else " (embedder.pattern pairs stegos that are named otherwise)"
    require_few(unpaired, len(covers), f"covers in {all_covers.source} have no matching stego in {stegos.source}{hint}")

    if not covers.settings.names:
        for stem in by_stem.keys() - {without_suffix(cover.name) for cover in all_covers.files}:
            unpaired[f"{stegos.source.label}/{by_stem[stem][0].name}"] = "a stego without a cover"
    is_paired = np.array([cover.identity in partners for cover in covers.files])
    return Matching(covers.keeping(is_paired, unpaired), partners)


def require_changes_seen(matching: Matching, stegos: Survey, payload: float | None) -> None:
    """Refuse stegos whose changes reading would throw away, since they would pass for secure."""
    covers = matching.covers.survey
    pairs = [(cover, matching.partners[cover.identity]) for cover in covers.files]
    for cover, stego in pairs[:_FILES_CHECKED_FOR_LOSS]:
        if lost := unread_change(covers.source.read(cover.name), stegos.source.read(stego.name)):
            raise SettingError(
                f"the stego {stego.name} differs from its cover in its {lost}, which no detector gets to see, "
                "so the result would overstate its security"
            )
    files_differ = any(cover.identity != stego.identity for cover, stego in pairs)
    if payload != 0 and files_differ and all(cover.prepared == stego.prepared for cover, stego in pairs):
        raise SettingError(
            f"every stego in {stegos.source} has exactly its cover's image, so whatever it hides lies outside the "
            "picture, which no detector gets to see. For a control, say payload=0"
        )


def _mismatch(cover: CoverFile, candidates: Sequence[CoverFile]) -> str:
    if not candidates:
        return "its stego is missing"
    if len(candidates) > 1:
        return f"several stegos have its name: {[stego.name for stego in candidates]}"
    [stego] = candidates
    if stego.problem:
        return f"its stego is unusable: {stego.problem}"
    if stego.is_jpeg != cover.is_jpeg:
        raise SettingError(
            f"the stego {stego.name} is {_kind(stego)}, but its cover {cover.name} is {_kind(cover)}: the detector "
            "would measure the compressor, not the embedding. Use the very files that the stegos were made from"
        )
    if (stego.height, stego.width) != (cover.height, cover.width):
        return f"its stego is {stego.width} x {stego.height}, not {cover.width} x {cover.height}"
    if stego.table != cover.table:
        return "its stego has another quantisation table"
    if stego.samples != cover.samples:
        return "its stego has another chroma subsampling"
    if not stego.resembles(cover):
        return "its stego shows another picture"
    return ""


def _kind(file: CoverFile) -> str:
    return "a JPEG" if file.is_jpeg else "lossless"
