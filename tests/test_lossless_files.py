"""Lossless files give the right levels, and their stegos keep all else or are refused."""

import io
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageOps
import PIL.PngImagePlugin
import pytest
import tifffile

from stegmeter import ImageError
from stegmeter.files.carriers import Carrier
from stegmeter.files.images import image_bytes, parse_colour_image, parse_image
from stegmeter.files.lossless.formats import parse_lossless
from support import photo

GREY = photo(0, 45, 51, grain=12)
GREY[0, :2] = 0, 255
COLOUR = np.dstack([photo(1, 45, 51), GREY, photo(2, 45, 51)])
WITH_ALPHA = np.dstack([COLOUR, GREY[::-1]])
PLAIN_CHANGE = GREY ^ (np.random.default_rng(0).random(GREY.shape) < 0.2)


def deep(levels, white=65535):
    """Samples with these levels, and with detail below them."""
    noise = np.random.default_rng(0).uniform(-0.3, 0.3, levels.shape)
    return np.rint((levels + noise).clip(0, 255) * (white / 255)).astype(np.uint16)


def pillow(pixels, form, mode=None, **options):
    file, picture = io.BytesIO(), PIL.Image.fromarray(pixels)
    picture.convert(mode or picture.mode).save(file, form, **options)
    return file.getvalue()


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **{"metadata": None, "software": False} | options)
    return file.getvalue()


def chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def png(samples, *extra):
    data = imagecodecs.png_encode(samples)
    return data[:33] + b"".join(extra) + data[33:]


def chunks(data):
    found, position = [], 8
    while not found or found[-1][0] != b"IEND":
        size, kind = struct.unpack_from(">I4s", data, position)
        found.append((kind, data[position + 8 : position + 8 + size]))
        position += size + 12
    return found, data[position:]


def hidden(data, name="stego"):
    """Return the file with a fifth of its carrying plane changed, once it is seen to read back."""
    carrier = Carrier.parse(data, "cover").ready_for(Path(name))
    values = carrier.image.values ^ (np.random.default_rng(0).random(carrier.image.shape) < 0.2)
    stego = carrier.file_with(carrier.image.with_values(values))
    assert np.array_equal(Carrier.parse(stego, "").image.values, values)
    return stego


DEEP_GREYS = {
    "png": png(deep(GREY)),
    "png, 12 bits scaled up": png(deep(GREY, 4095) << 4, chunk(b"sBIT", b"\x0c")),
    **{
        f"png, {bits} bits stated": png(deep(GREY, 2**bits - 1), chunk(b"sBIT", bytes([bits]))) for bits in (10, 12, 14)
    },
    "tiff, big-endian": tiff(deep(GREY), byteorder=">"),
    "tiff, white is zero": tiff(65535 - deep(GREY), photometric="miniswhite"),
    "tiff, lzw": tiff(deep(GREY), compression="lzw", predictor=True),
    "tiff, 12 bits stated": tiff(deep(GREY, 4095), extratags=[(281, "H", 1, 4095)]),
    "pgm": b"P5 51 45 65535\n" + deep(GREY).astype(">u2").tobytes(),
    "pgm, 12 bits": b"P5 51 45 4095\n" + deep(GREY, 4095).astype(">u2").tobytes(),
    "pgm, as text": b"P2 51 45 1023\n# 7\n" + " ".join(map(str, deep(GREY, 1023).ravel())).encode(),
}
DEEP_COLOURS = {
    "png": png(deep(COLOUR)),
    "png with alpha": png(deep(WITH_ALPHA)),
    "tiff": tiff(deep(COLOUR), photometric="rgb"),
    "tiff, planar": tiff(np.moveaxis(deep(COLOUR), -1, 0), photometric="rgb", planarconfig="separate"),
    "ppm": b"P6 51 45 65535\n" + deep(COLOUR).astype(">u2").tobytes(),
}


@pytest.mark.parametrize("kind", DEEP_GREYS)
def test_deep_grey_files_give_their_levels_and_keep_their_depth(kind):
    assert np.array_equal(parse_image(DEEP_GREYS[kind], "").values, GREY)
    assert parse_lossless(hidden(DEEP_GREYS[kind])).sample_bits == 16


