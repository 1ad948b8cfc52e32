"""Copies of one picture are grouped, distinct pictures are not, and stegos are told from innocent copies."""

import io

import numpy as np
import PIL.Image
import pytest
import simplejpeg
from scipy.fft import dctn
from scipy.ndimage import gaussian_filter
from scipy.stats import kstest

import stegmeter
from stegmeter import Pixels
from stegmeter.core.dct import block_dct
from stegmeter.covers.copies import group_copies
from stegmeter.covers.signatures import SIGNATURE, picture_position, signature
from stegmeter.covers.sources import Demo
from stegmeter.covers.stego_check import is_stego_of
from stegmeter.files.images import parse_image
from support import photo


def grey(values):
    return Pixels(np.rint(values).clip(0, 255).astype(np.uint8))


def saved(pixels, quality):
    file = io.BytesIO()
    PIL.Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return parse_image(file.getvalue(), "copy")


def orientations(pixels):
    return [np.rot90(side, turns).copy() for side in (pixels, pixels.T) for turns in range(4)]


def groups(images):
    return group_copies([signature(image) for image in images]).tolist()


def all_distinct(images):
    return groups(images) == list(range(len(images)))


def record(image):
    return np.frombuffer(signature(image), SIGNATURE)[0]


def scene(seed, side=192):
    """A picture with smooth and busy regions, as photographs have."""
    rng = np.random.default_rng(seed)
    shading, texture, busy = (gaussian_filter(rng.normal(size=(side, side)), sigma) for sigma in (8, 0.8, 10))
    return grey(128 + 400 * shading + 45 * texture * (1 + np.tanh(50 * busy)) / 2 + rng.normal(size=busy.shape)).pixels


