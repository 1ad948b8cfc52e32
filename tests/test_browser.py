"""The dashboard in a real browser, on a small screen: from `stegmeter ui`, and from a separate `mlflow server`."""

import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from stegmeter.results.colours import embedder_colours
from stegmeter.tracking.store import Store
from studies import grid, no_figures, run_of, sweep  # noqa: F401
from support import COMMAND

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium"),
    pytest.mark.usefixtures("no_figures"),
]
expect.set_options(timeout=90_000)

EMBEDDERS = ["crf", "jmipod", "juniward", "uerd"]
DETECTORS = ["dctr", "gfr"]
# MLflow draws each line twice, once as a faint copy that takes no hover.
LINES = "plot => plot.data.filter(l => l.hoverinfo != 'skip').map(l => [l.name, l.marker.color, l.x, l.y])"


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"])
        context = browser.new_context(viewport={"width": 1366, "height": 768})
        context.set_default_timeout(90_000)
        requested = []
        context.on("request", lambda request: requested.append(request.url))
        yield context.new_page()
        browser.close()
    assert {urlsplit(url).hostname for url in requested if url.startswith("http")} == {"127.0.0.1"}


@contextmanager
def ui():
    command = [COMMAND, "ui", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            link = process.stdout.readline().strip()
            servers = psutil.Process(process.pid).children(recursive=True)
            listening = [c.laddr.ip for p in servers for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
            assert set(listening) == {"127.0.0.1"}
            yield link
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.communicate(timeout=60) == ("", "Press Ctrl-C to stop.\n")
    assert not psutil.wait_procs(servers, timeout=20)[1]


def follow(page, name):
    with page.context.expect_page() as opened:
        page.get_by_role("link", name=name, exact=True).click()
    return opened.value


def assert_chart(page, detector, results):
    """The chart has each result at its payload, in its embedder's colour, and nothing else."""
    expect(page.locator(".js-plotly-plot").first).to_be_attached()
    # A chart does not exist until it is on the screen.
    area = page.get_by_test_id("experiment-view-compare-runs-chart-area")
    area.evaluate("(area, top) => area.scrollTo(0, top)", 400 * DETECTORS.index(detector))
    card = page.get_by_test_id("experiment-view-compare-runs-card").filter(has_text=f"P_E under {detector}")
    plot = card.locator(".js-plotly-plot")
    shown = [result for result in results if result.detector.name == detector]
    expect(plot.locator(".scatterlayer .point")).to_have_count(len(shown))
    expect(plot.locator(".xtitle")).to_have_text("payload in bpnzac")
    colours = embedder_colours([result.embedder.name for result in results])
    points = {
        (name, colour, x, y) for name, colour, xs, ys in plot.evaluate(LINES) for x, y in zip(xs, ys, strict=True)
    }
    assert points == {(r.embedder.name, colours[r.embedder.name], r.payload, r.p_e) for r in shown}
    return plot


def assert_opening_view(page, link, results):
    page.goto(link)
    plot = assert_chart(page, "dctr", results)
    # Even beside the assistant, which MLflow opens on a first visit.
    assert plot.bounding_box()["width"] > 400
    expect(page.get_by_text("higher is more secure")).to_be_in_viewport()
    for embedder in EMBEDDERS:
        expect(page.get_by_role("link", name=embedder, exact=True)).to_be_in_viewport()
    assert_chart(page, "gfr", results)
    expect(page.get_by_test_id("experiment-view-compare-runs-card")).to_have_count(2)


def assert_filtered_table(page, results):
    table = follow(page, "Table")
    table.set_viewport_size({"width": 1920, "height": 900})
    expect(table.get_by_text(re.compile(rf"^{len(results)} matching runs"))).to_be_visible()
    search = table.get_by_placeholder(re.compile("metrics.rmse"))
    search.fill("params.detector = 'gfr' and params.payload = '0.4'")
    search.press("Enter")
    wanted = [result for result in results if (result.detector.name, result.payload) == ("gfr", 0.4)]
    columns = {
        "params.`embedder`": [result.embedder.name for result in wanted],
        "params.`detector`": ["gfr"] * len(wanted),
        "params.`payload`": ["0.4"] * len(wanted),
        "metrics.`P_E`": [str(result.p_e) for result in wanted],
        "metrics.`P_E_low`": [str(result.p_e_low) for result in wanted],
        "metrics.`P_E_high`": [str(result.p_e_high) for result in wanted],
        "attributes.`Dataset`": [re.compile("boss q75")] * len(wanted),
        "duration": ["12.5s"] * len(wanted),
    }
    expect(table.get_by_text(re.compile(rf"^{len(wanted)} matching runs"))).to_be_visible()
    for column, texts in columns.items():
        for row, text in enumerate(texts):
            expect(table.locator(f'[row-index="{row}"] [col-id="{column}"]')).to_have_text(text)
    return table


def assert_report(page, results):
    report = follow(page, "Report")
    expect(report.frame_locator("iframe").locator("table").first).to_contain_text(f"{100 * results[0].p_e:.2f}")
    report.close()


@pytest.fixture
def results():
    # The last line ends before the others.
    return grid(EMBEDDERS, DETECTORS, [0.4, 0.2, 0.6])[:-1]


def test_the_link_opens_on_the_charts_and_they_follow_a_deletion(page, workspace, results):
    sweep(workspace, results)
    with ui() as link:
        assert_opening_view(page, link, results)
        assert_report(page, results)
        table = assert_filtered_table(page, results)

        store = Store(workspace, create=False)
        doomed = next(result for result in results if result.detector.name == "gfr")
        curve = run_of(store, doomed).data.tags["stegmeter.curve"]
        table.locator('[row-index="0"]').get_by_role("checkbox").first.check()
        table.get_by_role("button", name="Delete", exact=True).click()
        table.get_by_role("dialog").get_by_role("button", name="Delete").click()
        deadline = time.monotonic() + 120
        while store.client.get_run(curve).info.lifecycle_stage == "active" and time.monotonic() < deadline:
            table.wait_for_timeout(200)
        assert_chart(follow(page, "Charts"), "gfr", [result for result in results if result is not doomed])


def test_a_separate_server_shows_the_same(page, cli, workspace, results, tracking_server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_server.uri)
    sweep(workspace, results)
    link = cli("ui", "--no-browser", "--workspace", "elsewhere").stdout.strip()
    assert_opening_view(page, link, results)
    assert_report(page, results)
    assert_filtered_table(page, results)
