"""Embedders on colour images, and payload units."""

import numpy as np
import pytest

import stegmeter
from stegmeter import ColourJpeg, ColourPixels, PairingError, PayloadError
from stegmeter.core.sender import Sender
from support import entropy, jpeg, photo

RGB = ColourPixels.from_rgb(np.dstack([photo(seed, 72, 88, grain=grain) for seed, grain in enumerate([12, 5, 2])]))
YCC = RGB.compress(95)


def cover_for(embedder):
    return YCC if embedder.domain is stegmeter.Jpeg else RGB


def bits_by_plane(embedder, cover, payload=0.4, **options):
    plus, minus = stegmeter.probabilities(embedder, cover, payload, **options)
    return np.array([entropy(*pair) for pair in zip(cover.split(plus), cover.split(minus), strict=True)])


def bases(cover):
    return np.array([plane.payload_base for plane in cover.planes])


@pytest.mark.parametrize("name", ["uerd", "juniward", "hill"])
def test_one_multiplier_spans_the_planes_costs(name):
    embedder = stegmeter.embedder(name)
    cover = cover_for(embedder)
    costs = np.concatenate([embedder.costs(plane).ravel() for plane in cover.planes])
    multipliers = stegmeter.equivalent_costs(embedder, cover, 0.4)[0] / costs
    assert np.ptp(multipliers[np.isfinite(multipliers)]) < 1e-5 * multipliers.min()
    assert bits_by_plane(embedder, cover).sum() == pytest.approx(0.4 * cover.payload_base, rel=1e-3)


@pytest.mark.parametrize("name", ["jmipod", "mipod"])
def test_one_multiplier_spans_the_planes_information(name):
    embedder = stegmeter.embedder(name)
    cover = cover_for(embedder)
    information = np.concatenate([embedder.analyze(plane).ravel() for plane in cover.planes])
    beta = stegmeter.probabilities(embedder, cover, 0.4)[0]
    multipliers = (np.log(1 / beta - 2) / beta / information)[beta < 0.3]
    assert np.ptp(multipliers) < 1e-3 * multipliers.min()


def test_crf_on_three_equal_planes_is_crf_on_one():
    crf, plane = stegmeter.embedder("crf"), jpeg()
    joint = stegmeter.probabilities(crf, ColourJpeg((plane,) * 3), 0.4)[0]
    assert np.allclose(joint.reshape(3, -1), stegmeter.probabilities(crf, plane, 0.4)[0].ravel(), rtol=1e-3)
    assert not np.allclose(bits_by_plane(crf, YCC), 0.4 * bases(YCC), rtol=0.05)


@pytest.mark.parametrize("name", ["uerd", "crf", "hill", "esi", "bbc"])
def test_equal_rates(name):
    embedder = stegmeter.embedder(name)
    cover = cover_for(embedder)
    assert np.allclose(bits_by_plane(embedder, cover, spread="equal"), 0.4 * bases(cover), rtol=1e-3)


def test_an_embedder_without_a_multiplier_gets_equal_rates():
    class Own(type(stegmeter.embedder("jmipod"))):
        def probabilities(self, analysis, bits):
            return super().probabilities(np.sqrt(analysis), bits)

    assert np.allclose(bits_by_plane(Own(), YCC), 0.4 * bases(YCC), rtol=1e-3)
    changes = YCC.split(stegmeter.embed(stegmeter.embedder("nsf5"), YCC, 0.5).values - YCC.values)
    # The binary entropy of 0.110028 is one half.
    assert np.array_equal([np.count_nonzero(plane) for plane in changes], np.ceil(0.110028 * bases(YCC)))


@pytest.mark.parametrize("height", [None, 7])
@pytest.mark.parametrize("spread", ["joint", "equal", "luminance"])
@pytest.mark.parametrize("name", ["uerd", "crf", "bbm"])
def test_every_spread_carries_the_same_message_in_its_own_planes(name, spread, height):
    sender = Sender(stegmeter.embedder(name), YCC, spread=spread)
    stego, embedding = sender.embed(0.4, np.random.default_rng(0), height)
    assert embedding.bits == pytest.approx(0.4 * YCC.payload_base, rel=1e-3)
    changed = [plane.any() for plane in YCC.split(stego.values - YCC.values)]
    assert changed == [True, spread != "luminance", spread != "luminance"]


def test_luminance_alone_has_a_lower_capacity():
    share = YCC.planes[0].payload_base / YCC.payload_base
    with pytest.raises(PayloadError, match=f"capacity is {share:.4g}"):
        stegmeter.embed(stegmeter.embedder("nsf5"), YCC, 0.99, spread="luminance")


@pytest.mark.parametrize("spread", ["joint", "equal"])
@pytest.mark.parametrize("name", ["uerd", "jmipod", "nsf5", "bbc"])
def test_flat_chroma_is_left_alone(name, spread):
    cover = ColourPixels.from_rgb(np.dstack([photo()] * 3)).compress(75)
    changes = cover.split(stegmeter.embed(stegmeter.embedder(name), cover, 0.4, spread=spread).values - cover.values)
    assert [plane.any() for plane in changes] == [True, False, False]


class Blue(stegmeter.CostEmbedder):
    name, domain = "blue", ColourPixels

    def costs(self, image):
        return np.repeat([1e9, 1e9, 1], image.values.size // 3)


def test_an_embedder_that_declares_colour_sees_all_planes():
    assert np.allclose(bits_by_plane(Blue(), RGB), [0, 0, 0.4 * RGB.values.size], rtol=1e-3)
    assert stegmeter.check(Blue).outcomes["achieved payload"] is None
    with pytest.raises(PairingError, match="takes colour images"):
        stegmeter.embed(Blue(), RGB.planes[0], 0.4)


def test_a_spread_that_makes_no_sense_is_refused():
    with pytest.raises(PairingError, match="must be joint"):
        stegmeter.embed(Blue(), RGB, 0.4, spread="equal")
    with pytest.raises(PairingError, match="luminance plane"):
        stegmeter.embed(stegmeter.embedder("hill"), RGB, 0.4, spread="luminance")
    with pytest.raises(stegmeter.SettingError, match="did you mean equal"):
        stegmeter.embed(stegmeter.embedder("hill"), RGB, 0.4, spread="equals")


@pytest.mark.parametrize(
    ("cover", "unit", "payload", "bits"),
    [
        (RGB, "bpp", 0.5, 0.5 * 72 * 88),
        (RGB, "bpc", 0.5, 0.5 * 3 * 72 * 88),
        (YCC, "bpp", 0.1, 0.1 * 72 * 88),
        (YCC, "bpc", 0.1, 0.1 * 64 * (9 * 11 + 2 * 5 * 6)),
        (YCC, "bits", 300, 300),
        (YCC.planes[0], "bits", 300, 300),
    ],
)
def test_units(cover, unit, payload, bits):
    embedder = stegmeter.embedder("hill" if cover is RGB else "uerd")
    assert entropy(*stegmeter.probabilities(embedder, cover, payload, unit=unit)) == pytest.approx(bits, rel=1e-3)


def test_limits_and_refusals_are_in_the_payloads_unit():
    with pytest.raises(PairingError, match="lossless image has none"):
        stegmeter.embed(stegmeter.embedder("hill"), RGB, 0.4, unit="bpnzac")
    with pytest.raises(PayloadError, match=f"unit is bits.* 0 to {YCC.payload_base}$"):
        stegmeter.embed(stegmeter.embedder("nsf5"), YCC, YCC.payload_base + 1, unit="bits")
