"""Colour images, to and from files."""

import pickle

import numpy as np
import PIL.Image
import pytest

import stegmeter
from stegmeter import ColourJpeg, ColourPixels, ImageError, SettingError
from stegmeter.files.images import GreyImageError, parse_colour_image, parse_image
from stegmeter.files.jpeg.new_files import with_container
from support import photo, save


def rgb(height=77, width=101):
    return np.dstack([photo(seed, height, width, grain=20) for seed in range(3)])


def changed(image):
    return image.with_values(image.values ^ (np.random.default_rng(0).random(image.values.shape) < 0.1))


@pytest.mark.parametrize("subsampling", ["4:2:0", "4:2:2", "4:4:4"])
@pytest.mark.parametrize(("shape", "quality"), [((64, 64), 100), ((77, 101), 75), ((34, 50), 95), ((40, 33), 20)])
def test_compression_and_decoding_are_libjpegs(tmp_path, subsampling, shape, quality):
    path = save(rgb(*shape), tmp_path / "a.jpg", quality=quality, subsampling=subsampling)
    theirs = stegmeter.read_image(path, colour=True)
    ours = ColourPixels.from_rgb(rgb(*shape)).compress(quality, subsampling)
    assert np.array_equal(ours.values, theirs.values)
    for mine, other in zip(ours.planes, theirs.planes, strict=True):
        assert np.array_equal(mine.table, other.table)
        assert (mine.shape, mine.quality, other.quality) == (other.shape, quality, quality)
    assert (ours.quality, theirs.has_standard_table) == (quality, True)
    assert np.array_equal(ours.pixels, np.asarray(PIL.Image.open(path)))
    stegmeter.write_image(ours, tmp_path / "b.jpg")
    assert np.array_equal(stegmeter.read_image(tmp_path / "b.jpg", colour=True).values, ours.values)


def test_a_chroma_plane_keeps_its_files_quality():
    image = ColourPixels.from_rgb(rgb()).compress(75)
    chroma = image.planes[2]
    assert chroma.shape == (39, 51)
    for plane in changed(chroma), pickle.loads(pickle.dumps(chroma)), changed(image).planes[1]:
        assert (plane.quality, plane.has_standard_table) == (75, True)


def test_a_stegos_container_is_its_own_file(tmp_path):
    path = save(rgb(), tmp_path / "a.jpg")
    grey, colour = stegmeter.read_image(path), stegmeter.read_image(path, colour=True)
    assert grey.container == colour.container == path.read_bytes()
    stego = pickle.loads(pickle.dumps(changed(grey)))
    assert np.array_equal(parse_image(stego.container, "").values, stego.values)
    stego = pickle.loads(pickle.dumps(changed(colour)))
    for image in stego, *stego.planes, ColourJpeg(stego.planes):
        assert np.array_equal(parse_colour_image(image.container, "").values, stego.values)


def test_a_compressed_image_can_be_given_a_container():
    for parse, image in (parse_image, stegmeter.Pixels(photo())), (parse_colour_image, ColourPixels.from_rgb(rgb())):
        stego = changed(pickle.loads(pickle.dumps(with_container(image.compress(75)))))
        assert np.array_equal(parse(stego.container, "").values, stego.values)


@pytest.mark.parametrize("suffix", [".png", ".ppm", ".tif", ".bmp"])
def test_lossless_colour_reads_back_exactly(tmp_path, suffix):
    stegmeter.write_image(ColourPixels.from_rgb(rgb()), tmp_path / f"a{suffix}")
    cover = stegmeter.read_image(tmp_path / f"a{suffix}", colour=True)
    assert np.array_equal(cover.pixels, rgb())
    stegmeter.write_image(changed(cover), tmp_path / f"b{suffix}")
    assert np.array_equal(PIL.Image.open(tmp_path / f"b{suffix}"), changed(cover).pixels)


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_grey_file_has_no_colour(tmp_path, suffix):
    with pytest.raises(GreyImageError, match=f"a{suffix}: grey"):
        stegmeter.read_image(save(photo(), tmp_path / f"a{suffix}"), colour=True)


def test_planes_that_make_no_image_are_refused():
    image = ColourPixels.from_rgb(rgb())
    with pytest.raises(SettingError, match="4:2:2"):
        image.compress(75, "420")
    with pytest.raises(ImageError, match="equally subsampled"):
        ColourJpeg(image.compress(75).planes[:2] + image.compress(75, "4:4:4").planes[2:])
