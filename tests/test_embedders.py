"""Each embedder against its definition, written plainly."""

import numpy as np
import pytest
from scipy.ndimage import correlate, uniform_filter
from scipy.optimize import brentq, minimize
from scipy.signal import convolve2d, correlate2d
from scipy.special import entr

import stegmeter
from stegmeter import Jpeg, Pixels
from stegmeter_embedders.filters import HIGH_PASS, LOW_PASS
from support import entropy, image_for, jpeg, photo

WAVELETS = [np.outer(*pair) for pair in ((LOW_PASS, HIGH_PASS), (HIGH_PASS, LOW_PASS), (HIGH_PASS, HIGH_PASS))]
BASIS = stegmeter.dct_matrix()
COVER, GREY = jpeg(3, 32, 40), Pixels(photo(3, 36, 45))
ADAPTIVE = ["uerd", "juniward", "jmipod", "crf", "suniward", "hill", "wow", "mipod", "lsbm"]


def test_uerd():
    ac = np.abs(COVER.values) * COVER.table
    energy = ac.sum(axis=(2, 3)) - ac[:, :, 0, 0]
    around = correlate(energy.astype(float), [[0.25] * 3, [0.25, 1, 0.25], [0.25] * 3], mode="nearest")
    steps = COVER.table.astype(float)
    steps[0, 0] = (steps[0, 1] + steps[1, 0]) / 2
    assert np.allclose(stegmeter.embedder("uerd").costs(COVER), steps / around[:, :, None, None])


@pytest.mark.parametrize("centred", [False, True])
def test_juniward(centred):
    padded = np.pad(COVER.decode().astype(float), 20, "symmetric")
    expected = np.zeros(COVER.values.shape)
    for wavelet in WAVELETS:
        subband = correlate2d(padded, wavelet, "valid")
        for k, l in np.ndindex(8, 8):
            change = correlate2d(np.pad(COVER.table[k, l] * np.outer(BASIS[k], BASIS[l]), 15), wavelet, "valid")
            for m, n in np.ndindex(4, 5):
                top, left = (8 * index + 20 - 15 + (not centred) for index in (m, n))
                around = subband[top : top + 23, left : left + 23]
                expected[m, n, k, l] += np.sum(np.abs(change) / (2**-6 + np.abs(around)))
    assert np.allclose(stegmeter.embedder("juniward", centred=centred).costs(COVER), expected)


def spread(pixels, of_magnitude):
    padded = np.pad(pixels.astype(float), 15, "symmetric")
    return [correlate2d(of_magnitude(np.abs(convolve2d(padded, w, "valid"))), np.abs(w), "valid") for w in WAVELETS]


def suniward(pixels):
    return sum(spread(pixels, lambda size: 1 / (1 + size)))


def test_suniward_and_wow():
    assert np.allclose(stegmeter.embedder("suniward").costs(GREY), suniward(GREY.values))
    wow = sum(1 / suitability for suitability in spread(GREY.values, lambda size: size))
    assert np.allclose(stegmeter.embedder("wow").costs(GREY), wow)


def test_hill():
    residual = correlate(GREY.values.astype(float), [[-1, 2, -1], [2, -4, 2], [-1, 2, -1]])
    expected = uniform_filter(1 / uniform_filter(np.abs(residual) / 4, 3), 15)
    assert np.allclose(stegmeter.embedder("hill").costs(GREY), expected)


def test_nsf5_moves_as_few_coefficients_as_an_optimal_code_needs():
    cover = jpeg(0, 128, 128)
    changes = stegmeter.embed(stegmeter.embedder("nsf5"), cover, 0.5).values - cover.values
    # The binary entropy of 0.110028 is one half.
    assert np.count_nonzero(changes) == np.ceil(0.110028 * cover.payload_base)
    assert np.array_equal(changes[changes != 0], -np.sign(cover.values[changes != 0]))
    assert not changes[:, :, 0, 0].any()


