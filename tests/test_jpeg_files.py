"""A JPEG stego differs from its cover by the embedding alone, and only damage is refused as damage."""

import io
import re
import struct
from dataclasses import replace
from pathlib import Path

import jpegio
import numpy as np
import PIL.Image
import pytest

from jpeg_layouts import END, Picture, random_picture, segment
from stegmeter import ImageError, Pixels
from stegmeter.core.colour import planes_of
from stegmeter.files.images import image_bytes, parse_colour_image, parse_image
from stegmeter.files.jpeg.huffman import optimal_definition
from stegmeter.files.jpeg.libjpeg import complaint
from support import photo

COLOUR = np.dstack([photo(seed, 77, 101, grain=12) for seed in range(3)])


def encoded(pixels=COLOUR, form="JPEG", **options):
    file = io.BytesIO()
    PIL.Image.fromarray(pixels).save(file, form, **options)
    return file.getvalue()


def changed(image, rng, reach=1):
    changes = rng.integers(-reach, reach + 1, image.values.shape) * (rng.random(image.values.shape) < 0.05)
    return image.with_values((image.values + changes).clip(-1023, 1023))


def segments(data):
    """Return the marker and the content of each segment of the first picture, and what follows it."""
    found, position = [], 2
    while True:
        position = re.compile(rb"\xff[^\0\xd0-\xd7\xff]").search(data, position).start()
        if data[position : position + 2] == END:
            return found, data[position + 2 :]
        end = position + 2 + int.from_bytes(data[position + 2 : position + 4])
        found.append((data[position + 1], data[position + 4 : end]))
        position = end


def all_but_huffman_tables(data):
    found, trailer = segments(data)
    return [(marker, b"" if marker == 0xC4 else content) for marker, content in found], trailer


@pytest.mark.parametrize("seed", range(40))
def test_any_layout_takes_twenty_stegos_and_keeps_every_other_byte(seed, capfd):
    rng = np.random.default_rng(seed)
    picture = random_picture(rng)
    metadata = b"".join(segment(marker, rng.bytes(90)) for marker in rng.choice([0xE1, 0xE2, 0xED, 0xFE], seed % 4))
    metadata += b"stray" * (seed % 3)
    original = data = picture.file(metadata) + rng.bytes(seed % 5 * 50)
    expected = [picture.values(plane) for plane in range(len(picture.factors))]
    whole = parse_colour_image if len(expected) == 3 else parse_image
    for turn in range(20):
        stego = changed(
            (parse_image, whole)[turn % 2](data, "", verify=turn < 2 or not picture.padding), rng, 3 ** (turn % 7)
        )
        if turn == 0:
            found = [plane.values for plane in planes_of(whole(data, ""))]
            assert all(map(np.array_equal, expected, found, strict=False))
        data = image_bytes(stego, Path("stego.jpg"))
        expected[: len(planes_of(stego))] = [plane.values for plane in planes_of(stego)]
        for plane, values, slot in zip(planes_of(whole(data, "")), expected, picture.slots, strict=False):
            assert np.array_equal(plane.values, values)
            assert np.array_equal(plane.table, picture.tables[slot])
        assert all_but_huffman_tables(data) == all_but_huffman_tables(original)
        assert data.startswith(b"\xff\xd8" + metadata)
        assert data.endswith(picture.padding + END + segments(original)[1])
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    "options",
    [{}, {"optimize": True}, {"progressive": True}, {"progressive": True, "restart_marker_blocks": 2, "quality": 100}],
)
def test_a_cover_written_again_is_the_same_file(options):
    data = encoded(**options)
    for image in parse_image(data, ""), parse_colour_image(data, ""):
        assert image.with_values(image.values).container == data


def test_a_stego_is_the_file_that_libjpeg_writes_for_its_coefficients():
    other = np.ascontiguousarray(COLOUR[::-1])
    stego = parse_colour_image(encoded(), "").with_values(parse_colour_image(encoded(other), "").values)
    assert stego.container == encoded(other)
    assert image_bytes(Pixels(COLOUR[..., 0]).compress(75), Path("a.jpg")) == encoded(COLOUR[..., 0])


