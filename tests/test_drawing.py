"""`covers.limit` on a large folder inspects a sample, and draws what inspecting every file would."""

import shutil

import pytest

import stegmeter
from stegmeter import ImageError, SettingError
from stegmeter.covers import drawing, survey
from stegmeter.pipeline import library
from support import evaluate, make_covers


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    folder = make_covers(tmp_path_factory.mktemp("many"), 500)
    return make_covers(folder, 100, first=500, quality=95)


@pytest.fixture
def inspected(monkeypatch):
    names, inspect = [], survey.inspect_file
    monkeypatch.setattr(drawing, "CHUNK_FILES", 32)
    monkeypatch.setattr(drawing, "_SAMPLE_FACTOR", 4)
    monkeypatch.setattr(survey, "inspect_file", lambda *given: names.append(given[1]) or inspect(*given))
    return names


@pytest.mark.parametrize(("wanted", "most"), [({"limit": 20}, 128), ({"limit": 32, "quality": 95}, 128 + 256)])
def test_a_sample_gives_the_covers_of_the_whole(wanted, most, many, inspected, monkeypatch):
    sampled = evaluate({"path": many, **wanted}, seed=3)
    assert len(inspected) == most
    monkeypatch.setattr(library, "sample_sizes", lambda *_: [])
    whole = evaluate({"path": many, **wanted}, seed=3)
    assert len(inspected) == most + 600
    assert (sampled.key, sampled.p_e) == (whole.key, whole.p_e)


def test_an_edited_file_is_drawn_anew(many, tmp_path):
    folder = shutil.copytree(many, tmp_path / "covers")
    before = evaluate({"path": folder, "limit": 20}, workspace="here")
    make_covers(folder, 500, quality=76)
    after = evaluate({"path": folder, "limit": 20}, workspace="here")
    assert before.key != after.key == evaluate({"path": folder, "limit": 20}).key


def test_stegos_among_the_covers_are_found_though_no_pair_is_drawn(many, tmp_path):
    folder = shutil.copytree(many, tmp_path / "covers")
    for file in many.iterdir():
        stego = stegmeter.embed(stegmeter.embedder("uerd"), stegmeter.read_image(file), 0.8)
        stegmeter.write_image(stego, folder / f"stego {file.name}")
    with pytest.raises(SettingError, match="holds stegos among its covers"):
        evaluate({"path": folder, "limit": 4})


def test_a_damaged_folder_is_refused_by_its_whole_count(many, tmp_path):
    folder = shutil.copytree(many, tmp_path / "covers")
    for number in range(100):
        (folder / f"{number}.jpg").write_bytes((many / f"{number}.jpg").read_bytes()[:700])
    with pytest.raises(ImageError, match="100 of the 600 files"):
        evaluate({"path": folder, "limit": 20})
