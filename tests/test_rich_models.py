"""PHARM, maxSRMd2, CRM and HCF-COM against their definitions, written plainly."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.signal import convolve2d
from scipy.stats import norm

import stegmeter
from stegmeter import ColourPixels, Pixels
from support import jpeg, photo


def pharm_residuals(plane):
    def shifted(border):
        return lambda down, right: np.roll(plane, (-down, -right), (0, 1))[border:-border, border:-border]

    z, far = shifted(1), shifted(2)
    return [
        (3, z(0, 1) - z(0, 0)),
        (3, z(-1, 0) - z(0, 0)),
        (5, far(0, -1) - 3 * far(0, 0) + 3 * far(0, 1) - far(0, 2)),
        (5, far(1, 0) - 3 * far(0, 0) + 3 * far(-1, 0) - far(-2, 0)),
        (3, z(-1, -1) + z(-1, 0) - z(0, -1) - z(0, 0)),
        (3, z(-1, -1) - z(-1, 0) + z(0, -1) - z(0, 0)),
        (3, z(-1, 0) + z(0, -1) - z(-1, -1) - z(0, 0)),
    ]


@pytest.mark.parametrize(("shape", "quality", "step"), [((33, 45), 75, 5), ((70, 300), 95, 2), ((32, 32), 10, 14.75)])
def test_pharm(shape, quality, step):
    image, expected = jpeg(1, *shape, quality), []
    for seed, (size, residual) in enumerate(pharm_residuals(image.decompress()), 1):
        rng = np.random.RandomState(seed)
        for _ in range(12):
            h, w, a, b = np.floor(8 * rng.rand(4)).astype(int) + np.array([1, 1, 0, 0])
            taps = norm.ppf(rng.rand(w, h)).T
            taps /= np.linalg.norm(taps)
            flips = product([(1, a), (-1, (size - 1 - a - h) % 8)], [(1, b), (-1, (size - 1 - b - w) % 8)])
            projections = [
                convolve2d(residual, taps[::down, ::right], "valid")[top::8, left::8].ravel()
                for (down, top), (right, left) in flips
            ]
            expected += list(np.histogram(np.abs(np.concatenate(projections)).round(9), [0, step, 2 * step])[0])
    # In float32 a projection next to a bin's edge may cross it.
    assert np.abs(stegmeter.detector("pharm", projections=12).extract(image) - expected).sum() <= 2


def merged(frequencies, limit, order):
    """Add each run to its reverse, in the authors' order."""
    runs = product(range(-limit, limit + 1), repeat=order)
    return [sum(frequencies[each] for each in {run, run[::-1]}) for run in runs if run <= run[::-1]]


def test_maxsrmd2_first_order_minmax():
    x = photo(0, 20, 27, grain=1).astype(int)
    plus, minus = np.random.default_rng(0).random((2, *x.shape)) ** 4 / 3
    frequencies = Counter()
    for plane, rate in (x, plus + minus), (x.T, (plus + minus).T):
        right, left = ((side - plane[1:-1, 1:-1]).clip(-2, 2) for side in (plane[1:-1, 2:], plane[1:-1, :-2]))
        for residual in np.minimum(right, left), -np.maximum(right, left):
            sums = Counter()
            for i, j in np.ndindex(residual.shape[0] - 1, residual.shape[1] - 3):
                for rows in [i, i, i + 1, i + 1], [i + 1, i + 1, i, i]:
                    run = rows, range(j, j + 4)
                    sums[tuple(residual[run])] += rate[1:-1, 1:-1][run].max()
            frequencies.update({run: weight / sums.total() for run, weight in sums.items()})
    features = stegmeter.detector("maxsrmd2", steps="q1").extract(Pixels(x), (plus, minus))
    assert np.allclose(features[:325], merged(frequencies, 2, 4), rtol=1e-6, atol=0)


def test_maxsrm_is_srm_where_the_probabilities_are_constant():
    image = Pixels(photo(0, 33, 40))
    chances = (np.full(image.shape, 1e-60),) * 2
    features = stegmeter.detector("maxsrmd2", scan="straight").extract(image, chances)
    assert np.allclose(features, stegmeter.detector("srm").extract(image), rtol=1e-6, atol=0)


def test_maxsrmd2_weighs_every_residual_at_its_own_pixel():
    image, chance = Pixels(photo(0, 33, 40)), np.random.default_rng(0).random((33, 40)) ** 9 / 3
    detector, turned = stegmeter.detector("maxsrmd2", steps="q1"), chance[::-1, ::-1]
    features = detector.extract(image, (chance, chance))
    # Only the extremes are symmetric: the linear residuals look one way.
    minmax = np.concatenate(
        [np.full(part.size, "minmax" in name) for name, part in stegmeter.detector("srm", steps="q1").submodels(image)]
    )
    assert np.allclose(detector.extract(Pixels(image.values[::-1, ::-1]), (turned, turned))[minmax], features[minmax])
    assert not detector.extract(image, (0 * chance, 0 * chance)).any()


def test_crm_second_order_minmax_and_scrmq1():
    rgb = np.dstack([photo(seed, 21, 26, grain=1) for seed in range(3)]).astype(int)
    across = rgb[1:-1, :-2] - 2 * rgb[1:-1, 1:-1] + rgb[1:-1, 2:]
    down = rgb[:-2, 1:-1] - 2 * rgb[1:-1, 1:-1] + rgb[2:, 1:-1]
    levels = [np.sign(residual) * np.floor(np.abs(residual) / 2 + 0.5).clip(max=3) for residual in (across, down)]
    triples = np.concatenate([np.minimum(*levels), -np.maximum(*levels)]).reshape(-1, 3)
    expected = np.array(merged(Counter(map(tuple, triples)), 3, 3)) / (19 * 24)
    image, crm = ColourPixels.from_rgb(rgb), stegmeter.detector("crm")
    assert np.allclose(dict(crm.submodels(image))["s2_minmax21c_q1"], expected)

    across_channels, within = np.split(stegmeter.detector("scrmq1").extract(image), [5_404])
    assert np.array_equal(across_channels, crm.extract(image))
    assert np.allclose(within, sum(stegmeter.detector("srm", steps="q1").extract(plane) for plane in image.planes))


def test_hcf_com():
    def spectrum(pixels):
        return np.abs([np.exp(-2j * np.pi * k * pixels / 256).sum() for k in range(129)])

    def centre(pixels):
        return np.average(np.arange(129), weights=spectrum(pixels))

    def feature(**parameters):
        return stegmeter.detector("hcf_com", **parameters).extract(Pixels(x))[0]

    x = photo(0, 33, 40).astype(int)
    halved = (x[:32:2, ::2] + x[1:32:2, ::2] + x[:32:2, 1::2] + x[1:32:2, 1::2]) // 4
    assert feature() == pytest.approx(np.average(np.arange(128) / 256, weights=spectrum(x)[1:]))
    assert feature(form="paper") == pytest.approx(centre(x))
    assert feature(form="paper", calibrated=True) == pytest.approx(centre(x) / centre(halved))
    assert stegmeter.detector("hcf_com").extract(Pixels(np.arange(1024).reshape(32, 32) % 256)) == [0]