def test_huffman_tables_change_only_where_they_lack_a_code():
    def tables(data):
        return [content for marker, content in segments(data)[0] if marker == 0xC4]

    cover = parse_image(encoded(optimize=True), "")
    values = cover.values.copy()
    values[..., 1:] *= -1
    assert tables(cover.with_values(values).container) == tables(cover.container)
    values[0, 0, 7, 7] = 1000
    stego = cover.with_values(values).container
    assert [old == new for old, new in zip(tables(cover.container), tables(stego), strict=True)] == [1, 0, 1, 1]
    assert np.array_equal(parse_image(stego, "").values, values)


def test_a_new_table_is_the_one_that_libjpeg_optimises():
    smooth, rough = (encoded(photo(0, 96, 96, grain), optimize=True) for grain in (1, 30))
    stego = parse_image(smooth, "").with_values(parse_image(rough, "").values)
    assert segments(stego.container)[0][-2] == segments(rough)[0][-2]


def test_no_code_is_longer_than_16_bits_or_all_ones():
    definition = optimal_definition(np.array([2**power for power in range(40)] + [0] * 216))
    assert sorted(definition[16:]) == list(range(40))
    assert sum(definition[:16]) == 40
    assert sum(number / 2**length for length, number in enumerate(definition[:16], 1)) < 1


def test_blocks_outside_the_picture_stay():
    picture = Picture((40, 40), [(2, 2), (1, 1), (1, 1)], [((0, 1, 2), 0, 63, 0, 0)], np.random.default_rng(0))
    cover = parse_image(picture.file(), "")
    assert cover.values.shape[:2] == (5, 5)
    stego = changed(cover, np.random.default_rng(0))
    widened = stego.container.replace(struct.pack(">BHH", 8, 40, 40), struct.pack(">BHH", 8, 48, 48), 1)
    assert np.array_equal(parse_image(widened, "").values[5, :, :, 1:], picture.grids[0][5, :, :, 1:])


@pytest.mark.parametrize("progressive", [False, True])
def test_arithmetic_coding_is_kept_with_the_metadata(tmp_path, progressive):
    (path := tmp_path / "a.jpg").write_bytes(encoded(progressive=progressive, comment="a comment"))
    file = jpegio.read(path)
    file.arith_code = True
    file.write(path)
    data = path.read_bytes()[:-2] + bytes(30) + END + b"trailer"
    stego = changed(parse_colour_image(data, ""), np.random.default_rng(0))
    assert np.array_equal(parse_colour_image(stego.container, "").values, stego.values)
    assert segments(stego.container) == segments(data)


def test_further_pictures_keep_their_bytes_and_their_offsets():
    others = [PIL.Image.fromarray(COLOUR[:side, :side]) for side in (40, 50)]
    data = encoded(form="MPO", save_all=True, append_images=others) + b"a video"
    stego = changed(parse_image(data, ""), np.random.default_rng(0), 5).container
    assert segments(stego)[1] == segments(data)[1]
    before, after = (PIL.Image.open(io.BytesIO(file)) for file in (data, stego))
    assert after.mpinfo[0xB002][0]["Size"] - before.mpinfo[0xB002][0]["Size"] == len(stego) - len(data) != 0
    for frame in 1, 2:
        before.seek(frame)
        after.seek(frame)
        assert np.array_equal(before, after)


