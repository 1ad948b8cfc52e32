"""Which covers train, validate and are tested, and that no picture is on two sides."""

import io

import numpy as np
import PIL.Image
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator
from sklearn.model_selection import train_test_split

import stegmeter
from stegmeter import SettingError
from stegmeter.core.digests import generator
from stegmeter.covers import splits
from stegmeter.covers.pictures import numbered_in_order
from stegmeter.covers.splits import Sizes, Splitter
from stegmeter.results.statistics import Trials, error_rate
from support import cache_files, evaluate, make_covers, photo, save, write

pictures_lists = st.lists(st.integers(0, 40), min_size=30, max_size=60).map(lambda x: numbered_in_order(np.array(x)))


@given(pictures_lists, st.integers(3, 10), st.integers(0, 8), st.integers(), st.integers(0, 20))
def test_every_picture_is_in_exactly_one_part(pictures, test, validation, seed, number):
    most_copies = np.bincount(pictures).max()
    assume(most_copies <= min(test, validation or test))
    sizes = Sizes.of(pictures.size, test, validation)
    split = Splitter(pictures, sizes, seed).split(number)
    assert (np.sum(split, axis=0) == 1).all()
    assert sum(len(set(pictures[part])) for part in split) == pictures.max() + 1
    assert np.abs(np.sum(split, axis=1) - sizes).max() < most_copies


@given(st.sets(st.integers(0, 60), min_size=8), st.sets(st.integers(0, 60)), st.integers(), st.integers(0, 20))
def test_a_separate_test_set_is_tested_wherever_it_was_not_seen(ours, others, seed, number):
    ours, others = np.array(sorted(ours)), np.array(sorted(others | {99}))
    splitter = Splitter(np.arange(ours.size), Sizes.of(ours.size, 3, 2), seed, splits.TestSet(ours, others))
    split = splitter.split(number)
    assert set(others[split.test]) == set(others) - set(ours[split.training | split.validation])


@given(st.integers(4, 200), st.integers())
def test_distinct_covers_keep_the_first_releases_halves(count, seed):
    split = Splitter(np.arange(count), Sizes.of(count, None, None), seed).split(3)
    assert np.array_equal(split.training, generator("split", seed, 3).permutation(count) < count // 2)


def test_one_pair_of_copies_hardly_moves_a_large_split():
    pictures, sizes = np.arange(1000), Sizes.of(1000, None, None)
    with_copy = numbered_in_order(np.where(pictures == 700, 20, pictures))
    for number in range(5):
        before, after = (Splitter(each, sizes, 0).split(number).training for each in (pictures, with_copy))
        assert np.count_nonzero(before != after) <= 2


@pytest.mark.parametrize("size", [0.25, 0.33, 0.5, 7])
def test_sizes_count_as_in_scikit_learn(size):
    assert Sizes.of(23, size, None).test == len(train_test_split(range(23), test_size=size)[1])


class Counting(BaseEstimator):
    def fit(self, X, y):
        self.summary_ = {"pairs": len(X) // 2, "solver": "text is not logged"}

    def decision_function(self, X):
        return X[:, 0]


def names_tested(result):
    scores = np.load(io.BytesIO(result.attachments["scores.npz"]))
    return [set(scores["names"][~np.isnan(split)]) for split in scores["cover"]]


def test_validation_and_extra_covers_change_what_trains_but_not_what_is_tested(jpeg_covers, tmp_path):
    plain = evaluate(jpeg_covers, classifier=Counting(), test_size=6)
    extra = make_covers(tmp_path / "extra", 10, ".png", first=100)
    more = evaluate(jpeg_covers, classifier=Counting(), test_size=0.25, validation_size=4, extra_covers=extra)
    assert (plain.metrics["pairs"], more.metrics["pairs"]) == (18, 24)
    assert names_tested(plain) == names_tested(more)
    assert more.sizes.model_dump() == {"training": 24, "validation": 4, "test": 6}
    assert "validation_P_E" in more.metrics.keys() - plain.metrics.keys()
    assert "solver" not in more.metrics
    with pytest.raises(stegmeter.PairingError):
        stegmeter.compare(plain, more)


def test_with_test_covers_all_of_covers_can_train(jpeg_covers, tmp_path):
    other = make_covers(tmp_path / "other", 5, first=100)
    result = evaluate(jpeg_covers, classifier=Counting(), test_covers=other, test_size=0)
    assert (result.metrics["pairs"], list(map(len, names_tested(result)))) == (24, [5, 5])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"test_size": 30}, "take 30 and 0 of the 24 covers"),
        ({"test_size": 0.6, "validation_size": 0.4}, "left for training"),
        ({"test_size": 0}, "nothing to test on"),
        ({"test_size": -1}, "test_size cannot be -1"),
        ({"test_size": 1.0}, "test_size cannot be 1.0"),
        ({"validation_size": True}, "validation_size cannot be True"),
        ({"extra_covers": {"limit": 5}}, "extra_covers overlap with .*: 5 of them"),
        ({"test_covers": {"limit": 5}, "test_size": 0}, "overlap"),
        ({"test_covers": {"part": [0.5, 0.2]}}, "test_covers.part cannot be"),
        ({"test_covers": {"names": "nowhere.txt"}}, "nowhere.txt cannot be read"),
        ({"detector": ["dctr", "gfr"]}, "one plugin, not a list"),
        ({"split": 3}, "did you mean splits"),
    ],
)
def test_an_impossible_design_gets_one_line_before_any_work(jpeg_covers, tmp_path, options, expected):
    with pytest.raises(SettingError, match=expected) as caught:
        evaluate(jpeg_covers, workspace=tmp_path, **options)
    assert "\n" not in str(caught.value)
    assert not cache_files(tmp_path, "stegos")


