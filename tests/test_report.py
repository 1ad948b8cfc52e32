import csv
import io
import json
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest

from stegmeter.report import records, text
from stegmeter.report.cells import label_cells
from stegmeter.report.document import Report
from stegmeter.report.published import PAPERS
from stegmeter.results.outbox import Outbox
from stegmeter.results.result import Coding, Result
from stegmeter.results.statistics import Trials, error_rate
from stegmeter.tracking import store as store_module
from stegmeter.tracking.store import Store
from stegmeter.tracking.writer import drain, mark_requested
from support import cells, evaluate

NASTY = "=1+1 <script>alert('x')</script> $a_b$ & 50% #1 {\\input} |~^ [x] *ž* 你"


@pytest.fixture(scope="module")
def made(jpeg_covers):
    """Make results with chosen names and error rates, on 2,000 pretended covers."""
    real = evaluate(jpeg_covers)

    def make(embedder, rate, payload=0.4, detector="dctr", code="1", changed=(), covers=(), **fields):
        rng = np.random.default_rng(list(f"{embedder}{rate}{payload}".encode()))
        mistakes = np.where(np.arange(2000) % 2 == np.arange(2)[:, None], rng.binomial(2, rate, (2, 2000)), -1)
        update = {
            "key": rng.bytes(16).hex(),
            "payload": payload,
            "embedder": real.embedder.model_copy(update={"name": embedder, "code": code, "changed": dict(changed)}),
            "detector": real.detector.model_copy(update={"name": detector}),
            "covers": real.covers.model_copy(update={"count": 2000} | dict(covers)),
            "metrics": real.metrics
            | dict(zip(("P_E", "P_E_low", "P_E_high"), error_rate(Trials.of_distinct(mistakes)), strict=True)),
            "packed_mistakes": Result.pack(mistakes),
        }
        return Result(**dict(real) | update | fields)

    return make


def rows(results, **options):
    return json.loads(records.as_json(Report(label_cells(results), **options)))


def log(workspace, results):
    for result in results:
        Outbox(workspace).put(result)
    drain(Store(workspace, create=True), Outbox(workspace), lambda result: {})


def test_no_embedder_is_best_in_the_control(made):
    assert [row["best"] for row in rows([made("a", 0.5, payload=0), made("b", 0.5, payload=0)])] == [False, False]


def test_the_best_is_marked_with_those_that_cannot_be_told_from_it(made):
    results = [made("a", 0.4703), made("b", 0.4701), made("c", 0.35)]
    assert [row["best"] for row in rows(results)] == [True, True, False]
    assert text.markdown(Report(label_cells(results))).count("**") == 4


@pytest.mark.parametrize("covers", [{"demo": True}, {"count": 24}])
def test_demo_covers_and_small_samples_claim_nothing(made, covers):
    results = [made("a", 0.45, covers=covers), made("b", 0.1, covers=covers)]
    assert not any(row["best"] or row.get("significant") for row in rows(results, baseline="a"))
    assert ("Demo" if "demo" in covers else "too wide, to conclude") in text.terminal(Report(label_cells(results)))


def test_a_baseline_is_an_embedder_or_a_detector(made):
    results = [made("a", 0.4), made("b", 0.3), made("b", 0.2, detector="gfr")]
    for baseline, index in ("a", 1), ("dctr", 2):
        [row] = [row for row in rows(results, baseline=baseline) if "difference" in row]
        assert row["difference"] == pytest.approx(results[index].p_e - results[index - 1].p_e)
        assert row["difference_low"] < -0.1 < row["difference_high"] < 0
        assert row["significant"]


@pytest.mark.parametrize(
    "other",
    [
        {"seed": 1},
        {"covers": {"digest": "other", "files": "other"}},
        {"covers": {"digest": "other", "qualities": {"95": 2000}}},
        {"detector": "gfr"},
    ],
    ids=str,
)
def test_unlike_cells_are_kept_apart_and_not_compared(made, other):
    results = [made("a", 0.45), made("b", 0.1, **other), made("a", 0.3, **other)]
    found = rows(results[:2], baseline="a")
    assert not any(row["best"] or "difference" in row for row in found)
    labelled = label_cells(results)
    assert len({(cell.covers, cell.quality, cell.detector, cell.embedder) for cell in labelled}) == 3


