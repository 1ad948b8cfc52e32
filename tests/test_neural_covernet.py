"""covernet against its definition."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stegmeter
from neural_support import Context, MemoryPairs, ShortCoverNet, colour_jpeg, colour_pixels, error, scores, smooth
from stegmeter_detectors.neural.judgement import Judge
from stegmeter_detectors.neural.reference import Reference
from support import jpeg, photo

torch = pytest.importorskip("torch")

from stegmeter_detectors.neural import verdict  # noqa: E402
from stegmeter_detectors.neural.cover_model import CoverModel, normalised  # noqa: E402
from stegmeter_detectors.neural.patches import (  # noqa: E402
    EmbeddedCrops,
    SimulatedCrops,
    as_values,
    mirrored,
    patches_of,
    transposed,
)
from stegmeter_detectors.neural.soap import Soap  # noqa: E402
from stegmeter_detectors.neural.stream import stack  # noqa: E402

CPU = torch.device("cpu")
KINDS = {
    "jpeg": ("uerd", [jpeg(0, 64, 64), jpeg(1, 45, 83, 95), jpeg(2, 32, 32, 50)]),
    "pixels": ("hill", [stegmeter.Pixels(photo(seed, 35 + seed, 61)) for seed in range(3)]),
    "colour jpeg": ("uerd", [colour_jpeg(seed) for seed in range(2)]),
    "colour pixels": ("lsbm", [colour_pixels(seed) for seed in range(2)]),
    "no probabilities": ("nsf5", [jpeg(seed) for seed in range(2)]),
}


def pixels_of(patch):
    if len(patch.table) == 8:
        return stegmeter.inverse_block_dct(np.array(patch.values), np.array(patch.table))
    return np.block([list(row) for row in patch.values])


@settings(max_examples=10)
@given(st.integers(0, 99), st.sampled_from([colour_jpeg, colour_pixels]), st.integers(0, 2))
def test_flips_and_transposition_are_those_of_the_pixels(seed, make, plane):
    patch = patches_of(make(seed), None)[plane]
    patch = patch._replace(chances=np.abs(patch.values), leans=patch.values)
    turns = [(mirrored(patch, 0), np.flipud), (mirrored(patch, 1), np.fliplr), (transposed(patch), np.transpose)]
    for turned, turn in turns:
        assert np.allclose(pixels_of(turned), turn(pixels_of(patch)))
        assert np.array_equal(turned.chances, np.abs(turned.values))
        assert np.array_equal(turned.leans, turned.values)
        before, after = (np.block([list(row) for row in each.guides[:, :, 1]]) for each in (patch, turned))
        assert np.array_equal(after, turn(before))


def test_each_image_of_a_pair_has_its_own_probabilities():
    class Telling(MemoryPairs):
        def probabilities(self, image):
            return np.abs(image.values) / 1024, np.zeros(image.values.shape)

    for pair in EmbeddedCrops(4, True, count=4)(Telling([jpeg()], "uerd"), 0, 1, np.random.default_rng(0)):
        assert np.abs(pair.stego.values - pair.cover.values).max() == 1
        for patch in pair:
            assert np.array_equal(patch.chances, np.abs(patch.values) / 2048)


@pytest.mark.parametrize("image", [jpeg(), stegmeter.Pixels(photo(0, 32, 32))], ids=["jpeg", "pixels"])
def test_each_direction_has_its_own_prior(image):
    plus, minus = np.random.default_rng(0).uniform(0.01, [[0.6], [0.3]], (2, image.values.size))
    plus, minus = plus.reshape(image.values.shape), minus.reshape(image.values.shape)
    [patch] = patches_of(image, (plus, minus))
    prior = verdict.Prior.of(stack([patch], CPU))
    for found, chance in zip(prior, (plus, minus), strict=True):
        log_odds = as_values(found.numpy().reshape(patch.values.shape), image)
        assert np.allclose(log_odds, np.log(chance / (1 - plus - minus)), atol=1e-4)


def test_evidence_of_a_change_that_the_embedder_never_makes_counts_for_nothing():
    cover, network = jpeg(), verdict.AwareVerdict(CoverModel(8, guides=0, layers=1), doubt=0)
    torch.nn.init.ones_(network.vote.weight)
    patch = stack(patches_of(cover, (np.full(cover.values.shape, 0.1), np.zeros(cover.values.shape))), CPU)
    ratios, prior = network.cover_model(patch), verdict.Prior.of(patch)
    votes = network._tally(ratios, prior).votes
    assert torch.allclose(network._tally(ratios._replace(minus=ratios.minus + 2), prior).votes, votes, atol=1e-4)
    assert not torch.allclose(network._tally(ratios._replace(plus=ratios.plus + 2), prior).votes, votes, atol=1)


def test_simulated_changes_follow_their_chances():
    cutter = SimulatedCrops(8, Reference(stegmeter.embedder("uerd"), 0.4), flattening=0.5, count=40)
    crops = cutter(MemoryPairs([jpeg()]), 0, 1, np.random.default_rng(0))
    changes = np.array([pair.stego.values - pair.cover.values for pair in crops])
    chances = np.array([pair.stego.chances for pair in crops])
    for part in chances < 0.05, chances >= 0.05:
        expected = chances[part].sum()
        for step in 1, -1:
            assert abs((changes[part] == step).sum() - expected) < 4 * expected**0.5


def test_the_change_loss_is_a_cross_entropy():
    generator = torch.Generator().manual_seed(0)
    plus, minus = torch.randn(2, 5, 64, generator=generator)
    changes = torch.randint(-1, 2, (5, 64), generator=generator)
    logits = torch.stack([minus, torch.zeros(5, 64), plus], 1)
    expected = 64 * torch.nn.functional.cross_entropy(logits, changes + 1)
    assert torch.allclose(verdict.change_loss(plus, minus, changes), expected)


def test_normalisation_and_its_gradient_are_pytorchs():
    vectors, weights = torch.randn(2, 7, 16, generator=torch.Generator().manual_seed(0))
    vectors.requires_grad_()
    results = normalised(vectors, 0.05), torch.nn.functional.rms_norm(vectors, (16,), eps=0.05)
    gradients = [torch.autograd.grad(result, vectors, weights)[0] for result in results]
    assert torch.allclose(*results, atol=1e-6)
    assert torch.allclose(*gradients, atol=1e-5)


@pytest.mark.parametrize(("image", "side"), [(colour_jpeg(0), 8), (colour_pixels(0), 4)])
def test_the_negative_of_an_image_swaps_the_directions(image, side):
    model = CoverModel(side, guides=2, layers=3)
    for parameter in model.parameters():
        parameter.data += 0.1
    patch = stack(patches_of(image, None)[:1], CPU)
    positive, negative = model(patch), model(patch._replace(values=-patch.values, guides=-patch.guides))
    assert not torch.allclose(positive.plus, positive.minus, atol=0.01)
    assert torch.allclose(positive.plus, negative.minus, atol=1e-4)


def test_soap_moves_stacked_parameters_as_it_moves_each_alone():
    generator = torch.Generator().manual_seed(0)
    shapes = [(6, 6), (6, 6), (6,), (6,), (5, 6)]
    together, alone = ([torch.zeros(shape, dtype=torch.float64) for shape in shapes] for _ in range(2))
    optimisers = [Soap(together), *(Soap([each]) for each in alone)]
    for _ in range(25):
        for first, second in zip(together, alone, strict=True):
            first.grad = second.grad = torch.randn(first.shape, generator=generator, dtype=torch.float64)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 0.1
            optimiser.step()
    assert all(map(torch.allclose, together, alone, strict=True))


def test_soap_solves_a_problem_that_is_too_ill_conditioned_for_adam():
    generator = torch.Generator().manual_seed(0)
    turn = torch.linalg.qr(torch.randn(16, 16, generator=generator)).Q
    inputs = torch.randn(200, 16, generator=generator) * torch.logspace(0, -2, 16) @ turn
    target = torch.randn(4, 16, generator=generator)

    def distance(make):
        weights = torch.zeros(4, 16, requires_grad=True)
        optimiser = make([weights])
        for step in range(150):
            optimiser.zero_grad()
            (inputs @ (weights - target).T).square().mean().backward()
            optimiser.param_groups[0]["lr"] = 0.1 * (1 - step / 150)
            optimiser.step()
        return (weights - target).norm().item()

    assert distance(Soap) < distance(torch.optim.Adam) / 5


@pytest.mark.parametrize("kind", KINDS)
def test_it_trains_on_every_kind_of_image_in_mixed_sizes_and_tables(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(Judge, "require_learning", lambda *_: None)
    embedder, covers = KINDS[kind]
    detector, pairs = ShortCoverNet(crop=64, layers=3, effort=0.5), MemoryPairs(covers, embedder, 0.4)
    weights = detector.train(pairs, pairs, Context(tmp_path))
    assert len(np.unique(scores(detector, weights, pairs))) == 2 * len(covers)

    ratios = detector.cover_model(weights)
    whole = ratios(covers[1])
    assert [side.shape for side in whole] == [covers[1].values.shape] * 2
    monkeypatch.setattr(verdict, "_TILE_BLOCKS", 4)
    assert np.allclose(whole, ratios(covers[1]), atol=1e-5)
    with pytest.raises(stegmeter.PairingError, match="another kind of image"):
        ratios(jpeg() if kind == "pixels" else smooth(1)[0])


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    return Context(tmp_path_factory.mktemp("covernet"))


@pytest.mark.slow
@pytest.mark.parametrize("premade", [False, True])
def test_it_learns_with_and_without_probabilities_from_one_cover_model(premade, context, tmp_path):
    detector, context.folder = ShortCoverNet(effort=15, batch=4), tmp_path
    training, validation, test = (MemoryPairs(smooth(10, first), premade=premade) for first in (0, 100, 200))
    weights = detector.train(training, validation, context)
    assert error(detector, weights, test) <= 0.1

    first_stage = context.store["cover model"]
    assert all(np.array_equal(weights[name], array) for name, array in first_stage.items())
    cover, stego = test.pair(0)
    plus, minus = detector.cover_model(weights)(stego)
    changes = stego.values - cover.values
    assert np.corrcoef((plus - minus).ravel(), changes.ravel())[0, 1] > 0.5


def test_the_cover_model_knows_no_embedder_and_no_validation_cover(tmp_path, monkeypatch):
    monkeypatch.setattr(Judge, "require_learning", lambda *_: None)
    contexts = Context(tmp_path / "one"), Context(tmp_path / "other", seed=5)
    for context, embedder, first in zip(contexts, ("lsbm", "hill"), (100, 200), strict=True):
        ShortCoverNet().train(MemoryPairs(smooth(4), embedder), MemoryPairs(smooth(2, first), embedder), context)
    one, other = (context.store["verdict"] for context in contexts)
    assert all(np.array_equal(one[name], other[name]) for name in one)


@pytest.mark.parametrize("parameters", [{"layers": 2}, {"effort": 0}, {"effort": "inf"}, {"crop": 50}, {"batch": 0}])
def test_impossible_parameters_are_refused(parameters):
    with pytest.raises(stegmeter.SettingError, match=f"covernet.{next(iter(parameters))} cannot be"):
        stegmeter.detector("covernet", **parameters)
