"""Reading and writing image files, against another version of stegmeter.

python benchmarks/files.py --covers LOSSLESS --against OTHER_VENV/bin/python
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import PIL.Image

import stegmeter
from common import ONE_THREAD, machine, mosaics, show

# Side, channels, suffix and Pillow's options.
KINDS = {
    "JPEG 256, grey, quality 75": (256, 1, ".jpg", {}),
    "JPEG 512, grey, quality 75": (512, 1, ".jpg", {}),
    "JPEG 512, grey, optimised": (512, 1, ".jpg", {"optimize": True}),
    "JPEG 512, 4:4:4, quality 95": (512, 3, ".jpg", {"quality": 95, "subsampling": 0}),
    "JPEG 512, 4:2:0, progressive": (512, 3, ".jpg", {"quality": 90, "progressive": True}),
    "JPEG 2048, 4:2:0, quality 90": (2048, 3, ".jpg", {"quality": 90}),
    "PGM 512": (512, 1, ".pgm", {}),
    "PNG 512, grey": (512, 1, ".png", {}),
    "TIFF 512, grey": (512, 1, ".tif", {}),
}
SECONDS = 0.15


def make_files(covers, folder):
    for index, (side, channels, suffix, options) in enumerate(KINDS.values()):
        grey = next(mosaics(covers, side, side)).pixels
        pixels = grey if channels == 1 else np.dstack([grey, np.roll(grey, 1, axis=1), grey // 2 + 60])
        file = io.BytesIO()
        PIL.Image.fromarray(pixels).save(file, PIL.Image.registered_extensions()[suffix], **options)
        (folder / f"{index}{suffix}").write_bytes(file.getvalue())


def milliseconds(step):
    """The least CPU time that a call takes, after one that warms up."""
    step()
    times = []
    while sum(times) < SECONDS or len(times) < 3:
        start = time.process_time()
        step()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def measure(path, output):
    """Time reading a cover, and writing a stego with one value in fifty changed."""
    cover = stegmeter.read_image(path)
    values = (cover.values ^ (np.random.default_rng(0).random(cover.values.shape) < 0.02)).clip(*cover.limits)
    read = milliseconds(lambda: stegmeter.read_image(path))
    return read, milliseconds(lambda: stegmeter.write_image(cover.with_values(values), output))


def measure_with(python, folder):
    command = [python, __file__, "--measure", folder]
    return json.loads(subprocess.run(command, env=os.environ | ONE_THREAD, stdout=subprocess.PIPE, check=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--covers", help="a folder of lossless images")
    parser.add_argument("--against", help="the Python of the other version")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        paths = sorted(options.measure.glob("?.*"))
        print(json.dumps([measure(path, path.with_stem("stego")) for path in paths]))
        return
    with tempfile.TemporaryDirectory() as folder:
        make_files(options.covers, Path(folder))
        pythons = sys.executable, options.against
        rounds = [[measure_with(python, folder) for python in pythons] for _ in range(options.rounds)]
    ours, theirs = np.min(rounds, axis=0)
    rows = [
        [kind, *(f"{own:.2f} ({other / own:.1f}x)" for own, other in zip(mine, others, strict=True))]
        for kind, mine, others in zip(KINDS, ours, theirs, strict=True)
    ]
    print(machine())
    show(rows, ["File", "Read, ms (speed-up)", "Write, ms (speed-up)"])


if __name__ == "__main__":
    main()
