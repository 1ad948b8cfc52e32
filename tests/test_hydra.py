"""Hydra as its users know it: sweepers, config files, interpolation, logs and completion."""

import os
import re
import subprocess

import pytest
import yaml

import stegmeter
from stegmeter.cli.sweeps.configs import CONF
from stegmeter.cli.sweeps.reading import require_known_keys
from stegmeter.cli.sweeps.sweep import Sweep
from stegmeter.covers.settings import CoverSettings
from stegmeter.pipeline.settings import Settings
from support import COMMAND, QUICK, cells, command, evaluate, make_covers, plugin_file, write


def configs_of(*arguments):
    sweep = Sweep(arguments, ())
    configs = [sweep.config(job) for job in sweep.jobs()]
    require_known_keys(configs)
    return configs


def test_the_command_has_the_defaults_of_the_python_functions():
    [config] = configs_of()
    assert config.settings == Settings.checked(payload=0.4).model_copy(
        update=dict.fromkeys(["test_covers", "extra_covers"])
    )
    assert yaml.safe_load((CONF / "covers/folder.yaml").read_text()) == CoverSettings().model_dump()


@pytest.mark.slow
def test_the_command_and_evaluate_complete_other_cover_sets_alike(cli, lossless_covers, tmp_path):
    make_covers(tmp_path / "other", 6, ".png", first=50)
    covers = {"path": lossless_covers, "quality": 90, "crop": 48}
    keys = *QUICK, f"covers.path={lossless_covers}", "covers.quality=90", "covers.crop=48"
    cli("run", *keys, "test_covers.quality=60")
    cli("run", *keys, "test_covers.path=other", "test_size=0.25", "coding=stc", "coding.height=7", "test_payload=0.2")
    results = [
        evaluate(covers, test_covers={"quality": 60}),
        evaluate(covers, test_covers="other", test_size=0.25, height=7, test_payload=0.2),
    ]
    assert [(result.test_covers.count, result.test_covers.quality) for result in results] == [(24, "60"), (6, "90")]
    assert sorted(cell["metrics"]["AUC"] for cell in cells(cli)) == sorted(result.metrics["AUC"] for result in results)


def test_evaluate_with_a_workspace_reaches_the_reports(cli, jpeg_covers, workspace):
    result = evaluate(jpeg_covers, workspace=workspace, study="mine")
    assert [cell["p_e"] for cell in cells(cli, "--study", "mine")] == [result.p_e]
    assert stegmeter.load_results(workspace, "mine")["p_e"].tolist() == [result.p_e]


@pytest.mark.slow
def test_a_parameter_applies_to_the_plugins_that_have_it():
    configs = configs_of("-m", "embedder=crf,uerd", "embedder.passes=1,5")
    assert [config.values["embedder"].get("passes") for config in configs] == [1, 5, None, None]
    assert len(configs_of("experiment=crf_ablation", "embedder=crf,uerd")) == 16
    with pytest.raises(stegmeter.SettingError, match=r"parameter of crf: 'pases' \(did you mean passes"):
        configs_of("-m", "embedder=crf,uerd", "embedder.pases=1,5")


@pytest.mark.slow
def test_a_parameter_that_is_a_plugin_takes_parameters_of_its_own():
    configs = configs_of("-m", "embedder=esi,uerd", "embedder.base=crf,uerd", "embedder.base.passes=5")
    assert [config.values["embedder"].get("base") for config in configs] == [
        {"name": "crf", "passes": 5},
        {"name": "uerd"},
        None,
        None,
    ]
    with pytest.raises(stegmeter.SettingError, match="parameter of juniward: 'passes'"):
        configs_of("embedder=esi", "embedder.base.passes=5")


@pytest.mark.slow
def test_a_baseline_beside_an_ablation_is_computed_once(run, cli):
    said = run("-m", "embedder=crf,uerd", "embedder.passes=1,2").stderr
    assert [cell["embedder_parameters"].get("passes") for cell in cells(cli)] == [1, 2, None]
    assert "[3/3] uerd" in said


def test_a_key_of_ones_own_may_be_added_and_referred_to():
    [config] = configs_of("+quality=90", "covers.quality=${quality}", "+note=anything")
    assert config.settings.covers.quality == 90
    with pytest.raises(stegmeter.SettingError, match=r"the key is coding\.height"):
        configs_of("+height=8")
    assert configs_of("detector=markov", "classifier=null")[0].values["classifier"]["name"] == "svm"


@pytest.mark.parametrize(
    "text",
    [
        "splits: 7\nembedder: {name: crf, passes: 5}",
        "defaults: [config, override /embedder: crf]\nsplits: ${half}\nhalf: 7\nembedder: {passes: 5}",
        (CONF / "config.yaml").read_text().replace("juniward", "crf").replace("  - _self_\n", "")
        + "splits: 7\nembedder: {passes: 5}",
    ],
    ids=["a result's config", "over ours", "a copy of ours"],
)
def test_config_path_names_ones_own_primary_config(tmp_path, text):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/config.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    [config] = configs_of("--config-path", "mine", "seed=3")
    assert (config.settings.splits, config.settings.seed, config.cast.embedder.name) == (7, 3, "crf")
    assert (config.cast.embedder.parameters["passes"], config.cast.detector.name) == (5, "dctr")


