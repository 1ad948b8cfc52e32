"""Lost files, lost servers, rejected results and moved workspaces: the store heals, and blocks nothing."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from unittest.mock import Mock
from urllib.parse import quote

import pytest
from alembic import command as alembic
from hypothesis import given
from hypothesis import strategies as st
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.db.utils import _get_alembic_config
from mlflow.utils.validation import _validate_metric_name

from stegmeter.cli.logbook import Logbook
from stegmeter.errors import StegmeterError
from stegmeter.report import figures
from stegmeter.results.outbox import Outbox, Request
from stegmeter.tracking import store as store_module
from stegmeter.tracking import tags
from stegmeter.tracking.address import Address
from stegmeter.tracking.errors import TrackingError
from stegmeter.tracking.store import Store
from stegmeter.tracking.study import Study
from studies import drawn, expected_points, first_format, grid, keys, listed, made_up, no_figures, run_of, sweep  # noqa: F401
from support import ROOT, cells

pytestmark = pytest.mark.usefixtures("no_figures")


def files_of(workspace, result):
    return workspace / "artifacts" / run_of(Store(workspace, create=False), result).info.run_id / "artifacts"


DAMAGES = {
    "folder": lambda folder: shutil.rmtree(folder.parent),
    "record": lambda folder: (folder / "result.json").unlink(),
    "cut": lambda folder: (folder / "result.json").write_text('{"format": 2, "ke'),
    "fields": lambda folder: (folder / "result.json").write_text('{"format": 2}'),
    "other JSON": lambda folder: (folder / "result.json").write_text("[]"),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_lost_result_is_named_and_the_same_sweep_computes_that_one(cli, workspace, damage):
    results = grid(["uerd"])
    sweep(workspace, results)
    DAMAGES[damage](files_of(workspace, results[0]))
    said = cli("report", "--format", "json")
    assert [cell["payload"] for cell in json.loads(said.stdout)] == [0.4]
    assert "'uerd / dctr + ridge at 0.2' is" in said.stderr
    assert drawn(workspace) == expected_points(results[1:])
    assert sweep(workspace, results) == [results[0].key]
    assert drawn(workspace) == expected_points(results)
    assert len(Store(workspace, create=False).runs("cell")) == 2
    assert not cli("report").stderr


def test_a_missing_attachment_is_a_missing_file(workspace):
    sweep(workspace, results := [made_up()])
    (files_of(workspace, results[0]) / "change_map.png").unlink()
    with pytest.raises(FileNotFoundError):
        Study(workspace).attachment(results[0], "change_map.png")


@pytest.mark.parametrize("kind", ["cell", "curve", "report"])
def test_the_same_sweep_mends_what_mlflow_gc_removed(workspace, kind):
    sweep(workspace, results := grid())
    store = Store(workspace, create=False)
    run = store.runs(kind)[0].info.run_id
    store.client.delete_run(run)
    store.client._tracking_client.store._hard_delete_run(run)
    assert len(sweep(workspace, results)) == (1 if kind == "cell" else 0)
    assert drawn(workspace) == expected_points(results)
    assert store.artifacts.holds(store.runs("report")[0], "report.html")


@given(st.lists(st.text(max_size=4) | st.sampled_from(["..", ".", "a/b", "a_b", "a_b no. 2", "x" * 300]), unique=True))
def test_any_names_become_distinct_keys_that_mlflow_accepts(names):
    legal = tags.legal_keys(names)
    assert len(set(legal)) == len(names)
    for key in legal:
        _validate_metric_name(key)


def test_odd_names_and_many_values_are_logged(workspace):
    parameters = {f"p{number}": "\0\udc80" + "x" * 7000 for number in range(120)}
    result = made_up(metrics={"...rest": 3.0, "a@b": 1.0, "a#b": 2.0}, learning_curves={"P_E": [(1, 0.5), (9, 0.1)]})
    result = result.model_copy(update={"embedder": result.embedder.model_copy(update={"parameters": parameters})})
    sweep(workspace, [result])
    store = Store(workspace, create=False)
    run = run_of(store, result)
    assert run.data.metrics.items() >= {"_..rest": 3, "a_b": 1, "a_b no. 2": 2, "P_E": result.p_e}.items()
    history = store.client.get_metric_history(run.info.run_id, "training/P_E")
    assert [(point.step, point.value) for point in history] == [(1, 0.5), (9, 0.1)]


def test_a_rejected_result_is_set_aside_and_blocks_no_other(workspace, monkeypatch):
    log_batch = MlflowClient.log_batch

    def fussy(client, run_id, metrics=(), *arguments, **options):
        if any(metric.key == "unwelcome" for metric in metrics):
            raise MlflowException.invalid_parameter_value("no such metric here")
        return log_batch(client, run_id, metrics, *arguments, **options)

    monkeypatch.setattr(MlflowClient, "log_batch", fussy)
    results = [made_up("odd", metrics={"unwelcome": 1.0}), made_up()]
    logbook = Logbook(workspace)
    for result in results:
        Outbox(workspace).put(result)
    assert keys(logbook.finish([Request.of(result) for result in results], None)) == keys(results)
    (line,), (kept,) = logbook.set_aside, (workspace / "rejected").iterdir()
    assert all(part in line for part in ("odd / dctr", str(kept), "no such metric here"))
    assert len(Store(workspace, create=False).runs("cell")) == 1
    assert (Logbook(workspace).set_aside, list(Logbook(workspace).known())) == ([], keys(results[1:]))

    monkeypatch.undo()
    kept.rename(workspace / "unlogged" / kept.name)
    assert set(Logbook(workspace).known()) == set(keys(results))


def test_a_figure_that_cannot_be_drawn_blocks_nothing(workspace, monkeypatch, caplog):
    monkeypatch.setattr(figures, "section_images", lambda section, change_maps: 1 / 0)
    monkeypatch.setattr(figures, "illustrate", lambda result: {"roc.png": bytes(1 // result.seed)})
    sweep(workspace, results := [made_up(seed=0), made_up(seed=1)])
    assert list(Logbook(workspace).known()) == keys(results[1:])
    assert "report could not be drawn: ZeroDivisionError" in caplog.text


def test_a_damaged_archive_in_the_outbox_is_computed_again(workspace):
    for result in (results := grid(["uerd"])):
        Outbox(workspace).put(result)
    Outbox(workspace).waiting("stegmeter")[0].write_bytes(b"PK")
    assert sweep(workspace, results) == [results[0].key]


@pytest.mark.slow
def test_logging_cut_short_after_any_write_is_completed_by_the_next_run(tmp_path, empty_database, monkeypatch):
    results, writes = grid(["uerd"]), []

    def counting(original):
        def write(*arguments, **options):
            returned = original(*arguments, **options)
            writes.append(original)
            if len(writes) == cut:
                raise ConnectionError("gone")
            return returned

        return write

    for call in "create_run", "log_batch", "log_inputs", "set_terminated", "set_experiment_tag":
        monkeypatch.setattr(MlflowClient, call, counting(getattr(MlflowClient, call)))
    for cut in range(1, 100):
        (workspace := tmp_path / str(cut)).mkdir()
        shutil.copy(empty_database, workspace)
        writes.clear()
        try:
            sweep(workspace, results)
            break
        except TrackingError:
            assert sweep(workspace, results) == []
        store = Store(workspace, create=False)
        assert [run.info.status for run in store.runs()] == ["FINISHED"] * 4
        assert drawn(workspace) == expected_points(results)
    assert cut > 20


def test_a_failing_database_gives_its_cause_and_loses_nothing(workspace):
    with closing(sqlite3.connect(workspace / "mlflow.db")) as database:
        database.execute("CREATE TRIGGER broken BEFORE INSERT ON runs BEGIN DELETE FROM gone; END")
        with pytest.raises(TrackingError, match=r"mlflow.db: no such table: main.gone$"):
            sweep(workspace, results := grid())
        database.execute("DROP TRIGGER broken")
    assert sweep(workspace, results) == []


def test_a_store_that_cannot_be_written_is_read_with_what_waits(workspace, monkeypatch, caplog):
    sweep(workspace, (results := grid(["uerd"]))[:1])
    Outbox(workspace).put(results[1])
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///file:{quote(str(workspace))}/mlflow.db?mode=ro&uri=true")
    study = Study(workspace)
    assert keys(study.results()) == keys(results)
    assert study.attachment(results[1], "change_map.png").startswith(b"\x89PNG")
    assert "readonly database" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a b", "50%20 ?#ž'"])
def test_a_workspace_with_any_name_is_created_for_waiting_results_and_can_move(tmp_path, name):
    Outbox(tmp_path / name).put(result := made_up())
    assert keys(Study(tmp_path / name).results()) == [result.key]
    moved = (tmp_path / name).rename(tmp_path / f"{name} 2")
    assert keys(Study(moved).results()) == [result.key]
    assert run_of(Store(moved, create=False), result).info.artifact_uri == files_of(moved, result).as_uri()
    assert [path.name for path in tmp_path.iterdir()] == [moved.name]


def test_workspaces_that_share_a_database_keep_their_own_files(tmp_path, empty_database, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copy(empty_database, tmp_path)}")
    mine, yours = made_up("crf"), made_up("uerd")
    for name, result in ("a", mine), ("b", yours):
        (tmp_path / name).mkdir()
        sweep(tmp_path / name, [result])
    assert keys(Study(tmp_path / "b").results()) == keys([mine, yours])
    (tmp_path / "a").rename(tmp_path / "moved")
    assert keys(Study(tmp_path / "b").results()) == [yours.key]
    assert keys(Study(tmp_path / "moved").results()) == keys([mine, yours])
    assert keys(Study(tmp_path / "b").results()) == keys([mine, yours])
    shutil.rmtree(tmp_path / "moved")
    assert sweep(tmp_path / "b", [mine, yours]) == [mine.key]


def test_an_artifact_location_that_was_chosen_is_kept(tmp_path, workspace, empty_database, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{shutil.copy(empty_database, tmp_path)}")
    MlflowClient(uri).create_experiment("team", (tmp_path / "disk/artifacts").as_uri())
    sweep(workspace, [made_up()], "team")
    assert [path.relative_to(tmp_path).parts[0] for path in tmp_path.rglob("result.json")] == ["disk"]


@pytest.mark.parametrize(
    ("uri", "public"),
    [
        ("postgresql://me:ab/SECRET@host:1/db", "postgresql://host:1/db"),
        ("postgresql://me:ab?c=SECRET#@host/db", "postgresql://host/db"),
        ("postgresql://me@host/db?password=SECRET", "postgresql://host/db"),
        ("mysql+pymysql://me:a%40SECRET@host/db", "mysql+pymysql://host/db"),
        ("mssql+pyodbc:///?odbc_connect=PWD%3DSECRET", "mssql+pyodbc:///"),
        ("http://me:p@SECRET@host:1/mlflow", "http://host:1/mlflow"),
        ("postgresql://me@org:SECRET@host/db", "postgresql://host/db"),
        ("https://host/?token=SECRET", "https://host/"),
    ],
)
def test_passwords_are_never_printed(uri, public):
    address = Address.parse(uri)
    assert str(address) == public
    assert "SECRET" not in repr(address) + address.redact(f"no answer from {uri}, given {max(address.secrets)}")


@pytest.mark.parametrize(
    "uri",
    [
        "postgresql://me:p@SECRET@host/db",
        "postgresql://me:p@a/SECRET@host/db",
        "postgresql://me:p@a?b=SECRET@host/db",
        "postgresql://host:1/db?password=a@SECRET",
        "http://me:ab/SECRET@host",
        "http://me:1#SECRET@host",
        "http://me:SECRET",
        "postgresql:me:SECRET",
    ],
)
def test_an_address_whose_password_cannot_be_told_is_refused_unseen(uri):
    with pytest.raises(TrackingError, match="%40") as caught:
        Address.parse(uri)
    assert "SECRET" not in str(caught.value)


def test_an_unreachable_server_is_found_before_the_work(workspace, free_port, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:p@hunter2@127.0.0.1:{free_port}")
    with pytest.raises(TrackingError, match=f"tracking store at http://127.0.0.1:{free_port}") as caught:
        Logbook(workspace)
    assert "hunter2" not in str(caught.value)


def test_a_missing_driver_is_one_line_before_the_work(workspace, free_port, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymysql", None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"mysql+pymysql://me:hunter2@127.0.0.1:{free_port}/db")
    with pytest.raises(TrackingError, match=r"^cannot .* at mysql\+pymysql://127.0.0.1:\d+/db: .* install pymysql`$"):
        Logbook(workspace)


def test_a_missing_artifact_client_is_one_line_before_the_work(tmp_path, workspace, empty_database, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    monkeypatch.setitem(sys.modules, "botocore", None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{shutil.copy(empty_database, tmp_path)}")
    MlflowClient(uri).create_experiment("team", "s3://mock-bucket/x")
    with pytest.raises(TrackingError, match=r"^cannot .* install boto3`$"):
        Logbook(workspace, "team")


def test_a_deleted_experiment_stays_deleted_and_its_name_is_used_afresh(workspace):
    sweep(workspace, results := grid())
    old = Store(workspace, create=False)
    old.client.delete_run(run_of(old, results[0]).info.run_id)
    old.client.delete_experiment(old.experiment)
    with pytest.raises(StegmeterError, match="no results"):
        Study(workspace)
    assert sweep(workspace, results[1:2]) == [results[1].key]
    assert keys(Study(workspace).results()) == [results[1].key]
    assert not old.runs()


def test_all_pages_of_a_search_are_read(workspace, monkeypatch):
    sweep(workspace, results := grid())
    monkeypatch.setattr(store_module, "_PAGE", 3)
    assert keys(Study(workspace).results()) == keys(results)


@pytest.mark.slow
def test_telemetry_is_off_before_mlflow_loads():
    script = (
        "import os, sys, stegmeter.tracking; print(os.environ['MLFLOW_DISABLE_TELEMETRY'], 'mlflow' in sys.modules)"
    )
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MLFLOW")}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "true False\n"


@pytest.fixture
def old(tmp_path):
    return first_format(tmp_path / "old")


def test_results_stored_by_the_first_version_open_whole(cli, old):
    expected = json.loads((ROOT / "tests/stored/format1/report.json").read_text(encoding="utf-8"))
    for _ in "migrating", "migrated":
        found = sorted(cells(cli, "--workspace", old, "--baseline", "uerd"), key=lambda cell: cell["embedder"])
        assert found[0]["difference"] == pytest.approx(expected[0]["p_e"] - expected[1]["p_e"])
        assert [{key: cell[key] for key in was} for cell, was in zip(found, expected, strict=True)] == expected
    study = Study(old)
    for result in study.results():
        assert study.attachment(result, "change_map.png").startswith(b"\x89PNG")


def test_a_workspace_of_the_first_version_gets_the_views(old):
    results = Study(old).results()
    store = Store(old, create=False)
    assert drawn(old) == expected_points(results)
    table = listed(store, "table")
    assert {run.info.run_id for run in table} == {
        path.name for path in (ROOT / "tests/stored/format1/artifacts").iterdir()
    }
    assert [run.inputs.dataset_inputs[0].dataset.name for run in table] == ["covers q75"] * 2
    # No run is nested, and none but a cell has a P_E.
    assert not any(tags.PARENT in run.data.tags for run in store.runs())
    assert sum("P_E" in run.data.metrics for run in store.runs()) == 2


def test_a_curve_that_was_deleted_under_the_first_version_takes_its_cells(old):
    store = Store(old, create=False)
    store.client.delete_run(next(run for run in store.runs("curve") if "uerd" in run.info.run_name).info.run_id)
    assert [result.embedder.name for result in Study(old).results()] == ["nsf5"]


def test_a_store_from_an_older_mlflow_is_migrated(old):
    Study(old)
    alembic.downgrade(_get_alembic_config(f"sqlite:///{old}/mlflow.db"), "-1")
    assert len(Study(old).results()) == 2


def test_ctrl_c_while_the_store_is_created_stays_an_interruption(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setattr(alembic, "upgrade", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        Logbook(tmp_path / "new")
    assert not list(tmp_path.rglob("*.db"))


@pytest.mark.slow
def test_a_new_store_is_a_copy_of_an_empty_one_unless_that_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setattr(alembic, "upgrade", upgrade := Mock(wraps=alembic.upgrade))
    Store(tmp_path / "first", "private", create=True)
    upgrade.reset_mock()
    second = Store(tmp_path / "second", "other", create=True)
    assert not upgrade.called
    assert {experiment.name for experiment in second.client.search_experiments()} == {"Default", "other"}
    [blank] = (tmp_path / "cache").iterdir()
    assert str(tmp_path).encode() not in blank.read_bytes()
    blank.write_bytes(blank.read_bytes()[:50_000])
    assert Store(tmp_path / "third", create=True).runs() == []
    assert upgrade.called


def test_a_store_from_a_newer_mlflow_is_refused_untouched(old):
    with closing(sqlite3.connect(old / "mlflow.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'future'")
    before = (old / "mlflow.db").read_bytes()
    with pytest.raises(TrackingError, match="newer MLflow"):
        Study(old)
    assert (old / "mlflow.db").read_bytes() == before


def test_a_newer_format_is_refused(cli, old):
    store = Store(old, create=False)
    store.client.set_tag(store.runs("cell")[0].info.run_id, tags.FORMAT_TAG, "3")
    assert "format 3, but this stegmeter reads up to 2" in cli("report", "--workspace", old, status=1).stderr
