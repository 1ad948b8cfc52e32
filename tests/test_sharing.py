"""Handing a study to someone else, who has other paths and none of the plugin files."""

import json
import shutil
import zipfile

import pytest
import yaml

from stegmeter.cli.handover.places import Places
from stegmeter.results.outbox import Outbox
from stegmeter.tracking.study import Study
from studies import grid, made_up, method, no_figures  # noqa: F401
from support import cells, make_covers, plugin_file, write

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.mark.slow
def test_one_command_reproduces_the_table_elsewhere(cli, run, workspace, tmp_path):
    home = tmp_path / "home of the author"
    covers = make_covers(home / "covers", 12)
    write(home / "code/shared_helper.py", "POWER = 2")
    names = write(home / "names.txt", "\n".join(f"{number}.jpg" for number in range(10)))
    costs = "image.table ** shared_helper.POWER + 0.0 * image.values"
    plugin = plugin_file(home / "code/mine.py", "mine", costs, "import shared_helper")
    keys = [f"covers.path={covers}", f"covers.names={names}", "detector=markov", "payload=[0.4,0.2]"]
    run("-p", str(plugin), "-m", "embedder=uerd,mine", *keys)
    expected = [(cell["embedder"], cell["payload"], cell["p_e"], cell["covers_label"]) for cell in cells(cli)]
    assert "stegmeter reproduce paper.zip --covers covers=PATH" in cli("share", "-o", "paper.zip").stderr
    assert "--overwrite" in cli("share", "-o", "paper.zip", status=1).stderr
    with zipfile.ZipFile("paper.zip") as archive:
        archive.extractall("unpacked")
        assert not [name for name in archive.namelist() if b"of the author" in archive.read(name)]
        assert not [name for name in archive.namelist() if tmp_path.name.encode() in archive.read(name)]

    copy = covers.rename(tmp_path / "my copy")
    shutil.rmtree(home)
    there = ["--workers", "1", "--workspace", tmp_path / "there"]
    (tmp_path / "there").mkdir()
    shutil.copy(workspace / "mlflow.db", tmp_path / "there")
    assert "needs the covers" in cli("reproduce", "paper.zip", *there, status=1).stderr
    other = make_covers(tmp_path / "other", 12, first=1)
    (other / "12.jpg").rename(other / "0.jpg")
    assert "not the study's covers" in cli("reproduce", "paper.zip", "--covers", other, *there, status=1).stderr
    assert not list((tmp_path / "there").glob("cache/*/stegos/*"))

    assert "4 of 4 results were reproduced exactly" in cli("reproduce", "paper.zip", "--covers", copy, *there).stdout
    found = cells(cli, *there[2:], "--study", "paper")
    assert [(cell["embedder"], cell["payload"], cell["p_e"], cell["covers_label"]) for cell in found] == expected

    path = next((tmp_path / "unpacked").rglob("result.json"))
    record = json.loads(path.read_bytes())
    record["metrics"]["P_E"] += 0.01
    path.write_text(json.dumps(record))
    said = cli("reproduce", "unpacked", "--covers", f"covers={copy}", "--study", "paper", *there, status=1).stdout
    assert f"differs; P_E was {100 * record['metrics']['P_E']:.2f} %" in said
    assert "3 of 4" in said


def test_small_inputs_are_packed_and_images_are_asked_for(tmp_path):
    model = write(tmp_path / "private/net/model.json", "{}").parent
    (tmp_path / "auto").touch()
    values = {
        "workspace": str(tmp_path),
        "embedder": {"name": "premade", "path": "/data/private/stegos", "pattern": "{name}.jpg"},
        "detector": {"name": "x", "mode": "auto", "base": {"model": str(model)}, "tables": ["/private/gone.npy"]},
        "covers": {"path": "/data/private/a", "url": "https://example.org/a.zip"},
        "test_covers": {"path": None, "url": "https://me:private@example.org/b.zip"},
    }
    result = made_up(test_covers=made_up().covers.model_dump())
    result = result.model_copy(update={"detector": type(result.detector)(**method("x", model=str(model)))})
    places = Places()
    config = places.config(values, result)
    assert "private" not in json.dumps(config) + places.result(result).to_json().decode()
    assert config["detector"] == {
        "name": "x",
        "mode": "auto",
        "base": {"model": "inputs/1/net"},
        "tables": ["<gone.npy>"],
    }
    assert places.files == {"inputs/1/net/model.json": b"{}"}
    urls = {name: need.url for name, need in places.needs.items()}
    assert urls == {"boss": "https://example.org/a.zip", "boss_2": None, "stegos": None, "gone.npy": None}


def test_filters_choose_what_is_shared_and_text_stays_text(cli, workspace):
    config = {"embedder": {"name": "uerd", "note": "\\${oc.env:HOME}"}, "covers": {"path": None}}
    for result in grid(["uerd"], attachments={"config.yaml": yaml.dump(config).encode()}) + grid(["crf", "nsf5"]):
        Outbox(workspace).put(result)
    assert "2 results came from Python" in cli("share", "--embedder", "uerd", "crf", "-o", "a.zip").stderr
    with zipfile.ZipFile("a.zip") as archive:
        assert len(json.loads(archive.read("manifest.json"))["results"]) == 4
        assert f"{100 * Study(workspace).results()[0].p_e:.2f}" in archive.read("table.md").decode()
        packed = yaml.safe_load(archive.read("configs/1.yaml"))
    assert (packed["embedder"], packed["payload"]) == (config["embedder"], [0.2, 0.4])


def test_what_is_no_study_is_refused(cli, tmp_path):
    assert "no whole archive" in cli("reproduce", write(tmp_path / "a.zip", "text"), status=1).stderr
    assert "manifest.json is missing" in cli("reproduce", tmp_path, status=1).stderr
    write(tmp_path / "manifest.json", "{")
    assert "damaged" in cli("reproduce", tmp_path, status=1).stderr