def test_a_list_of_names_is_read_as_people_save_it(jpeg_covers, tmp_path):
    (tmp_path / "names.txt").write_bytes(
        "# mine\r\n1.jpg\r\n\r\n 2 \r\n./3.jpg\r\n4.jpg\r\n1.jpg\r\n5.jpg".encode("utf-8-sig")
    )
    result = evaluate({"path": jpeg_covers, "names": "names.txt"}, splits=10)
    assert set.union(*names_tested(result)) == {f"{number}.jpg" for number in range(1, 6)}
    write(tmp_path / "names.txt", "1.jpg\n77.jpg\n2.png")
    with pytest.raises(SettingError, match=r"lacks 2 of the files .* '77.jpg', '2.png'"):
        evaluate({"path": jpeg_covers, "names": "names.txt"})


def test_an_accent_matches_however_the_system_stores_it(tmp_path):
    folder = make_covers(tmp_path / "covers", 5)
    (folder / "0.jpg").rename(folder / "e\N{COMBINING ACUTE ACCENT}.jpg")
    write(tmp_path / "names.txt", "\N{LATIN SMALL LETTER E WITH ACUTE}\n1\n2\n3")
    assert evaluate({"path": folder, "names": "names.txt"}).covers.count == 4


def names_in(result):
    return set(np.load(io.BytesIO(result.attachments["scores.npz"]))["names"])


def test_parts_never_meet_whatever_the_seed_and_the_quality(lossless_covers):
    first = evaluate({"path": lossless_covers, "part": [0, 0.5]}, seed=1)
    second = evaluate({"path": lossless_covers, "part": [0.5, 1], "quality": 90, "crop": 48}, seed=2)
    assert names_in(first) ^ names_in(second) == {file.name for file in lossless_covers.iterdir()}
    assert first.covers.preparation == "part 0 to 0.5"


def copy_of(source, target, turn=None, quality=75):
    picture = PIL.Image.open(source)
    save(np.asarray(picture if turn is None else picture.transpose(turn)), target, quality=quality)


@pytest.fixture(scope="module")
def with_copies(tmp_path_factory):
    folder = make_covers(tmp_path_factory.mktemp("copies"), 12, side=96)
    for seed in range(12):
        copy_of(folder / f"{seed}.jpg", folder / f"{seed}.turned.jpg", PIL.Image.Transpose(seed % 7))
        copy_of(folder / f"{seed}.jpg", folder / f"{seed}.saved.jpg", quality=60 + 3 * seed + (seed == 5))
    return folder


def scenes(names):
    return {name.partition(".")[0] for name in names}


def test_copies_stay_on_one_side_and_count_once(with_copies):
    result = evaluate(with_copies, splits=4, payload=1)
    for tested in names_tested(result):
        assert (len(tested), len(scenes(tested))) == (18, 6)
    assert (result.covers.count, result.covers.copies) == (36, 24)
    assert result.estimate == error_rate(result.trials) != error_rate(Trials.of_distinct(result.mistakes))
    halves = [scenes(names_in(evaluate({"path": with_copies, "part": part}))) for part in ([0, 0.5], [0.5, 1])]
    assert not set.intersection(*halves)


def test_three_of_each_picture_give_the_interval_of_one():
    mistakes = np.random.default_rng(0).integers(-1, 3, (3, 50))
    tripled = Trials(mistakes.repeat(3, axis=1), np.arange(50).repeat(3))
    assert error_rate(tripled) == pytest.approx(error_rate(Trials.of_distinct(mistakes)))


def test_copies_among_the_test_covers_are_not_tested_where_their_picture_trained(with_copies, tmp_path):
    own = write(tmp_path / "own.txt", "\n".join(f"{seed}.jpg" for seed in range(12)))
    copies = write(tmp_path / "copies.txt", "\n".join(file.name for file in with_copies.glob("*.*.jpg")))
    alone = evaluate({"path": with_copies, "names": own})
    across = evaluate({"path": with_copies, "names": own}, test_covers={"names": copies})
    assert list(map(scenes, names_tested(across))) == list(map(scenes, names_tested(alone)))
    with pytest.raises(SettingError, match="extra_covers overlap"):
        evaluate({"path": with_copies, "names": own}, extra_covers={"names": copies})


def test_a_crop_is_known_in_a_set_that_was_cropped_beforehand(tmp_path):
    for seed in range(8):
        save(photo(seed, 128, 160), tmp_path / f"whole/{seed}.png")
        save(photo(seed, 128, 160)[16:112, 32:128][::-1], tmp_path / f"cropped/{seed}.png")
    with pytest.raises(SettingError, match="overlap"):
        evaluate({"path": "whole", "crop": 96}, test_covers={"path": "cropped"}, test_size=0)


def test_stegos_among_the_covers_are_refused_by_a_pair(tmp_path):
    folder = make_covers(tmp_path / "set/Cover", 6, side=128)
    for file in folder.iterdir():
        stego = stegmeter.embed(stegmeter.embedder("juniward"), stegmeter.read_image(file), 0.4)
        stegmeter.write_image(stego, tmp_path / "set/JUNIWARD" / file.name)
    with pytest.raises(SettingError, match=r"stegos among its covers: Cover/(\d).jpg and JUNIWARD/\1.jpg"):
        evaluate({"path": tmp_path / "set", "recursive": True})
