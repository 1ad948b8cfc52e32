"""Each detector against its definition, written plainly."""

from itertools import product

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import convolve2d

import stegmeter
from stegmeter import Jpeg, Pixels
from stegmeter_detectors import dctr, gfr
from stegmeter_detectors.jrm import mode_pairs
from support import jpeg, photo, save

BASIS = stegmeter.dct_matrix()


def phase_histograms(image, kernel, step, chances=None):
    bins = np.minimum(np.floor(np.abs(convolve2d(image.decompress(), kernel, "valid")) / step + 0.5 + 5.01e-6), 4)
    weights = np.ones(bins.shape)
    if chances is not None:
        bound = np.einsum("ki,lj,mnkl->mnij", np.abs(BASIS), np.abs(BASIS), image.table * sum(chances))
        weights = np.sqrt(convolve2d(stegmeter.as_plane(bound), np.abs(kernel), "valid"))
    rows, columns = (np.minimum(index % 8, 8 - index % 8) for index in np.indices(bins.shape))
    sums = np.bincount((25 * rows + 5 * columns + bins).astype(int).ravel(), weights.ravel(), 125).reshape(25, 5)
    return sums / sums.sum(axis=1, keepdims=True)


def gabor(phase, scale, angle):
    y, x = np.meshgrid(3.5 - np.arange(8), np.arange(8) - 3.5, indexing="ij")
    u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    raw = np.exp(-(u**2 + v**2 / 4) / (2 * scale**2)) * np.cos(1.12 * np.pi * u / scale + phase)
    return raw - np.abs(raw) * raw.sum() / np.abs(raw).sum()


def chances_for(image, aware):
    return [tuple(np.random.default_rng(0).random((2, *image.values.shape)) ** 4 / 3)] if aware else []


@pytest.mark.parametrize("aware", [False, True])
@pytest.mark.parametrize(("shape", "quality", "step"), [((40, 56), 75, 4), ((33, 300), 95, 0.8), ((264, 32), 25, 16)])
def test_dctr(aware, shape, quality, step):
    image = jpeg(1, *shape, quality)
    chances = chances_for(image, aware)
    expected = [phase_histograms(image, np.outer(k, l), step, *chances) for k, l in product(BASIS, BASIS)]
    features = stegmeter.detector("sca_dctr" if aware else "dctr").extract(image, *chances)
    assert features.dtype == np.float32
    assert np.allclose(features, np.ravel(expected), rtol=0, atol=1e-6)


@pytest.mark.parametrize("aware", [False, True])
@pytest.mark.parametrize(("shape", "quality", "unit"), [((40, 56), 75, 2), ((33, 270), 95, 0.5)])
def test_gfr(aware, shape, quality, unit):
    image = jpeg(1, *shape, quality)
    chances, expected = chances_for(image, aware), []
    for phase, (index, scale) in product([0, np.pi / 2], enumerate([0.5, 0.75, 1, 1.25], 1)):
        each = [phase_histograms(image, gabor(phase, scale, n * np.pi / 32), unit * index, *chances) for n in range(32)]
        expected += [each[0], *((each[n] + each[32 - n]) / 2 for n in range(1, 16)), each[16]]
    errors = np.abs(stegmeter.detector("sca_gfr" if aware else "gfr").extract(image, *chances) - np.ravel(expected))
    # In float32 a residual next to a bin's edge may cross it, which moves two features.
    assert np.count_nonzero(errors > 1e-5) <= 40
    assert errors.mean() < 1e-5


def test_steps_follow_the_files_own_table(tmp_path):
    table = stegmeter.standard_table(90)
    table[7, 7] += 3
    image = stegmeter.read_image(save(photo(), tmp_path / "a.jpg", qtables=[table.ravel().tolist()]))
    assert (image.quality, image.has_standard_table) == (90, False)
    assert dctr.quantisation_step(image.quality) == pytest.approx(1.6)
    assert gfr.quantisation_steps(image.quality).tolist() == [0.875, 1.75, 2.625, 3.5]


def joint(first, second, limit):
    counts = np.zeros((2 * limit + 1,) * 2)
    np.add.at(counts, (second.clip(-limit, limit) + limit, first.clip(-limit, limit) + limit), 1)
    return counts


def fold(counts):
    limit = len(counts) // 2
    cells = [(u, v) for v, u in product(range(-limit, limit + 1), repeat=2) if u < 0 or (u == 0 and v <= 0)]
    kept = np.array([counts[limit + v, limit + u] + counts[limit - v, limit - u] for u, v in cells])
    return kept / kept.sum()


def by_mode(plane, pair, limit):
    first, second = (plane[k::8, l::8] for k, l in pair)
    rows, columns = np.minimum(first.shape, second.shape)
    counts = joint(first[:rows, :columns], second[:rows, :columns], limit)
    return counts / counts.sum()


