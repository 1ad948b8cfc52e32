"""What a user waits for, beside another installation of stegmeter: whole commands, start to finish."""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import stegmeter
from common import COMMAND, children_cpu_seconds, machine, mosaics, show

FOLDER_IMAGES = 400
TABLE = ["embedder=crf,jmipod,juniward,uerd", "detector=ccjrm,dctr,gfr,sca_gfr", "payload=[0.1,0.2,0.3,0.4,0.5]"]
EMBEDDER = """
import numpy as np
import stegmeter

class Edited(stegmeter.CostEmbedder):
    name = "edited"
    domain = stegmeter.Jpeg

    def costs(self, image):
        costs = image.table / (np.abs(image.values * image.table).sum(axis=(2, 3), keepdims=True) + {offset})
        return costs

@stegmeter.hookimpl
def stegmeter_embedders():
    return [Edited]
"""


class Seconds(NamedTuple):
    wall: float
    cpu: float


@dataclass
class Installation:
    command: str
    folder: Path
    options: argparse.Namespace

    def time(self, *arguments, **environment):
        wall, cpu = time.perf_counter(), children_cpu_seconds()
        done = subprocess.run(
            [self.command, *map(str, arguments)], cwd=self.folder, env=os.environ | environment, capture_output=True
        )
        if done.returncode:
            raise SystemExit(done.stderr.decode())
        return Seconds(time.perf_counter() - wall, children_cpu_seconds() - cpu)

    def empty(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()

    def best(self, *arguments):
        """The least of a few runs from an empty folder. The first may compile."""
        times = []
        for _ in range(self.options.repeats + 1):
            self.empty()
            times.append(self.time(*arguments))
        return min(times)

    def small(self):
        arguments = "run", f"covers.path={self.options.covers}", "covers.limit=500", "classifier=ridge"
        yield "500 covers of the folder, with ridge", self.best(*arguments)
        yield "The same again", min(self.time(*arguments) for _ in range(self.options.repeats))

    def edit(self):
        self.empty()
        keys = "embedder=edited", "classifier=ridge", "splits=3", f"covers.path={self.options.covers}"
        for offset in 1, 20:
            (self.folder / "edited.py").write_text(EMBEDDER.format(offset=offset))
            seconds = self.time("run", "-p", "edited.py", *keys)
        yield "An edited cost function on all covers", seconds

    def files(self):
        folder = self.folder.with_name("images")
        for name, rest in (
            ("embed", ["--embedder", "juniward", "--payload", "0.4", "-o", "stegos"]),
            ("features", ["--detector", "dctr", "-o", "features.npz"]),
        ):
            one, many = self.best(name, folder / "0.jpg", *rest), self.best(name, folder, *rest)
            yield f"`{name}` on one image", one
            yield f"`{name}` on {FOLDER_IMAGES} images", many

    def first(self):
        self.empty()
        no_caches = {"NUMBA_CACHE_DIR": f"{self.folder}/numba", "XDG_CACHE_HOME": f"{self.folder}/cache"}
        yield "The demo, with compilation", self.time("run", "experiment=demo", **no_caches)

    def table(self):
        keys = "run", "-m", *TABLE, f"covers.path={self.options.covers}"
        self.empty()
        self.time(*keys, "covers.limit=20", "splits=1", "payload=0.4")
        self.empty()
        size = f"covers.limit={self.options.table_covers}", f"splits={self.options.table_splits}"
        yield "A sweep shaped like Table 1", self.time(*keys, *size)


def main():
    waits = ["small", "edit", "files", "first", "table"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--before", required=True, help="the other installation's command")
    parser.add_argument("--after", default=COMMAND)
    parser.add_argument("--covers", required=True, type=Path, help="a folder of about 10,000 JPEG covers")
    parser.add_argument("--images", required=True, help="a folder of lossless images, to make 512 x 512 JPEGs from")
    parser.add_argument("--only", nargs="+", choices=waits, default=waits)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--table-covers", type=int, default=1000)
    parser.add_argument("--table-splits", type=int, default=10)
    options = parser.parse_args()
    options.covers = options.covers.absolute()
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for index, image in enumerate(islice(mosaics(options.images, 512 + FOLDER_IMAGES, 512), FOLDER_IMAGES)):
            # The tiles come round again, and a shift makes another picture of them.
            cover = stegmeter.Pixels(image.values[index:][:512]).compress(75)
            stegmeter.write_image(cover, Path(folder, "images", f"{index}.jpg"))
        both = [Installation(command, Path(folder, "work"), options) for command in (options.before, options.after)]
        for wait in options.only:
            before, after = (dict(getattr(installation, wait)()) for installation in both)
            for name, old in before.items():
                new = after[name]
                wall = f"{old.wall:.2f}", f"{new.wall:.2f}", f"{old.wall / new.wall:.2f}x"
                rows.append([name, *wall, f"{old.cpu:.2f}", f"{new.cpu:.2f}", f"{old.cpu / new.cpu:.2f}x"])
    print(machine())
    show(rows, ["", "before, s", "after, s", "ratio", "CPU before, s", "CPU after, s", "ratio"])


if __name__ == "__main__":
    main()
