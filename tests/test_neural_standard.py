"""The standard networks against their specifications."""

import runpy

import numpy as np
import pytest

import stegmeter
from neural_support import Context, MemoryPairs, Tiny, colour_jpeg, colour_pixels, scores
from stegmeter_detectors.neural.judgement import Judge
from stegmeter_detectors.neural.planes import change_map
from support import ROOT, jpeg

torch = pytest.importorskip("torch")

from stegmeter_detectors.neural import classifier  # noqa: E402
from stegmeter_detectors.neural.srnet import AwareLayer, pool  # noqa: E402

PARAMETERS = {"srnet": 4_779_618, "sca_srnet": 4_779_490, "jxunet": 5_753_930, "xunet": 14_906}


@pytest.fixture(scope="session")
def timm():
    return pytest.importorskip("timm")


def count(network):
    return sum(parameter.numel() for parameter in network.parameters())


@pytest.mark.parametrize("name", PARAMETERS)
def test_parameter_counts_are_the_published_ones(name):
    assert count(stegmeter.detector(name).network()) == PARAMETERS[name]


@pytest.mark.parametrize("shape", [(6, 6), (7, 4), (1, 5), (2, 1)])
def test_srnet_pools_as_tensorflow_does(shape):
    plane = np.random.default_rng(0).random(shape)
    starts = [range(-(side % 2), side - 1, 2) for side in shape]
    expected = [[plane[max(i, 0) : i + 3, max(j, 0) : j + 3].mean() for j in starts[1]] for i in starts[0]]
    assert np.allclose(pool(torch.tensor(plane)[None, None])[0, 0], expected)


