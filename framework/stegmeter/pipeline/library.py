"""The cover sets of a sweep. Each folder is looked at once, and each left-out file is named once."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field

from stegmeter.covers.drawing import in_order_of_lots, sample_sizes
from stegmeter.covers.names import listed_names
from stegmeter.covers.preparation import Preparation
from stegmeter.covers.selection import CoverSet, select
from stegmeter.covers.settings import CoverSettings
from stegmeter.covers.sources import Source, open_source
from stegmeter.covers.survey import Survey, take_survey
from stegmeter.errors import ImageError, SettingError
from stegmeter.storage.cache import Cache
from stegmeter.workers import Workers

log = logging.getLogger("stegmeter")


@dataclass
class Memory:
    """What earlier jobs of a sweep found out."""

    surveys: dict[object, Survey] = field(default_factory=dict)
    selections: dict[object, CoverSet] = field(default_factory=dict)
    said: set[object] = field(default_factory=set)

    def __reduce__(self) -> tuple[type[Memory], tuple[object, ...]]:
        # A job on another machine finds the surveys in the cache.
        return Memory, ({}, {}, self.said)


@dataclass(frozen=True)
class Library:
    """Finds the covers for one job."""

    cache: Cache
    workers: Workers
    memory: Memory

    def survey(self, wanted: CoverSettings, preparation: Preparation) -> Survey:
        """Return the facts about every file that the settings name."""
        place = wanted.path, wanted.url, wanted.subfolder, wanted.recursive, wanted.names
        if (place, preparation) not in self.memory.surveys:
            source, names = _files(wanted)
            self.memory.surveys[place, preparation] = take_survey(source, names, preparation, self.cache, self.workers)
        return self.memory.surveys[place, preparation]

    def select(self, wanted: CoverSettings, preparation: Preparation) -> CoverSet:
        """Return the usable covers, before `covers.limit` draws from them."""
        if (wanted, preparation) not in self.memory.selections:
            self.memory.selections[wanted, preparation] = select(self.survey(wanted, preparation), wanted, self.cache)
        return self.memory.selections[wanted, preparation]

    def candidates(self, wanted: CoverSettings, preparation: Preparation, seed: int) -> CoverSet:
        """Return usable covers that include those which `covers.limit` draws, having inspected few others."""
        # A picture's part is decided by all its files.
        if not wanted.limit or wanted.part:
            return self.select(wanted, preparation)
        if (wanted, preparation, seed) not in self.memory.selections:
            sample = self._sample(wanted, wanted.limit, preparation, seed)
            self.memory.selections[wanted, preparation, seed] = sample if sample else self.select(wanted, preparation)
        return self.memory.selections[wanted, preparation, seed]

    def _sample(self, wanted: CoverSettings, limit: int, preparation: Preparation, seed: int) -> CoverSet | None:
        source, names = _files(wanted)
        if sizes := list(sample_sizes(limit, len(names))):
            names = in_order_of_lots(source, names, seed, self.cache)
        for size in sizes:
            survey = take_survey(source, names[:size], preparation, self.cache, self.workers)
            try:
                covers = select(survey, wanted, self.cache)
            except ImageError, SettingError:
                # A sample may be unlucky, so only the whole set is refused.
                return None
            if len(covers) >= limit:
                return covers
        return None

    def name_left_out(self, source: Source, causes: Mapping[str, str]) -> None:
        """Tell the user which files are not used."""
        for name, cause in causes.items():
            self.say_once(f"left out {name}: {cause}", about=source)

    def say_once(self, line: str, about: object = None) -> None:
        """Tell the user something, unless an earlier job did."""
        if (about, line) not in self.memory.said:
            self.memory.said.add((about, line))
            log.warning("%s", line)


def _files(wanted: CoverSettings) -> tuple[Source, list[str]]:
    source = open_source(wanted)
    return source, listed_names(source, wanted.names) if wanted.names else source.names()
