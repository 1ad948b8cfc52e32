"""Cover folders as people have them."""

import functools
import http.server
import os
import shutil
import threading
import zipfile

import numpy as np
import pytest

import stegmeter
from stegmeter import ImageError, PairingError, SettingError
from stegmeter.covers import sources
from stegmeter.covers.settings import CoverSettings
from support import evaluate, make_covers, photo, save


@pytest.fixture(scope="module")
def clean(jpeg_covers):
    return evaluate(jpeg_covers)


def same(first, second):
    return first.key == second.key and np.array_equal(first.mistakes, second.mistakes)


def zipped(folder, path, prefix="wrapper/"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in folder.iterdir():
            archive.write(file, prefix + file.name)
        archive.writestr(f"__MACOSX/{prefix}._1.jpg", "resource fork")
        archive.writestr("README.txt", "about")
    return path


def test_names_strays_links_and_unusable_files_change_nothing(tmp_path, jpeg_covers, clean, caplog):
    (folder := tmp_path / "my covers (ž), v=2").mkdir()
    suffixes = [".JPG", ".jpeg", ".Jpg", ".png", ".dat", ""]
    for index, file in enumerate(sorted(jpeg_covers.iterdir())):
        target = folder / f"снимок {99 - index}{suffixes[index % 6]}"
        target.symlink_to(file) if index % 5 == 0 else shutil.copy(file, target)
    for stray in "README", "Thumbs.db", ".DS_Store", "._1.jpg":
        (folder / stray).write_text("stray")
    make_covers(folder / "stegos", 3, first=100)
    (folder / "cut.jpg").write_bytes((jpeg_covers / "1.jpg").read_bytes()[:700])
    save(np.full((64, 64), 7, np.uint8), folder / "flat.jpg")
    save(photo(0, 9, 17), folder / "tiny.jpg")
    shutil.copy(jpeg_covers / "2.jpg", folder / "twin.jpg")
    folder.chmod(0o555)

    result = evaluate(folder)
    assert same(result, clean)
    causes = sorted(
        cause.split()[1] if cause.startswith("a ") else cause[:5] for cause in result.covers.left_out.values()
    )
    assert causes == ["duplicate", "flat:", "too s", "truncated"]
    assert caplog.text.count("cut.jpg") == 1


def test_the_limit_draws_the_same_covers_beside_an_unreadable_file(tmp_path):
    folder = make_covers(tmp_path / "covers", 12, ".pgm", first=1)
    (folder / "10.pgm").write_bytes(b"P5 64 64 255\n")
    beside = evaluate({"path": folder, "limit": 8})
    (folder / "10.pgm").unlink()
    assert same(beside, evaluate({"path": folder, "limit": 8}))
    assert (beside.covers.count, list(beside.covers.left_out)) == (8, ["10.pgm"])


def test_duplicates_are_found_by_content(tmp_path):
    folder = make_covers(tmp_path / "covers", 6, ".pgm")
    save(photo(3), folder / "again.png")
    assert evaluate(folder).covers.count == 6


def test_many_unusable_files_stop_the_run(tmp_path):
    folder = make_covers(tmp_path / "covers", 20)
    for index in range(4):
        (folder / f"bad{index}.jpg").touch()
    with pytest.raises(ImageError, match=r"(?s)4 of the 24 files.*5 %.*bad3.jpg: the file is empty"):
        evaluate(folder)


def test_subfolders_are_named_and_searched_only_when_asked(tmp_path):
    make_covers(tmp_path / "root/Cover", 5)
    make_covers(tmp_path / "root/UERD", 4, first=10)
    (tmp_path / "root/Cover/loop").symlink_to(tmp_path / "root")
    with pytest.raises(SettingError, match="subfolders do: Cover, UERD"):
        evaluate(tmp_path / "root")
    assert evaluate({"path": tmp_path / "root", "subfolder": "Cover"}).covers.count == 5
    assert evaluate({"path": tmp_path / "root", "recursive": True}).covers.count == 9


@pytest.mark.parametrize("prefix", ["", "a/b/", "../../", "/absolute/"])
def test_an_archive_gives_the_same_result_and_writes_no_member(tmp_path, jpeg_covers, clean, prefix):
    (folder := tmp_path / "one/two").mkdir(parents=True)
    archive = zipped(jpeg_covers, folder / "covers.zip", prefix)
    assert same(evaluate(archive, workspace=folder / "workspace"), clean)
    assert not list(tmp_path.rglob("*.jpg"))


def test_archives_past_the_limit_or_cut_short_are_refused(tmp_path, jpeg_covers, monkeypatch):
    archive = zipped(jpeg_covers, tmp_path / "covers.zip")
    (tmp_path / "cut.zip").write_bytes(archive.read_bytes()[:5000])
    with pytest.raises(SettingError, match="whole zip"):
        evaluate(tmp_path / "cut.zip")
    monkeypatch.setattr(sources, "MAX_ARCHIVE_BYTES", 1000)
    with pytest.raises(SettingError, match="limit is 1,000"):
        evaluate(archive)


def test_a_download_happens_once(tmp_path, jpeg_covers, clean, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda project: tmp_path / "downloads")
    zipped(jpeg_covers, tmp_path / "covers.zip")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/covers.zip"
        with pytest.raises(SettingError, match="cannot download"):
            evaluate({"url": url + ".missing"})
        sources.open_source(CoverSettings(url=url))
        server.shutdown()
    result = evaluate({"url": url})
    assert same(result, clean)
    assert result.covers.label == "covers"


def test_quality_selects_jpegs_and_compresses_lossless_covers(tmp_path, lossless_covers):
    folder = make_covers(tmp_path / "mixed", 5, quality=75)
    make_covers(folder, 6, first=10, side=80, quality=90)
    assert evaluate(folder).covers.quality == "mixed (75: 5, 90: 6)"
    assert evaluate({"path": folder, "quality": 90}).covers.qualities == {"90": 6}
    with pytest.raises(PairingError, match=r"5 of 75.*never recompressed|6 of 90.*never recompressed"):
        evaluate({"path": folder, "quality": 95})
    assert evaluate({"path": lossless_covers, "quality": 95}).covers.quality == "95"


def test_a_pixel_embedder_ignores_quality_and_refuses_jpegs(lossless_covers, jpeg_covers):
    options = {"embedder": "lsbm", "detector": "spam"}
    assert same(evaluate(lossless_covers, **options), evaluate({"path": lossless_covers, "quality": 95}, **options))
    with pytest.raises(PairingError, match="needs lossless covers"):
        evaluate(jpeg_covers, **options)


def test_resizing_and_cropping(tmp_path, jpeg_covers):
    for seed in range(4):
        save(photo(seed, 100, 150), tmp_path / f"wide/{seed}.png")
    assert evaluate({"path": tmp_path / "wide", "resize": 50}).covers.size == "75 x 50"
    assert evaluate({"path": tmp_path / "wide", "resize": 50, "crop": 48}).covers.size == "48 x 48"
    with pytest.raises(SettingError, match="only lossless"):
        evaluate({"path": jpeg_covers, "crop": 48})


def test_a_cover_changed_in_place_is_noticed(tmp_path):
    folder = make_covers(tmp_path / "covers", 6, ".pgm")
    before = evaluate(folder, workspace=tmp_path / "w")
    times = (folder / "0.pgm").stat()
    save(photo(50), folder / "0.pgm")
    os.utime(folder / "0.pgm", ns=(times.st_atime_ns, times.st_mtime_ns))
    after = evaluate(folder, workspace=tmp_path / "w")
    assert after.key != before.key
    assert same(after, evaluate(folder))


@pytest.fixture
def stegos(tmp_path, jpeg_covers):
    for file in jpeg_covers.iterdir():
        stego = stegmeter.embed(stegmeter.embedder("nsf5"), stegmeter.read_image(file), 1.0)
        stegmeter.write_image(stego, tmp_path / "stegos" / f"{file.stem}.JPEG")
    return tmp_path / "stegos"


def test_premade_stegos_pair_by_name_and_mismatches_are_named(jpeg_covers, stegos):
    (stegos / "0.JPEG").rename(stegos / "extra.jpg")
    save(photo(1), stegos / "1.JPEG", quality=90)
    save(photo(77), stegos / "2.JPEG")
    shutil.copy(jpeg_covers / "3.jpg", stegos / "3.JPEG")
    result = evaluate(jpeg_covers, embedder=stegmeter.embedder("premade", path=stegos))
    assert result.covers.left_out == {
        "0.jpg": "its stego is missing",
        "1.jpg": "its stego has another quantisation table",
        "2.jpg": "its stego shows another picture",
        "stegos/extra.jpg": "a stego without a cover",
    }
    assert (result.payload, result.covers.count, result.metrics["unchanged_stegos"]) == (None, 21, 1)
    assert result.p_e < 0.4


def test_premade_jpegs_beside_lossless_covers_are_refused(lossless_covers, stegos):
    with pytest.raises(SettingError, match="measure the compressor"):
        evaluate(lossless_covers, embedder=stegmeter.embedder("premade", path=stegos))