def by_offset(plane, down, right):
    y, x = np.indices(plane.shape).reshape(2, -1)
    v, u = y + down, x + right
    used = (v >= 0) & (u >= 0) & (v < plane.shape[0]) & (u < plane.shape[1]) & (y % 8 + x % 8 > 0) & (v % 8 + u % 8 > 0)
    if max(abs(down), abs(right)) == 1:
        used &= (y // 8 == v // 8) & (x // 8 == u // 8)
    return joint(plane[y[used], x[used]], plane[v[used], u[used]], 5)


def jrm(values):
    plane = np.abs(stegmeter.as_plane(values))
    differences = []
    for down, right in (0, 1), (1, 0), (1, 1), (0, 8), (8, 0):
        height, width = plane.shape[0] - 8 * bool(down), plane.shape[1] - 8 * bool(right)
        differences.append(plane[:height, :width] - plane[down : down + height, right : right + width])
    pairs = [(pair, [mode[::-1] for mode in pair]) for pair in mode_pairs()]
    parts = [(by_mode(plane, pair, 3) + by_mode(plane, turned, 3))[3:, 3:] / 2 for pair, turned in pairs]
    for i, j in (0, 1), (2, 2), (3, 4):
        parts += [fold(by_mode(differences[i], pair, 2) + by_mode(differences[j], turned, 2)) for pair, turned in pairs]
    for offsets in [(0, 1), (1, 0)], [(1, 1)], [(-1, 1), (1, -1)], [(0, 8), (8, 0)], [(8, -8), (8, 8)]:
        counts = sum(by_offset(plane, *offset) for offset in offsets)[5:, 5:]
        parts.append(counts / counts.sum())
    offsets = (0, 1), (1, 0), (1, 1), (-1, 1), (0, 8), (8, 0), (8, 8), (-8, 8)
    parts += [fold(by_offset(difference, *offset)) for difference in differences for offset in offsets]
    return np.concatenate([part.ravel() for part in parts])


@pytest.mark.parametrize("shape", [(45, 61), (40, 520), (48, 504)])
def test_ccjrm(tmp_path, shape):
    path = save(photo(2, *shape, grain=12), tmp_path / "a.jpg", quality=90)
    cropped = save(np.asarray(PIL.Image.open(path))[4:-4, 4:-4], tmp_path / "b.jpg", quality=90)
    expected = np.concatenate([jrm(stegmeter.read_image(file).values) for file in (path, cropped)])
    assert expected.size == 22_510
    image = stegmeter.read_image(path)
    assert np.allclose(stegmeter.detector("ccjrm").extract(image), expected, rtol=0, atol=1e-7)
    assert np.allclose(stegmeter.detector("jrm").extract(image), expected[:11_255], rtol=0, atol=1e-7)


@pytest.mark.parametrize("conditional", [False, True])
def test_spam(conditional):
    pixels, halves = photo(0, 33, 40, grain=1).astype(int), []
    for steps in [(0, 1), (0, -1), (1, 0), (-1, 0)], [(1, 1), (-1, -1), (1, -1), (-1, 1)]:
        counts = np.zeros((4, 7, 7, 7))
        for (direction, (down, right)), y, x in product(enumerate(steps), range(33), range(40)):
            if 0 <= y + 3 * down < 33 and 0 <= x + 3 * right < 40:
                run = -np.diff([pixels[y + i * down, x + i * right] for i in range(4)])
                counts[(direction, *(run.clip(-3, 3) + 3))] += 1
        halves.append(
            (counts / counts.sum(axis=3 if conditional else (1, 2, 3), keepdims=True).clip(min=1)).mean(axis=0)
        )
    features = stegmeter.detector("spam", conditional=conditional).extract(Pixels(pixels))
    assert np.allclose(features, np.ravel(halves), rtol=1e-7, atol=0)


def test_srm_first_order_minmax():
    x = photo(0, 36, 44, grain=1).astype(int)
    counts = {}
    for plane in x, x.T:
        right, left = ((side - plane[1:-1, 1:-1]).clip(-2, 2) for side in (plane[1:-1, 2:], plane[1:-1, :-2]))
        for residual in np.minimum(right, left), -np.maximum(right, left):
            runs = np.lib.stride_tricks.sliding_window_view(residual, 4, axis=1).reshape(-1, 4)
            for run in map(tuple, runs):
                counts[min(run, run[::-1])] = counts.get(min(run, run[::-1]), 0) + 1 / len(runs)
    expected = [counts.get(run, 0) for run in product(range(-2, 3), repeat=4) if run <= run[::-1]]
    assert np.allclose(dict(stegmeter.detector("srm").submodels(Pixels(x)))["s1_minmax22h_q1"], expected)


def test_srm_is_blind_to_negation_and_has_its_published_sizes():
    srm = stegmeter.detector("srm")
    features = srm.extract(Pixels(photo()))
    assert np.allclose(features, srm.extract(Pixels(255 - photo())))
    assert not np.allclose(features, srm.extract(Pixels(photo(1))))
    assert (features.size, stegmeter.detector("srm", steps="q1").extract(Pixels(photo())).size) == (34_671, 12_753)


@pytest.mark.parametrize(
    "name", ["dctr", "gfr", "ccjrm", "sca_dctr", "sca_gfr", "markov", "spam", "srm", "hcf_com", "rjca"]
)
@settings(max_examples=10)
@given(st.integers(0, 2**32), st.integers(4, 9), st.integers(4, 9), st.sampled_from([0, 1, 1023]), st.booleans())
def test_features_are_finite_for_any_legal_image(name, seed, rows, columns, reach, changes):
    rng = np.random.default_rng(seed)
    image = Jpeg(rng.integers(-reach, reach + 1, (rows, columns, 8, 8)), rng.integers(1, 256, (8, 8)))
    chances = [(rng.random(image.values.shape) ** 200 * changes,) * 2] if name.startswith("sca") else []
    assert np.isfinite(stegmeter.detector(name).extract(image, *chances)).all()
