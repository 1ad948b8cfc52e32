"""Precovers, and the embedders that use them."""

import numpy as np
import pytest
from scipy.fft import dctn
from scipy.ndimage import correlate

import stegmeter
from stegmeter import ColourPixels, Jpeg, PairingError, Pixels
from stegmeter.core.precover import precover_of
from stegmeter.core.sender import Sender
from stegmeter_embedders.juniward import juniward_costs
from support import photo

LOSSLESS = Pixels(photo(0, 256, 256))
PRECOVER = precover_of(LOSSLESS, 75)
COVER, ERRORS = PRECOVER.cover, PRECOVER.errors


def test_the_cover_is_the_exact_transform_rounded_with_halves_away_from_zero():
    exact = dctn(stegmeter.as_blocks(LOSSLESS.values - 128.0), axes=(2, 3), norm="ortho") / COVER.table
    halves = np.abs(np.abs(exact) % 1 - 0.5) < 1e-10
    assert halves.sum() > 10
    assert np.array_equal(COVER.values, np.where(halves, np.sign(exact) * np.ceil(np.abs(exact)), np.round(exact)))
    assert np.allclose(ERRORS, exact - COVER.values, atol=1e-8)


def test_a_coin_gives_the_direction_where_there_is_no_error():
    assert np.array_equal(PRECOVER.towards[ERRORS != 0], np.sign(ERRORS[ERRORS != 0]))
    coins = precover_of(Pixels(np.full((64, 64), 128)), 75).towards
    assert set(coins.ravel()) == {-1, 1}
    assert abs(coins.mean()) < 0.06


def test_a_colour_precover_has_libjpegs_planes():
    colour = ColourPixels.from_rgb(np.dstack([photo(seed, 45, 59) for seed in range(3)]))
    for ours, libjpegs in zip(precover_of(colour, 90).cover.planes, colour.compress(90).planes, strict=True):
        assert (ours.shape, ours.quality, ours.has_standard_table) == (libjpegs.shape, 90, True)
        assert np.mean(ours.values != libjpegs.values) < 0.02


def towards_and_away(name, precover=PRECOVER, **parameters):
    plus, minus = stegmeter.embedder(name, **parameters).costs(precover.cover, precover)
    return np.where(precover.towards > 0, plus, minus), np.where(precover.towards > 0, minus, plus)


@pytest.mark.parametrize("ternary", [False, True])
def test_si_uniward(ternary):
    r, modes = juniward_costs(LOSSLESS.values, COVER.table), np.zeros((8, 8), bool)
    modes[[0, 0, 4, 4], [0, 4, 0, 4]] = True
    wet = modes & (np.abs(ERRORS) > 0.4999)
    towards, away = towards_and_away("si_uniward", ternary=ternary)
    assert np.allclose(towards, np.where(wet, np.inf, (1 - 2 * np.abs(ERRORS)) * r + 1e-4))
    assert np.allclose(away, np.where(wet | (not ternary), np.inf, r))


@pytest.mark.parametrize(("quality", "correction"), [(75, 0.01), (85, 0), (95, 0.1)])
def test_si_uerd(quality, correction):
    precover = precover_of(LOSSLESS, quality)
    x, e, steps = precover.cover.values, precover.errors, precover.table.astype(float)
    ac = np.abs(precover.unrounded) * steps
    energy = correlate(ac.sum(axis=(2, 3)) - ac[:, :, 0, 0], [[0.25] * 3, [0.25, 1, 0.25], [0.25] * 3], mode="nearest")
    steps[0, 0] = (steps[0, 1] + steps[1, 0]) / 2
    r, size = steps / energy[:, :, None, None], np.where(np.abs(e) > 0.4999, np.abs(e) - correction, np.abs(e))
    assert np.allclose(towards_and_away("si_uerd", precover), [(1 - 2 * size) * r, r])
    plus, minus = stegmeter.embedder("si_uerd", ternary=False).costs(precover.cover, precover)
    shrinks = ((x == 1) & (e < 0)) | ((x == -1) & (e >= 0))
    assert np.array_equal(np.isfinite(plus), np.where(shrinks, x == 1, e >= 0))
    assert np.array_equal(np.isfinite(plus), np.isinf(minus))
    assert np.allclose(np.minimum(plus, minus), np.where(shrinks, 2 * r, (0.5 - size) * r))


@pytest.mark.parametrize("height", [None, 7])
@pytest.mark.parametrize("name", ["si_uniward", "bbc"])
def test_binary_changes_all_go_towards_the_precover(name, height):
    embedder = stegmeter.embedder(name, **({"base": "si_uniward"} if name == "bbc" else {}))
    stego = stegmeter.embed(embedder, LOSSLESS, 0.3, height=height, quality=75)
    changed = stego.values != COVER.values
    assert changed.sum() > 100
    assert np.array_equal((stego.values - COVER.values)[changed], PRECOVER.towards[changed])


def test_a_warden_gets_the_probabilities_of_the_scheme_without_side_information():
    image = Jpeg(COVER.values, COVER.table)
    for informed, plain in ("si_uniward", "juniward"), ("si_uerd", "uerd"):
        seen, expected = (Sender(stegmeter.embedder(name), image).probabilities(0.4) for name in (informed, plain))
        assert np.allclose(seen, expected, atol=1e-3)


def test_a_missing_precover_is_refused_with_the_reason():
    for embedder in stegmeter.embedder("si_uerd"), stegmeter.embedder("esi", base="si_uerd"):
        with pytest.raises(PairingError, match="already a JPEG, which has lost them"):
            stegmeter.embed(embedder, COVER, 0.4)
        with pytest.raises(PairingError, match="already a JPEG, which has lost them"):
            stegmeter.hide(embedder, COVER, b"", b"key")
        with pytest.raises(PairingError, match="needs a JPEG quality"):
            stegmeter.embed(embedder, LOSSLESS, 0.4)
        with pytest.raises(PairingError, match="needs the precover"):
            embedder.analyze(COVER)


def test_a_quality_compresses_for_any_jpeg_embedder_and_for_nothing_else():
    uerd = stegmeter.embedder("uerd")
    expected = stegmeter.embed(uerd, LOSSLESS.compress(90), 0.4)
    assert np.array_equal(stegmeter.embed(uerd, LOSSLESS, 0.4, quality=90).values, expected.values)
    with pytest.raises(PairingError, match="already a JPEG"):
        stegmeter.embed(uerd, COVER, 0.4, quality=90)
    with pytest.raises(PairingError, match="takes no JPEG quality"):
        stegmeter.embed(stegmeter.embedder("hill"), LOSSLESS, 0.4, quality=90)
