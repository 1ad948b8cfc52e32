import jpegio
import numpy as np
import PIL.Image
import pytest

import stegmeter
from stegmeter import MessageError, Pixels
from stegmeter.messages import framing
from support import image_for, jpeg, photo, plugin_file, save

CODED = ["uerd", "juniward", "jmipod", "crf", "suniward", "hill", "wow", "mipod", "lsbm"]
SMOOTH = photo(0, 384, 384, grain=1)


@pytest.fixture
def quick_keys(monkeypatch):
    """Stretching a password is slow on purpose."""
    monkeypatch.setattr(framing, "_stretch", lambda key: stegmeter.Key(key.ljust(32)))


@pytest.mark.parametrize("name", CODED)
def test_every_length_up_to_the_capacity_comes_back(quick_keys, name):
    embedder, pixels = stegmeter.embedder(name), photo(1, 101, 130, grain=12)
    pixels[:20] = 255
    cover = image_for(embedder, pixels)
    room = stegmeter.capacity(embedder, cover)
    for size, height in (0, 10), (room // 3, 7), (room, 10):
        message = np.random.default_rng(size).bytes(size)
        stego = stegmeter.hide(embedder, cover, message, b"key", height)
        assert stegmeter.reveal(embedder, stego, b"key") == message
        assert np.abs(stego.values - cover.values).max() == 1
    with pytest.raises(MessageError, match=f"capacity .* is {room} bytes"):
        stegmeter.hide(embedder, cover, bytes(room + 1), b"key")


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *((name, {}) for name in ["esi", "si_uniward", "si_uerd", "cmd", "bbc", "bbm"]),
        ("bbc", {"base": "bbm"}),
        ("bbm", {"base": "si_uniward"}),
        ("esi", {"base": "crf"}),
    ],
)
def test_wrappers_lattices_and_side_information_carry_messages(quick_keys, name, parameters):
    embedder, cover = stegmeter.embedder(name, **parameters), Pixels(photo(1, 101, 130, grain=12))
    options = {} if embedder.domain is Pixels else {"quality": 75}
    room = stegmeter.capacity(embedder, cover, **options)
    assert room > 100
    for message in b"", np.random.default_rng(0).bytes(room):
        stego = stegmeter.hide(embedder, cover, message, b"key", 7, **options)
        assert stegmeter.reveal(embedder, stego, b"key") == message
    with pytest.raises(MessageError, match="no message found"):
        stegmeter.reveal(embedder, stego, b"kez")


COLOUR = stegmeter.ColourPixels.from_rgb(np.dstack([photo(seed, 96, 112, grain=12) for seed in range(3)]))


@pytest.mark.parametrize("spread", ["joint", "equal", "luminance"])
@pytest.mark.parametrize("name", ["jmipod", "bbc", "si_uniward"])
def test_a_colour_message_is_found_whatever_its_spread(quick_keys, name, spread):
    embedder, options = stegmeter.embedder(name), {"quality": 95, "spread": spread}
    message = np.random.default_rng(0).bytes(stegmeter.capacity(embedder, COLOUR, **options))
    stego, cover = (
        stegmeter.hide(embedder, COLOUR, message, b"key", 7, **options),
        stegmeter.embed(embedder, COLOUR, 0, **options),
    )
    assert stegmeter.reveal(embedder, stego, b"key") == message
    changed = [plane.any() for plane in cover.split(stego.values - cover.values)]
    assert changed == [True, spread != "luminance", spread != "luminance"]
    if spread == "luminance":
        assert stegmeter.reveal(embedder, stego.planes[0], b"key") == message


def test_an_embedders_own_channel_carries_a_piece_in_each_plane(quick_keys):
    embedder, cover = stegmeter.embedder("ssis_additive"), stegmeter.ColourPixels.from_rgb(np.dstack([SMOOTH] * 3))
    message = bytes(2 * stegmeter.capacity(embedder, cover.planes[0]))
    assert stegmeter.reveal(embedder, stegmeter.hide(embedder, cover, message, b"key"), b"key") == message


@pytest.mark.parametrize("name", ["ssis_additive", "ssis_multiplicative", "ssis_dct_additive"])
def test_spread_spectrum_is_read_blind_and_without_its_strength(quick_keys, name):
    sender = stegmeter.embedder(name, power_ratio_db=-12)
    message = np.random.default_rng(0).bytes(stegmeter.capacity(sender, Pixels(SMOOTH)))
    stego = stegmeter.hide(sender, Pixels(SMOOTH), message, b"key")
    assert len(message) > 255
    assert stegmeter.reveal(stegmeter.embedder(name), stego, b"key") == message


def test_the_multiplicative_dct_variant_carries_a_message_in_a_large_cover(quick_keys):
    embedder = stegmeter.embedder("ssis_dct_multiplicative", strength=0.2)
    stego = stegmeter.hide(embedder, Pixels(photo(0, 1024, 1024)), b"hello", b"key")
    assert stegmeter.reveal(embedder, stego, b"key") == b"hello"


