"""Which covers a job trains and tests on, in each split. Nothing that is tested may have been learned from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.covers.facts import CoverFile
from stegmeter.covers.pictures import find_pictures
from stegmeter.covers.selection import CoverSet
from stegmeter.covers.splits import Sizes, Split, Splitter, TestSet
from stegmeter.errors import SettingError
from stegmeter.extensions.methods import Method
from stegmeter.pipeline.library import Library
from stegmeter.pipeline.settings import Settings
from stegmeter.results.result import SplitSizes
from stegmeter.storage.cache import Cache
from stegmeter.wardens.base import Warden
from stegmeter.wardens.classified import FeatureWarden
from stegmeter.wardens.model import covers_seen_by, models_asked_by


@dataclass(frozen=True, eq=False)
class Design:
    """The covers and splits that all cells of a job share.

    Attributes
    ----------
    tested : CoverSet
        The covers again, as the test stegos' embedder needs them, or a separate test set.
    sizes : SplitSizes or None
        None for plain half splits.
    planned_splits : int or None
        The splits of other cells in its table, if it uses only the first of them.
    """

    covers: CoverSet
    tested: CoverSet
    extra: CoverSet | None
    splits: Sequence[Split]
    sizes: SplitSizes | None
    planned_splits: int | None

    @property
    def has_test_set(self) -> bool:
        """Whether the test covers are other images than `covers`."""
        return self.tested.key != self.covers.key


def make_design(
    covers: CoverSet, tested: CoverSet, extra: CoverSet | None, warden: Warden, settings: Settings, library: Library
) -> Design:
    """Draw every split, and refuse sets that overlap where they must not."""
    asked = Sizes.of(len(covers), settings.test_size, settings.validation_size)
    sizes = asked
    if warden.needs_validation and settings.validation_size is None:
        sizes = asked.with_validation()
    if warden.needs_validation and not sizes.validation:
        raise SettingError(f"{warden.record.name} needs validation covers, so validation_size cannot be 0")

    test_set = None
    if tested.key != covers.key:
        test_set = TestSet(*_pictures_of_both(covers.files, tested.files, library.cache))
        if shared := np.count_nonzero(np.isin(test_set.of_test_covers, test_set.of_covers)):
            library.say_once(
                f"{shared:,} pictures of {tested.label} are also in {covers.label}; "
                "each split tests only those that it did not train on"
            )
    if extra:
        _require_apart(extra, covers, library.cache)
        _require_apart(extra, tested, library.cache)

    count = warden.usual_splits if settings.splits is None else settings.splits
    planned = FeatureWarden.usual_splits if settings.splits is None else settings.splits
    splitter = Splitter(covers.pictures, sizes, settings.seed, test_set)
    splits = [splitter.split(number) for number in range(count)]
    recorded = None
    if extra or asked != Sizes.of(len(covers), None, None):
        training = asked.training + (len(extra) if extra else 0)
        tests = int(splits[0].test.sum()) if test_set else asked.test
        recorded = SplitSizes(training=training, validation=asked.validation, test=tests)
    return Design(covers, tested, extra, splits, recorded, None if planned == count else planned)


def require_unseen(design: Design, methods: Sequence[Method], cache: Cache) -> None:
    """Refuse a run whose test covers a saved model, which one of its plugins asks, has learned from."""
    is_tested = np.any([split.test for split in design.splits], axis=0)
    tested = [file for file, chosen in zip(design.tested.files, is_tested, strict=True) if chosen]
    for method in methods:
        for folder in models_asked_by(method):
            if known := _also_in(tested, covers_seen_by(folder), cache):
                raise SettingError(
                    f"the model {folder} of {method.name} has learned from {len(known):,} of this run's test covers, "
                    f"such as {known[0].name}; train it on covers.part=[0,0.4] and run on covers.part=[0.4,1]"
                )


def _require_apart(extra: CoverSet, other: CoverSet, cache: Cache) -> None:
    if shared := _also_in(extra.files, other.files, cache):
        raise SettingError(
            f"extra_covers overlap with {other.label}: {len(shared):,} of them, such as {shared[0].name}, show a "
            "picture that could be tested; leave them out with extra_covers.names"
        )


def _also_in(files: Sequence[CoverFile], others: Sequence[CoverFile], cache: Cache) -> list[CoverFile]:
    ours, theirs = _pictures_of_both(files, others, cache)
    return [files[index] for index in np.flatnonzero(np.isin(ours, theirs)).tolist()]


def _pictures_of_both(first: Sequence[CoverFile], second: Sequence[CoverFile], cache: Cache) -> list[Array]:
    return np.split(find_pictures([*first, *second], cache), [len(first)])
