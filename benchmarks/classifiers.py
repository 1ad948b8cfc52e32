"""The classifiers' part of speed.py: three fits on half of the covers, beside sealwatch's ensemble.

Run alone, it keeps stegos and features in the current folder for the next time.
"""

import argparse
import subprocess
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import stegmeter
from common import COMMAND, machine, peers, show
from stegmeter.core.classification import classify, train

CELLS = ("juniward", "dctr"), ("juniward", "gfr"), ("crf", "gfr")
# The SVM's cost grows with the cube of the pairs, and it is meant for short feature vectors.
SVM_PAIRS, SVM_FEATURES = 200, 374


def features(folder, detector):
    if not (path := Path(f"{folder.name}-{detector}.npz")).exists():
        subprocess.run([COMMAND, "features", folder, "--detector", detector, "-o", path], check=True)
    arrays = np.load(path)
    return dict(zip(arrays["names"], arrays["features"], strict=True))


def halves(covers, embedder, detector):
    """Return the training and the test rows: each cover, then its stego."""
    if not Path(embedder).exists():
        subprocess.run([COMMAND, "embed", covers, "--embedder", embedder, "-o", embedder], check=True)
    clean, changed = features(covers, detector), features(Path(embedder), detector)
    names = np.random.default_rng(0).permutation(sorted(changed))
    return [np.array([side[name] for name in half for side in (clean, changed)]) for half in np.array_split(names, 2)]


def ours(name, training, test):
    with threadpool_limits(1):
        classifier = stegmeter.classifier(name)
        train(classifier, training[:20, :50].copy(), seed=0)
        start = time.process_time()
        model = train(classifier, training, seed=0)
        seconds = time.process_time() - start
    return seconds, float(np.mean((classify(model, test) > 0) != np.arange(len(test)) % 2))


def compare(covers, peer):
    rows, totals = [], {}
    for embedder, detector in CELLS:
        training, test = halves(covers, embedder, detector)
        fits = {name: ours(name, training, test) for name in ("fld_ensemble", "ridge")}
        if peer:
            np.savez("halves.npz", train=training, test=test)
            fits["sealwatch"] = peer("ensemble", Path("halves.npz").absolute())
        rows.append(
            [f"{embedder}, {detector}", *(f"{seconds:.1f} s, {100 * error:.2f} %" for seconds, error in fits.values())]
        )
        for name, (seconds, _) in fits.items():
            totals[name] = totals.get(name, 0) + seconds
    rows.append(
        ["time, against fld_ensemble", *(f"{seconds / totals['fld_ensemble']:.2f}x" for seconds in totals.values())]
    )
    show(rows, [f"{len(training) // 2} pairs", *totals])
    seconds, _ = ours("svm", training[: 2 * SVM_PAIRS, :SVM_FEATURES].copy(), test[:, :SVM_FEATURES])
    print(f"svm, with its search, on {SVM_PAIRS} pairs of {SVM_FEATURES} features: {seconds:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--covers", type=Path, required=True, help="a folder of JPEG covers")
    parser.add_argument("--peers", required=True, help="the Python of an environment with sealwatch")
    options = parser.parse_args()
    with peers(options.peers) as call:
        print(machine(), call("versions"), end="\n\n")
        compare(options.covers, call)
