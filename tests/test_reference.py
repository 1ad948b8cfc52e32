"""Agreement with the outputs of the methods' authors' programs, and the odd files that come with them."""

import numpy as np
import PIL.Image
import pytest

import stegmeter
from stegmeter import as_blocks, as_plane
from stegmeter_detectors.attacks.chi_square import imbalance
from support import cells


@pytest.fixture(params=["seal1", "seal2"])
def seal(request, shared):
    return shared / "reference" / request.param


@pytest.fixture
def cover(seal):
    return stegmeter.read_image(seal / "cover.jpg")


# Each tolerance is at most ten times the figure in docs/results.md.
@pytest.mark.parametrize(("name", "largest"), [("dctr", 3e-7), ("gfr", 1e-3), ("sca_dctr", 3e-6), ("sca_gfr", 1e-3)])
def test_phase_aware_features(seal, cover, name, largest):
    chances = [(as_blocks(np.load(seal / "jmipod.npz")["beta"]),) * 2] if name.startswith("sca") else []
    errors = np.abs(stegmeter.detector(name).extract(cover, *chances) - np.load(seal / "features.npz")[name].ravel())
    assert errors.max() <= largest
    assert errors.mean() <= 1e-6


def test_ccjrm(seal, cover):
    expected = np.load(seal / "features.npz")["ccjrm"].ravel()
    assert np.abs(stegmeter.detector("ccjrm").extract(cover) - expected).max() <= 3e-7


def test_srm(seal):
    expected = np.load(seal / "srm.npz")
    submodels = dict(stegmeter.detector("srm").submodels(stegmeter.read_image(seal / "cover.png")))
    assert list(submodels) == list(expected)
    assert max(np.abs(features - expected[name].ravel()).max() for name, features in submodels.items()) <= 1e-6


@pytest.mark.parametrize(
    ("seal", "key", "centred"),
    [("seal1", "juniward", False), ("seal2", "juniward", False), ("seal1", "juniward_centred", True)],
    indirect=["seal"],
)
def test_juniward(seal, cover, key, centred):
    costs = stegmeter.embedder("juniward", centred=centred).costs(cover)
    assert np.allclose(as_plane(costs), np.load(seal / "costs.npz")[key], rtol=6e-7, atol=0)


def test_pixel_embedders(shared):
    expected = np.load(shared / "reference/seal1/costs.npz")
    cover = stegmeter.read_image(shared / "reference/seal1/cover.png")
    for name in "suniward", "wow":
        assert np.allclose(stegmeter.embedder(name).costs(cover), expected[name], rtol=6e-7, atol=0)
    beta = stegmeter.probabilities(stegmeter.embedder("mipod"), cover, 0.4)[0]
    assert np.abs(beta - expected["mipod_beta"]).sum() < 0.001 * beta.sum()


def test_ebs_and_hugo(shared):
    seal = shared / "reference/seal1"
    expected = np.load(seal / "more_costs.npz")
    ebs = stegmeter.embedder("ebs").costs(stegmeter.read_image(seal / "cover.jpg"))
    assert np.allclose(as_plane(ebs), expected["ebs"], rtol=2e-14, atol=0)
    hugo = stegmeter.embedder("hugo").costs(stegmeter.read_image(seal / "cover.png"))
    assert np.allclose(hugo, [expected["hugo_plus"], expected["hugo_minus"]], rtol=1e-6, atol=0)


def test_pharm(seal, cover):
    errors = np.abs(stegmeter.detector("pharm").extract(cover) - np.load(seal / "more_features.npz")["pharm"])
    assert errors.max() <= 2
    assert np.count_nonzero(errors) <= 60


def test_crm(seal):
    image = stegmeter.ColourPixels.from_rgb(np.asarray(PIL.Image.open(seal / "colour.png")))
    assert np.abs(stegmeter.detector("crm").extract(image) - np.load(seal / "more_features.npz")["crm"]).max() <= 1e-6


