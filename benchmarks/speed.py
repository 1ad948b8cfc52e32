"""Time every embedder and detector beside conseal and sealwatch, in one run, warm, on one thread.

With --covers, the classifiers are timed too, which takes the peer many minutes.
"""

import argparse
import logging
import subprocess
import tempfile
import time
from contextlib import ExitStack, chdir
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import classifiers
import stegmeter
from common import COMMAND, colour_mosaics, cpu_seconds, machine, mosaics, peers, show
from stegmeter.cli.main import main as command_line
from stegmeter.cli.main import show_log
from stegmeter.core.detectors import FeatureDetector
from stegmeter.core.domains import domains
from stegmeter.extensions.registry import registry

PAYLOAD = 0.4
# Height, width, the images timed in Python, and those given to the command.
SIZES = {"128": (128, 128, 4, 64), "512": (512, 512, 3, 16), "12MP": (3000, 4000, 1, 1)}
SUFFIXES = {"75": ".jpg", "95": ".jpg", "grey": ".pgm", "colour": ".png"}


def command_seconds(arguments):
    def succeed():
        if command_line([*arguments, "--workers", "1", "--overwrite"]):
            raise SystemExit(f"failed: stegmeter {' '.join(arguments)}")

    return cpu_seconds(succeed, 1)


def steps(image):
    """Yield each step's name, a call of the Python API, and the arguments of the command that does the same."""
    plugins, is_jpeg = registry(()).entries, isinstance(image, stegmeter.Jpeg)
    if is_jpeg:
        juniward = stegmeter.embedder("juniward")
        analysis, bits, rng = juniward.analyze(image), PAYLOAD * image.payload_base, np.random.default_rng(0)
        yield "juniward costs", partial(juniward.costs, image), None
        yield "simulator", partial(juniward.embed, image, analysis, bits, rng), None
        for name in "juniward", "jmipod", "crf":
            yield (
                f"{name} probabilities",
                partial(stegmeter.probabilities, stegmeter.embedder(name), image, PAYLOAD),
                None,
            )
    for name, entry in plugins["embedder"].items():
        if name in ("premade", "balanced"):
            continue
        embedder = entry.plugin()
        if embedder.domain is type(image) and not embedder.needs_precover:
            yield name, partial(stegmeter.embed, embedder, image, PAYLOAD), ["embed", "--embedder", name, "-o", name]
    for name, entry in plugins["detector"].items():
        # A detector of both kinds of image is timed on the lossless one.
        if domains(entry.plugin)[0] is not type(image) or not issubclass(entry.plugin, FeatureDetector):
            continue
        arguments, given = ["features", "--detector", name, "-o", "features.npz"], []
        if isinstance(image, stegmeter.ColourPixels):
            arguments.append("--colour")
        if issubclass(entry.plugin, stegmeter.AwareDetector):
            embedder = "juniward" if is_jpeg else "wow"
            arguments += ["--embedder", embedder]
            given = [stegmeter.probabilities(stegmeter.embedder(embedder), image, PAYLOAD)]
        yield name, partial(entry.plugin().extract, image, *given), arguments


def images_of(kind, folder, height, width):
    """Yield JPEGs of a quality, or "grey" or "colour" lossless images."""
    if kind == "colour":
        return colour_mosaics(folder, height, width)
    return (image if kind == "grey" else image.compress(int(kind)) for image in mosaics(folder, height, width))


def measure(folder, size, kind, peer, only, count):
    height, width, timed, given = SIZES[size]
    timed = min(timed, count)
    inputs, ours, theirs, commands = Path(f"in/{size}-{kind}"), {}, {}, {}
    for index, image in enumerate(islice(images_of(kind, folder, height, width), given)):
        path = inputs / f"{index}{SUFFIXES[kind]}"
        stegmeter.write_image(image, path)
        for name, call, arguments in steps(image) if index < timed else []:
            if only and name not in only:
                continue
            commands[name] = arguments
            call()  # The first call compiles, or loads what was compiled.
            ours.setdefault(name, []).append(cpu_seconds(call, 1 if size == "12MP" else 7))
            if peer and size != "12MP":
                step = partial(peer, "jpeg_step" if kind.isdigit() else "pixel_step", name, path.absolute(), kind)
                if size == "128" and not index:
                    step()  # The peers compile on their first call too.
                theirs.setdefault(name, []).append(step())
    for name, arguments in commands.items():
        own, other = np.mean(ours[name]), np.mean(theirs[name]) if theirs.get(name, [None])[0] else None
        whole = arguments and command_seconds([*arguments, str(inputs)]) / given
        beside = [f"{1000 * other:.1f}", f"{other / own:.{0 if other > 10 * own else 1}f}x"] if other else ["", ""]
        yield [name, size, kind, f"{1000 * own:.2f}", *beside, f"{1000 * whole:.1f}" if whole else ""]


def agreement(folder, peer):
    image = next(mosaics(folder, 512, 512))
    stegmeter.write_image(image, "agreement.png")
    peer("outputs", Path("agreement.png").absolute(), Path("agreement.npz").absolute())
    theirs = np.load("agreement.npz")
    hill = np.abs(stegmeter.embedder("hill").costs(image) / theirs["hill"] - 1)
    spam = np.abs(stegmeter.detector("spam").extract(image) - theirs["spam"])
    print(f"HILL's costs differ from conseal's by at most {hill.max():.1e} relative (median {np.median(hill):.1e}).")
    print(f"SPAM differs from sealwatch's by at most {spam.max():.1e}.\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=Path, required=True, help="a folder of lossless images, at least 320 x 320")
    parser.add_argument("--peers", help="the Python of an environment with conseal and sealwatch")
    parser.add_argument("--covers", type=Path, help="a folder of JPEG covers for the classifiers")
    parser.add_argument("--sizes", nargs="*", choices=SIZES, default=list(SIZES))
    parser.add_argument("--kinds", nargs="*", choices=SUFFIXES, default=list(SUFFIXES), help="qualities, or lossless")
    parser.add_argument("--only", nargs="*", help="the steps to time; the default is all")
    parser.add_argument("--count", type=int, default=4, help="the most images to time in Python, at each size")
    options = parser.parse_args()
    images, covers = options.images.absolute(), options.covers and options.covers.absolute()
    show_log()
    logging.getLogger("stegmeter").setLevel(logging.WARNING)
    with ExitStack() as stack:
        peer = options.peers and stack.enter_context(peers(options.peers))
        stack.enter_context(chdir(stack.enter_context(tempfile.TemporaryDirectory())))
        print(machine(), peer("versions") if peer else "", end="\n\n")
        if peer and not options.only:
            agreement(images, peer)
        with threadpool_limits(1):
            for size in options.sizes:
                rows = [
                    row
                    for kind in options.kinds
                    for row in measure(images, size, kind, peer, options.only, options.count)
                ]
                show(rows, ["step", "size", "kind", "API, ms", "peer, ms", "ratio", "command, ms per file"])
        start = time.perf_counter()
        subprocess.run([COMMAND, "plugins"], check=True, capture_output=True)
        print(f"A command's start-up, which the last column leaves out, takes {time.perf_counter() - start:.1f} s.\n")
        if covers:
            classifiers.compare(covers, peer)


if __name__ == "__main__":
    main()
