"""What a sweep logs."""

import shutil

import yaml

from stegmeter.tracking.store import Store
from support import cache_files, cells, evaluate


def test_a_sweep_logs_cells_under_curves_and_repeating_it_adds_nothing(run, cli, workspace, jpeg_covers, tmp_path):
    printed = run("-m", "embedder=uerd,nsf5", "payload=[0.2,0.4]").stdout
    store = Store(workspace, create=False)
    curves, found = store.runs("curve"), cells(cli)
    assert [(cell["embedder"], cell["payload"], cell["covers"]) for cell in found] == [
        (embedder, payload, 24) for embedder in ("nsf5", "uerd") for payload in (0.2, 0.4)
    ]
    assert found[3]["p_e"] == evaluate(jpeg_covers).p_e
    assert f"{100 * found[3]['p_e']:.2f}" in printed
    assert "too wide, to conclude anything" in printed
    curve = next(run.info.run_id for run in curves if run.data.params["embedder"] == "uerd")
    history = {point.step: point.value for point in store.client.get_metric_history(curve, "P_E")}
    assert history == {200: found[2]["p_e"], 400: found[3]["p_e"]}
    assert {"report.html", "change_maps.png"} <= {file.path for file in store.client.list_artifacts(curve)}
    cell = next(run for run in store.runs("cell") if run.data.tags["mlflow.parentRunId"] == curve)
    assert cell.data.params.keys() >= {"covers.digest", "payload", "unit", "classifier.penalty"}
    assert "version.numpy" in cell.data.tags
    assert yaml.safe_load(store.artifact(cell, "config.yaml"))["embedder"] == {"name": "uerd"}
    assert store.artifact(cell, "roc.png").startswith(b"\x89PNG")

    shutil.rmtree(workspace / "cache")
    assert run("-m", "embedder=uerd,nsf5", "payload=range(0.2,0.5,0.2)").stdout == printed
    assert (len(store.runs("curve")), len(store.runs("cell")), cells(cli)) == (2, 4, found)
    assert not cache_files(workspace, "stegos")
    assert {path.name for path in tmp_path.iterdir()} == {workspace.name}
