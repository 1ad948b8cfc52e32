"""`stegmeter ui`."""

import argparse
import logging
import webbrowser
from contextlib import suppress

from stegmeter.tracking.dashboard import follow_deletions, opening_link, serving
from stegmeter.tracking.study import Study

log = logging.getLogger("stegmeter")


def ui(options: argparse.Namespace) -> None:
    """Serve the dashboard until interrupted. A tracking server has its own, so only its link is needed."""
    study = Study(options.workspace, options.study)
    store = study.store

    def show(server: str) -> None:
        link = opening_link(store, server)
        print(link, flush=True)
        if not options.no_browser:
            # A text-mode browser would take over the terminal, and cannot show the charts.
            with suppress(webbrowser.Error):
                if type(webbrowser.get()) is not webbrowser.GenericBrowser:
                    webbrowser.open(link)

    with suppress(KeyboardInterrupt):
        if store.address.is_server:
            show(str(store.address))
            if options.follow:
                log.info("Press Ctrl-C to stop.")
                follow_deletions(study, lambda: None)
        else:
            with serving(store, options.port) as server:
                show(server.address)
                log.info("Press Ctrl-C to stop.")
                follow_deletions(study, server.require_running)
