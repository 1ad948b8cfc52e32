"""Files as people have them, and damaged ones."""

import io
import struct
import subprocess
import sys
import zlib

import jpegio
import numpy as np
import PIL.Image
import psutil
import pytest

import stegmeter
from stegmeter import ImageError
from support import photo, save, write

GREY = photo(0, 77, 101)
COLOUR = np.dstack([GREY, photo(1, 77, 101), photo(2, 77, 101)])


def encoded(pixels=GREY, mode=None, form="JPEG", **options):
    file, picture = io.BytesIO(), PIL.Image.fromarray(pixels)
    picture.convert(mode or picture.mode).save(file, form, **options)
    return file.getvalue()


def patched(data, marker, offset, replacement):
    at = data.index(marker) + offset
    return data[:at] + replacement + data[at + len(replacement) :]


def exif():
    tags = PIL.Image.Exif()
    tags[0x010F] = "A camera"
    return tags


FRAME = b"\xff\xc0"
READABLE = {
    "grey": encoded(),
    "grey sampled 2 x 2": patched(encoded(), FRAME, 11, b"\x22"),
    "optimised": encoded(optimize=True),
    "trailing bytes": encoded() + b"something after the end",
    "table in slot 1": patched(patched(encoded(), b"\xff\xdb", 4, b"\x01"), FRAME, 12, b"\x01"),
    "16-bit table": encoded(qtables=[[4] * 63 + [300]]),
    "4:4:4": encoded(COLOUR, subsampling=0),
    "4:2:0": encoded(COLOUR, subsampling=2),
    "progressive": encoded(COLOUR, progressive=True),
    "restart markers": encoded(COLOUR, restart_marker_blocks=3),
    "exif": encoded(COLOUR, exif=exif(), comment="a comment"),
}
REFUSED = {
    "empty": (b"", "empty"),
    "text": (b"not an image at all", "not a readable"),
    "truncated": (encoded()[:900], "truncated"),
    "truncated, then an end marker": (encoded()[:900] + b"\xff\xd9", "truncated"),
    "truncated header": (encoded()[:100], "header"),
    "truncated progressive": (encoded(COLOUR, progressive=True)[:1500], "truncated"),
    "hole": (encoded()[:700] + encoded()[1000:], "damaged"),
    "no end marker": (encoded()[:-2], "truncated"),
    "cmyk": (encoded(COLOUR, "CMYK"), "CMYK"),
    "rgb": (encoded(COLOUR, keep_rgb=True), "RGB"),
    "12-bit": (patched(encoded(), FRAME, 4, b"\x0c"), "12-bit"),
    "lossless jpeg": (patched(encoded(), FRAME, 1, b"\xc3"), "lossless"),
    "one pixel": (encoded(GREY[:1, :1]), "32 x 32"),
    "17 x 9": (encoded(GREY[:9, :17], form="PNG"), "17 x 9"),
    "huge header": (patched(encoded(), FRAME, 5, b"\xea\x60\xea\x60"), "60000 x 60000"),
    "truncated png": (encoded(form="PNG")[:2000], "truncated"),
    "truncated pgm": (encoded(form="PPM")[:2000], "truncated"),
    "floating-point tiff": (encoded(GREY.astype(np.float32), form="TIFF"), "8 or 16 bits"),
    "jpeg inside a tiff": (encoded(form="TIFF", compression="jpeg"), "JPEG compression"),
}


@pytest.mark.parametrize("kind", READABLE)
def test_a_stego_keeps_everything_but_its_changes(tmp_path, kind):
    (path := tmp_path / "cover.jpg").write_bytes(READABLE[kind])
    cover = stegmeter.read_image(path)
    stego = stegmeter.embed(stegmeter.embedder("uerd"), cover, 1.0)
    stegmeter.write_image(stego, tmp_path / "stego.jpg")
    assert np.array_equal(stegmeter.read_image(tmp_path / "stego.jpg").values, stego.values)
    assert np.abs(cover.pixels.astype(int) - PIL.Image.open(path).convert("L")).mean() < 0.5
    before, after = jpegio.read(path), jpegio.read(tmp_path / "stego.jpg")
    assert all(map(np.array_equal, before.coef_arrays[1:], after.coef_arrays[1:], strict=True))
    assert PIL.Image.open(tmp_path / "stego.jpg").info == PIL.Image.open(path).info


