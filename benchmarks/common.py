"""What the benchmarks share: inputs, the peers' process, and printing."""

import json
import os
import platform
import resource
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache
from itertools import cycle
from pathlib import Path

import numpy as np
from tabulate import tabulate
from threadpoolctl import threadpool_info

import stegmeter
from stegmeter.messages import framing

COMMAND = str(Path(sys.executable).with_name("stegmeter"))
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"], "1")


def read_folder(folder, limit=None):
    """Yield a folder's images, in the order of their names."""
    return (stegmeter.read_image(path) for path in sorted(Path(folder).iterdir())[:limit])


def mosaics(folder, height, width):
    """Yield images of any size, endlessly, tiled from the lossless ones in a folder."""
    paths = cycle(sorted(Path(folder).iterdir()))
    while True:
        rows, columns = -(-height // 256), -(-width // 256)
        tiles = [
            [stegmeter.read_image(next(paths)).pixels[64:320, 64:320] for _ in range(columns)] for _ in range(rows)
        ]
        yield stegmeter.Pixels(np.block(tiles)[:height, :width])


def colour_mosaics(folder, height, width):
    """Yield colour images, whose planes are one mosaic under three gammas."""
    for grey in mosaics(folder, height, width):
        planes = [255 * (grey.values / 255) ** gamma for gamma in (0.8, 1, 1.3)]
        yield stegmeter.ColourPixels.from_rgb(np.dstack(planes).round().astype(int))


@contextmanager
def peers(python):
    """Yield a function that runs a step of peers.py in the peers' own environment."""
    script = Path(__file__).with_name("peers.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, script], env=os.environ | ONE_THREAD, **pipes) as process:

        def call(step, *arguments):
            print(json.dumps([step, *map(str, arguments)]), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield call


def remember_keys():
    """Stretch each password once. That is slow on purpose, and not what the benchmarks measure."""
    if not hasattr(framing._stretch, "cache_info"):
        framing._stretch = cache(framing._stretch)


def cpu_seconds(function, repeats):
    """Return the median CPU time of some calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return float(np.median(times))


def children_cpu_seconds():
    """Return the CPU time of all the child processes that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def machine():
    """Describe what the figures were measured on."""
    kernels = sorted({pool["architecture"] for pool in threadpool_info() if "architecture" in pool})
    return f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, BLAS kernel {kernels}"


def show(rows, headings):
    print(tabulate(rows, headings, "github", disable_numparse=True), end="\n\n", flush=True)