def test_srnet_reproduces_the_pruned_networks_logits(shared, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    pruned_srnet = runpy.run_path(ROOT / "benchmarks/networks.py")["pruned_srnet"]
    score = pruned_srnet(np.load(shared / "reference/pruned_srnet.npz"))
    covers = [stegmeter.read_image(shared / f"covers/bossbase256_qf75/{number}.jpg") for number in (8301, 4061, 9739)]
    assert [score(cover) for cover in covers] == pytest.approx([-10.516, -4.328, 12.885], abs=2e-3)


def test_the_change_map_of_a_jpeg_is_its_definition():
    image = jpeg(0, 32, 32)
    rates = np.random.default_rng(0).random(image.values.shape)
    k, l, i, j = np.ogrid[:8, :8, :8, :8]
    weight = np.where(k == 0, 0.5**0.5, 1) * np.where(l == 0, 0.5**0.5, 1) / 4
    basis = weight * np.cos(np.pi * k * (2 * i + 1) / 16) * np.cos(np.pi * l * (2 * j + 1) / 16)
    expected = np.einsum("klij,kl,mnkl->minj", np.abs(basis), image.table, rates).reshape(32, 32)
    assert np.allclose(change_map(image, rates), expected)


@pytest.mark.parametrize(("kind", "power"), [(stegmeter.Pixels, 1), (stegmeter.Jpeg, 0.5), (stegmeter.ColourJpeg, 0.5)])
def test_sca_srnet_takes_a_root_for_jpeg_alone(kind, power):
    first = stegmeter.detector("sca_srnet")._network_for(kind).first
    assert isinstance(first, AwareLayer)
    ones = torch.ones(1, first.convolution.in_channels, 3, 3)
    expected = 0.2 + (4 * first.convolution.weight.abs().sum((1, 2, 3))) ** power
    assert torch.allclose(first(0 * ones, 4 * ones)[0, :, 1, 1], expected)


def test_chroma_is_repeated_to_the_size_of_luma():
    image = colour_jpeg(0)
    pixels = classifier.picture_of(image, None).pixels
    assert pixels.shape == (72, 104, 3)
    assert np.allclose(pixels[:, :, 0], image.planes[0].decompress() + 128)
    assert np.allclose(pixels[:, :, 2], np.kron(image.planes[2].decompress() + 128, np.ones((2, 2)))[:72, :104])


def test_a_large_image_is_scored_in_tiles(monkeypatch):
    class Brightness(torch.nn.Module):
        def forward(self, pixels):
            assert max(pixels.shape) <= 32
            return pixels.mean((2, 3)) * torch.tensor([0, 1])

    monkeypatch.setattr(classifier, "_TILE_PIXELS", 32)
    image = jpeg(0, 40, 88)
    score = classifier.Classifier(Brightness()).score(image, None, torch.device("cpu"))
    assert score == pytest.approx(image.decompress().mean() + 128)


def trains(detector, covers, embedder, folder):
    pairs = MemoryPairs(covers, embedder, 0.4)
    detector = type(detector)(**detector.get_params() | {"effort": 2 / detector.steps, "batch": 2, "crop": 32})
    weights = detector.train(pairs, pairs, Context(folder))
    found = scores(detector, weights, pairs)
    return np.isfinite(found).all() and found.std() > 0


@pytest.mark.slow
@pytest.mark.parametrize("name", PARAMETERS)
def test_each_trains_on_colour_in_mixed_sizes(name, tmp_path, monkeypatch):
    monkeypatch.setattr(Judge, "require_learning", lambda *_: None)
    assert trains(stegmeter.detector(name), [colour_jpeg(0, 64, 64), colour_jpeg(1, 66, 70)], "uerd", tmp_path)


def test_a_grey_network_takes_colour(tmp_path, monkeypatch):
    monkeypatch.setattr(Judge, "require_learning", lambda *_: None)
    assert trains(Tiny(), [colour_pixels(0), colour_pixels(1, 32, 32)], "lsbm", tmp_path)


@pytest.mark.slow
def test_efficientnet_starts_from_a_folder_of_weights_and_has_no_stride(timm, tmp_path, monkeypatch):
    from safetensors.torch import save_file

    original = timm.create_model("efficientnet_b0")
    save_file(original.state_dict(), tmp_path / "model.safetensors")
    detector = stegmeter.detector("efficientnet", weights=tmp_path)
    network = detector.network()
    detector.initialise(network)
    assert count(network) == 4_009_534
    assert network.stem(torch.zeros(1, 1, 32, 32)).shape == (1, 32, 32, 32)
    assert torch.allclose(network.stem.weight, original.conv_stem.weight.sum(1, keepdim=True))
    assert torch.equal(network.model.conv_head.weight, original.conv_head.weight)
    monkeypatch.setattr(Judge, "require_learning", lambda *_: None)
    assert trains(detector, [colour_pixels(0), colour_pixels(1)], "lsbm", tmp_path / "training")


@pytest.mark.slow
def test_a_saved_efficientnet_does_not_need_its_first_weights(timm, jpeg_covers, tmp_path):
    from safetensors.torch import save_file

    first_weights = tmp_path / "imagenet.safetensors"
    save_file(timm.create_model("efficientnet_b0").state_dict(), first_weights)
    detector = stegmeter.detector("efficientnet", weights=first_weights).trial()
    options = {"embedder": "uerd", "payload": 0, "test_size": 2, "validation_size": 1, "workers": 1}
    model = stegmeter.train(detector=detector, covers=jpeg_covers, output="model", **options)
    first_weights.unlink()
    assert stegmeter.load_model("model").scores([jpeg()]) == model.scores([jpeg()])


@pytest.mark.slow
def test_efficientnet_says_what_it_cannot_load(timm, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise OSError("no route\nto the hub")

    monkeypatch.setattr("timm.models._hub.hf_hub_download", offline)
    (tmp_path / "damaged.safetensors").write_text("not weights")
    network = stegmeter.detector("efficientnet").network()
    cases = {None: "from the Hugging Face hub", tmp_path / "damaged.safetensors": "damaged", tmp_path: "a folder with"}
    for weights, message in cases.items():
        with pytest.raises(stegmeter.SettingError, match=f"^[^\n]*{message}[^\n]*$"):
            stegmeter.detector("efficientnet", weights=weights).initialise(network)
    with pytest.raises(stegmeter.SettingError, match="no EfficientNet 'resnet18'"):
        stegmeter.detector("efficientnet", backbone="resnet18").prepare("cpu")