def test_arithmetic_coding_holds_the_same_coefficients(tmp_path):
    file = jpegio.read(save(COLOUR, tmp_path / "huffman.jpg"))
    file.arith_code = True
    file.write(tmp_path / "arithmetic.jpg")
    assert b"\xff\xc9" in (tmp_path / "arithmetic.jpg").read_bytes()
    first, second = (stegmeter.read_image(tmp_path / name) for name in ("huffman.jpg", "arithmetic.jpg"))
    assert np.array_equal(first.values, second.values)


@pytest.mark.parametrize("kind", REFUSED)
def test_an_unusable_file_is_refused_by_name_and_cause(tmp_path, kind):
    data, cause = REFUSED[kind]
    (tmp_path / "odd.jpg").write_bytes(data)
    with pytest.raises(ImageError, match=f"odd.jpg: .*{cause}"):
        stegmeter.read_image(tmp_path / "odd.jpg")


@pytest.mark.parametrize(
    "data",
    [
        encoded(form="PNG"),
        encoded(mode="LA", form="PNG"),
        encoded(mode="RGBA", form="PNG"),
        encoded(mode="P", form="PNG"),
        encoded(mode="RGB", form="TIFF", compression="tiff_lzw"),
        encoded(form="BMP"),
        encoded(GREY.astype(np.uint16) * 257, form="PNG"),
        encoded(GREY.astype(np.uint16) * 257, form="TIFF"),
        b"P5\n# a comment\n101 77\n# another\n255\n" + GREY.tobytes(),
        b"P5 101 77 65535\n" + (GREY.astype(np.uint16) * 257).astype(">u2").tobytes(),
        b"P5 101 77 1023\n" + np.rint(GREY * (1023 / 255)).astype(">u2").tobytes(),
    ],
    ids=lambda data: str(len(data)),
)
def test_every_way_to_save_a_grey_picture_reads_alike_whatever_its_name(tmp_path, data):
    (tmp_path / "a.jpg").write_bytes(data)
    assert np.array_equal(stegmeter.read_image(tmp_path / "a.jpg").values, GREY)


def test_colour_becomes_luma(tmp_path):
    grey = stegmeter.read_image(save(COLOUR, tmp_path / "a.tif")).values
    assert np.abs(grey - COLOUR @ [0.299, 0.587, 0.114]).max() < 0.51


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_oversized_images_are_refused_under_a_memory_cap(tmp_path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 13_000, 13_000, 16, 6, 0, 0, 0)
    png = encoded(form="PNG")
    (tmp_path / "a.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    (tmp_path / "a.jpg").write_bytes(REFUSED["huge header"][0])
    (tmp_path / "a.pgm").write_bytes(b"P5 90000 90000 255\n")
    with (tmp_path / "a.tif").open("wb") as sparse:
        sparse.truncate(3 * 10**9)
    script = """
        import resource, psutil, stegmeter
        read = stegmeter.read_image
        resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms + 10**8] * 2)
        for suffix in "png", "jpg", "pgm", "tif":
            try:
                read("a." + suffix)
            except stegmeter.ImageError as error:
                print(error)
    """
    done = subprocess.run([sys.executable, write(tmp_path / "s.py", script)], capture_output=True, text=True)
    assert done.stdout.count("too large") == 4, done.stderr


def test_every_jpeg_method_accepts_800_by_600_with_subsampled_chroma(tmp_path):
    colour = np.dstack([photo(seed, 600, 800) for seed in range(3)])
    cover = stegmeter.read_image(save(colour, tmp_path / "a.jpg", subsampling=2))
    for name in "uerd", "juniward", "jmipod", "crf", "nsf5":
        assert (stegmeter.embed(stegmeter.embedder(name), cover, 0.4).values != cover.values).any()
    chances = stegmeter.probabilities(stegmeter.embedder("uerd"), cover, 0.4)
    for name, size in {"dctr": 8000, "gfr": 17_000, "ccjrm": 22_510, "sca_dctr": 8000, "sca_gfr": 17_000}.items():
        features = stegmeter.detector(name).extract(cover, *[chances] * name.startswith("sca"))
        assert np.isfinite(features).sum() == size


@pytest.mark.slow
def test_a_long_run_of_writes_leaks_nothing(tmp_path):
    image, process, used = stegmeter.read_image(save(photo(0, 256, 256), tmp_path / "a.jpg")), psutil.Process(), []
    for _ in range(2):
        for _ in range(500):
            stegmeter.write_image(image, tmp_path / "b.jpg")
        used.append(process.memory_info().rss)
    # Leaking one image's coefficients each time would add 130 MB.
    assert used[1] - used[0] < 20e6
