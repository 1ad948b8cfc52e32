"""Parameters that are plugins, wrappers, and which schemes can be coded."""

from typing import Generic, TypeVar

import numpy as np
import pytest
from scipy.ndimage import uniform_filter
from scipy.optimize import brentq

import stegmeter
from stegmeter import PairingError, Pixels, PluginError, SettingError
from stegmeter.core.sender import Sender, require_codable
from support import entropy, image_for, jpeg, photo

COVER = jpeg(2, 64, 80)


class Same(stegmeter.Wrapper):
    name = "same"
    base: stegmeter.ProbabilityEmbedder = "juniward"


def tilted(tilt, **parameters):
    return type("Tilted", (Same,), {"tilt": lambda self, image: tilt})(**parameters)


def gibbs(costs, tilt, bits):
    def at(log_multiplier):
        odds = [np.exp(shift - np.exp(log_multiplier) * cost) for cost, shift in zip(costs, tilt, strict=True)]
        return [side / (1 + sum(odds)) for side in odds]

    return at(brentq(lambda x: entropy(*at(x)) - bits, -12, 12))


@pytest.mark.parametrize(
    "parameters",
    [
        {"base": stegmeter.embedder("crf", passes=5)},
        {"base": {"name": "crf", "passes": 5}},
        {"base": "crf", "base.passes": 5},
        {"base": stegmeter.embedder("crf"), "base.passes": 5},
        {"base.name": "crf", "base.passes": 5},
    ],
)
def test_a_base_is_an_instance_a_mapping_or_a_name_with_dotted_keys(parameters):
    base = Same(**parameters).get_params()["base"]
    assert (base.name, base.passes) == ("crf", 5)


def test_a_default_base_is_built_and_takes_parameters_at_any_depth():
    assert (Same.plugin_parameters(), Same.defaults()) == ({"base": "embedder"}, {"base": "juniward"})
    assert Same(base={"centred": True}).base.centred
    assert not Same().base.centred
    assert (
        Same(
            **{"base": "bbc", "base.base": {"name": "esi", "base": "crf"}, "base.base.base.passes": 2}
        ).base.base.base.passes
        == 2
    )


def test_a_bad_base_is_refused_with_the_cause():
    with pytest.raises(SettingError, match="unknown embedder 'crff'"):
        Same(base="crff")
    with pytest.raises(SettingError, match="passes cannot be 0"):
        Same(base={"name": "crf", "passes": 0})
    with pytest.raises(SettingError, match="base cannot be 3"):
        Same(base=3)
    with pytest.raises(PairingError, match="must be a ProbabilityEmbedder, and nsf5"):
        Same(base="nsf5")
    with pytest.raises(PairingError, match="works on Jpeg, but its base hill on Pixels"):
        stegmeter.embedder("esi", base="hill")


def test_plugins_cooperate_with_generics_and_mixins():
    class Counting:
        def __init__(self):
            self.count = 0

        def __init_subclass__(cls, tag=None):
            super().__init_subclass__()
            cls.tag = tag

    class Mixed(Same, Counting, Generic[TypeVar("T")], tag="mine"):
        pass

    assert (Mixed[int]().count, Mixed.tag) == (0, "mine")


@pytest.mark.parametrize("base", ["juniward", "crf", "hill", "mipod", "cmd", "si_uerd", "esi"])
@pytest.mark.parametrize("height", [None, 7])
def test_a_wrapper_that_changes_nothing_gives_its_bases_stegos(base, height):
    wrapper, pixels = Same(base=base), photo(1)
    pixels[:9] = 255
    cover, options = (Pixels(pixels), {"quality": 75}) if wrapper.needs_precover else (image_for(wrapper, pixels), {})
    wrapped, plain = (stegmeter.embed(e, cover, 0.4, 3, height, **options) for e in (wrapper, wrapper.base))
    assert np.array_equal(wrapped.values, plain.values)
    assert wrapper.seed_name == wrapper.base.seed_name