def colour_scene(seed):
    return np.dstack([scene(seed), grey(1.7 * photo(seed, 192, 192, grain=0)).pixels, scene(seed) // 2])


def test_the_signature_is_its_definition():
    pixels = photo(1, 256, 256)
    spectrum = dctn(pixels - 128.0, norm="ortho")
    found = record(Pixels(pixels))
    low = np.abs(spectrum[:5, :5]) / 256
    layout = np.triu(np.maximum(low, low.T)) + np.tril(np.minimum(low, low.T), -1)
    layout[0, 0] = pixels.mean() - 128
    assert found["layout"] / 64 == pytest.approx(layout.ravel(), abs=0.02)
    # These waves lie nearest to mode (1, 1), whose step at quality 50 is 12.
    first_row = [(spectrum[32, v] + spectrum[v, 32]) / (2 if v == 32 else 2**0.5) for v in range(32, 48, 2)]
    assert found["detail"][:8] == pytest.approx(24 * np.arcsinh(np.array(first_row) / 12), abs=0.6)


@pytest.mark.parametrize("shape", [(32, 32), (45, 67), (300, 131)])
def test_a_jpeg_is_signed_as_its_pixels_are(shape):
    image = Pixels(photo(2, *shape)).compress(90)
    direct, decoded = record(image), record(Pixels(image.pixels))
    assert direct["layout"] == pytest.approx(decoded["layout"], abs=3)
    assert np.abs(direct["detail"] - decoded["detail"]).mean() < 1


@pytest.mark.parametrize("shape", [(32, 32), (37, 51), (64, 64), (128, 96), (203, 290)])
def test_every_orientation_and_quality_is_one_picture(shape):
    pictures = [photo(seed, *shape) for seed in range(2)]
    for turned in zip(*map(orientations, pictures), strict=True):
        assert groups(map(Pixels, [*pictures, *turned])) == [0, 1, 0, 1]
        for quality in (50, 60, 75, 95):
            copies = [saved(pixels, quality) for pixels in turned]
            assert groups([*map(Pixels, pictures), *copies]) == [0, 1, 0, 1]


def test_requantised_and_halved_copies_are_found():
    original = saved(scene(0, 256), 70)
    halved = np.asarray(PIL.Image.fromarray(original.pixels).resize((128, 128)))
    assert groups([original, saved(original.pixels.T.copy(), 60)]) == [0, 0]
    assert groups([original, saved(halved, 75)]) == [0, 0]


@pytest.mark.parametrize("side", [32, 48, 64, 128])
@pytest.mark.parametrize("quality", [None, 75])
def test_similar_pictures_stay_distinct(side, quality):
    rng = np.random.default_rng(side)
    background = photo(0, side, side, grain=0)
    images = [Pixels(photo(seed, side, side)) for seed in range(1, 40)]
    images += [grey(rng.normal(128, 25, (side, side))) for _ in range(40)]
    images += [grey(rng.normal(background, 6)) for _ in range(40)]
    assert all_distinct([image.compress(quality) if quality else image for image in images])


def test_burst_shots_and_other_exposures_stay_distinct():
    wide = scene(0)
    shots = [Pixels(wide[:128, left : left + 128]) for left in range(0, 12, 2)]
    assert all_distinct([*shots, grey(shots[0].values * 1.1), grey(255 - shots[0].values)])


def test_the_demo_set_has_no_copies():
    demo = Demo()
    assert all_distinct([parse_image(demo.read(name), name) for name in demo.names()])


@pytest.fixture(scope="module")
def crowd():
    """Signatures of 1,500 pictures with one layout, and then of copies of the first 100."""
    rng = np.random.default_rng(0)
    images = [grey(rng.normal(np.linspace(60, 200, 64), 8, (64, 64))) for _ in range(1500)]
    images += [Pixels(image.values.T).compress(85) for image in images[:100]]
    return [signature(image) for image in images]


def test_copies_are_found_in_a_crowd_of_one_layout(crowd):
    assert group_copies(crowd).tolist() == [*range(1500), *range(100)]


def test_groups_do_not_depend_on_the_order(crowd):
    order = np.random.default_rng(1).permutation(len(crowd))
    smallest = {}
    expected = [smallest.setdefault(index % 1500, place) for place, index in enumerate(order)]
    assert group_copies([crowd[index] for index in order]).tolist() == expected


def test_a_copy_of_a_copy_is_in_the_group():
    first, middle, last = (Pixels(photo(0).astype(int) // 2 + lift) for lift in range(3))
    assert groups([first, last]) == [0, 1]
    assert groups([first, last, middle]) == [0, 0, 0]


def test_no_pictures_one_picture_and_hundreds_of_copies():
    assert groups([]) == []
    assert groups([Pixels(photo())]) == [0]
    copies = [Pixels(turned).compress(quality) for turned in orientations(photo()) for quality in range(60, 96)]
    assert set(groups(copies + copies)) == {0}


def test_positions_are_uniform_and_move_little_with_a_copy(crowd):
    positions = np.array([picture_position(signed) for signed in crowd])
    assert 0 <= positions.min() <= positions.max() < 1
    assert kstest(positions[:1500], "uniform").pvalue > 0.01
    assert np.median(np.abs(positions[1500:] - positions[:100])) < 0.05
    assert len({picture_position(signature(Pixels(turned))) for turned in orientations(photo())}) == 1


def verdict(first, second):
    assert is_stego_of(first, second) == is_stego_of(second, first)
    return is_stego_of(first, second)


@pytest.mark.parametrize("name", ["uerd", "juniward", "nsf5", "lsbm", "hill"])
def test_stegos_are_grouped_and_recognised(name):
    embedder = stegmeter.embedder(name)
    cover = saved(scene(0), 85) if embedder.domain is stegmeter.Jpeg else Pixels(scene(0))
    stegos = [stegmeter.embed(embedder, cover, payload, seed) for seed, payload in enumerate((0.1, 0.4, 1.0))]
    assert groups([cover, *stegos]) == [0, 0, 0, 0]
    assert all(verdict(cover, stego) for stego in stegos)
    assert verdict(stegos[0], stegos[1])
    assert not verdict(cover, cover)


def test_replaced_bits_and_spread_spectrum_are_recognised():
    cover = Pixels(scene(1))
    replaced = cover.values ^ (np.random.default_rng(0).random(cover.shape) < 0.025)
    assert verdict(cover, Pixels(replaced))
    assert verdict(cover, stegmeter.embed(stegmeter.embedder("ssis_additive"), cover, 0.4))


@pytest.mark.parametrize("quality", [75, 95, 100])
@pytest.mark.parametrize("pixels", [grey(3.0 * scene(2) - 220).pixels, colour_scene(2)], ids=["grey", "colour"])
def test_a_jpeg_that_was_saved_again_is_no_stego(pixels, quality):
    first = again = saved(pixels, quality)
    for _ in range(3):
        again = saved(np.asarray(PIL.Image.open(io.BytesIO(again.container))), quality)
        assert not np.array_equal(first.values, again.values)
        assert not verdict(first, again)


@pytest.mark.parametrize("quality", [75, 95])
def test_another_encoder_makes_no_stego(quality):
    pixels = scene(3)
    cover = saved(pixels, quality)
    exact = block_dct(pixels - 128.0) / cover.table
    others = [
        cover.with_values(np.rint(exact).astype(int)),
        cover.with_values(np.trunc(exact + 0.4 * np.sign(exact)).astype(int)),
        parse_image(simplejpeg.encode_jpeg(pixels[..., None], quality, "GRAY", "Gray", fastdct=True), "fast"),
        saved(saved(pixels, 98).pixels, quality),
    ]
    for other in others:
        assert np.count_nonzero(other.values != cover.values) > 50
        assert not verdict(cover, other)


def test_other_versions_of_a_picture_are_no_stegos():
    colour = colour_scene(4)
    luma = colour @ [0.299, 0.587, 0.114]
    cover = grey(luma)
    others = [Pixels(cover.compress(quality).pixels) for quality in (60, 90, 98, 100)]
    others += [grey(np.floor(luma)), grey(colour @ [0.3, 0.59, 0.11]), grey(colour @ [0.2126, 0.7152, 0.0722])]
    others += [cover.compress(100), Pixels(cover.values.T), Pixels(cover.values[:-1])]
    assert not any(verdict(cover, other) for other in others)
    assert not verdict(cover.compress(75), cover.compress(76))


def test_two_exposures_with_their_own_noise_are_no_stegos():
    rng = np.random.default_rng(0)
    assert not verdict(grey(rng.normal(scene(5), 2)), grey(rng.normal(scene(5), 2)))