def test_mistakes_in_ones_own_config_are_named(tmp_path):
    write(tmp_path / "mine/typo.yaml", "split: 7")
    with pytest.raises(stegmeter.SettingError, match="did you mean splits"):
        configs_of("-cp", "mine", "-cn", "typo")
    with pytest.raises(stegmeter.SettingError, match=r"no config\.yaml in"):
        configs_of("-cp", "mine")


def test_the_usual_protocol_for_networks():
    [config] = configs_of("experiment=bossbase_bows2", "extra_covers.path=BOWS2")
    settings = config.settings
    assert (settings.test_size, settings.validation_size, settings.extra_covers.resize) == (5000, 1000, 256)
    with pytest.raises(stegmeter.SettingError, match=r"needs extra_covers\.path"):
        _ = configs_of("experiment=bossbase_bows2")[0].settings


@pytest.mark.slow
def test_a_resumed_sweep_launches_only_what_is_missing_and_keeps_its_job_numbers(run, cli, workspace):
    run("-m", "payload=0.1,0.2", "seed=${hydra:job.num}")
    run("-m", "payload=0.1,0.2,0.3", "seed=${hydra:job.num}")
    assert [(cell["payload"], cell["seed"]) for cell in cells(cli)] == [(0.1, 0), (0.2, 1), (0.3, 2)]
    assert [len(list(folder.glob("*/.hydra"))) for folder in sorted(workspace.glob("logs/*"))] == [2, 1]


@pytest.mark.slow
def test_a_workspace_named_by_the_time_gets_every_job(run, cli, tmp_path):
    run("-m", "payload=0.1,0.2", "workspace=out/${now:%H-%M-%S-%f}")
    [folder] = (tmp_path / "out").iterdir()
    assert len(cells(cli, "--workspace", folder)) == 2


@pytest.mark.slow
def test_a_job_logs_what_its_plugins_say_even_after_changing_folder(run, tmp_path, workspace):
    make_covers(tmp_path / "covers", 4)
    costs = "logging.getLogger(__name__).info('costs of %s', image.name) or image.table + 0.0 * image.values"
    plugin = plugin_file(tmp_path / "p.py", "talker", costs, top="import logging")
    said = run("-p", str(plugin), "embedder=talker", "covers.path=covers", "hydra.job.chdir=true").stderr
    [log] = workspace.glob("logs/*/stegmeter.log")
    assert "costs of 3.jpg" in log.read_text()
    assert "talker / dctr at 0.4: P_E" in log.read_text()
    assert "costs of" not in said


@pytest.mark.slow
def test_optuna_finds_the_most_secure_setting_and_every_trial_is_logged(run, cli):
    said = run("hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "embedder=nsf5", "payload=interval(0.01,1)").stdout
    trials = cells(cli)
    best = max(trials, key=lambda cell: cell["p_e"])
    assert len(trials) == 4
    assert best["p_e"] > min(cell["p_e"] for cell in trials)
    assert float(re.search(r"Best trial: payload=([\d.]+),", said)[1]) == pytest.approx(best["payload"])

    said = run("hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "embedder=nsf5", "study=warden", "payload=0.1",
               "classifier.penalty=tag(log,interval(0.001,1000))").stdout  # fmt: skip
    errors = [cell["p_e"] for cell in cells(cli, "--study", "warden")]
    assert f"with P_E {100 * min(errors):.2f} %" in said
    both = "payload=interval(0.1,1)", "classifier.penalty=1,2"
    assert "direction=maximize" in run("hydra/sweeper=optuna", *both, status=1).stderr
    assert "hydra/sweeper=optuna" in run("-m", *both, status=1).stderr


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("stegmeter run embedder=ju", "embedder=juniward"),
        ("stegmeter run -m embedder=crf embedder.pa", "embedder.passes="),
        ("stegmeter train -o model -p p.py embedder=min", "embedder=mine"),
        ("stegmeter run covers.qu", "covers.quality="),
        ("stegmeter report --for", ""),
    ],
)
def test_tab_completion(cli, tmp_path, monkeypatch, line, expected):
    plugin_file(tmp_path / "p.py", "mine")
    monkeypatch.setenv("COMP_LINE", line)
    assert cli("-sc", "query=bash").stdout.strip() == expected


@pytest.mark.slow
def test_bash_completes_through_hydras_script():
    script = """
        eval "$(stegmeter run -sc install=bash)"
        COMP_LINE="stegmeter run detector=ccj" COMP_CWORD=2 hydra_bash_completion
        echo "${COMPREPLY[@]}"
    """
    environment = os.environ | {"PATH": os.pathsep.join([COMMAND.removesuffix("stegmeter"), os.environ["PATH"]])}
    assert subprocess.check_output(["bash", "-c", script], text=True, env=environment) == "detector=ccjrm\n"


@pytest.mark.slow
def test_ranges_work_under_pythonoptimize(workspace, jpeg_covers):
    arguments = "run", "-m", *QUICK, "seed=range(0,2)", f"covers.path={jpeg_covers}", "dry_run=true"
    assert "2 of 2 cells" in command(*arguments, env=os.environ | {"PYTHONOPTIMIZE": "1"}).stdout