@pytest.mark.parametrize("base", ["uerd", "crf"])
def test_a_tilt_shifts_the_log_odds_and_does_not_scale_with_the_multiplier(base):
    first, second = np.random.default_rng(0).uniform(-3, 2, (2, 2, *COVER.values.shape))
    costs = stegmeter.equivalent_costs(stegmeter.embedder(base), COVER, 0.4)
    once = tilted(tuple(first), base=base)
    for embedder, tilt in (once, first), (tilted(tuple(second), base=once), first + second):
        expected = gibbs(costs, tilt, 0.4 * COVER.payload_base)
        assert np.allclose(stegmeter.probabilities(embedder, COVER, 0.4), expected, atol=3e-4)


def test_a_tilt_that_makes_changes_certain_still_meets_the_payload():
    tilt = np.random.default_rng(0).uniform(-50, 50, COVER.values.shape)
    chances = stegmeter.probabilities(tilted((tilt, -tilt)), COVER, 0.4)
    assert entropy(*chances) == pytest.approx(0.4 * COVER.payload_base, rel=1e-3)
    with pytest.raises(PluginError, match="finite"):
        stegmeter.probabilities(tilted(tilt * np.inf), COVER, 0.4)


def test_a_wrapper_may_edit_or_smooth_its_costs_but_not_lift_a_ban():
    class Banning(stegmeter.CostEmbedder):
        name, domain = "banning", Pixels

        def costs(self, image):
            return np.where(np.arange(64) < 8, np.inf, np.ones(image.shape))

    class Editing(Same):
        def adjust(self, image, costs):
            costs[0][:] = 0.5
            return costs

    class Smoothing(Same):
        def adjust(self, image, costs):
            return uniform_filter(costs[0], 3)

    plus, minus = stegmeter.probabilities(Editing(base=Banning()), Pixels(photo().clip(1, 254)), 0.4)
    assert not plus[:, :8].any()
    assert (plus[:, 8:] > minus[:, 8:]).all()
    white = Pixels(np.where(np.arange(64) < 20, 255, photo()))
    assert not stegmeter.probabilities(Smoothing(base="hill"), white, 0.4)[0][:, :20].any()


def test_a_method_that_would_never_be_called_is_refused():
    with pytest.raises(PluginError, match="defines analyze"):
        type("Mistaken", (Same,), {"analyze": lambda self, image: image})


@pytest.mark.parametrize("name", ["uerd", "jmipod", "esi"])
def test_an_own_embed_is_never_skipped(name):
    class Own(type(stegmeter.embedder(name))):
        def embed(self, image, analysis, bits, rng):
            return np.maximum(super().embed(image, analysis, bits, rng).values, image.values)

    assert (stegmeter.embed(Own(), COVER, 0.4).values - COVER.values).min() == 0
    for attempt in (
        lambda: require_codable(Own()),
        lambda: Sender(Own(), COVER).embed(0.4, np.random.default_rng(0), 7),
        lambda: stegmeter.hide(Own(), COVER, b"", b"key"),
        lambda: Same(base=Own()),
    ):
        with pytest.raises(PairingError, match="skip its own `embed`"):
            attempt()


def test_an_own_embed_gets_its_own_analysis():
    class Own(type(stegmeter.embedder("uerd"))):
        def analyze(self, image):
            return {"step": 1}

        def embed(self, image, analysis, bits, rng):
            return image.values + analysis["step"]

    assert np.array_equal(stegmeter.embed(Own(), COVER, 0.4).values, COVER.values + 1)


@pytest.mark.parametrize("base", ["juniward", "crf"])
def test_esi(base):
    pixels = COVER.decompress() + 128
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(pixels, 1), (3, 3))
    mean, variance = windows.mean(axis=(2, 3)), windows.var(axis=(2, 3))
    noise = variance.mean()
    estimate = mean + (pixels - mean) * np.maximum(variance - noise, 0) / np.maximum(variance, noise)
    errors = stegmeter.block_dct(estimate - 128) / COVER.table - COVER.values
    costs = stegmeter.equivalent_costs(stegmeter.embedder(base), COVER, 0.4)[0]
    adjusted = np.where(errors > 0, 0.65 * costs, costs), np.where(errors < 0, 0.65 * costs, costs)
    expected = gibbs(adjusted, (0, 0), 0.4 * COVER.payload_base)
    assert np.allclose(stegmeter.probabilities(stegmeter.embedder("esi", base=base), COVER, 0.4), expected, atol=3e-4)
