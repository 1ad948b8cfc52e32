import pickle

import numpy as np
import PIL.Image
import pytest
import scipy.fft
from hypothesis import given
from hypothesis import strategies as st

import stegmeter
from stegmeter import ImageError, Jpeg, Pixels, SettingError
from support import jpeg, photo, save


@pytest.mark.parametrize("quality", [5, 50, 75, 95, 100])
@pytest.mark.parametrize("shape", [(64, 64), (77, 101)])
def test_compression_and_decoding_are_libjpegs(tmp_path, quality, shape):
    pixels = photo(1, *shape, grain=20)
    path = save(pixels, tmp_path / "a.jpg", quality=quality)
    theirs, ours = stegmeter.read_image(path), Pixels(pixels).compress(quality)
    assert np.array_equal(ours.table, theirs.table)
    assert np.array_equal(ours.values, theirs.values)
    assert np.array_equal(ours.pixels, np.asarray(PIL.Image.open(path)))
    assert (ours.quality, ours.has_standard_table) == (quality, True)


def test_decompression_is_the_inverse_dct():
    image = jpeg(height=40, width=56)
    expected = scipy.fft.idctn(image.values * image.table, axes=(2, 3), norm="ortho")
    assert np.allclose(stegmeter.as_blocks(image.decompress()), expected)
    assert np.allclose(stegmeter.block_dct(image.decompress()), image.values * image.table)


def test_payload_base_counts_non_zero_ac_coefficients():
    values = np.zeros((4, 4, 8, 8), int)
    values[:, :, 0, 0], values[0, 0, 0, 1], values[1, 2, 7, 7] = 9, -1, 4
    assert Jpeg(values, stegmeter.standard_table(75)).payload_base == 2


def test_images_are_read_only_even_after_pickling():
    source = photo().astype(np.int32)
    image = Pixels(source)
    source[:] = 0
    assert image.values.any()
    for array in image.values, pickle.loads(pickle.dumps(image)).values, jpeg().table:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


@pytest.mark.parametrize("value", [1024, -1024, 65537])
def test_illegal_coefficients_are_refused(value):
    values = jpeg().values.copy()
    values[0, 0, 0, 1] = value
    with pytest.raises(ImageError, match="-1023"):
        jpeg().with_values(values)


@pytest.mark.parametrize("quality", [0, 101, 0.75, True])
def test_impossible_quality(quality):
    with pytest.raises(SettingError, match="1 to 100"):
        stegmeter.standard_table(quality)


@given(st.integers(0, 2**32), st.integers(32, 70), st.integers(32, 70), st.sampled_from([1, 30, 1023]))
def test_written_jpegs_read_back_exactly(tmp_path_factory, seed, height, width, reach):
    rng = np.random.default_rng(seed)
    values = rng.integers(-reach, reach + 1, (-(-height // 8), -(-width // 8), 8, 8))
    image = Jpeg(values, rng.integers(1, 256, (8, 8)), (height, width))
    path = tmp_path_factory.getbasetemp() / "written.jpg"
    stegmeter.write_image(image, path)
    read = stegmeter.read_image(path)
    assert np.array_equal(read.values, values)
    assert np.array_equal(read.table, image.table)
    assert read.shape == (height, width)


@pytest.mark.parametrize("suffix", [".png", ".pgm", ".TIFF", ".bmp"])
def test_written_pixels_read_back_exactly(tmp_path, suffix):
    stegmeter.write_image(Pixels(photo()), tmp_path / f"a{suffix}")
    assert np.array_equal(stegmeter.read_image(tmp_path / f"a{suffix}").values, photo())


def test_a_suffix_of_the_wrong_kind_is_refused(tmp_path):
    for image, name in (Pixels(photo()), "a.jpg"), (jpeg(), "a.png"):
        with pytest.raises(SettingError, match=name):
            stegmeter.write_image(image, tmp_path / name)
    assert not list(tmp_path.iterdir())
