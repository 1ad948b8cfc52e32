"""F5, EBS, HUGO and LSB replacement against their definitions, written plainly."""

from functools import reduce
from operator import xor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

import stegmeter
from stegmeter import Jpeg, Key, Pixels
from stegmeter_embedders import f5
from support import image_for, jpeg, photo

KEY, BODY_KEY = Key(bytes(32)), Key(bytes(range(32)))


@pytest.mark.parametrize("all_modes", [False, True])
def test_ebs(all_modes):
    values = jpeg(3, 33, 47, 90).values.copy()
    values[0, 0], values[0, 1], values[0, 2, 1, :2] = 0, 7, (-1023, 1023)
    image = Jpeg(values, stegmeter.standard_table(90))
    expected = np.full(values.shape, 1e13)
    for block in np.ndindex(values.shape[:2]):
        ac = values[block].ravel()[1:]
        counts = np.unique(ac[ac != 0], return_counts=True)[1]
        if counts.size > 1:
            expected[block] = image.table**2 / entropy(counts) ** 2 + 1e-4
    if not all_modes:
        expected[:, :, [0, 0, 4, 4], [0, 4, 0, 4]] = 1e13
    assert np.allclose(stegmeter.embedder("ebs", all_modes=all_modes).costs(image), expected, rtol=1e-12, atol=0)


def test_hugo():
    pixels = photo(3, 9, 21).astype(int)
    pixels[0, :2] = 0, 255
    padded, expected = np.pad(pixels, 3, "symmetric"), np.zeros((2, *pixels.shape))
    for side, y, x in np.ndindex(expected.shape):
        for down, right in (0, 1), (1, 0), (1, 1), (1, -1):
            before = np.array([padded[y + 3 + i * down, x + 3 + i * right] for i in range(-3, 4)])
            after = before + np.array([0, 0, 0, (1, -1)[side], 0, 0, 0])
            for line in before, after:
                expected[side, y, x] += sum(1 / (1 + np.linalg.norm(np.diff(line)[i : i + 3])) for i in range(4))
    expected[0, pixels == 255] = expected[1, pixels == 0] = 1e8
    assert np.allclose(stegmeter.embedder("hugo").costs(Pixels(pixels)), expected, rtol=1e-6, atol=0)


def test_lsb_replacement_flips_lowest_bits_at_half_the_payload():
    cover = Pixels(photo(0, 200, 200))
    flips = stegmeter.embed(stegmeter.embedder("lsbr"), cover, 0.4).values ^ cover.values
    assert flips.max() == 1
    assert [flips[:100].mean(), flips[100:].mean()] == pytest.approx([0.2, 0.2], abs=0.01)
    flips = stegmeter.embed(stegmeter.embedder("lsbr", order="sequential"), cover, 0.4).values ^ cover.values
    assert flips[:80].mean() == pytest.approx(0.5, abs=0.015)
    assert not flips[80:].any()


def plain_f5(coefficients, symbols, k):
    """Return the stego's coefficients, or None if they run out."""
    coefficients, start = list(coefficients), 0
    for symbol in symbols:
        while True:
            group = [i for i in range(start, len(coefficients)) if coefficients[i]][: 2**k - 1]
            if len(group) < 2**k - 1:
                return None
            bits = [coefficients[i] % 2 if coefficients[i] > 0 else 1 - coefficients[i] % 2 for i in group]
            place = reduce(xor, [n for n, bit in enumerate(bits, 1) if bit], symbol)
            if place:
                coefficients[group[place - 1]] -= np.sign(coefficients[group[place - 1]])
            if all(coefficients[i] for i in group):
                start = group[-1] + 1
                break
    return coefficients


@given(st.integers(0, 2**32), st.integers(1, 5), st.integers(0, 30))
def test_f5_codes_as_defined(seed, k, groups):
    rng = np.random.default_rng(seed)
    coefficients, bits = rng.integers(-2, 3, 300, np.int32), rng.integers(0, 2, (groups, k), np.uint8)
    expected = plain_f5(coefficients, bits @ 2 ** np.arange(k)[::-1], k)
    used = f5._encode(coefficients, bits.ravel(), k)
    assert expected == (None if used == f5._RAN_OUT else coefficients.tolist())


@pytest.mark.parametrize(("payload", "k"), [(0.02, 7), (0.2, 4), (0.4, 3), (0.6, 2), (0.9, 1)])
def test_f5_without_ones_has_the_efficiency_of_the_largest_code_that_fits(payload, k):
    values = np.random.default_rng(0).choice([-3, -2, 2, 3], (32, 32, 8, 8))
    cover = Jpeg(values, np.ones((8, 8), int))
    changes = stegmeter.embed(stegmeter.embedder("f5"), cover, payload).values - values
    assert np.count_nonzero(changes) == pytest.approx(16 + (payload * cover.payload_base - 32) / k * (1 - 2**-k), 0.04)
    assert np.array_equal(changes[changes != 0], -np.sign(values[changes != 0]))
    assert not changes[:, :, 0, 0].any()


def test_f5_pays_for_shrinkage_and_names_its_capacity():
    cover = Jpeg(np.random.default_rng(0).choice([-1, 1], (16, 16, 8, 8)), np.ones((8, 8), int))
    stego = stegmeter.embed(stegmeter.embedder("f5"), cover, 0.4)
    # At one bit to a coefficient, each bit takes on average one that shrinks first.
    assert 1 - stego.payload_base / cover.payload_base == pytest.approx(0.4, abs=0.03)
    with pytest.raises(stegmeter.PayloadError, match=r"capacity is 0\.49"):
        stegmeter.embed(stegmeter.embedder("f5"), cover, 0.6)


@given(st.integers(0, 2**32), st.integers(1, 6))
def test_f5_does_not_fail_by_chance_in_a_nearly_flat_plane(seed, ones):
    values = np.zeros((4, 4, 8, 8), int)
    values[0, 0, 1, :ones] = (-1) ** np.arange(ones)
    stego = stegmeter.embed(stegmeter.embedder("f5"), Jpeg(values, np.ones((8, 8), int)), 0.4, seed)
    assert stego.payload_base >= 0.4 * ones


@pytest.mark.parametrize("name", ["f5", "lsbr"])
@given(st.floats(0, 1))
def test_real_messages_come_back_at_any_share_of_the_capacity(name, share):
    embedder = stegmeter.embedder(name)
    cover, channel = image_for(embedder, photo(1, 77, 101)), embedder.channel()
    capacity = channel.capacity(cover, KEY)
    assert 8 * capacity > 0.5 * cover.payload_base
    header, body = KEY.derive(b"a").stream(stegmeter.HEADER_BYTES), KEY.derive(b"b").stream(round(share * capacity))
    stego = cover.with_values(channel.write(cover, header, KEY, body, BODY_KEY))
    assert np.abs(stego.values - cover.values).max() == 1
    assert channel.read_header(stego, KEY) == header
    assert channel.read_body(stego, KEY, len(body), BODY_KEY) == body
    with pytest.raises(stegmeter.MessageError):
        channel.read_body(stego, KEY, 2**32 - 1, BODY_KEY)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["f5", "lsbr"])
def test_hide_and_reveal(name):
    embedder = stegmeter.embedder(name)
    stego = stegmeter.hide(embedder, image_for(embedder, photo(1, 77, 101)), b"at dawn", b"key")
    assert stegmeter.reveal(embedder, stego, b"key") == b"at dawn"
    with pytest.raises(stegmeter.MessageError, match="no message found"):
        stegmeter.reveal(embedder, stego, b"other")
