"""Kill a sweep at random moments until it finishes, and compare it with one that was left alone."""

import argparse
import json
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, suppress

import numpy as np
import psutil

from common import COMMAND

SWEEP = ["run", "-m", "embedder=uerd,juniward", "payload=[0.2,0.5,1]", "splits=3", "covers.limit=300", "workers=2"]
# A curve that was cut short is deleted and drawn again.
ACTIVE_RUNS = "SELECT status, count(*) FROM runs WHERE lifecycle_stage = 'active' GROUP BY status"


def finish(workspace, delays):
    """Run the sweep, killing it or one of its workers after each delay. Return the kills and the outcome."""
    kills = 0
    for delay, whole in [*delays, (None, True)]:
        process = psutil.Popen(
            [COMMAND, *SWEEP, f"workspace={workspace}"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        try:
            process.wait(delay)
        except psutil.TimeoutExpired:
            with suppress(psutil.NoSuchProcess):
                workers = [child for child in process.children() if "LokyProcess" in " ".join(child.cmdline())]
                (process if whole or not workers else workers[0]).kill()
                kills += 1
            process.wait()
    cells = json.loads(subprocess.check_output([COMMAND, "report", "--workspace", workspace, "--format", "json"]))
    with closing(sqlite3.connect(f"{workspace}/mlflow.db")) as database:
        runs = database.execute(ACTIVE_RUNS).fetchall()
        points = database.execute("SELECT count(*) FROM metrics WHERE key = 'P_E'").fetchone()
    numbers = [{k: v for k, v in cell["metrics"].items() if not k.startswith("seconds")} for cell in cells]
    return kills, (numbers, runs, points)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    wanted, rng, done, sweeps = parser.parse_args().kills, np.random.default_rng(0), 0, 0
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        expected = finish(f"{folder}/alone", [])[1]
        seconds = time.perf_counter() - start
        while done < wanted:
            delays = [(rng.uniform(0.1, 0.7) * seconds, rng.random() < 0.85) for _ in range(6)]
            kills, found = finish(f"{folder}/{sweeps}", delays)
            assert found == expected, (delays, found[1:], expected[1:])
            done, sweeps = done + kills, sweeps + 1
    print(f"{done} kills in {sweeps} sweeps: every result as undisturbed; MLflow's runs were always {expected[1]}.")


if __name__ == "__main__":
    main()
