"""`stegmeter embed` and `stegmeter features`."""

import zipfile

import numpy as np
import pytest
import scipy.io

import stegmeter
from support import colour_photo, entropy, evaluate, make_covers, photo, plugin_file, save


def test_embedded_files_are_the_stegos_that_a_run_measures(cli, tmp_path, jpeg_covers):
    cli("embed", jpeg_covers, "-o", "stegos", "--embedder", "crf", "--set", "passes=2", "--payload", "0.7", "--maps")
    simulated = evaluate(jpeg_covers, embedder=stegmeter.embedder("crf", passes=2), payload=0.7)
    premade = evaluate(jpeg_covers, embedder=stegmeter.embedder("premade", path="stegos"), payload=0.7)
    assert premade.metrics["change_rate"] == simulated.metrics["change_rate"] > 0
    assert premade.roc == simulated.roc
    bits = 0.7 * stegmeter.read_image(jpeg_covers / "3.jpg").payload_base
    assert entropy(**np.load(tmp_path / "stegos/3.npz")) == pytest.approx(bits, rel=1e-3)


def test_exported_covers_and_stegos_come_from_one_writer(cli, tmp_path):
    cover = save(photo(), tmp_path / "a.jpg")
    cli("embed", cover, "-o", "stegos", "--covers-output", "covers", "--embedder", "uerd", "--payload", "0")
    assert (tmp_path / "covers/a.jpg").read_bytes() == (tmp_path / "stegos/a.jpg").read_bytes() == cover.read_bytes()


def test_covers_are_never_overwritten(cli, tmp_path):
    folder, other = make_covers(tmp_path / "covers", 3), make_covers(tmp_path / "other", 3, first=1)
    (tmp_path / "link").symlink_to(folder)
    before = {path: path.read_bytes() for path in [*folder.iterdir(), *other.iterdir()]}
    for arguments in [
        (folder, "-o", folder, "--overwrite"),
        (folder, "-o", "link", "--overwrite"),
        (folder, "-o", "new", "--covers-output", folder, "--overwrite"),
        (folder, "-o", "new", "--covers-output", "new"),
        (folder, "-o", other),
        (folder / "1.jpg", "-o", folder / "1.jpg", "--overwrite"),
        (folder / "1.jpg", "-o", folder / "2.jpg"),
    ]:
        cli("embed", *arguments, "--embedder", "uerd", status=1)
    assert {path: path.read_bytes() for path in [*folder.iterdir(), *other.iterdir()]} == before


def test_an_archives_members_stay_inside_the_output(cli, tmp_path, jpeg_covers):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in "1.jpg", "../../2.jpg", "/tmp/3.jpg":
            archive.writestr(zipfile.ZipInfo(name), (jpeg_covers / "1.jpg").read_bytes())
    cli("embed", "a.zip", "--recursive", "-o", "deep/er/out", "--embedder", "uerd")
    written = {path.relative_to(tmp_path / "deep/er/out").as_posix() for path in tmp_path.rglob("*.jpg")}
    assert written == {"1.jpg", "2.jpg", "tmp/3.jpg"}


@pytest.mark.slow
def test_features_as_npz_and_mat(cli, tmp_path):
    folder = make_covers(tmp_path / "covers", 40, ".png")
    (folder / "bad.png").write_text("bad")
    said = cli("features", folder, "-o", "f.npz", "--detector", "dctr", "--quality", "90", "--workers", "2", status=1)
    cli("features", folder, "-o", "f.mat", "--detector", "dctr", "--quality", "90", "--workers", "1", status=1)
    arrays, matlab = np.load("f.npz"), scipy.io.loadmat("f.mat", simplify_cells=True)
    expected = stegmeter.detector("dctr").extract(stegmeter.Pixels(photo(7)).compress(90))
    assert np.array_equal(arrays["features"][list(arrays["names"]).index("7.png")], expected)
    assert np.array_equal(matlab["features"], arrays["features"])
    assert list(matlab["names"]) == list(arrays["names"])
    assert "left out bad.png" in said.stderr