def test_single_features_against_an_independent_prototype(shared):
    image = stegmeter.read_image(shared / "reference/seal1/cover.png")
    for name, expected in {"spa": 0.002942, "rs": 0.000428, "ws": 0.012188, "hcf_com": 0.113687}.items():
        assert stegmeter.detector(name).extract(image) == pytest.approx([expected], abs=6e-7)
    assert imbalance(image).total == pytest.approx(801.366, abs=6e-4)
    variances = {100: [0.0655, 0.0668, 0.0742], 99: [0.0791, 0.0794, 0.0810], 98: [0.0830, 0.0831, 0.0831]}
    for quality, expected in variances.items():
        images = [stegmeter.embed(stegmeter.embedder("uerd"), image.compress(quality), rate) for rate in (0, 0.05, 0.4)]
        assert list(map(stegmeter.detector("rjca").statistic, images)) == pytest.approx(expected, abs=3e-4)


def test_jmipod(seal, cover):
    expected, jmipod = np.load(seal / "jmipod.npz"), stegmeter.embedder("jmipod")
    assert np.allclose(as_plane(jmipod.analyze(cover)), expected["fisher"], rtol=1e-6, atol=0)
    beta = as_plane(stegmeter.probabilities(jmipod, cover, 0.4)[0])
    assert np.allclose(beta, expected["beta"], rtol=1.5e-2, atol=0)
    assert np.abs(beta - expected["beta"]).sum() < 0.003 * beta.sum()


@pytest.mark.parametrize("smoothing", [True, False])
def test_crf_against_an_independent_prototype(seal, cover, smoothing):
    expected = {"seal1": (5157.4, 5171), "seal2": (4244.1, 4280)}[seal.name][smoothing]
    beta = stegmeter.probabilities(stegmeter.embedder("crf", smoothing=smoothing), cover, 0.4)[0]
    assert 2 * beta.sum() == pytest.approx(expected, rel=5e-4)


@pytest.mark.parametrize("name", ["uerd", "juniward", "nsf5"])
def test_number_of_changes(seal, cover, name):
    theirs = np.count_nonzero(stegmeter.read_image(seal / f"stego_{name}.jpg").values != cover.values)
    ours = np.count_nonzero(stegmeter.embed(stegmeter.embedder(name), cover, 0.4).values != cover.values)
    assert abs(ours - theirs) <= (1 if name == "nsf5" else 3 * np.sqrt(2 * theirs))


def test_odd_files(shared, tmp_path):
    refused = ("truncated", "hole", "empty", "cmyk", "rgb", "12bit", "lossless", "one_pixel", "huge_header", "no_eoi")
    images, paths = {}, list((shared / "inputs/jpeg").iterdir())
    assert all(any(path.name.startswith(kind) for path in paths) for kind in refused)
    for path in paths:
        if path.name.startswith(refused):
            with pytest.raises(stegmeter.ImageError, match=path.name):
                stegmeter.read_image(path)
        else:
            images[path.stem] = stegmeter.read_image(path)
    assert isinstance(images.pop("png_named"), stegmeter.Pixels)
    for name in "progressive", "arithmetic", "restart":
        assert np.array_equal(images[name].values, images["c420"].values)
    for image in images.values():
        stego = stegmeter.embed(stegmeter.embedder("juniward"), image, 0.4)
        stegmeter.write_image(stego, tmp_path / "stego.jpg")
        assert np.array_equal(stegmeter.read_image(tmp_path / "stego.jpg").values, stego.values)


@pytest.mark.slow
def test_premade_alaska2(shared, cli):
    root = shared / "covers/alaska2_sample"
    stegos = ",".join(str(root / name) for name in ("JMiPOD", "JUNIWARD", "UERD"))
    cli(
        "run", "-m", "covers=alaska2", f"covers.path={root}", "embedder=premade", f"embedder.path={stegos}", "workers=1"
    )
    found = cells(cli)
    assert [(cell["covers"], cell["payload"], cell["too_small"]) for cell in found] == [(12, None, True)] * 3
    assert all(cell["metrics"]["change_rate"] > 0 for cell in found)
