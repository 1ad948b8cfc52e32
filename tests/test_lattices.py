"""Embedding in parts: the framework's loop, and each scheme against its definition."""

import numpy as np
import pytest
from scipy.ndimage import correlate
from scipy.optimize import brentq

import stegmeter
from stegmeter import Pixels
from stegmeter.core.laws import law_of
from stegmeter.core.parts import parts_of
from stegmeter.core.sender import Sender
from support import entropy, image_for, jpeg, photo

COVER, GREY = jpeg(4, 56, 72), Pixels(photo(4, 45, 50).clip(1, 254))
ORDER = [(0, 0), (0, 1), (1, 1), (1, 0)]


def gibbs(costs, part, bits):
    def at(log_multiplier):
        odds = [np.where(part, np.exp(-np.exp(log_multiplier) * cost), 0) for cost in costs]
        return [side / (1 + sum(odds)) for side in odds]

    return at(brentq(lambda x: entropy(*at(x)) - bits, -20, 30))


def assert_follows(embedder, cover, payload, definition):
    """Walk the definition's parts beside the framework's, making the same random changes in both."""
    rng, values = np.random.default_rng(0), cover.values.flatten()
    changes = np.zeros(cover.values.shape, int)
    actual = parts_of(law_of(embedder, cover, None), payload * cover.payload_base, values)
    for (mask, costs, bits), part in zip(definition(changes), actual, strict=True):
        plus, minus = gibbs(costs, mask, bits)
        assert np.array_equal(part.places, np.flatnonzero(mask))
        assert np.allclose(part.probabilities, [plus[mask], minus[mask]], atol=2e-3)
        uniform = rng.random(mask.shape)
        changes += np.where(uniform < plus, 1, np.where(uniform < plus + minus, -1, 0))
        values[:] = (cover.values + changes).ravel()


def lattice(shape, row, column):
    mask = np.zeros(shape, bool)
    mask[row::2, column::2] = True
    return mask


def test_cmd():
    def definition(d):
        for place in ORDER:
            costs = stegmeter.embedder("hill").costs(Pixels(GREY.values + d))
            s = correlate(d, [[0, 1, 0], [1, 0, 1], [0, 1, 0]], mode="constant")
            part = lattice(d.shape, *place)
            yield part, (np.where(s > 0, costs / 9, costs), np.where(s < 0, costs / 9, costs)), 0.4 * part.sum()

    assert_follows(stegmeter.embedder("cmd"), GREY, 0.4, definition)


def bbc(d):
    costs, ac = stegmeter.embedder("juniward").costs(COVER), COVER.values != 0
    ac[:, :, 0, 0] = False
    k, l = np.indices((8, 8))
    for place in ORDER:
        e = np.pad(d, [(1, 1), (1, 1), (0, 0), (0, 0)])
        s = (-1) ** l * (e[1:-1, :-2] + e[1:-1, 2:]) + (-1) ** k * (e[:-2, 1:-1] + e[2:, 1:-1])
        part = lattice(d.shape, *place)
        yield part, (np.where(s > 0, costs / 2, costs), np.where(s < 0, costs / 2, costs)), 0.4 * ac[part].sum()


def bbm(d, region, costs, bits):
    additive, q, v = gibbs(costs, region, bits), COVER.table, stegmeter.dct_matrix()[:, 0]
    k, l = np.indices((8, 8))
    third = (k < 2) & (l < 2)
    second = (k < 4) & (l < 4) & ((k < 2) != (l < 2))
    for modes in ~(second | third), second, third:
        g = np.zeros(d.shape)
        for k, l in np.ndindex(8, 8):
            across = sum(v[j] * q[k, j] * d[:, :, k, j] for j in range(l % 2, 8, 2))
            down = sum(v[i] * q[i, l] * d[:, :, i, l] for i in range(k % 2, 8, 2))
            g[:, :, k, l] = -8 * q[k, l] * (v[l] * across + v[k] * down)
        factor, part = np.exp(-np.abs(g).clip(max=20)), region & modes
        adjusted = np.where(g > 0, factor, 1) * costs[0], np.where(g < 0, factor, 1) * costs[1]
        yield part, adjusted, entropy(additive[0][part], additive[1][part])


def test_bbc():
    assert_follows(stegmeter.embedder("bbc"), COVER, 0.4, bbc)


def test_bbm():
    costs, everywhere = stegmeter.embedder("juniward").costs(COVER), np.ones(COVER.values.shape, bool)
    assert_follows(
        stegmeter.embedder("bbm"), COVER, 0.4, lambda d: bbm(d, everywhere, (costs, costs), 0.4 * COVER.payload_base)
    )


def test_bbm_runs_inside_each_of_bbcs_parts():
    assert_follows(
        stegmeter.embedder("bbc", base="bbm"), COVER, 0.4, lambda d: (part for big in bbc(d) for part in bbm(d, *big))
    )


@pytest.mark.parametrize("height", [None, 7])
def test_cmd_clusters_its_changes_when_simulated_and_when_coded(height):
    cover = Pixels(photo(0, 128, 128))

    def agreement(name):
        changes = stegmeter.embed(stegmeter.embedder(name), cover, 0.4, height=height).values - cover.values
        products = changes[1:] * changes[:-1]
        return products.sum() / np.abs(products).sum()

    assert abs(agreement("hill")) < 0.2 < 0.6 < agreement("cmd")


@pytest.mark.parametrize(("name", "base"), [("cmd", "mipod"), ("bbc", "bbm"), ("bbm", "crf"), ("esi", "bbc")])
@pytest.mark.parametrize("payload", [0.001, 0.4])
def test_the_parts_carry_the_payload_together(name, base, payload):
    embedder = stegmeter.embedder(name, base=base)
    sender = Sender(embedder, image_for(embedder, photo(0, 96, 96)))
    bits = payload * sender.image.payload_base
    assert sender.embed(payload, np.random.default_rng(0))[1].bits == pytest.approx(bits, rel=1e-3)
    assert sender.embed(payload, np.random.default_rng(0), 7)[1].bits == round(bits)
    assert entropy(*sender.probabilities(payload)) == pytest.approx(bits, rel=1e-3)


class Rows(stegmeter.LatticeEmbedder):
    name, domain = "rows", Pixels

    def parts(self, image):
        return 2 * (np.arange(image.shape[0])[:, None] % 2)

    def costs(self, step):
        assert not step.changes[step.part].any()
        return np.where(np.arange(step.image.shape[1]) < 10, step.costs[0], np.inf)


def test_a_lattice_needs_no_base_and_may_leave_parts_empty():
    changes = stegmeter.embed(Rows(), GREY, 0.2).values - GREY.values
    assert changes[::2, :10].any()
    assert changes[1::2, :10].any()
    assert not changes[:, 10:].any()
    with pytest.raises(stegmeter.PayloadError, match=r"capacity is 0\.317"):
        stegmeter.embed(Rows(), GREY, 0.4)


@pytest.mark.parametrize(("parts", "cause"), [(np.zeros((3, 3), int), "broadcast"), (0.5, "whole"), (-1, "whole")])
def test_bad_parts_name_the_plugin(parts, cause):
    with pytest.raises(stegmeter.PluginError, match=f"rows on .*{cause}"):
        stegmeter.embed(type("Bad", (Rows,), {"parts": lambda self, image: parts})(), GREY, 0.1)