@pytest.mark.parametrize("order", "<>")
def test_exif_still_points_at_a_preview_after_the_picture(order):
    def with_preview(offset):
        header = (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(f"{order}IHHHIII", 8, 1, 0x201, 4, 1, offset, 0)
        return b"\xff\xd8" + segment(0xE1, b"Exif\0\0" + header) + encoded()[2:]

    base, preview = 12, encoded(COLOUR[:40])
    data = with_preview(len(with_preview(0)) - base) + preview
    stego = changed(parse_image(data, ""), np.random.default_rng(0), 5).container
    assert len(stego) != len(data)
    assert stego[base + struct.unpack_from(f"{order}I", stego, base + 18)[0] :] == preview


def without_huffman_tables(data):
    return data[: data.index(b"\xff\xc4")] + data[data.index(b"\xff\xdd") :]


ODDITIES = {
    "zeros for the scan's band": lambda data: data.replace(b"\x03\x11\x00\x3f\x00", b"\x03\x11\0\0\0", 1),
    "stray bytes": lambda data: data.replace(b"\xff\xdb", b"\0\1\xff\xdb"),
    "zeros before the end": lambda data: data[:-2] + bytes(40) + END,
    "text before the end": lambda data: data[:-2] + b"written by a camera, version 1.0" + END,
    "zeros before each restart": lambda data: re.sub(rb"(?=\xff[\xd0-\xd7])", bytes(12), data),
    "a restart before the end": lambda data: data[:-2] + b"\xff\xd3" + END,
    "an unknown JFIF version": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\3"),
    "an unknown Adobe transform": lambda data: data[:2] + segment(0xEE, b"Adobe\0d\0\0\0\0\7") + data[20:],
    "no Huffman tables": without_huffman_tables,
}


@pytest.mark.parametrize("oddity", ODDITIES)
def test_a_whole_picture_is_read_whatever_libjpeg_warns_of(oddity, capfd):
    plain = encoded(restart_marker_blocks=9)
    odd = ODDITIES[oddity](plain)
    assert odd != plain
    cover = parse_colour_image(odd, "")
    assert np.array_equal(cover.values, parse_colour_image(plain, "").values)
    stego = changed(cover, np.random.default_rng(0))
    assert np.array_equal(parse_colour_image(stego.container, "").values, stego.values)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 9}])
def test_lost_repeated_or_zeroed_data_is_not_taken_for_padding(options):
    data = encoded(quality=90, **options)
    start, noticed = data.rindex(b"\xff\xda") + 20, 0
    for place in range(start, len(data) - 400, 97):
        lost, repeated = data[:place] + data[place + 300 :], data[: place + 300] + data[place:]
        for broken in lost, repeated, data[:place] + END, data[:place] + bytes(20_000) + END:
            # Damage that leaves the right number of blocks makes a valid file of another picture.
            if complaint(broken):
                noticed += 1
                with pytest.raises(ImageError, match="damaged"):
                    parse_image(broken, "")
    assert noticed > 10


def test_a_file_cut_between_scans_is_refused():
    data = encoded(progressive=True)
    for scan in list(re.finditer(b"\xff\xda", data))[1:]:
        with pytest.raises(ImageError, match="scans are missing"):
            parse_image(data[: scan.start()] + END, "")


@pytest.mark.parametrize("options", [{"optimize": True}, {"progressive": True, "restart_marker_blocks": 5}])
def test_a_garbled_file_is_refused_or_else_takes_a_stego(options):
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(300):
        data = np.frombuffer(encoded(COLOUR[:40, :40], **options), np.uint8).copy()
        data[rng.integers(2, len(data))] = rng.integers(256)
        try:
            stego = changed(parse_image(data.tobytes(), ""), rng)
            written = stego.container
        except ImageError:
            outcomes.add("refused")
        else:
            assert np.array_equal(parse_image(written, "").values, stego.values)
            outcomes.add("written")
    assert outcomes == {"refused", "written"}


def test_another_table_is_written_unless_chroma_shares_it():
    table = np.arange(1, 65).reshape(8, 8)
    assert np.array_equal(parse_image(replace(parse_image(encoded(), ""), table=table).container, "").table, table)
    with pytest.raises(ImageError, match="share"):
        image_bytes(replace(parse_image(encoded(qtables=[[3] * 64]), ""), table=table), Path("a.jpg"))
