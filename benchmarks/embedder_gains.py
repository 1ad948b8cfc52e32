"""What side information, lattices and wrappers gain over their plain schemes, at a payload of 0.4 with ridge."""

import argparse
from typing import NamedTuple

import stegmeter


class Comparison(NamedTuple):
    covers: dict
    detector: str
    plain: str
    others: list[stegmeter.Embedder]


def comparisons(options):
    jpegs = {"path": options.jpegs, "limit": options.limit}
    lossless = {"path": options.lossless, "crop": 256}
    embedder = stegmeter.embedder
    return {
        "si": Comparison(lossless | {"quality": 75}, "dctr", "juniward", [embedder("si_uniward"), embedder("si_uerd")]),
        "jpeg": Comparison(jpegs, "dctr", "juniward", [embedder("esi"), embedder("bbc", base="bbm")]),
        "cmd": Comparison(lossless, "srm", "hill", [embedder("cmd")]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jpegs", required=True)
    parser.add_argument("--lossless", required=True)
    parser.add_argument("--limit", type=int, default=2000, help="of the JPEG covers")
    parser.add_argument("--only", nargs="+", default=["si", "jpeg", "cmd"])
    parser.add_argument("--workers", type=int)
    parser.add_argument("--workspace")
    options = parser.parse_args()
    usual = {"classifier": "ridge", "splits": 3, "workers": options.workers, "workspace": options.workspace}
    for name in options.only:
        covers, detector, plain, others = comparisons(options)[name]
        baseline = stegmeter.evaluate(embedder=plain, detector=detector, covers=covers, **usual)
        print(f"{plain} under {detector}: {baseline.estimate}", flush=True)
        for other in others:
            result = stegmeter.evaluate(embedder=other, detector=detector, covers=covers, **usual)
            print(f"{other}: {result.estimate}, gain {stegmeter.compare(result, baseline)}", flush=True)


if __name__ == "__main__":
    main()
