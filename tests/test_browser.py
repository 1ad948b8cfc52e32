"""The dashboard and the HTML report, in a real browser."""

import re
import shutil
import signal
import subprocess
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from support import COMMAND, QUICK, cells

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
expect.set_options(timeout=60_000)


@pytest.fixture
def page(cli, jpeg_covers):
    cli("run", "-m", "embedder=uerd,juniward", *QUICK[1:], "payload=[0.5,1,2]", f"covers.path={jpeg_covers}")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"])
        page = browser.new_page(viewport={"width": 1600, "height": 1000})
        page.set_default_timeout(60_000)
        page.requested = []
        page.on("request", lambda request: page.requested.append(request.url))
        yield page
        browser.close()


def test_the_dashboard_opens_on_one_line_per_embedder_and_compares_runs(page, cli, tmp_path):
    with subprocess.Popen([COMMAND, "ui", "--port", "0", "--no-browser"], stdout=subprocess.PIPE, text=True) as ui:
        try:
            link = ui.stdout.readline().strip()
            servers = psutil.Process(ui.pid).children(recursive=True)
            listening = [c.laddr.ip for p in servers for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
            assert set(listening) == {"127.0.0.1"}
            page.goto(link)
            chart = page.locator(".js-plotly-plot").first
            expect(chart.locator(".scatterlayer .js-line").first).to_be_attached()
            page.screenshot(path=tmp_path / "chart.png")
            # MLflow draws each line twice: as logged, and smoothed.
            drawn = {(tuple(x), tuple(y)) for x, y in chart.evaluate("plot => plot.data.map(line => [line.x, line.y])")}
            errors = [cell["p_e"] for cell in cells(cli)]
            assert drawn == {((500, 1000, 2000), tuple(curve)) for curve in (errors[:3], errors[3:])}

            page.goto(link.replace("CHART", "TABLE"))
            for name in "uerd / dctr", "juniward / dctr":
                page.get_by_role("row").filter(has_text=name).first.get_by_role("checkbox").first.check()
            page.get_by_role("button", name="Compare", exact=True).click()
            expect(page.get_by_text(re.compile("Comparing 2 Runs", re.I))).to_be_visible()
            expect(page.get_by_role("row").filter(has_text=re.compile("^embedder(uerd|juniward){2}$"))).to_be_visible()
            page.screenshot(path=tmp_path / "comparison.png")
            assert {urlsplit(url).hostname for url in page.requested if url.startswith("http")} == {"127.0.0.1"}
        finally:
            ui.send_signal(signal.SIGTERM)
    assert not psutil.wait_procs(servers, timeout=20)[1]
