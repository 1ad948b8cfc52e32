"""A cell of the table, and its trials: one training and one test for each split."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stegmeter.core.digests import digest
from stegmeter.extensions.framework_code import code_digest
from stegmeter.extensions.methods import Method
from stegmeter.pipeline.design import Design
from stegmeter.pipeline.settings import Settings
from stegmeter.stegos.pairs import ShardedPairs
from stegmeter.stegos.shards import Shard
from stegmeter.stegos.sources import StegoSource
from stegmeter.storage.workspace import Workspace
from stegmeter.wardens.base import Lesson, Warden
from stegmeter.wardens.trial import Trial


@dataclass(frozen=True, eq=False)
class Cell:
    """One warden against one embedder at one payload. `test_source` makes the stegos that it is tested on."""

    warden: Warden
    source: StegoSource
    test_source: StegoSource
    design: Design
    settings: Settings
    unit: str

    @property
    def workspace(self) -> Workspace:
        """Where its stages are kept."""
        return Workspace(self.settings.workspace, self.settings.cache_gb)

    @property
    def is_matched(self) -> bool:
        """Whether it is tested on the kind of stegos that it trains on."""
        return (self.test_source.key, self.test_source.payload) == (self.source.key, self.source.payload)

    @property
    def methods(self) -> list[Method]:
        """All its plugins."""
        return [self.source.method, self.test_source.method, *self.warden.methods]

    @cached_property
    def own_pairs(self) -> ShardedPairs:
        """All of `covers`, with the stegos that train."""
        return ShardedPairs.of(self.design.covers, self.source, self.workspace.cache)

    @cached_property
    def test_pairs(self) -> ShardedPairs:
        """All covers that any split may test, with the stegos that are tested."""
        if self.is_matched and not self.design.has_test_set:
            return self.own_pairs
        return ShardedPairs.of(self.design.tested, self.test_source, self.workspace.cache)

    @cached_property
    def extra_pairs(self) -> ShardedPairs:
        """Those that only ever train."""
        if self.design.extra is None:
            return ShardedPairs([], np.zeros(0, bool))
        return ShardedPairs.of(self.design.extra, self.source, self.workspace.cache)

    @cached_property
    def shards(self) -> list[Shard]:
        """Every shard that it needs, once."""
        return list(dict.fromkeys([*self.own_pairs.shards, *self.extra_pairs.shards, *self.test_pairs.shards]))

    @cached_property
    def trials(self) -> list[Trial]:
        """One for each split."""
        trials = []
        for number, split in enumerate(self.design.splits):
            training = self.own_pairs.where(split.training) + self.extra_pairs
            validation = self.own_pairs.where(split.validation)
            lesson = Lesson(training, validation, self.settings.seed, number, self.workspace)
            trials.append(Trial(self.warden, lesson, self.test_pairs.where(split.test)))
        return trials

    @cached_property
    def key(self) -> str:
        """Identifies its result."""
        described = self.source.payload, self.test_source.payload, self.unit, self.design.planned_splits
        methods = self.source.method.key, self.test_source.method.key, self.design.sizes is None
        pictures = self.design.tested.pictures.tolist()
        trials = [trial.address.key for trial in self.trials]
        return digest(trials, described, methods, pictures, code_digest("stegmeter.pipeline.summary"))


class Job(NamedTuple):
    """Cells that differ in payload alone, and so share each cover's analysis."""

    cells: list[Cell]

    @property
    def label(self) -> str:
        """What progress bars and errors call it."""
        first = self.cells[0]
        payloads = ", ".join(_payload(cell.source) for cell in self.cells)
        label = f"{first.source.record.label} / {first.warden.record.label} at {payloads}"
        if all(cell.is_matched for cell in self.cells):
            return label
        tested = ", ".join(dict.fromkeys(_payload(cell.test_source) for cell in self.cells))
        return f"{label}, tested on {first.test_source.record.label} at {tested}"


def _payload(source: StegoSource) -> str:
    return "unknown" if source.payload is None else f"{source.payload:g}"
