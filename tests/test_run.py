"""`stegmeter run`: sweeps, what they log, and what they say about mistakes."""

import re
import subprocess
import sys

import pytest

from stegmeter.cli.sweeps.configs import CONF
from stegmeter.cli.sweeps.sweep import Sweep
from support import QUICK, cache_files, cells, command, make_covers, plugin_file, write

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("embedder=juniwrd", "did you mean juniward"),
        ("detector=nothing", "choose from: ccjrm, "),
        ("classifier.penalti=3", "choose from: max_steps, penalty, random_state"),
        ("+embedder.x=1", "parameter of uerd"),
        ("covers.paht=x", "did you mean path"),
        ("split=3", "did you mean splits"),
        ("experiment=table1", "crf_table1"),
        ("covers.path=nowhere", "nowhere does not exist"),
        ("covers.path=.", "holds no images"),
        ("covers.quality=0.75", "1 to 100"),
        ("covers.quality=101", "1 to 100"),
        ("payload=40", "bits per non-zero AC coefficient"),
        ("payload=[0.4,-1]", "capacity"),
        ("payload=much", "payload cannot be 'much'"),
        ("payload=0.1,0.2", "--multirun"),
        ("splits=0", "splits cannot be 0"),
        ("embedder=hill", "reads only JPEG"),
        ("embedder=premade", "embedder.path"),
        ("paper=mine", "choose from: crf_table1"),
        ("+embedder.x=a(b", """type '+embedder.x="a(b"'"""),
    ],
)
def test_a_mistake_gets_a_short_message_before_any_work(run, workspace, override, expected):
    said = run(override, status=1)
    assert expected in said.stderr
    assert "Traceback" not in said.stderr
    assert not cache_files(workspace, "stegos")


@pytest.mark.parametrize("choice", ["experiment=crf_table2", "covers=ucid", "covers.path="])
def test_a_missing_path_never_falls_back_to_the_demo(cli, choice):
    assert "needs covers.path=" in cli("run", choice, "dry_run=true", status=1).stderr


def test_senseless_pairings_are_skipped_in_a_sweep(run, cli):
    said = run("-m", "embedder=nsf5,uerd,hill", "detector=sca_dctr").stderr
    assert "skipped nsf5 / sca_dctr: sca_dctr needs change probabilities" in said
    assert "skipped hill / sca_dctr" in said
    assert [cell["embedder"] for cell in cells(cli)] == ["uerd"]


def test_failed_cells_are_all_named_and_stop_no_other(run, cli, tmp_path):
    few = plugin_file(tmp_path / "few.py", "few", "np.where(image.values != 0, 1.0, np.inf)")
    raising = plugin_file(tmp_path / "raising.py", "raising", "abs(image.values) + 1 / (image.name != '7.jpg')")
    said = run("-p", str(few), "-p", str(raising), "-m", "embedder=raising,few", "payload=[3,0.4]", status=1).stderr
    assert [(cell["embedder"], cell["payload"]) for cell in cells(cli)] == [("few", 0.4)]
    assert "error: few / dctr at 3: " in said
    assert "raising failed on 7.jpg" in said
    assert f'File "{raising}", line 9, in costs' in said
    assert "3 failed" in said


@pytest.mark.parametrize("name", ["a=b (1), ž", "it's [2024] ${x}", "~odd\\name", "2024"])
@pytest.mark.parametrize("flags", [[], ["-m"]])
def test_paths_work_as_they_are_typed(cli, tmp_path, name, flags):
    make_covers(tmp_path / name, 4)
    cli("run", *flags, *QUICK, f"covers.path={name}", "workspace=stegmeter-workspace")
    assert [cell["covers_label"] for cell in cells(cli)] == [name]


