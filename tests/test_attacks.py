"""The attacks against their definitions, written plainly, and their verdicts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.fft import idctn
from scipy.stats import chi2, norm

import stegmeter
from stegmeter import ColourJpeg, ColourPixels, Jpeg, Pixels
from support import jpeg, photo

ESTIMATORS = ["spa", "rs", "ws"]


def replaced(image, payload):
    return stegmeter.embed(stegmeter.embedder("lsbr"), image, payload)


@pytest.fixture(scope="module")
def cover():
    return Pixels(photo(0, 256, 259, grain=1) // 4 + 90)


@pytest.fixture(scope="module")
def stego(cover):
    return replaced(cover, 0.4)


def test_spa(stego):
    u, v = stego.values[:, :-1], stego.values[:, 1:]
    x = np.sum((v % 2 == 0) & (u < v)) + np.sum((v % 2 == 1) & (u > v))
    y, close = np.sum(u != v) - x, np.sum(u // 2 == v // 2)
    a, b, c = close / 2, 2 * x - u.size, y - x
    assert stegmeter.detector("spa").statistic(stego) == pytest.approx((-b - np.sqrt(b**2 - 4 * a * c)) / (2 * a))


def test_rs(stego):
    def excess(groups, flip):
        after = np.where([False, True, True, False], flip(groups), groups)
        return np.sign(np.abs(np.diff(after)).sum(axis=1) - np.abs(np.diff(groups)).sum(axis=1)).mean()

    groups = stego.values[:, :256].reshape(-1, 4)
    d0, d1 = (excess(each, lambda x: x ^ 1) for each in (groups, groups ^ 1))
    n0, n1 = (excess(each, lambda x: ((x + 1) ^ 1) - 1) for each in (groups, groups ^ 1))
    z = min(np.roots([2 * (d1 + d0), n0 - n1 - d1 - 3 * d0, d0 - n0]), key=abs)
    assert stegmeter.detector("rs").statistic(stego) == pytest.approx(z / (z - 0.5))


def test_ws(stego):
    windows = np.lib.stride_tricks.sliding_window_view(stego.values, (3, 3)).reshape(-1, 9)
    x, predicted = windows[:, 4], windows @ [-1, 2, -1, 2, 0, 2, -1, 2, -1] / 4
    expected = 2 * np.average((x - (x ^ 1)) * (x - predicted), weights=1 / (5 + windows.var(axis=1)))
    assert stegmeter.detector("ws").statistic(stego) == pytest.approx(expected)


def test_chi_square():
    # The last pair is too rare to count.
    image = Pixels(np.repeat([0, 1, 2, 3, 6, 7], [30, 20, 5, 11, 8, 0])[None])
    attack, expected = stegmeter.detector("chi_square"), chi2.sf(10**2 / 50 + 6**2 / 16, 2)
    assert attack.statistic(image) == pytest.approx(expected)
    assert attack.extract(image) == pytest.approx([norm.ppf(expected)], abs=0.03)


def test_chi_square_judges_full_payloads_and_its_feature_ranks_smaller_ones(cover):
    attack, combed = stegmeter.detector("chi_square"), Pixels(np.tile(cover.values, (2, 2)) // 2 * 2)
    images = [replaced(combed, payload) for payload in (0, 0.2, 0.4, 1)]
    assert [attack.assess(image).verdict for image in images] == ["cover", "cover", "cover", "stego"]
    assert (np.diff([attack.extract(image)[0] for image in images]) > 0).all()
    assert attack.assess(images[-1]).payload is None


@pytest.mark.parametrize("name", ESTIMATORS)
def test_payloads_are_estimated(name, cover):
    attack = stegmeter.detector(name)
    for payload, verdict, error in (0, "cover", 0.04), (0.4, "stego", 0.04), (1, "stego", 0.15):
        image = replaced(cover, payload)
        found = attack.assess(image)
        assert (found.verdict, found.payload) == (verdict, pytest.approx(payload, abs=error))
        assert 0 <= found.payload <= 1
        assert attack.extract(image) == pytest.approx([found.score])


def test_the_threshold_is_a_parameter_and_rises_for_small_images(stego):
    assert stegmeter.detector("ws", threshold=0.5).assess(stego).verdict == "cover"
    assert stegmeter.detector("ws", threshold=0.1).limit(Pixels(stego.values[:128, :128])) == pytest.approx(0.2)
    with pytest.raises(stegmeter.SettingError, match="threshold"):
        stegmeter.detector("ws", threshold=float("nan"))


def test_colour_is_judged_by_the_mean_of_lossless_planes_or_by_luminance(cover, stego):
    spa, rjca = stegmeter.detector("spa"), stegmeter.detector("rjca")
    expected = (2 * spa.statistic(cover) + spa.statistic(stego)) / 3
    assert spa.assess(ColourPixels((cover, cover, stego))).score == pytest.approx(expected)
    luminance, chroma = jpeg(quality=100), jpeg(quality=50)
    assert rjca.assess(ColourJpeg((luminance, chroma, chroma))) == rjca.assess(luminance)


@pytest.mark.parametrize("quality", [99, 100])
def test_rjca(quality):
    attack, cover = stegmeter.detector("rjca"), jpeg(0, 203, 256, quality)
    pixels = idctn(cover.values * cover.table, axes=(2, 3), norm="ortho")
    assert attack.statistic(cover) == pytest.approx(np.var(pixels - pixels.round()))
    assert attack.assess(cover).verdict == "cover"
    assert attack.assess(stegmeter.embed(stegmeter.embedder("uerd"), cover, 0.8)).verdict == "stego"


@pytest.mark.parametrize(
    ("name", "image", "reason"),
    [
        ("rjca", lambda: jpeg(quality=95), "at quality 95"),
        ("rjca", lambda: Jpeg(jpeg().values, 1 + np.eye(8, dtype=int)), "not the standard"),
        ("rjca", lambda: Pixels(photo()), "takes JPEG images only"),
        ("spa", jpeg, "takes lossless images only"),
        ("spa", lambda: Pixels(photo(0, 32, 32)), "so small"),
        ("ws", lambda: Pixels(photo(0, 2, 500)), "smaller than 32 x 32"),
        ("chi_square", lambda: Pixels(photo()), "under 65,536 pixels"),
    ],
)
def test_what_cannot_be_judged_is_unknown(name, image, reason):
    found = stegmeter.detector(name).assess(image())
    assert (found.verdict, found.payload) == ("unknown", None)
    assert reason in found.reason


@pytest.mark.parametrize("name", [*ESTIMATORS, "chi_square"])
def test_flat_images_are_covers(name):
    for level in 0, 128, 255:
        assert stegmeter.detector(name).assess(Pixels(np.full((256, 256), level))).verdict == "cover"


@pytest.mark.parametrize("name", [*ESTIMATORS, "chi_square"])
@given(st.lists(st.integers(0, 255), min_size=1, max_size=5), st.integers(1, 40), st.integers(1, 40))
def test_statistics_are_finite_for_any_pattern(name, levels, height, width):
    assert np.isfinite(stegmeter.detector(name).extract(Pixels(np.resize(levels, (height, width))))).all()


def test_a_statistic_that_is_not_finite_is_blamed_on_its_plugin(cover):
    class Broken(stegmeter.Attack):
        name, domain = "broken", Pixels

        def statistic(self, image):
            return float("nan")

    with pytest.raises(stegmeter.PluginError, match=r"(?s)broken.*must be finite"):
        Broken().assess(cover)
