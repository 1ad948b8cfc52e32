from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stegmeter
from stegmeter.core import trellis
from stegmeter.core.sender import Sender
from stegmeter.core.simulator import Directions
from support import entropy, jpeg


@pytest.mark.parametrize("seed", range(5))
def test_the_encoder_finds_the_cheapest_of_all_solutions(seed):
    rng = np.random.default_rng(seed)
    bits, message, flip = rng.integers(0, 2, 13, np.uint8), rng.integers(0, 2, 4, np.uint8), rng.uniform(0.01, 0.9, 13)
    candidates = np.array(list(product([0, 1], repeat=13)), np.uint8)
    solutions = [word for word in candidates if np.array_equal(trellis.syndrome(word, 4, 7), message)]
    likeliest = max(solutions, key=lambda word: np.where(word != bits, flip, 1 - flip).prod())
    assert np.array_equal(trellis.encode(bits, flip, message, 7), likeliest)


@given(st.integers(0, 2**32), st.integers(7, 12), st.integers(0, 400))
def test_ternary_messages_come_back_with_no_forbidden_change(seed, height, size):
    rng = np.random.default_rng(seed)
    values, message = rng.integers(-50, 50, 3000), rng.integers(0, 2, size, np.uint8)
    plus, minus = rng.uniform(0, 0.04, (2, 3000)) * (rng.random((2, 3000)) < 0.7)
    stego, split = trellis.encode_ternary(values, Directions(plus, minus), message, height)
    assert np.array_equal(trellis.decode_ternary(stego, size, split, height), message)
    assert set(stego - values) <= {-1, 0, 1}
    assert plus[stego > values].all()
    assert minus[stego < values].all()


def test_long_covers_are_coded_in_pieces(monkeypatch):
    monkeypatch.setattr(trellis, "_SEGMENT", 700)
    rng = np.random.default_rng(0)
    bits, message = rng.integers(0, 2, 3001, np.uint8), rng.integers(0, 2, 503, np.uint8)
    assert np.array_equal(trellis.syndrome(trellis.encode(bits, np.full(3001, 0.1), message, 8), 503, 8), message)


def test_a_message_that_needs_a_forbidden_change_is_an_error():
    with pytest.raises(stegmeter.MessageError, match="forbidden"):
        trellis.encode(np.zeros(100, np.uint8), np.zeros(100), np.ones(10, np.uint8), 7)


def test_coding_loss_is_measured_against_the_bound_at_equal_distortion():
    # With equal costs, the bound at a change rate of 0.1 is the entropy of (0.05, 0.05, 0.9).
    changes, chance = np.resize([1, -1] + [0] * 18, 1000), np.full(1000, 0.03)
    bound = entropy(np.full(1000, 0.05), np.full(1000, 0.05))
    assert trellis.coding_loss(changes, Directions(chance, chance), 500) == pytest.approx(1 - 500 / bound, abs=1e-3)


def test_a_higher_trellis_loses_less():
    sender = Sender(stegmeter.embedder("juniward"), jpeg(0, 384, 384))
    low, high = (sender.embed(0.4, np.random.default_rng(0), height)[1].measures["coding_loss"] for height in (7, 12))
    assert 0 < high < 0.1 < low < 0.2
