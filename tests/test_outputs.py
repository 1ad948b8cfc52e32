"""Outputs never replace what was not offered, and `hide` and `reveal` follow those rules."""

import os
import stat

import pytest

import stegmeter
from stegmeter import SettingError
from stegmeter.files.outputs import require_writable, write_output, writing
from stegmeter.messages import framing
from support import photo, save

KEY = "--embedder", "lsbm", "--key-file", "key"


@pytest.fixture
def hide(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(framing, "_stretch", lambda key: stegmeter.Key(key.ljust(32)))
    (tmp_path / "message").write_text("meet at noon")
    (tmp_path / "key").write_text("correct horse")
    cover = save(photo(0, 128, 128), tmp_path / "cover.png")
    return lambda *options, status=0: cli("hide", cover, "message", *KEY, *options, status=status)


def test_a_file_is_replaced_only_on_request_and_an_input_never(cli, hide, tmp_path):
    for name in "stego.png", "out":
        (tmp_path / name).write_text("precious")
    assert "--overwrite" in hide("-o", "stego.png", status=1).stderr
    assert (tmp_path / "stego.png").read_text() == "precious"
    hide("-o", "stego.png", "--overwrite")
    assert "--overwrite" in cli("reveal", "stego.png", "-o", "out", *KEY, status=1).stderr
    assert (tmp_path / "out").read_text() == "precious"
    cli("reveal", "stego.png", "-o", "out", "--overwrite", *KEY)
    assert (tmp_path / "out").read_text() == "meet at noon"
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o600
    assert "would overwrite" in hide("-o", "cover.png", "--overwrite", status=1).stderr


def test_a_dash_is_standard_output(cli, hide, tmp_path):
    hide("-o", "stego.png")
    assert cli("reveal", "stego.png", "-o", "-", *KEY).stdout == "meet at noon"
    assert not (tmp_path / "-").exists()


def test_a_link_stays_and_its_target_is_guarded(tmp_path):
    (link := tmp_path / "link").symlink_to("folder/target")
    require_writable(link, overwrite=False)
    write_output(link, b"first")
    with pytest.raises(SettingError, match="--overwrite"):
        require_writable(link, overwrite=False)
    link.chmod(0o640)
    write_output(link, b"second")
    assert link.is_symlink()
    assert (tmp_path / "folder/target").read_bytes() == b"second"
    assert stat.S_IMODE(link.stat().st_mode) == 0o640


def test_a_link_to_an_open_descriptor_continues_its_file(tmp_path):
    with (tmp_path / "log").open("ab", buffering=0) as redirection:
        redirection.write(b"before, ")
        (link := tmp_path / "stdout").symlink_to(f"/dev/fd/{redirection.fileno()}")
        require_writable(link, overwrite=False)
        write_output(link, b"the message", private=True)
        redirection.write(b", after")
    assert link.is_symlink()
    assert (tmp_path / "log").read_bytes() == b"before, the message, after"


def test_a_pipe_is_written_through(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        require_writable(pipe, overwrite=False)
        write_output(pipe, b"through")
        assert reader.read() == b"through"
    assert pipe.is_fifo()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(KeyError), writing(path) as file:
        file.write(b"half")
        raise KeyError
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("out", "old")]


def test_impossible_outputs_are_refused_before_the_work(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    for name, cause in ("", "is a folder"), ("file/out", "not a folder"), ("loop", "leads back"):
        with pytest.raises(SettingError, match=cause):
            require_writable(tmp_path / name, overwrite=True)
