"""What the dashboard holds, and that it agrees with the report after any change."""

import base64
import io
import json
import math
import random
import zlib

import pytest

from stegmeter.errors import StegmeterError
from stegmeter.report.cells import label_cells
from stegmeter.results.colours import embedder_colours
from stegmeter.results.outbox import Outbox
from stegmeter.tracking import tags
from stegmeter.tracking.charts import MAX_CHARTS, plan_charts
from stegmeter.tracking.store import Store
from stegmeter.tracking.study import Study
from stegmeter.tracking.views import save_views
from studies import drawn, expected_points, grid, keys, listed, made_up, method, no_figures, run_of, sweep, view  # noqa: F401
from support import cells

pytestmark = pytest.mark.usefixtures("no_figures")

pytestmark = pytest.mark.slow


@pytest.fixture
def store(workspace):
    return Store(workspace, create=False)


def report_page(store):
    (run,) = store.runs("report")
    return store.artifacts.read(run, "report.html").decode()


def test_each_number_lies_at_its_payload_and_only_cells_have_a_p_e(workspace, store):
    results = [*grid(payloads=(0.6, 0, 0.0004, 0.0005)), made_up("uerd", "gfr", 0.3)]
    sweep(workspace, results)
    assert drawn(workspace) == expected_points(results)
    found = store.client.search_runs([store.experiment], "params.detector = 'dctr' and params.payload = '0.0005'")
    assert {run.data.metrics["P_E"] for run in found} == {results[3].p_e, results[7].p_e}
    for run in store.runs("curve"):
        assert run.data.tags["mlflow.runColor"] == embedder_colours(["uerd", "crf"])[run.info.run_name]
        assert "P_E" not in run.data.metrics
        assert math.isnan(run.data.metrics["payload in bpnzac"])


def test_a_cell_has_its_covers_its_duration_and_its_mismatch(workspace, store):
    mismatch = {"embedder": method("crf"), "payload": 0.1, "scheme": {"kind": "simulated"}}
    other = made_up(covers="bows").covers.model_dump()
    sweep(workspace, results := [made_up(tested_on=mismatch), made_up(), made_up(classifier=None, extra_covers=other)])
    run = run_of(store, results[0])
    assert run.info.end_time - run.info.start_time == 12_500
    assert (run.data.params["test_embedder"], run.data.params["test_payload"]) == ("crf", "0.1")
    assert {data.dataset.name for data in run_of(store, results[2]).inputs.dataset_inputs} == {"boss q75", "bows q75"}
    assert len(drawn(workspace)) == 3


def test_other_covers_get_their_own_charts_and_the_newest_come_first(workspace, store):
    sweep(workspace, grid(["uerd"], covers="demo"))
    sweep(workspace, grid(["uerd"], ["gfr", "dctr"]))
    charts = [chart["metricKey"] for chart in view(store, "charts")["compareRunCharts"] if not chart.get("deleted")]
    assert charts == ["P_E under gfr on boss", "P_E under dctr on boss", "P_E under dctr on demo"]
    assert len(drawn(workspace)) == 6


def test_the_largest_view_fits_its_tag(store):
    results = [made_up(seed=seed, covers=f"covers {seed * 7919}") for seed in range(MAX_CHARTS + 1)]
    save_views(store, plan_charts(label_cells(results), keys(results)), None)
    state = json.loads(store.client.get_experiment(store.experiment).tags["mlflow.sharedViewState.charts"])["state"]
    sections = json.loads(zlib.decompress(base64.b64decode(state.removeprefix("deflate;"))))["compareRunSections"]
    assert len(sections) == MAX_CHARTS


def test_the_dashboard_and_the_report_agree_after_any_deletions(workspace, store):
    rng, results = random.Random(0), grid(detectors=["dctr", "srm"])
    # The report is searched for each number.
    assert len({result.p_e for result in results}) == len(results)
    sweep(workspace, results)
    alive, deleted_runs = {result.key: result for result in results}, {}
    for action in ["cell", "curve", "restore", "sweep", "cell", "cell", "restore", "curve", "restore", "sweep"]:
        if action == "sweep":
            wanted = rng.sample(results, 4)
            assert sweep(workspace, wanted) == [result.key for result in wanted if result.key not in alive]
            alive |= {result.key: result for result in wanted}
        elif action == "restore":
            run, result = deleted_runs.popitem()
            store.client.restore_run(run)
            alive[result.key] = result
        else:
            target = rng.choice(store.runs(action))
            for result in list(alive.values()):
                run = run_of(store, result).info.run_id
                if target.info.run_id == run or target.info.run_name == result.embedder.name:
                    deleted_runs[run] = alive.pop(result.key)
            store.client.delete_run(target.info.run_id)
        assert set(keys(Study(workspace).results())) == set(alive)
        assert drawn(workspace) == expected_points(alive.values())
        assert sorted(run.data.tags[tags.KEY] for run in listed(store, "table")) == sorted(alive)
        page = report_page(store)
        assert [f">{100 * result.p_e:.2f}" in page for result in results] == [r.key in alive for r in results]


