"""Whole cold runs of the command: how time and memory grow, what two workers give, and the pipeline's share."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

import psutil

import stegmeter
from common import COMMAND, children_cpu_seconds, machine, mosaics, show


def cold_run(*overrides):
    """Return wall seconds, CPU seconds, peak bytes of all processes, and the cells."""
    with tempfile.TemporaryDirectory() as workspace:
        start, cpu, peak = time.perf_counter(), children_cpu_seconds(), 0
        run = psutil.Popen([COMMAND, "run", *overrides, f"workspace={workspace}"], stdout=subprocess.DEVNULL)
        while run.poll() is None:
            with suppress(psutil.Error):
                # The proportional size counts a page that workers share once.
                peak = max(peak, sum(p.memory_full_info().pss for p in [run, *run.children(recursive=True)]))
                run.wait(0.5)
        wall, cpu = time.perf_counter() - start, children_cpu_seconds() - cpu
        cells = json.loads(subprocess.check_output([COMMAND, "report", "--workspace", workspace, "--format", "json"]))
    return wall, cpu, peak, cells


def plugin_seconds(cells):
    """From the logged medians, for one embedder and one detector."""
    first, total = cells[0], 0
    for cell in cells:
        metrics = cell["metrics"]
        total += cell["covers"] * (metrics["seconds_embedding"] + metrics["seconds_features"])
        total += cell["splits"] * metrics["seconds_fit"]
    return total + first["covers"] * (first["metrics"]["seconds_analysis"] + first["metrics"]["seconds_features"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--covers", required=True, help="a folder of about 10,000 JPEG covers")
    parser.add_argument("--images", required=True, help="a folder of lossless images, to make larger covers from")
    options = parser.parse_args()
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    real, rows = f"covers.path={options.covers}", []
    with tempfile.TemporaryDirectory() as folder:
        # A second mosaic of the same tiles would be left out as a duplicate, so later ones are shifted by some rows.
        for side in 256, 808:
            for index, image in enumerate(islice(mosaics(options.images, side + 100, side), 1000)):
                cover = stegmeter.Pixels(image.values[index // 10 :][:side]).compress(75)
                stegmeter.write_image(cover, Path(folder, str(side), f"{index}.jpg"))
        runs = {
            "some covers": [real, "covers.limit=1000", "workers=2"],
            "all covers": [real, "workers=2"],
            "all covers, one worker": [real, "workers=1"],
            "mosaics of 256 x 256": [f"covers.path={folder}/256", "workers=2"],
            "mosaics of 808 x 808": [f"covers.path={folder}/808", "workers=2"],
        }
        for name, overrides in runs.items():
            wall, cpu, peak, cells = cold_run("embedder=juniward", "detector=dctr", *overrides)
            outside = f"{1 - plugin_seconds(cells) / cpu:.0%}"
            rows.append([name, cells[0]["covers"], f"{wall:.0f}", f"{cpu:.0f}", f"{peak / 1e9:.2f}", outside])
    print(machine())
    show(rows, ["J-UNIWARD, DCTR, 10 splits", "covers", "wall, s", "CPU, s", "memory, GB", "CPU outside plugins"])


if __name__ == "__main__":
    main()
