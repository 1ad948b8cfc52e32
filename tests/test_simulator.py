import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

import stegmeter
from stegmeter import PayloadError, Pixels, PluginError
from stegmeter.core.simulator import Directions, draw_changes
from support import entropy, jpeg, photo

COVER = Pixels(photo(0, 100, 120).clip(1, 254), name="cover.png")


def with_costs(costs):
    class Given(stegmeter.CostEmbedder):
        name = "given"
        domain = Pixels

        def costs(self, image):
            return costs

    return Given()


def with_probabilities(function):
    class Given(stegmeter.ProbabilityEmbedder):
        name = "given"
        domain = Pixels

        def probabilities(self, analysis, bits):
            return function(analysis.shape)

    return Given()


def test_probabilities_are_the_gibbs_distribution():
    up, down = np.random.default_rng(0).exponential(size=(2, *COVER.shape))

    def gibbs(multiplier):
        weights = np.exp(-multiplier * up), np.exp(-multiplier * down)
        return [weight / (1 + sum(weights)) for weight in weights]

    exact = gibbs(brentq(lambda m: entropy(*gibbs(m)) - 0.3 * COVER.payload_base, 0.01, 100))
    assert np.allclose(stegmeter.probabilities(with_costs((up, down)), COVER, 0.3), exact, atol=1e-4)


@given(
    seed=st.integers(0, 2**32),
    scale=st.sampled_from([1e-200, 1e-12, 1, 1e12, 1e200]),
    spread=st.sampled_from([0, 0.1, 3, 30]),
    special=st.sampled_from([0, 1e13, np.inf]),
    share=st.sampled_from([0, 0.001, 0.5]),
    symmetric=st.booleans(),
    payload=st.sampled_from([1e-4, 0.01, 0.4, 0.7]),
)
def test_any_costs_meet_the_payload(seed, scale, spread, special, share, symmetric, payload):
    rng = np.random.default_rng(seed)
    costs = scale * np.exp(spread * rng.normal(size=(2, *COVER.shape)))
    costs[:, rng.random(COVER.shape) < share] = special
    plus, minus = stegmeter.probabilities(with_costs(costs[0] if symmetric else tuple(costs)), COVER, payload)
    assert entropy(plus, minus) == pytest.approx(payload * COVER.payload_base, rel=1e-3)
    assert not plus[np.isinf(costs[0])].any()


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_scale_of_costs_changes_nothing(scale):
    costs = np.random.default_rng(0).exponential(size=COVER.shape)
    plain, scaled = (stegmeter.probabilities(with_costs(costs * factor), COVER, 0.4) for factor in (1, scale))
    assert np.allclose(plain, scaled, rtol=1e-9, atol=0)


@pytest.mark.parametrize(
    ("costs", "cause"),
    [
        (np.full(COVER.shape, np.nan), "NaN"),
        (np.full(COVER.shape, -1.0), "negative"),
        (np.ones((3, 3)), "shape"),
        (np.full(COVER.shape, np.inf), "all inf"),
        (None, "shape"),
    ],
)
def test_bad_costs_name_the_plugin_and_the_image(costs, cause):
    with pytest.raises(PluginError, match=f"given on cover.png: .*{cause}"):
        stegmeter.embed(with_costs(costs), COVER, 0.4)


@pytest.mark.parametrize("payload", [40, -0.1, float("nan"), 1.6])
def test_an_impossible_payload_names_the_unit_and_the_capacity(payload):
    with pytest.raises(PayloadError, match=r"bpp.*capacity.*1\.585"):
        stegmeter.embed(stegmeter.embedder("lsbm"), COVER, payload)


def test_forbidden_changes_lower_the_capacity():
    costs = np.ones(COVER.shape)
    costs[10:] = np.inf
    with pytest.raises(PayloadError, match=r"capacity is 0\.1585"):
        stegmeter.embed(with_costs(costs), COVER, 0.4)


def test_changes_follow_their_probabilities():
    embedder = with_costs((np.ones(COVER.shape), np.full(COVER.shape, 2.0)))
    changes = stegmeter.embed(embedder, COVER, 1.0).values - COVER.values
    for step, chances in zip((1, -1), stegmeter.probabilities(embedder, COVER, 1.0), strict=True):
        assert abs(np.sum(changes == step) - chances.sum()) < 4 * np.sqrt(chances.sum())


def test_a_change_past_the_range_goes_the_other_way():
    cover = Pixels(np.tile([0, 255], (40, 20)))
    stego = stegmeter.embed(with_probabilities(lambda shape: np.full(shape, 0.25)), cover, 1.5)
    assert set(stego.values.ravel()) == {0, 1, 254, 255}
    assert np.mean(stego.values != cover.values) == pytest.approx(0.5, abs=0.05)


def test_probabilities_that_miss_the_payload_are_an_error():
    with pytest.raises(PluginError, match=r"carry 18000 bits, where 4800"):
        stegmeter.embed(with_probabilities(lambda shape: np.full(shape, 0.25)), COVER, 0.4)


def test_one_seed_gives_each_image_its_own_changes():
    covers = [Pixels(photo(seed, 100, 100)) for seed in range(2)]
    first, again, other = (
        stegmeter.embed(stegmeter.embedder("lsbm"), cover, 1.0, seed=7).values != cover.values
        for cover in (covers[0], *covers)
    )
    assert np.array_equal(first, again)
    assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.04


def test_payload_zero_changes_nothing():
    assert np.array_equal(stegmeter.embed(stegmeter.embedder("crf"), jpeg(), 0).values, jpeg().values)


def test_drawing_in_parts_uses_the_generators_stream_in_order():
    values, third = np.random.default_rng(0).integers(0, 256, (300, 301)), np.full((300, 301), 1 / 3)
    uniform = np.random.default_rng(1).random(values.shape)
    steps = np.where(uniform < 1 / 3, 1, -1) * (uniform < 2 / 3)
    expected = np.where((values + steps < 0) | (values + steps > 255), values - steps, values + steps)
    assert np.array_equal(draw_changes(values, Directions(third, third), (0, 255), np.random.default_rng(1)), expected)