def noise_model(pixels, window, degree):
    """Each pixel's variance and noise, by least squares on each window."""
    corners = np.lib.stride_tricks.sliding_window_view(np.pad(pixels, (0, 1)), (2, 2))
    mean, variance = corners.mean(axis=(2, 3)), corners.var(axis=(2, 3))
    residual = (pixels - mean) * variance.mean() / np.maximum(variance, variance.mean())
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(residual, window // 2, "symmetric"), (window, window))
    cosines = stegmeter.dct_matrix(window)
    model = np.array([np.outer(cosines[u], cosines[v]).ravel() for u in range(degree) for v in range(degree - u)]).T
    samples = windows.reshape(-1, window**2).T
    misfit = samples - model @ np.linalg.lstsq(model, samples)[0]
    per_freedom = np.square(misfit).sum(axis=0) / (window**2 - model.shape[1])
    return per_freedom.reshape(pixels.shape), misfit[window**2 // 2].reshape(pixels.shape)


def coefficient_variance(variance, table):
    return np.einsum("ki,lj,mnij->mnkl", BASIS**2, BASIS**2, stegmeter.as_blocks(variance)) / table**2


def smoothed(blocks):
    return correlate(blocks, np.array([[1, 3, 1], [3, 4, 3], [1, 3, 1]])[:, :, None, None], mode="nearest")


def least_information(information, bits):
    def beta_at(multiplier):
        low, high = np.zeros(information.shape), np.full(information.shape, 1 / 3)
        for _ in range(60):
            beta = (low + high) / 2
            above = multiplier * information * beta > np.log(1 / beta - 2)
            low, high = np.where(above, low, beta), np.where(above, beta, high)
        return beta

    return beta_at(np.exp(brentq(lambda x: entropy(*[beta_at(np.exp(x))] * 2) - bits, -30, 30)))


def assert_probabilities(name, image, expected, **parameters):
    plus, minus = stegmeter.probabilities(stegmeter.embedder(name, **parameters), image, 0.4)
    assert np.array_equal(plus, minus)
    assert np.allclose(plus, expected, rtol=1e-3, atol=1e-12)


def test_jmipod():
    variance = coefficient_variance(noise_model(COVER.decompress() + 128, 3, 3)[0], COVER.table).clip(min=1e-5)
    assert_probabilities("jmipod", COVER, least_information(smoothed(1 / variance**2), 0.4 * COVER.payload_base))


def test_mipod():
    variance = noise_model(GREY.values.astype(float), 9, 9)[0].clip(min=0.01)
    assert_probabilities("mipod", GREY, least_information(uniform_filter(1 / variance**2, 7), 0.4 * GREY.payload_base))


def crf_energy(image):
    """The paper's eq. 25 at quality 75, as a function that returns the energy and its gradient."""
    pixel_variance, noise = noise_model(image.decompress(), 5, 3)
    variance, noise = coefficient_variance(pixel_variance, image.table), stegmeter.as_blocks(noise)
    weights = stegmeter.as_blocks(suniward(image.decompress())).sum(axis=(2, 3))
    modes = np.where(np.add.outer(range(8), range(8)) >= 10, 5, 1)
    modes[7, 2] = 5
    blocks = list(np.ndindex(weights.shape))
    edges = [(i, j) for i in blocks for j in ((i[0] + 1, i[1]), (i[0], i[1] + 1)) if j in blocks]
    correlation = {(i, j): np.corrcoef(noise[i].ravel(), noise[j].ravel())[0, 1] for i, j in edges}

    def energy(beta):
        x = beta / variance
        total, slope = weights[:, :, None, None] * x**2, 2 * weights[:, :, None, None] * x
        for (i, j), r in correlation.items():
            edge = (weights[i] + weights[j]) / 2 / (1 - r**2) ** 2
            total[i] += edge * (x[i] ** 2 + x[j] ** 2 + 2 * r**2 * x[i] * x[j])
            slope[i] += 2 * edge * (x[i] + r**2 * x[j])
            slope[j] += 2 * edge * (x[j] + r**2 * x[i])
        return np.sum(modes * total), modes * slope / variance

    return energy


@pytest.mark.slow
def test_crf_without_smoothing_finds_the_optimum_of_a_general_solver():
    image = jpeg(5, 16, 24)
    energy, bits, shape = crf_energy(image), 0.4 * image.payload_base, image.values.shape
    # Units in which each probability has the same curvature; the solver is slow without them.
    unit = (energy(np.ones(shape))[1] ** -0.5).ravel()
    unit *= 0.05 / unit.max()
    size = energy(unit.reshape(shape))[0] / unit.size

    def objective(x):
        value, slope = energy((x * unit).reshape(shape))
        return value / size, slope.ravel() * unit / size

    payload = {
        "type": "eq",
        "fun": lambda x: np.sum(2 * entr(x * unit) + entr(1 - 2 * x * unit)) - bits * np.log(2),
        "jac": lambda x: 2 * np.log(1 / (x * unit) - 2) * unit,
    }
    bounds = [(1e-9, 0.34 / scale) for scale in unit]
    options = {"ftol": 1e-11, "maxiter": 500}
    found = minimize(objective, np.ones(unit.size), jac=True, bounds=bounds, constraints=payload, options=options)
    assert found.success
    ours = stegmeter.probabilities(stegmeter.embedder("crf", smoothing=False, passes=30), image, 0.4)[0]
    assert np.abs(ours.ravel() - found.x * unit).sum() < 1e-3 * ours.sum()
    assert energy(ours)[0] == pytest.approx(found.fun * size, rel=1e-3)


def test_crf_smooths_the_information_in_each_of_three_passes():
    energy, beta = crf_energy(COVER), np.ones(COVER.values.shape)
    for _ in range(3):
        beta = least_information(smoothed(energy(beta)[1] / beta), 0.4 * COVER.payload_base)
    assert_probabilities("crf", COVER, beta)
    costs = stegmeter.equivalent_costs(stegmeter.embedder("crf"), COVER, 0.4)[0]
    assert np.allclose(costs, np.log(1 / beta - 2), atol=2e-3)


@pytest.mark.parametrize(
    "change",
    [{"correlations": False}, {"weights": "blocks"}, {"weights": "modes"}, {"passes": 1}, {"penalised_modes": 50}],
    ids=str,
)
def test_each_of_crfs_open_points_matters(change):
    usual, other = (stegmeter.probabilities(stegmeter.embedder("crf", **p), COVER, 0.4)[0] for p in ({}, change))
    assert not np.allclose(usual, other, rtol=1e-2, atol=0)


@pytest.mark.parametrize("name", ADAPTIVE)
@pytest.mark.parametrize("shape", [(250, 253), (32, 200)])
def test_flat_and_saturated_regions_meet_the_payload(name, shape):
    pixels = photo(0, *shape)
    pixels[:, :40], pixels[:, 40:80], pixels[:, 80:120] = 0, 255, 100
    embedder = stegmeter.embedder(name)
    cover = image_for(embedder, pixels, quality=100)
    assert entropy(*stegmeter.probabilities(embedder, cover, 0.4)) == pytest.approx(0.4 * cover.payload_base, rel=1e-3)
    assert np.abs(stegmeter.embed(embedder, cover, 0.4).values - cover.values).max() == 1


@pytest.mark.parametrize("name", ADAPTIVE[:4])
def test_coefficients_at_the_limits_stay_legal(name):
    cover = Jpeg(np.random.default_rng(0).choice([-1023, 1023], (4, 4, 8, 8)), np.ones((8, 8), int))
    stego = stegmeter.embed(stegmeter.embedder(name), cover, 0.5)
    assert set(np.abs(stego.values).ravel()) == {1022, 1023}


def test_each_embedder_refuses_the_other_domain():
    with pytest.raises(stegmeter.PairingError, match="trivial to detect"):
        stegmeter.embed(stegmeter.embedder("hill"), COVER, 0.4)
    with pytest.raises(stegmeter.PairingError, match="compress it"):
        stegmeter.embed(stegmeter.embedder("uerd"), GREY, 0.4)