@pytest.mark.parametrize("kind", DEEP_COLOURS)
def test_deep_colour_files_give_their_levels_and_keep_their_depth(kind):
    assert np.array_equal(parse_colour_image(DEEP_COLOURS[kind], "").pixels, COLOUR)
    stego = hidden(DEEP_COLOURS[kind])
    assert np.array_equal(parse_colour_image(stego, "").pixels[..., ::2], COLOUR[..., ::2])
    assert parse_lossless(stego).sample_bits == 16


def test_a_deep_sample_moves_by_whole_levels_or_not_at_all():
    moved = imagecodecs.png_decode(hidden(DEEP_GREYS["png"])).astype(int) - deep(GREY)
    inside = (GREY > 1) & (GREY < 254)
    assert np.array_equal(moved[inside], 257 * (PLAIN_CHANGE.astype(int) - GREY)[inside])


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_fewer_bits_in_a_16_bit_file_are_refused_unless_stated(bits):
    grey, colour = deep(GREY, 2**bits - 1), deep(COLOUR, 2**bits - 1)
    opaque = np.dstack([colour, np.full_like(grey, 65535)])
    pgm = b"P5 51 45 65535\n" + grey.astype(">u2").tobytes()
    for data in png(grey), png(opaque), tiff(grey), tiff(grey, photometric="miniswhite"), tiff(colour), pgm:
        with pytest.raises(ImageError, match=f"like {bits}-bit data"):
            parse_image(data, "")


def test_a_dark_16_bit_picture_is_never_brightened():
    dark = GREY // 20
    for data in png(dark.astype(np.uint16) * 257), png(deep(dark), chunk(b"sBIT", b"\x10")):
        assert np.array_equal(parse_image(data, "").values, dark)
    with pytest.raises(ImageError, match="very dark"):
        parse_image(png(deep(dark, 4095) << 4, chunk(b"sBIT", b"\x0c")), "")


def interlaced(pixels):
    passes = (0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)
    rows = b"".join(b"\0" + row.tobytes() for y, x, down, across in passes for row in pixels[y::down, x::across])
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 51, 45, 8, 2, 0, 0, 1))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


NOTES = chunk(b"gAMA", struct.pack(">I", 45455)), chunk(b"tEXt", b"Author\0A. Person"), chunk(b"prVt", b"private")
PNGS = {
    "notes and a trailer": png(COLOUR, *NOTES) + b"trailer",
    "alpha": png(WITH_ALPHA),
    "interlaced": interlaced(COLOUR),
    "animated": pillow(COLOUR, "PNG", save_all=True, append_images=[PIL.Image.fromarray(COLOUR[::-1])]),
    **{f"filter {kind}": imagecodecs.png_encode(COLOUR, filter=8 << kind) for kind in range(5)},
}


@pytest.mark.parametrize("kind", PNGS)
def test_a_png_keeps_its_chunks_and_filters(kind):
    def all_but_samples(data):
        found, trailer = chunks(data)
        rows = zlib.decompress(b"".join(content for name, content in found if name == b"IDAT"))
        filters = None if kind == "interlaced" else rows[:: len(rows) // 45]
        return [each for each in found if each[0] != b"IDAT"], trailer, filters

    stego = hidden(PNGS[kind])
    assert all_but_samples(stego) == all_but_samples(PNGS[kind])
    before, after = (np.array(PIL.Image.open(io.BytesIO(data))) for data in (PNGS[kind], stego))
    before[..., 1] = PLAIN_CHANGE
    assert np.array_equal(before, after)


@pytest.mark.parametrize(("mode", "options"), [("P", {}), ("P", {"transparency": 3}), ("1", {})])
def test_a_palette_is_looked_up_and_the_text_stays(mode, options):
    text = PIL.PngImagePlugin.PngInfo()
    text.add_text("Author", "A. Person")
    data = pillow(COLOUR, "PNG", mode, pnginfo=text, **options)
    before, after = (PIL.Image.open(io.BytesIO(each)) for each in (data, hidden(data)))
    assert after.text == {"Author": "A. Person"}
    assert np.abs(np.asarray(before.convert("RGBA"), int) - after.convert("RGBA")).max() == 1


def test_a_change_to_or_from_the_transparent_colour_is_refused():
    with pytest.raises(ImageError, match="transparency"):
        hidden(pillow(GREY, "PNG", transparency=128))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bigtiff": True, "rowsperstrip": 7},
        {"tile": (16, 32)},
        {"compression": "lzw", "predictor": True, "rowsperstrip": 7},
        {"compression": "zlib", "tile": (16, 16), "byteorder": ">"},
        {"compression": "packbits"},
    ],
)
def test_a_tiff_keeps_its_tags_and_pages_and_nothing_of_the_covers_samples(options):
    def tags(page):
        return {tag.code: tag.value for tag in page.tags if not tag.name.endswith(("Offsets", "ByteCounts"))}

    pages = np.stack([WITH_ALPHA, WITH_ALPHA[::-1], WITH_ALPHA[:, ::-1]])
    data = tiff(pages, photometric="rgb", description="a description", **options) + b"trailer"
    stego = hidden(data)
    before, after = (tifffile.TiffFile(io.BytesIO(each)).pages for each in (data, stego))
    pages[0, ..., 1] = PLAIN_CHANGE
    assert np.array_equal([page.asarray() for page in after], pages)
    assert np.array_equal(PIL.Image.open(io.BytesIO(stego)), pages[0])
    assert list(map(tags, after)) == list(map(tags, before))
    assert b"trailer" in stego
    assert data[before[0].dataoffsets[0] :][: before[0].databytecounts[0]] not in stego


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_png_with_an_orientation_becomes_a_tiff_that_shows_the_same(orientation):
    tags = PIL.Image.Exif()
    tags[0x112], tags[0x10F] = orientation, "A camera"
    data = pillow(COLOUR, "PNG", exif=tags, dpi=(300, 300))
    stego = hidden(data, "stego.tif")
    before, after = (PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(each))) for each in (data, stego))
    assert np.abs(np.asarray(before, int) - after).max() == 1
    assert np.array_equal(parse_colour_image(stego, "").pixels, after)
    assert tifffile.TiffFile(io.BytesIO(stego)).pages[0].tags["Make"].value == "A camera"