@pytest.mark.parametrize("name", ["ssis_additive", "hill"])
def test_a_wrong_key_or_damage_is_an_error_and_never_wrong_bytes(quick_keys, name):
    embedder = stegmeter.embedder(name)
    stego = stegmeter.hide(embedder, Pixels(SMOOTH), b"secret" * 10, b"key")
    for image, key in (stego, b"kez"), (Pixels(SMOOTH), b"key"), (Pixels(stego.values[1:]), b"key"):
        with pytest.raises(MessageError, match="no message found"):
            stegmeter.reveal(embedder, image, key)


def test_damage_to_the_body_alone_is_noticed(quick_keys):
    embedder, outcomes = stegmeter.embedder("lsbm"), set()
    stego = stegmeter.hide(embedder, Pixels(photo(0, 200, 200)), b"secret", b"key")
    for column in range(20):
        values = stego.values.copy()
        values[0, column] ^= 1
        try:
            outcomes.add(stegmeter.reveal(embedder, Pixels(values), b"key"))
        except MessageError:
            outcomes.add("error")
    assert "error" in outcomes
    assert outcomes <= {"error", b"secret"}


def test_each_hide_draws_a_new_carrier(quick_keys):
    embedder = stegmeter.embedder("ssis_additive")
    first, second = (stegmeter.hide(embedder, Pixels(SMOOTH), b"same", b"key").values - SMOOTH for _ in range(2))
    # The header's fifth of the samples may agree; the body's must not.
    assert np.mean(first == second) < 0.25


def test_flat_and_tiny_covers_and_simulators_are_refused():
    with pytest.raises(stegmeter.ImageError, match="flat"):
        stegmeter.hide(stegmeter.embedder("hill"), Pixels(np.full((200, 200), 9)), b"", b"key")
    with pytest.raises(MessageError, match="too small"):
        stegmeter.hide(stegmeter.embedder("uerd"), jpeg(0, 32, 32), b"", b"key")
    with pytest.raises(stegmeter.PairingError, match="only simulates"):
        stegmeter.hide(stegmeter.embedder("nsf5"), jpeg(), b"", b"key")


@pytest.fixture
def secrets(tmp_path):
    (tmp_path / "message").write_bytes(b"\x00meet at noon\r\n")
    (tmp_path / "key").write_bytes(b"correct horse\n")
    (tmp_path / "windows key").write_bytes(b"\xef\xbb\xbfcorrect horse\r\n")


@pytest.mark.parametrize(("name", "suffix"), [("ssis_additive", ".png"), ("hill", ".tif"), ("crf", ".jpg")])
def test_colour_files_round_trip_and_stay_colour(cli, tmp_path, secrets, name, suffix):
    colour = np.dstack([photo(seed, 300, 300, grain=2) for seed in range(3)])
    cover, stego = save(colour, tmp_path / f"cover{suffix}"), tmp_path / f"stego{suffix}"
    said = cli("hide", cover, "message", "-o", stego, "--embedder", name, "--key-file", "key")
    cli("reveal", stego, "-o", "out", "--embedder", name, "--key-file", "windows key")
    assert (tmp_path / "out").read_bytes() == (tmp_path / "message").read_bytes()
    assert "horse" not in said.stdout + said.stderr
    if suffix == ".jpg":
        assert all(
            map(np.array_equal, jpegio.read(cover).coef_arrays[1:], jpegio.read(stego).coef_arrays[1:], strict=True)
        )
    else:
        assert np.array_equal(np.asarray(PIL.Image.open(stego))[..., ::2], colour[..., ::2])


def test_a_third_partys_forbidden_changes_are_never_made(cli, tmp_path, secrets):
    plugin = plugin_file(tmp_path / "p.py", "nonzero", "np.where(image.values != 0, 1.0, np.inf)")
    cover = save(photo(0, 200, 200), tmp_path / "cover.jpg")
    cli("hide", "-p", plugin, cover, "message", "-o", "stego.jpg", "--embedder", "nonzero", "--key-file", "key")
    before, after = stegmeter.read_image(cover).values, stegmeter.read_image("stego.jpg").values
    assert not after[before == 0].any()
    assert (after != before).any()


def test_a_failure_writes_nothing_and_spares_the_inputs(cli, tmp_path, secrets):
    cover = save(SMOOTH, tmp_path / "cover.png")
    before, options = cover.read_bytes(), ("--embedder", "hill", "--key-file", "key")
    assert "overwrite" in cli("hide", cover, "message", "-o", cover, *options, status=1).stderr
    assert "lossless" in cli("hide", cover, "message", "-o", "stego.jpg", *options, status=1).stderr
    assert "no message" in cli("reveal", cover, "-o", "out", *options, status=1).stderr
    assert cover.read_bytes() == before
    assert not {"stego.jpg", "out"} & {path.name for path in tmp_path.iterdir()}
