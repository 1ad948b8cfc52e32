"""`stegmeter cache`."""

import argparse
import shutil
from pathlib import Path

from tabulate import tabulate

from stegmeter.errors import SettingError
from stegmeter.storage.cache import REUSE
from stegmeter.storage.workspace import Workspace


def cache(options: argparse.Namespace) -> None:
    """Show the cache by stage, or clear it. A run that is under way recomputes what it misses."""
    if not options.workspace.is_dir():
        raise SettingError(f"the workspace {options.workspace} does not exist")
    workspace = Workspace(options.workspace, cache_gb=0)
    if options.action == "clear":
        freed = workspace.cache.trim()
        if options.models:
            freed += _size(workspace.models.folder)
            shutil.rmtree(workspace.models.folder, ignore_errors=True)
        print(f"Freed {freed / 1e6:,.1f} MB. The results in MLflow are untouched.")
        return
    entries = list(workspace.cache.entries())
    sizes = {stage: [entry.size for entry in entries if entry.address.stage == stage] for stage in REUSE}
    sizes["total"] = [entry.size for entry in entries]
    rows = [(stage, len(listed), sum(listed) / 1e6) for stage, listed in sizes.items()]
    print(tabulate(rows, ["stage", "entries", "MB"], floatfmt=",.1f"))
    if size := _size(workspace.models.folder):
        print(f"\nNetworks' weights and checkpoints take {size / 1e6:,.1f} MB more; `clear --models` removes them too.")


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
