"""`stegmeter report` and `load_results` on a workspace, and the page in a browser."""

import csv
import io
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import stegmeter
from stegmeter.cli.arguments.report import _FILTERS
from stegmeter.cli.logbook import Logbook
from stegmeter.report.cells import FILTERS
from stegmeter.report.figures import section_images
from stegmeter.report.page import as_html
from stegmeter.results.outbox import Outbox
from support import cells, write
from synthetic import NASTY, change_map, crf, made, report_of, sweep

# Each opens MLflow or a browser.
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def stored(tmp_path_factory, empty_database):
    workspace = tmp_path_factory.mktemp("study")
    shutil.copy(empty_database, workspace)
    covers = {"label": NASTY}
    results = [made(name, rate, p, covers=covers) for name, rate in ((NASTY, 0.4), (crf(), 0.3)) for p in (0.2, 0.4)]
    results.append(made(crf(), 0.45, covers=covers, tested=("uerd", 0.4)))
    for result in results:
        Outbox(workspace).put(result)
    Logbook(workspace)
    return workspace


@pytest.fixture
def report(cli, stored):
    return lambda *arguments, **options: cli("report", "--workspace", stored, *arguments, **options)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_in_every_format(report):
    page = Page(report("--format", "html").stdout)
    assert NASTY in page.texts
    assert "script" not in page.tags
    assert page.tags.count("img") == 3
    table = list(csv.DictReader(io.StringIO(report("--format", "csv", "--baseline", NASTY).stdout)))
    assert table[0]["embedder"] == table[0]["covers_label"] == "'" + NASTY
    assert float(table[2]["difference"]) < 0
    assert r"\<script\>" in report("--format", "md").stdout
    report("-o", "figures.pdf")
    assert Path("figures.pdf").read_bytes().startswith(b"%PDF")


def test_filters_and_their_mistakes(cli, report, stored):
    assert list(_FILTERS) == list(FILTERS)
    assert len(cells(cli, "--workspace", stored, "--embedder", NASTY, "--detector", "dc*")) == 2
    [cell] = cells(cli, "--workspace", stored, "--test-embedder", "uerd")
    assert (cell["embedder"], cell["test_payload"], cell["study"], cell["mismatch"]) == ("crf", 0.4, "stegmeter", True)
    assert "choose from: dctr" in report("--detector", "gfr", status=1).stderr
    assert "unknown baseline" in report("--baseline", "c", status=1).stderr
    assert "nothing to draw" in report("--test-embedder", "uerd", "-o", "a.pdf", status=1).stderr
    assert "--figure-format png" in report("-o", "curves.png", status=1).stderr
    assert "add --figures" in report("--x", "embedder.passes", status=1).stderr
    assert "no results" in cli("report", "--workspace", "nowhere", status=1).stderr


def test_a_spec_gives_the_table_and_its_figures_and_nothing_is_replaced_unasked(report, tmp_path):
    spec = write(tmp_path / "table.yaml", "embedder: crf\nnames: {crf: Ours}\nsecure_payload: 0.2\nwidth: page")
    arguments = "--spec", spec, "--width", "column", "--figures", "figures", "--figure-format", "svg"
    report(*arguments, "-o", "table.tex")
    source = Path("table.tex").read_text()
    assert "Ours" in source
    assert "Secure payload" in source
    assert "table*" not in source
    names = ["changes_quality_75.svg", "p_e_dctr_quality_75.svg", "roc_dctr_quality_75_at_0p4_bpnzac.svg"]
    assert sorted(path.name for path in Path("figures").iterdir()) == names

    assert "--overwrite" in report("-o", "table.tex", status=1).stderr
    assert "--overwrite" in report(*arguments, "-o", "other.tex", status=1).stderr
    assert not Path("other.tex").exists()
    assert "is the spec" in report("--spec", spec, "-o", spec, "--overwrite", status=1).stderr
    report("-o", "table.tex", "--overwrite")
    assert "Ours" not in Path("table.tex").read_text()


def test_load_results_gives_the_reports_cells_as_a_table(cli, stored):
    table = stegmeter.load_results(stored)
    assert table.p_e.tolist() == table.P_E.tolist() == [cell["p_e"] for cell in cells(cli, "--workspace", stored)]
    assert table.embedder[0] == NASTY
    chosen = stegmeter.load_results(str(stored), embedder="crf", payload=np.array([0.1 + 0.3 + 1e-16]))
    assert chosen.test_embedder.tolist() == ["crf", "uerd"]
    assert chosen["embedder.passes"].tolist() == [3, 3]
    with pytest.raises(stegmeter.SettingError, match="did you mean payload"):
        stegmeter.load_results(stored, payloads=0.4)
    with pytest.raises(stegmeter.StegmeterError, match="no results"):
        stegmeter.load_results("nowhere")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_reads_on_a_phone_and_asks_nothing_of_the_network(tmp_path):
    covers = {"label": "a_folder_with_a_very_long_name_" * 3}
    results = [*sweep(["gfr"], [0.1, 0.2, 0.3, 0.4, 0.5], covers=covers), made("w" * 80, 0.1, 0.4, "gfr", covers)]
    report = report_of(results, baseline="uerd", timings=True)
    path = write(tmp_path / "report.html", as_html(report, [section_images(report.sections[0], change_map)]))
    requested = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 390, "height": 844})
        page.on("request", lambda request: requested.append(request.url))
        page.goto(path.as_uri())
        page.screenshot(path=tmp_path / "phone.png", full_page=True)
        expect(page.get_by_role("heading", name="P_E less that of UERD")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        # A figure is shown at least as large as it is printed.
        assert (
            page.evaluate("[...document.images].map(image => image.naturalWidth && image.width >= 335)") == [True] * 3
        )

        row = page.get_by_role("row").filter(has_text="J-UNIWARD").first
        name, last = row.get_by_role("rowheader"), row.get_by_role("cell").last
        last.scroll_into_view_if_needed()
        expect(last).to_contain_text(f"{100 * results[9].p_e:.2f}")
        expect(last).to_be_in_viewport(ratio=0.95)
        expect(name).to_be_in_viewport(ratio=0.95)
        assert name.bounding_box()["x"] + name.bounding_box()["width"] <= last.bounding_box()["x"]
        browser.close()
    assert [url for url in requested if not url.startswith("data:")] == [path.as_uri()]