@pytest.mark.parametrize(
    "data",
    [
        pillow(GREY, "BMP", dpi=(123, 45)) + b"trailer",
        pillow(COLOUR, "BMP"),
        pillow(WITH_ALPHA, "BMP"),
        b"P5\n# a comment\n51 45\n255\n" + GREY.tobytes() + b"another picture",
        pillow(COLOUR, "PPM"),
        pillow(COLOUR, "TIFF", dpi=(123, 45)),
    ],
    ids=len,
)
def test_in_an_uncompressed_file_only_the_changed_samples_differ(data):
    differences = np.frombuffer(hidden(data), np.uint8) ^ np.frombuffer(data, np.uint8)
    assert differences.sum() == np.count_nonzero(differences) == np.count_nonzero(PLAIN_CHANGE != GREY)


@pytest.mark.parametrize(
    ("data", "name", "loss"),
    [
        (PNGS["notes and a trailer"], "a.tif", "gamma, prVt chunk, text, trailing data"),
        (PNGS["alpha"], "a.ppm", "transparency"),
        (PNGS["animated"], "a.bmp", "animation"),
        (pillow(COLOUR, "PNG", icc_profile=b"a profile"), "a.bmp", "colour profile"),
        (tiff(np.stack([GREY, GREY])), "a.png", "other pages"),
        (tiff(GREY, description="a description"), "a.png", "ImageDescription"),
        (pillow(COLOUR, "TIFF", "CMYK"), "a.tif", "CMYK"),
        (DEEP_GREYS["png"], "a.tif", "16-bit samples"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_conversion_that_would_lose_something_is_refused(data, name, loss):
    with pytest.raises(ImageError, match=f"would lose its .*{loss}"):
        hidden(data, name)


@pytest.mark.parametrize("form", ["PNG", "TIFF", "BMP", "PPM"])
@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp", "a.ppm"])
def test_a_plain_file_converts_to_any_format(form, name):
    stego = PIL.Image.open(io.BytesIO(hidden(pillow(COLOUR, form), name)))
    assert stego.format == PIL.Image.registered_extensions()[Path(name).suffix]


def test_images_written_from_python_keep_their_files_notes():
    for image in parse_image(png(GREY, *NOTES), ""), parse_colour_image(png(COLOUR, *NOTES), ""):
        assert b"".join(NOTES) in image_bytes(image.with_values(image.values ^ 1), Path("a.png"))


@pytest.mark.parametrize("data", [*DEEP_COLOURS.values(), DEEP_GREYS["tiff, lzw"], tiff(GREY, rowsperstrip=5)], ids=len)
def test_a_file_cut_short_is_refused(data):
    for size in 10, len(data) // 2, len(data) - 40:
        with pytest.raises(ImageError):
            parse_image(data[:size], "")
