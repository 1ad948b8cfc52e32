"""Which covers train, validate and are tested. A picture's copies, and every cover's stego, stay together."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.digests import generator
from stegmeter.errors import SettingError

# A count of covers, or a share of them.
Size = int | float

_MIN_TRAINING_COVERS = 2
_DEFAULT_TEST_SHARE = 0.5
_DEFAULT_VALIDATION_SHARE = 0.1


class Split(NamedTuple):
    """Masks over the covers. With a separate test set, `test` is over that."""

    training: Array
    validation: Array
    test: Array


class Sizes(NamedTuple):
    """How many covers each purpose should get. Copies that stay together can shift a few."""

    training: int
    validation: int
    test: int

    @classmethod
    def of(cls, covers: int, test_size: Size | None, validation_size: Size | None) -> Sizes:
        """Count as scikit-learn does: a share is rounded up, and training gets the rest.

        >>> Sizes.of(10, 0.25, 2)
        Sizes(training=5, validation=2, test=3)
        """
        test = _count(_DEFAULT_TEST_SHARE if test_size is None else test_size, covers)
        validation = 0 if validation_size is None else _count(validation_size, covers)
        if covers - test - validation < _MIN_TRAINING_COVERS:
            raise SettingError(
                f"test_size and validation_size take {test:,} and {validation:,} of the {covers:,} covers, "
                f"but at least {_MIN_TRAINING_COVERS} must be left for training"
            )
        return cls(covers - test - validation, validation, test)

    def with_validation(self) -> Sizes:
        """Give a tenth of the training covers to validation. The test covers stay the same."""
        validation = max(1, int(_DEFAULT_VALIDATION_SHARE * self.training))
        return Sizes(self.training - validation, validation, self.test)


class TestSet(NamedTuple):
    """The pictures of the covers and of a separate test set, numbered together."""

    of_covers: Array
    of_test_covers: Array


@dataclass(frozen=True, eq=False)
class Splitter:
    """Draws splits from the covers' pictures and the seed alone, so that all cells share them."""

    pictures: Array
    sizes: Sizes
    seed: int
    test_set: TestSet | None = None

    def split(self, number: int) -> Split:
        """Return a split, or refuse it if one of its parts is empty."""
        ranks = generator("split", self.seed, number).permutation(self.pictures.size)
        # Copies follow the first of them, so that one pair of copies hardly changes the split of a large set.
        first_covers = np.unique(self.pictures, return_index=True)[1]
        picture_ranks = ranks[first_covers][self.pictures]
        place = np.searchsorted(np.sort(picture_ranks), picture_ranks)

        training = place < self.sizes.training
        seen = place < self.sizes.training + self.sizes.validation
        split = Split(training, seen & ~training, self._unseen(seen))
        self._require_whole(split, number)
        return split

    def _unseen(self, seen: Array) -> Array:
        if self.test_set is None:
            return ~seen
        return ~np.isin(self.test_set.of_test_covers, self.test_set.of_covers[seen])

    def _require_whole(self, split: Split, number: int) -> None:
        if self.test_set is None and not self.sizes.test:
            raise SettingError("test_size=0 leaves nothing to test on; give test_covers, or a larger test_size")
        if self.test_set is not None and not split.test.any():
            raise SettingError(
                f"covers and test_covers overlap: in split {number} every test cover is also a training cover, "
                "or a copy of one; add test covers"
            )
        if not split.test.any() or (self.sizes.validation and not split.validation.any()):
            raise SettingError(
                f"the {self.pictures.size:,} covers are copies of only {self.pictures.max() + 1:,} pictures, "
                "which is too few for these split sizes"
            )


def _count(size: Size, covers: int) -> int:
    # Rounding first keeps 0.07 of 100 from becoming 8.
    return size if isinstance(size, int) else math.ceil(round(size * covers, 6))