def test_aware_features_need_an_embedder(cli, jpeg_covers):
    arguments = "features", jpeg_covers / "0.jpg", "-o", "f.npz", "--detector", "sca_dctr"
    assert "--embedder" in cli(*arguments, status=1).stderr
    cli(*arguments, "--embedder", "uerd", "--payload", "0.2")
    image = stegmeter.read_image(jpeg_covers / "0.jpg")
    chances = stegmeter.probabilities(stegmeter.embedder("uerd"), image, 0.2)
    assert np.array_equal(np.load("f.npz")["features"], [stegmeter.detector("sca_dctr").extract(image, chances)])


@pytest.mark.parametrize(
    "command", [("embed", "--embedder", "uerd", "-o", "out"), ("features", "--detector", "dctr", "-o", "out.npz")]
)
def test_a_folder_is_judged_by_the_rules_of_run(cli, tmp_path, command):
    folder = make_covers(tmp_path / "covers", 6)
    assert "no cover in" in cli(*command, folder, "--quality", "95", status=1).stderr
    assert "1 to 100" in cli(*command, folder, "--quality", "101", status=1).stderr
    for index in range(4):
        (folder / f"cut{index}.jpg").write_bytes((folder / "0.jpg").read_bytes()[:600])
    assert "more than 5 %" in cli(*command, folder, status=1).stderr
    assert not list(tmp_path.glob("out*"))


def test_one_file_that_fails_ends_no_batch(cli, tmp_path):
    folder = make_covers(tmp_path / "covers", 5)
    (folder / "cut.jpg").write_bytes((folder / "0.jpg").read_bytes()[:600])
    save(photo(9), folder / "other.jpg", quality=90)
    plugin = plugin_file(tmp_path / "p.py", "p", "abs(image.values) + 1 / (image.name != '2.jpg')")
    said = cli("embed", folder, "-o", "out", "-p", plugin, "--embedder", "p", "--quality", "75", status=1).stderr
    assert sorted(path.stem for path in tmp_path.glob("out/*")) == ["0", "1", "3", "4"]
    assert all(text in said for text in ("left out cut.jpg", "p failed on 2.jpg", "quality is not 75", "2 of 7 files"))


def test_features_replace_no_file_unasked_and_no_link(cli, tmp_path, jpeg_covers):
    (tmp_path / "earlier.npz").write_text("earlier")
    (tmp_path / "link.npz").symlink_to("earlier.npz")
    arguments = "features", jpeg_covers / "0.jpg", "--detector", "spam+dctr", "-o", "link.npz"
    assert "--overwrite" in cli(*arguments, status=1).stderr
    assert (tmp_path / "earlier.npz").read_text() == "earlier"
    cli(*arguments, "--overwrite")
    assert (tmp_path / "link.npz").is_symlink()
    assert np.load("earlier.npz")["features"].shape == (1, 8686)


def test_colour_and_side_informed_stegos_are_those_of_a_run(cli, tmp_path):
    for seed in range(4):
        save(colour_photo(seed), tmp_path / f"raw/{seed}.png")
    cli("embed", "raw", "-o", "stegos", "--covers-output", "covers", "--embedder", "si_uerd", "--colour")
    cli("features", "stegos", "-o", "f.npz", "--detector", "dctr", "--colour")
    simulated = evaluate({"path": "raw", "colour": True}, embedder="si_uerd")
    premade = evaluate("covers", embedder=stegmeter.embedder("premade", path="stegos"))
    assert premade.metrics["change_rate"] == pytest.approx(simulated.metrics["change_rate"], abs=1e-12)
    assert np.load("f.npz")["features"].shape == (4, 24_000)


@pytest.mark.slow
def test_hide_compresses_a_colour_cover_for_a_side_informed_embedder(cli, tmp_path):
    cover = save(colour_photo(0, 128, 128), tmp_path / "cover.png")
    (tmp_path / "message").write_text("at noon")
    shared = "--embedder", "si_uniward", "--key-file", "message"
    assert "--quality" in cli("hide", cover, "message", "-o", "stego.png", *shared, status=1).stderr
    cli("hide", cover, "message", "-o", "stego.jpg", "--quality", "90", *shared)
    assert stegmeter.read_image("stego.jpg", colour=True).quality == 90
    assert cli("reveal", "stego.jpg", "-o", "-", *shared).stdout == "at noon"
