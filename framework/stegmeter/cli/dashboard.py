"""`stegmeter ui`."""

import argparse
import logging
import webbrowser
from contextlib import suppress

from stegmeter.tracking.dashboard import chart_link, serving
from stegmeter.tracking.store import Store

log = logging.getLogger("stegmeter")


def ui(options: argparse.Namespace) -> None:
    """Serve the dashboard until interrupted. A tracking server has its own, so only its link is needed."""
    store = Store(options.workspace, create=False)

    def show(server: str) -> None:
        print(chart_link(store, server), flush=True)
        if not options.no_browser:
            # A text-mode browser would take over the terminal, and cannot show the chart.
            with suppress(webbrowser.Error):
                if type(webbrowser.get()) is not webbrowser.GenericBrowser:
                    webbrowser.open(chart_link(store, server))

    if store.is_server:
        show(str(store))
        return
    with suppress(KeyboardInterrupt), serving(store, options.port) as (address, server):
        show(address)
        log.info("The chart's steps are payloads in thousandths of a bit. Press Ctrl-C to stop.")
        server.wait()
