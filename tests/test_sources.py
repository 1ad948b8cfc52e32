"""Folders, archives and downloads offer the same files."""

import functools
import http.server
import pickle
import threading
import zipfile

import pytest

from stegmeter import ImageError, SettingError
from stegmeter.covers.settings import CoverSettings
from stegmeter.covers.sources import open_source

PICTURE = b"P5\n32 32\n255\n" + bytes(range(256)) * 4


def source(path, **options):
    return open_source(CoverSettings(path=path, **options))


def zipped(path, names, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name in names:
            archive.writestr(name, b"about" if "README" in name else PICTURE + name.encode())
    return path


@pytest.mark.parametrize("slash", ["/", "\\"])
@pytest.mark.parametrize("recursive", [False, True])
def test_an_archive_lists_what_its_folder_would(tmp_path, slash, recursive):
    names = ["set/1.pgm", "set/2", "set/3.dat", "set/README", "set/stego/1.pgm", "set/.thumbs/1.pgm", "set/._1.pgm"]
    zipfile.ZipFile(zipped(tmp_path / "plain.zip", names)).extractall(tmp_path)
    archive = zipped(tmp_path / "a.zip", [name.replace("/", slash) for name in ["set/", *names]])
    archive = pickle.loads(pickle.dumps(source(archive, recursive=recursive)))
    expected = ["1.pgm", "2", "3.dat", "stego/1.pgm"] if recursive else ["1.pgm", "2", "3.dat"]
    assert archive.names() == source(tmp_path / "set", recursive=recursive).names() == expected
    assert all(archive.read(name).startswith(PICTURE) for name in expected)


@pytest.mark.parametrize(("wrapper", "typed"), [("", "UERD"), ("alaska/", "UERD"), ("alaska/", "alaska/UERD/")])
def test_a_path_leads_into_an_archive(tmp_path, wrapper, typed):
    archive = zipped(tmp_path / "a.zip", [f"{wrapper}{folder}/1.jpg" for folder in ("Cover", "UERD")])
    stegos = source(archive / typed)
    assert (stegos.label, stegos.names()) == ("UERD", ["1.jpg"])
    assert stegos.read("1.jpg").endswith(b"UERD/1.jpg")
    assert source(archive, subfolder="Cover").read("1.jpg").endswith(b"Cover/1.jpg")
    with pytest.raises(SettingError, match=r"no images in UERT.*UERD"):
        source(archive / "UERT")


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_damaged_member_is_one_unusable_file(tmp_path, compression):
    path = zipped(tmp_path / "a.zip", ["a.pgm", "b.pgm"], compression)
    data = path.read_bytes()
    path.write_bytes(data[:60] + b"\x55" * 4 + data[64:])
    with pytest.raises(ImageError, match="cannot be unpacked"):
        source(path).read("a.pgm")
    assert source(path).read("b.pgm").startswith(PICTURE)


def test_links_that_lead_in_circles_end(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/1.pgm").write_bytes(PICTURE)
    (tmp_path / "inner/up").symlink_to(tmp_path)
    (tmp_path / "loop").symlink_to("loop")
    assert source(tmp_path, recursive=True).names() == ["inner/1.pgm"]


def test_a_download_that_is_no_archive_is_discarded(tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda project: tmp_path / "downloads")
    whole = zipped(served := tmp_path / "set.zip", ["1.pgm"]).read_bytes()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        settings = CoverSettings(url=f"http://127.0.0.1:{server.server_port}/set.zip")
        for reply, cause in (b"<html>Down for maintenance</html>", "a web page"), (whole[:500], "500 bytes"):
            served.write_bytes(reply)
            with pytest.raises(SettingError, match=f"set.zip gave {cause}"):
                open_source(settings)
            assert not list((tmp_path / "downloads").iterdir())
        served.write_bytes(whole)
        assert open_source(settings).names() == ["1.pgm"]
        server.shutdown()
