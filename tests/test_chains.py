from collections import Counter
from itertools import product

import numpy as np
import pytest

import stegmeter
from stegmeter import EmpiricalMatrix, Pixels, scan_pixels
from support import jpeg, photo


def runs(chain, length):
    return Counter(zip(*(chain[lag:].tolist() for lag in range(length)), strict=False))


def test_the_papers_worked_example():
    chain = scan_pixels(np.array([[0, 0, 1], [0, 1, 0], [1, 1, 0]]), "column")
    assert "".join(map(str, chain)) == "001011100"
    assert EmpiricalMatrix.of(chain, 2).at(list(product([0, 1], repeat=3))).tolist() == [0] + [1 / 7] * 7


@pytest.mark.parametrize("order", range(7))
def test_the_matrix_holds_exactly_the_runs_that_occur(order):
    chain = photo().ravel() | 0xF0
    matrix, expected = EmpiricalMatrix.of(chain, order), runs(chain, order + 1)
    assert matrix.cells.size == len(expected)
    assert np.allclose(matrix.at(list(expected)) * (chain.size - order), list(expected.values()))


def test_the_hilbert_scan_steps_to_a_neighbour_and_fills_squares():
    y, x = np.divmod(scan_pixels(np.arange(256).reshape(16, 16), "hilbert"), 16)
    assert (np.abs(np.diff(y)) + np.abs(np.diff(x)) == 1).all()
    assert (np.ptp(y.reshape(-1, 16), axis=1) == 3).all()


@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (33, 70)])
def test_the_hilbert_scan_visits_any_shape_once(shape):
    assert sorted(scan_pixels(np.arange(np.prod(shape)).reshape(shape), "hilbert")) == list(range(np.prod(shape)))


@pytest.mark.parametrize("order", range(4))
def test_divergence(order):
    cover = Pixels(photo() // 16)
    stego = stegmeter.embed(stegmeter.embedder("lsbm"), cover, 1.0)
    ours, theirs = (runs(image.pixels.ravel(), order + 1) for image in (cover, stego))
    contexts = Counter(), Counter()
    for totals, counts in zip(contexts, (ours, theirs), strict=True):
        for run, count in counts.items():
            totals[run[:-1]] += count
    expected = 0
    for run, count in ours.items():
        transition = count / contexts[0][run[:-1]]
        expected += count * np.log(transition * (contexts[1][run[:-1]] + 1) / (theirs[run] + transition))
    assert stegmeter.divergence(cover, stego, order, "row") == pytest.approx(expected / ours.total())
    assert stegmeter.divergence(cover, cover, order) == 0


def test_sullivans_129_features():
    pixels = photo(grain=1) // 3
    matrix = np.zeros((256, 266))
    np.add.at(matrix, (pixels.ravel()[:-1], pixels.ravel()[1:]), 1 / (pixels.size - 1))
    peaks = sorted(range(256), key=lambda level: -round(matrix[level, level], 9))[:6]
    others = [level for level in range(256) if level not in peaks][::4]
    expected = [matrix[i, i - distance] for i in peaks for distance in range(11)] + [matrix[i, i] for i in others]
    assert np.allclose(stegmeter.detector("markov", order=1, logarithm=False).extract(Pixels(pixels)), expected)


@pytest.mark.parametrize(("selection", "first", "reach"), [("peaks", 0, 10), ("zones", 180, 4)])
def test_the_second_order_selections(selection, first, reach):
    pixels = photo(grain=1) // 2
    counts = runs(scan_pixels(pixels, "hilbert"), 3)
    features = (
        stegmeter.detector("markov", selection=selection, logarithm=False).extract(Pixels(pixels)) * counts.total()
    )
    top = max(range(256), key=lambda level: counts[level, level, level])
    lowered = [
        tuple(top - step * (axis == index) for index in range(3)) for axis in range(3) for step in range(1, reach + 1)
    ]
    assert features.size == 374
    assert np.allclose(features[first : first + 3 * reach + 1], [counts[run] for run in [(top,) * 3, *lowered]])
    if selection == "zones":
        # Of the darkest zone's 36 sums, the last is that of the diagonal itself, pooled four times.
        assert features[35] == pytest.approx(4 * sum(counts[level, level, level] for level in range(52)))
        assert features[310] == pytest.approx(counts[top, top, top])


def test_markov_reads_a_jpeg_as_its_decoding():
    markov = stegmeter.detector("markov")
    assert markov.extract(jpeg()).size == 374
    assert np.array_equal(markov.extract(jpeg()), markov.extract(Pixels(jpeg().pixels)))
