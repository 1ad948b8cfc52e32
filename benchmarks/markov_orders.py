"""Does order 2 beat order 1? The "zones" selection was chosen on every other cover; this measures on the rest."""

import argparse
import shutil
import tempfile
from pathlib import Path

import stegmeter
from common import show

EMBEDDERS = ["ssis_additive", "ssis_dct_additive", "ssis_multiplicative", "ssis_dct_multiplicative"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--covers", type=Path, required=True, help="a folder of lossless covers")
    detectors = [
        stegmeter.detector("markov", **p) for p in ({"order": 1}, {"selection": "peaks"}, {"selection": "zones"})
    ]
    rows = []
    with tempfile.TemporaryDirectory() as covers, tempfile.TemporaryDirectory() as workspace:
        for path in sorted(parser.parse_args().covers.iterdir())[1::2]:
            shutil.copy(path, covers)
        for name in EMBEDDERS:
            options = {"covers": covers, "embedder": name, "payload": 0.91, "splits": 20, "workspace": workspace}
            first, *others = (stegmeter.evaluate(detector=detector, **options) for detector in detectors)
            gains = [[100 * part for part in stegmeter.compare(first, other)] for other in others]
            rows.append(
                [name, f"{100 - 100 * first.p_e:.1f}", *("{:+.1f} ({:+.1f} to {:+.1f})".format(*g) for g in gains)]
            )
    show(rows, ["embedder", "accuracy at order 1", "gain of peaks", "gain of zones"])


if __name__ == "__main__":
    main()