def test_an_edit_marks_older_cells_and_undoing_it_brings_them_back(workspace, store):
    before, after = grid(["uerd"]), made_up(code="2")
    sweep(workspace, before)
    sweep(workspace, [after])
    older = {("P_E under dctr", "uerd [older version]", 0.2): before[0].p_e}
    assert drawn(workspace) == expected_points([after]) | older
    assert run_of(store, before[1]).info.run_name.startswith("[replaced]")
    assert len(listed(store, "table")) == 2
    assert sweep(workspace, before) == []
    assert drawn(workspace) == expected_points(before)


def test_results_come_in_the_order_of_the_last_request(workspace):
    results = grid()
    sweep(workspace, results)
    sweep(workspace, results[::-1])
    assert keys(Study(workspace).results()) == keys(results[::-1])
    Outbox(workspace).put(results[2])
    assert keys(Study(workspace).results()) == keys([results[3], results[1], results[0], results[2]])


def test_a_repeated_sweep_writes_nothing(workspace):
    sweep(workspace, results := grid())
    files = [workspace / "mlflow.db", *workspace.glob("artifacts/*/*/*")]
    before = [path.stat().st_mtime_ns for path in files]
    assert sweep(workspace, results) == []
    Study(workspace)
    assert [path.stat().st_mtime_ns for path in files] == before


def test_a_new_label_takes_effect_everywhere_with_no_recomputation(workspace, store):
    sweep(workspace, results := grid(["uerd"]))
    store.client.set_tag(run_of(store, results[0]).info.run_id, "mine", "kept")
    renamed = [r.model_copy(update={"covers": r.covers.model_copy(update={"label": "<b>*new*"})}) for r in results]
    assert sweep(workspace, renamed) == []
    study, run = Study(workspace), run_of(store, results[0])
    assert [result.covers.label for result in study.results()] == ["<b>*new*"] * 2
    assert study.attachment(results[0], "change_map.png") == results[0].attachments["change_map.png"]
    assert (run.data.params["covers.label"], run.data.tags["mine"]) == ("<b>*new*", "kept")
    assert [data.dataset.name for data in run.inputs.dataset_inputs] == ["<b>*new* q75"]
    assert "&lt;b&gt;*new*" in report_page(store)
    assert drawn(workspace) == expected_points(results)


def test_what_users_wrote_in_the_dashboard_stays(workspace, store):
    sweep(workspace, results := grid(["uerd"]))
    store.client.update_run(run_of(store, results[0]).info.run_id, name="my favourite")
    store.client.set_experiment_tag(store.experiment, tags.DESCRIPTION, "Our ablation")
    sweep(workspace, grid())
    assert run_of(store, results[0]).info.run_name == "my favourite"
    assert store.client.get_experiment(store.experiment).tags[tags.DESCRIPTION] == "Our ablation"


def test_a_growing_study_keeps_one_report_and_extends_its_curves(workspace, store):
    for payload in 0.4, 0.1, 0.2:
        sweep(workspace, grid(payloads=[payload]))
    assert len(list(workspace.rglob("report.html"))) == 1
    assert len(store.client.search_runs([store.experiment], run_view_type=3)) == 6 + 2 + 1
    assert drawn(workspace) == expected_points(grid(payloads=[0.1, 0.2, 0.4]))


@pytest.mark.parametrize("name", ["Default", "it's 100% `ž`/../x"])
def test_studies_are_kept_apart(cli, workspace, name):
    results = grid(["uerd"])
    for study in "stegmeter", name:
        Outbox(workspace).put(results[0].model_copy(update={"study": study}))
    assert sweep(workspace, results, name) == [results[1].key]
    assert (len(cells(cli)), len(cells(cli, "--study", name))) == (1, 2)
    cli("delete", "--study", name, "--payload", "0.2", "--yes")
    assert (len(cells(cli)), len(cells(cli, "--study", name))) == (1, 1)
    assert len(list(workspace.rglob("result.json"))) == 3


def test_an_unknown_study_is_answered_with_the_others(workspace):
    with pytest.raises(StegmeterError, match=r"no results in the study 'typo' of .* it has the studies 'stegmeter'"):
        Study(workspace, "typo")
    with pytest.raises(StegmeterError, match="a study's name"):
        Study(workspace, " ")


def test_delete_shows_what_it_will_remove_and_asks(cli, workspace, store, monkeypatch):
    results = grid()
    sweep(workspace, [made_up(code="0"), *results])
    assert "--embedder '*'" in cli("delete", status=1).stderr
    assert "uerd" in cli("delete", "--embedder", "urd", status=1).stderr
    for answer in "", "n\n":
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        said = cli("delete", "--embedder", "u*", "--payload", "0.4", status=1)
        assert f"{100 * results[1].p_e:.2f}" in said.stdout
        assert "crf" not in said.stdout
        assert "Delete 2 results?" in said.stderr
    assert len(store.runs("cell")) == 5
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    cli("delete", "--embedder", "u*", "--payload", "0.4")
    assert drawn(workspace) == expected_points([results[0], *results[2:]])
    assert len(cells(cli)) == 3
    cli("delete", "--embedder", "*", "--yes")
    assert (cells(cli), store.runs()) == ([], [])


def test_lost_results_can_be_deleted(cli, workspace):
    sweep(workspace, grid(["uerd"]))
    next(workspace.rglob("result.json")).unlink()
    assert "is missing" in cli("delete", "--lost", "--yes").stdout
    assert not cli("report").stderr
    assert len(cells(cli)) == 1
