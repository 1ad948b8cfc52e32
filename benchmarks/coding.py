"""Syndrome-trellis coding: its loss, random round trips through files, and pySTC beside it."""

import argparse
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import stegmeter
from common import machine, mosaics, peers, read_folder, remember_keys, show
from stegmeter.core.sender import Sender

JPEG, PIXELS = ["uerd", "juniward", "jmipod", "crf"], ["suniward", "hill", "wow", "mipod", "lsbm"]


def losses(name, covers):
    embedder, rng = stegmeter.embedder(name), np.random.default_rng(0)
    return [Sender(embedder, cover).embed(0.4, rng, 10)[1].measures["coding_loss"] for cover in covers]


def round_trip(seed, jpegs, lossless):
    remember_keys()
    rng = np.random.default_rng(seed)
    embedder = stegmeter.embedder(name := str(rng.choice(JPEG + PIXELS)))
    source = rng.choice(jpegs if name in JPEG else lossless)
    cover, key = stegmeter.read_image(source), rng.bytes(rng.integers(1, 40))
    room = stegmeter.capacity(embedder, cover)
    message = rng.bytes(rng.choice([0, room, rng.integers(room + 1)], p=[0.1, 0.2, 0.7]))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, source.name)
        stegmeter.write_image(stegmeter.hide(embedder, cover, message, key), path)
        return stegmeter.reveal(embedder, stegmeter.read_image(path), key) == message


def beside_pystc(images, python):
    rows = []
    with peers(python) as peer, tempfile.TemporaryDirectory() as folder:
        for name in "juniward", "hill":
            embedder, measured = stegmeter.embedder(name), []
            for pixels in islice(mosaics(images, 512, 512), 6):
                cover = pixels.compress(75) if name in JPEG else stegmeter.Pixels(pixels.values.clip(1, 254))
                sender, size = Sender(embedder, cover), round(0.4 * cover.payload_base / 8)
                costs = sender.analysis.plus
                start = time.process_time()
                stego = sender.embed(8 * size / cover.payload_base, np.random.default_rng(0), 10)[0]
                ours = time.process_time() - start, costs[stego.values != cover.values].sum()
                message = np.random.default_rng(0).integers(256, size=size, dtype=np.uint8)
                planes = {"cover": cover.values.reshape(512, 512), "costs": costs.reshape(512, 512)}
                np.savez(path := Path(folder, "in.npz"), message=message, **planes)
                measured.append([*ours, *peer("trellis", path)])
            # The first image pays for compilation.
            seconds, distortion, their_seconds, their_distortion = np.mean(measured[1:], axis=0)
            ratios = f"{their_seconds / seconds:.1f}x", f"{distortion / their_distortion:.3f}"
            rows.append([name, f"{1000 * seconds:.0f}", f"{1000 * their_seconds:.0f}", *ratios])
    print(machine())
    show(rows, ["costs", "ours, ms", "pySTC, ms", "speed", "our distortion over pySTC's"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--covers", type=Path, help="a folder of JPEG covers, for the loss and the round trips")
    parser.add_argument("--images", type=Path, required=True, help="a folder of lossless images")
    parser.add_argument("--peers", help="the Python of an environment with pystcstego")
    options = parser.parse_args()
    if options.peers:
        beside_pystc(options.images, options.peers)
    if options.covers:
        covers = list(read_folder(options.covers, 200))
        found = Parallel(-1)(delayed(losses)(name, covers) for name in JPEG)
        rows = [[name, f"{np.mean(x):.1%}", f"{np.percentile(x, 95):.1%}"] for name, x in zip(JPEG, found, strict=True)]
        show(rows, ["embedder", "mean loss", "95th percentile"])
        folders = [sorted(folder.iterdir())[:1000] for folder in (options.covers, options.images)]
        exact = Parallel(-1)(delayed(round_trip)(seed, *folders) for seed in range(200))
        print(f"{sum(exact)} of {len(exact)} messages came back exactly.")


if __name__ == "__main__":
    main()
