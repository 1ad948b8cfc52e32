"""Time and memory of a run with ridge on 10,000 and on 100,000 small covers, under a cap on each process's memory."""

import argparse
import os
import resource
import tempfile
from itertools import islice, product
from pathlib import Path

import stegmeter
from common import machine, read_folder, show
from scaling import cold_run

SIDE, LEAST_COEFFICIENTS, CAP_BYTES = 56, 100, 4 * 10**9


def tiles(folder):
    """Yield parts of a folder's images that do not overlap and are not flat."""
    for image in read_folder(folder):
        for top, left in product(*(range(4, length - SIDE, SIDE) for length in image.shape)):
            tile = stegmeter.Pixels(image.pixels[top : top + SIDE, left : left + SIDE]).compress(90)
            if tile.payload_base >= LEAST_COEFFICIENTS:
                yield tile


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--covers", required=True, help="a folder of about 10,000 images of 256 x 256")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))
    rows, made, covers = [], 0, tiles(options.covers)
    with tempfile.TemporaryDirectory() as folder:
        for count in 10_000, 100_000:
            for index, tile in enumerate(islice(covers, count - made), made):
                stegmeter.write_image(tile, Path(folder, f"{index}.jpg"))
            made = count
            keys = "embedder=uerd", "classifier=ridge", "splits=2", f"workers={options.workers}"
            wall, cpu, peak, [cell] = cold_run(f"covers.path={folder}", *keys)
            rows.append([cell["covers"], f"{wall:.0f}", f"{cpu:.0f}", f"{peak / 1e9:.2f}", f"{100 * cell['p_e']:.1f}"])
    print(machine())
    show(rows, ["covers", "wall, s", "CPU, s", "memory of all processes, GB", "P_E"])


if __name__ == "__main__":
    main()
