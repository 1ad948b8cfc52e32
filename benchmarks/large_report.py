"""Log studies of growing size, with 10,000 covers and ten splits of random mistakes. Print their disk and time."""

import argparse
import subprocess
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np

import stegmeter
from common import COMMAND
from stegmeter.results.outbox import Outbox
from stegmeter.tracking.study import Study

EMBEDDERS, PAYLOADS = 4, 5


def fill(workspace, real, cells):
    """Put made-up results in the outbox, with the files of a real one."""
    rng = np.random.default_rng(0)
    covers, tested = real.covers.model_copy(update={"count": 10_000, "demo": False}), rng.random((10, 10_000)) < 0.5
    for detector, embedder, payload in product(
        range(cells // (EMBEDDERS * PAYLOADS)), range(EMBEDDERS), range(PAYLOADS)
    ):
        changes = {
            "key": rng.bytes(16).hex(),
            "embedder": real.embedder.model_copy(update={"name": f"embedder{embedder}"}),
            "detector": real.detector.model_copy(update={"name": f"detector{detector}"}),
            "payload": (payload + 1) / 10,
            "covers": covers,
            "metrics": real.metrics | {"P_E": 0.3, "P_E_low": 0.295, "P_E_high": 0.305},
            "packed_mistakes": real.pack(np.where(tested, rng.binomial(2, 0.3, tested.shape), -1)),
            "copy_of": {},
        }
        Outbox(workspace).put(
            stegmeter.Result(**{name: getattr(real, name) for name in type(real).model_fields} | changes)
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", type=int, nargs="*", default=[20, 200, 1000], help="multiples of 20")
    sizes = parser.parse_args().cells
    real = stegmeter.evaluate(embedder="uerd", detector="dctr", covers={"limit": 20}, workers=1)
    for cells in sizes:
        with tempfile.TemporaryDirectory() as folder:
            workspace = Path(folder)
            fill(workspace, real, cells)
            Study(workspace)
            megabytes = sum(path.stat().st_size for path in workspace.rglob("*") if path.is_file()) / 1e6
            start = time.perf_counter()
            table = subprocess.check_output([COMMAND, "report", "--workspace", folder], text=True)
            seconds = time.perf_counter() - start
        assert table.count("(29.5-30.5)") >= cells
        print(f"{cells} cells: {megabytes:.1f} MB, and their table in {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