def test_a_workspace_can_have_any_name_and_be_moved(run, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    run("workspace=~/what? 100% (ž), #1")
    before = cells(cli, "--workspace", "what? 100% (ž), #1")
    (tmp_path / "what? 100% (ž), #1").rename(tmp_path / "moved")
    assert cells(cli, "--workspace", "moved") == before != []
    assert not list(tmp_path.glob("*~*"))


def test_a_config_file_saved_on_windows(cli, tmp_path, jpeg_covers):
    text = f"""---
defaults:
  - override /embedder: nsf5
  - override /classifier: sklearn.naive_bayes.GaussianNB
classifier:
  var_smoothing: 1e-3
covers:
  path: {jpeg_covers}
  label: Größe
"""
    (tmp_path / "mine/experiment").mkdir(parents=True)
    (tmp_path / "mine/experiment/a.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    cli("run", "--config-dir", "mine", "experiment=a", "workers=1", "splits=1")
    [cell] = cells(cli)
    assert (cell["embedder"], cell["covers_label"]) == ("nsf5", "Größe")
    assert (cell["classifier"], cell["classifier_parameters"]["var_smoothing"]) == (
        "sklearn.naive_bayes.GaussianNB",
        1e-3,
    )


def test_cover_source_mismatch_sweeps_into_a_matrix(run, cli, tmp_path):
    make_covers(tmp_path / "A", 8)
    make_covers(tmp_path / "B", 6, first=6)
    run("-m", "covers.path=A,B", "test_covers.path=A,B")
    pairs = {(cell["covers_label"], cell["test_covers_label"]) for cell in cells(cli)}
    assert pairs == {("A", None), ("A", "B"), ("B", "A"), ("B", None)}


def test_a_dry_run_computes_nothing_and_knows_what_is_done(run, cli, workspace):
    run()
    stegos = cache_files(workspace, "stegos")
    lines = run("-m", "payload=0.4,0.2", "dry_run=true").stdout.splitlines()
    assert lines[2].startswith("uerd / dctr at 0.4") and lines[2].endswith("done")
    assert "1 of 2 cells to compute" in lines[-1]
    assert (cache_files(workspace, "stegos"), len(cells(cli))) == (stegos, 1)


def test_the_cache_keeps_its_limit_and_clearing_it_loses_no_result(run, cli, workspace):
    run("payload=[0.1,0.2,0.3]", "cache_gb=0.002")
    assert 0 < sum(path.stat().st_size for path in workspace.glob("cache/*/*/*.npy")) <= 2e6
    assert "cover_features" in cli("cache").stdout
    cli("cache", "clear")
    assert not list(workspace.glob("cache/*/*/*.npy"))
    assert len(cells(cli)) == 3


def configs_of(*arguments):
    sweep = Sweep(arguments, ())
    return [sweep.config(job).values for job in sweep.jobs()]


def test_help_and_glob_see_the_plugins(cli):
    assert re.search(r"^embedder: .*crf, .*juniward, .*wow", cli("run", "--help").stdout, re.M)
    configs = configs_of("-m", "embedder=glob(ssis*)", "detector=markov")
    assert len(configs) == 4
    assert configs[0]["classifier"]["name"] == "svm"
    assert "empty" in cli("run", "-m", "embedder=glob(zzz*)", status=1).stderr


@pytest.mark.parametrize("preset", sorted(path.stem for path in (CONF / "experiment").glob("*.yaml")))
def test_presets_have_their_cells(preset):
    expected = {"crf_table1": 160, "crf_table2": 80, "crf_ablation": 8, "ssis_table1": 8, "spatial_srm": 15, "demo": 6}
    expected["bossbase_bows2"] = 1
    configs = configs_of(f"experiment={preset}", "covers.path=x")
    assert sum(len(c["payload"]) if isinstance(c["payload"], list) else 1 for c in configs) == expected[preset]


def test_the_top_level_help_loads_no_numerical_library():
    script = "import sys, stegmeter.cli.main; print({'numpy', 'hydra', 'mlflow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
    assert "new-plugin" in command("--help").stdout


@pytest.mark.parametrize("launcher", ["parallel", "submitit_local"])
def test_a_launcher_chosen_in_a_preset_gives_the_serial_results(cli, tmp_path, workspace, jpeg_covers, launcher):
    write(tmp_path / "plugins/beside.py", "FLOOR = 2")
    spy = f"import os, beside; open({str(tmp_path / 'pids')!r}, 'a').write(f'{{os.getpid()}}\\n')"
    plugin = plugin_file(tmp_path / "plugins/p.py", "mine", "1 / (beside.FLOOR + abs(image.values))", top=spy)
    write(
        tmp_path / "c/experiment/e.yaml", f"# @package _global_\ndefaults:\n  - override /hydra/launcher: {launcher}\n"
    )
    sweep = "-p", plugin, "-m", "embedder=mine,uerd", *QUICK[1:], f"covers.path={jpeg_covers}"
    command("run", *sweep, "--config-dir", "c", "experiment=e")
    assert len(set((tmp_path / "pids").read_text().split())) > 1
    command("run", *sweep, "workspace=serial")
    launched, serial = (cells(cli, "--workspace", folder) for folder in (workspace, "serial"))
    assert [cell["metrics"]["AUC"] for cell in launched] == [cell["metrics"]["AUC"] for cell in serial]
    assert len(launched) == 2
