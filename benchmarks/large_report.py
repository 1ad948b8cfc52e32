"""Time the table of a workspace with 1,000 cells of 10,000 covers and ten splits, made of random mistakes."""

import subprocess
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np

import stegmeter
from common import COMMAND
from stegmeter.results.outbox import Outbox
from stegmeter.tracking.store import Store
from stegmeter.tracking.writer import drain


def main():
    real, rng = (
        stegmeter.evaluate(embedder="uerd", detector="dctr", covers={"limit": 20}, workers=1),
        np.random.default_rng(0),
    )
    covers, tested = real.covers.model_copy(update={"count": 10_000, "demo": False}), rng.random((10, 10_000)) < 0.5
    with tempfile.TemporaryDirectory() as folder:
        outbox = Outbox(Path(folder))
        for embedder, detector, payload in product(range(10), repeat=3):
            changes = {
                "key": rng.bytes(16).hex(),
                "embedder": real.embedder.model_copy(update={"name": f"embedder{embedder}"}),
                "detector": real.detector.model_copy(update={"name": f"detector{detector}"}),
                "payload": (payload + 1) / 10,
                "covers": covers,
                "metrics": real.metrics | {"P_E": 0.3, "P_E_low": 0.295, "P_E_high": 0.305},
                "packed_mistakes": real.pack(np.where(tested, rng.binomial(2, 0.3, tested.shape), -1)),
                "attachments": {},
            }
            outbox.put(stegmeter.Result(**dict(real) | changes))
        drain(Store(Path(folder), create=True), outbox, lambda result: {})
        start = time.perf_counter()
        table = subprocess.check_output([COMMAND, "report", "--workspace", folder], text=True)
        print(f"{table.count('(29.5-30.5)')} cells in {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
