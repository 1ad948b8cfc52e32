"""Nothing that a stego changed may be thrown away and then reported as security."""

import zipfile

import numpy as np
import pytest

import stegmeter
from stegmeter import PluginError, SettingError
from support import colour_photo, evaluate, photo, save

SPAM = {"detector": "spam", "payload": 1}


def premade(path, **parameters):
    return stegmeter.embedder("premade", path=path, **parameters)


def with_random_lowest_bits(values, seed):
    return values & ~values.dtype.type(1) | np.random.default_rng(seed).integers(0, 2, values.shape, values.dtype)


def test_premade_colour_stegos_are_measured_on_the_plane_that_they_change(tmp_path):
    for seed in range(24):
        cover = colour_photo(seed, grain=0.2)
        stego = cover.copy()
        stego[..., 2] = with_random_lowest_bits(cover[..., 2], seed)
        save(cover, tmp_path / f"covers/{seed}.png")
        save(stego, tmp_path / f"stegos/{seed}.png")
    result = evaluate("covers", embedder=premade("stegos"), **SPAM)
    assert (result.covers.colour, result.unit) == (True, "bpc")
    assert result.metrics["change_rate"] == pytest.approx(1 / 6, abs=0.01)
    assert result.p_e < 0.1


@pytest.mark.parametrize(("spread", "colour"), [("luminance", False), ("equal", True)])
def test_premade_jpegs_are_read_in_colour_if_they_change_chroma(tmp_path, spread, colour):
    for seed in range(6):
        cover = stegmeter.read_image(save(colour_photo(seed), tmp_path / f"covers/{seed}.jpg"), colour=True)
        stego = stegmeter.embed(stegmeter.embedder("uerd"), cover, 0.5, spread=spread)
        stegmeter.write_image(stego, tmp_path / f"stegos/{seed}.jpg")
    assert evaluate("covers", embedder=premade("stegos")).covers.colour == colour


def in_alpha(seed):
    alpha = np.full((64, 64), 255, np.uint8)
    return np.dstack([photo(seed), alpha]), np.dstack([photo(seed) ^ 1, with_random_lowest_bits(alpha, seed)])


def in_deep_bits(seed):
    deep = photo(seed).astype(np.uint16) * 257
    return deep, with_random_lowest_bits(deep, seed)


@pytest.mark.parametrize(("make", "cause"), [(in_alpha, "transparency"), (in_deep_bits, "more than 8 bits")])
def test_changes_that_reading_drops_are_refused(tmp_path, make, cause):
    for seed in range(4):
        for folder, pixels in zip(("covers", "stegos"), make(seed), strict=True):
            save(pixels, tmp_path / f"{folder}/{seed}.png")
    with pytest.raises(SettingError, match=cause):
        evaluate("covers", embedder=premade("stegos"), **SPAM)


def test_a_message_outside_the_picture_is_refused_unless_it_is_the_control(tmp_path, jpeg_covers):
    (tmp_path / "stegos").mkdir()
    for file in jpeg_covers.iterdir():
        (tmp_path / "stegos" / file.name).write_bytes(file.read_bytes() + b"a message")
    with pytest.raises(SettingError, match="outside the picture"):
        evaluate(jpeg_covers, embedder=premade("stegos"))
    assert evaluate(jpeg_covers, embedder=premade("stegos"), payload=0).p_e == 0.5


class Blind(stegmeter.Detector):
    name = "blind"
    domain = stegmeter.Jpeg

    def extract(self, image):
        return image.values[:, :, 0, 0].ravel()


def test_equal_features_for_changed_images_are_no_security(jpeg_covers):
    with pytest.raises(PluginError, match="blind gives 24 of 24 changed stegos exactly their covers' features"):
        evaluate(jpeg_covers, embedder="nsf5", detector=Blind())
    assert evaluate(jpeg_covers, embedder="nsf5", detector=Blind(), payload=0).p_e == 0.5


class FileSize(stegmeter.Detector):
    name = "file_size"
    domain = stegmeter.Jpeg

    def extract(self, image):
        return [len(image.container)]


def test_a_detector_that_reads_the_file_gets_the_stegos_own(jpeg_covers, lossless_covers):
    for covers in jpeg_covers, lossless_covers:
        assert evaluate(covers, embedder="nsf5", detector=FileSize(), payload=1).p_e < 0.1


def test_a_pattern_pairs_stegos_inside_an_archive(tmp_path, jpeg_covers):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for file in jpeg_covers.iterdir():
            archive.write(file, f"Cover/{file.name}")
            for payload in 0.2, 0.4:
                stego = stegmeter.embed(stegmeter.embedder("uerd"), stegmeter.read_image(file), payload)
                archive.writestr(f"UERD/{file.stem}_alpha_{payload}_seed_{file.stem}.jpg", stego.container)
    covers = {"path": "all.zip", "subfolder": "Cover"}
    low, high = (
        evaluate(covers, embedder=premade("all.zip/UERD", pattern=f"{{name}}_alpha_{payload}_seed_*"))
        for payload in (0.2, 0.4)
    )
    assert (low.covers.count, low.covers.left_out) == (24, {})
    assert 2 * low.metrics["change_rate"] < high.metrics["change_rate"]
    with pytest.raises(stegmeter.ImageError, match=r"embedder\.pattern"):
        evaluate(covers, embedder=premade("all.zip/UERD"))
    with pytest.raises(stegmeter.ImageError, match="several stegos"):
        evaluate(covers, embedder=premade("all.zip/UERD", pattern="{name}_alpha_*"))


def test_deep_stegos_that_change_whole_levels_are_measured(cli, tmp_path):
    for seed in range(4):
        save(photo(seed).astype(np.uint16) * 257, tmp_path / f"covers/{seed}.png")
    cli("embed", "covers", "-o", "stegos", "--embedder", "lsbm", "--payload", "1")
    assert evaluate("covers", embedder=premade("stegos"), **SPAM).metrics["change_rate"] > 0.2
