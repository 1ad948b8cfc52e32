"""`stegmeter cache`."""

import argparse

from tabulate import tabulate

from stegmeter.errors import SettingError
from stegmeter.pipeline.cache import REUSE, Cache


def cache(options: argparse.Namespace) -> None:
    """Show the cache by stage, or clear it. A run that is under way recomputes what it misses."""
    if not options.workspace.is_dir():
        raise SettingError(f"the workspace {options.workspace} does not exist")
    store = Cache(options.workspace, limit=0)
    if options.action == "clear":
        print(f"Freed {store.trim() / 1e6:,.1f} MB. The results in MLflow are untouched.")
        return
    entries = list(store.entries())
    sizes = {stage: [entry.size for entry in entries if entry.address.stage == stage] for stage in REUSE}
    sizes["total"] = [entry.size for entry in entries]
    rows = [(stage, len(listed), sum(listed) / 1e6) for stage, listed in sizes.items()]
    print(tabulate(rows, ["stage", "entries", "MB"], floatfmt=",.1f"))
