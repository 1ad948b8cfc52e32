import numpy as np
import pytest
from scipy.stats import kstest

import stegmeter
from stegmeter import Key, Pixels
from stegmeter_embedders.ssis_modem import modulate

# Mid-grey, so that nothing is clipped.
COVER = Pixels(np.random.default_rng(0).integers(90, 160, (203, 256)))


def noise(name, payload=1.0, **parameters):
    return stegmeter.embed(stegmeter.embedder(name, **parameters), COVER, payload).values - COVER.values


def test_both_bits_send_gaussian_noise_and_lie_apart():
    zeros, ones = (modulate(np.full(20_000, bit, np.uint8), Key(bytes(32))) for bit in (0, 1))
    assert min(kstest(zeros, "norm").pvalue, kstest(ones, "norm").pvalue) > 0.01
    assert np.abs(ones - zeros).min() == pytest.approx(1.349, abs=1e-3)


def test_additive_strength_is_in_grey_levels():
    assert noise("ssis_additive").std() == pytest.approx(4.42, rel=0.02)


def test_multiplicative_strength_is_relative():
    assert (noise("ssis_multiplicative") / COVER.values).std() == pytest.approx(0.05, rel=0.02)


def test_payload_is_the_share_of_marked_samples():
    assert np.mean(noise("ssis_additive", 0.25, strength=30) != 0) == pytest.approx(0.25, abs=0.005)


def test_the_additive_dct_variant_marks_the_ac_modes_of_whole_blocks():
    changes = noise("ssis_dct_additive")
    modes = stegmeter.block_dct(changes[:200]).reshape(-1, 64)
    assert modes[:, 0].std() < 0.35
    assert modes[:, 1:].std() == pytest.approx(4.42, rel=0.02)
    assert not changes[200:].any()


def test_the_multiplicative_dct_variant_includes_dc():
    changes, cover = (stegmeter.block_dct(plane[:200]) for plane in (noise("ssis_dct_multiplicative"), COVER.values))
    assert (changes / cover)[:, :, 0, 0].std() == pytest.approx(0.05, rel=0.08)


@pytest.mark.parametrize("name", ["ssis_additive", "ssis_multiplicative", "ssis_dct_additive"])
def test_strength_as_a_power_ratio(name):
    power = np.mean(noise(name, power_ratio_db=-10) ** 2.0)
    assert 10 * np.log10(power / COVER.values.var()) == pytest.approx(-10, abs=0.2)