def test_parameters_coding_and_versions_label_their_rows(made):
    results = [
        made("a", 0.4, 0.1),
        made("a", 0.3),
        made("a", 0.2, code="2"),
        made("a", 0.1, code="2", changed={"x": 1}),
    ]
    results.append(made("a", 0.15, code="2", scheme=Coding(kind="stc", height=10)))
    labels = {cell.embedder: cell.result for cell in label_cells(results)}
    expected = "a [older version]", None, "a", "a(x=1)", "a with stc(h=10)"
    assert labels == {label: result for label, result in zip(expected, results, strict=True) if label}


def test_the_chart_names_the_curves_of_older_versions(made, workspace):
    for code in "12":
        log(workspace, [made("a", int(code) / 10, code=code)])
    store = Store(workspace, create=False)
    assert ["older" in run.info.run_name for run in store.runs("curve")] == [False, True]
    mark_requested(store, list(store.cells().values())[:1])
    assert ["older" in run.info.run_name for run in store.runs("curve")] == [True, False]


def test_secure_payloads_and_published_figures(made):
    results = [made("crf", 0.4, 0.2), made("crf", 0.2, 0.4)]
    row = rows(results, secure_at=0.3, paper=PAPERS["crf_table1"])[1]
    assert row["secure_payload_low"] < 0.3 < row["secure_payload_high"] < row["secure_payload"] + 0.02
    assert row["paper_p_e"] == 0.1813
    assert "These covers differ (2,000, 64 x 64)" in text.terminal(
        Report(label_cells(results), paper=PAPERS["crf_table1"])
    )


@pytest.fixture
def hostile(made, workspace):
    names = {"label": NASTY}
    log(workspace, [made(name, rate, p, covers=names) for name, rate in ((NASTY, 0.4), ("b", 0.3)) for p in (0.2, 0.4)])


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_in_every_format(cli, hostile, tmp_path):
    page = Page(cli("report", "--format", "html").stdout)
    assert NASTY in page.texts
    assert "script" not in page.tags
    assert page.tags.count("img") == 3
    table = list(csv.DictReader(io.StringIO(cli("report", "--format", "csv", "--baseline", NASTY).stdout)))
    assert table[0]["embedder"] == table[0]["covers_label"] == "'" + NASTY
    assert float(table[-1]["difference"]) < 0
    assert r"\<script\>" in cli("report", "--format", "md").stdout
    assert [cell["embedder"] for cell in cells(cli, "--embedder", NASTY, "--payload", "0.4")] == [NASTY]
    cli("report", "-o", "figures.pdf")
    assert (tmp_path / "figures.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(cli, hostile, tmp_path):
    cli("report", "-o", "table.tex", "--baseline", "b", "--secure-payload", "0.35", "--timings")
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    (tmp_path / "paper.tex").write_text(document)
    done = subprocess.run(["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"], capture_output=True)
    assert done.returncode == 0, done.stdout


def test_filters_and_their_mistakes(cli, hostile):
    assert len(cells(cli, "--embedder", "b", "--detector", "dc*")) == 2
    assert "choose from: dctr" in cli("report", "--detector", "gfr", status=1).stderr
    assert "unknown baseline" in cli("report", "--baseline", "c", status=1).stderr
    assert "no results" in cli("report", "--workspace", "nowhere", status=1).stderr


def test_a_report_reads_every_page_of_runs(cli, made, workspace, monkeypatch):
    monkeypatch.setattr(store_module, "_PAGE", 3)
    log(workspace, [made("a", 0.3, payload / 10) for payload in range(8)])
    assert len(cells(cli)) == 8
