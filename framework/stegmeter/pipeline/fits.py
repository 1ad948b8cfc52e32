"""Splits by cover, and training and testing on one of them."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.blame import blame
from stegmeter.core.classification import classify, train
from stegmeter.core.digests import digest, generator
from stegmeter.covers.selection import CoverSet, Shard
from stegmeter.errors import SettingError
from stegmeter.pipeline.cache import Address, decode, encode
from stegmeter.pipeline.stages import Measures, Payload, Recipe, ShardWork, require_length


def split_masks(covers: CoverSet, test_covers: CoverSet | None, seed: int, split: int) -> tuple[Array, Array]:
    """Return which covers train and which are tested. A stego always goes with its cover.

    Half of `covers` train. Every cover of the test set is tested unless it is one of those.
    """
    count = len(covers.files)
    training = generator("split", seed, split).permutation(count) < count // 2
    if test_covers is None:
        return training, ~training
    trained = [file for file, used in zip(covers.files, training, strict=True) if used]
    seen = {file.content for file in trained} | {file.prepared for file in trained}
    testing = np.array([seen.isdisjoint([file.content, file.prepared]) for file in test_covers.files])
    if not testing.any():
        raise SettingError(f"in split {split} every test cover is also a training cover; add test covers")
    return training, testing


@dataclass(frozen=True)
class Fit:
    """One split of one cell. `cell` identifies its features."""

    recipe: Recipe
    cell: str
    payload: Payload
    split: int
    training: tuple[Sequence[Shard], Array]
    testing: tuple[Sequence[Shard], Array]

    @property
    def address(self) -> Address:
        """Where its scores are cached."""
        return Address("scores", digest(self.cell, self.recipe.classifier.key, self.recipe.seed, self.split))

    def run(self) -> tuple[Array, Measures]:
        """Return ``(test covers, 2)`` scores of covers and stegos, NaN if untested, and figures about the fit."""
        cache = self.recipe.cache
        entry = cache.load(self.address)
        if entry is None:
            start = time.perf_counter()
            scores, summary = self._compute()
            self.recipe.classifier.require_unchanged()
            entry = cache.store(
                self.address, {"scores": scores, "summary": encode(summary)}, time.perf_counter() - start
            )
        return np.array(entry["scores"]), decode(entry["summary"])

    def _compute(self) -> tuple[Array, Measures]:
        name, subject = self.recipe.classifier.name, f"split {self.split}"
        features = self._training_matrix()
        length, seed = features.shape[1], int(generator("fit", self.recipe.seed, self.split).integers(2**31))
        classifier = self.recipe.classifier.build()
        start = time.perf_counter()
        with blame(name, subject):
            model = train(classifier, features, seed)
            summary = {key: float(value) for key, value in getattr(model, "summary_", {}).items()}
        summary["seconds_fit"] = time.perf_counter() - start
        del features

        tested = []
        for shard, rows in self._rows(*self.testing):
            require_length(self.recipe, rows.shape[1], length, shard.covers.files[0].name)
            with blame(name, subject):
                tested.append(classify(model, rows))
        scores = np.full((self.testing[1].size, 2), np.nan)
        scores[self.testing[1]] = np.concatenate(tested).reshape(-1, 2)
        return scores, summary

    def _training_matrix(self) -> Array:
        matrix, filled = np.empty((0, 0), np.float32), 0
        for shard, rows in self._rows(*self.training):
            if not filled:
                matrix = np.empty((2 * self.training[1].sum(), rows.shape[1]), np.float32)
            require_length(self.recipe, rows.shape[1], matrix.shape[1], shard.covers.files[0].name)
            matrix[filled : filled + len(rows)] = rows
            filled += len(rows)
        return matrix

    def _rows(self, shards: Sequence[Shard], chosen: Array) -> Iterator[tuple[Shard, Array]]:
        """Yield each shard's chosen features: a cover's row, then its stego's."""
        for shard, mask in zip(shards, np.split(chosen, np.cumsum(list(map(len, shards)))[:-1]), strict=True):
            if mask.any():
                covers, stegos = (
                    entry["features"] for entry in ShardWork(self.recipe, shard).features([self.payload])[0]
                )
                require_length(
                    self.recipe,
                    stegos.shape[1],
                    covers.shape[1],
                    f"the stego of {shard.covers.files[0].name}",
                )
                rows = np.empty((2 * mask.sum(), covers.shape[1]), np.float32)
                rows[0::2], rows[1::2] = covers[mask], stegos[mask]
                yield shard, rows
