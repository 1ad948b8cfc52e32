"""Measure the attacks on lossless covers.

The default thresholds come from the first half of UCID, so every rate here is for the second half.
"""

import argparse
from pathlib import Path

import numpy as np

import stegmeter
from common import read_folder, show
from stegmeter.core.classification import classify, train

PAYLOAD = 0.4


def centre(image, side):
    top, left = ((length - side) // 2 for length in image.shape)
    return stegmeter.Pixels(image.values[top : top + side, left : left + side])


def called_stego(attack, images):
    verdicts = np.array([attack.assess(image).verdict for image in images])
    return "unknown" if (verdicts == "unknown").all() else f"{np.mean(verdicts == 'stego'):.1%}"


def stegos_of(covers, name, payload):
    return [stegmeter.embed(stegmeter.embedder(name), cover, payload) for cover in covers]


def rows_of(features, covers, stegos):
    return np.array([features(image) for pair in zip(covers, stegos, strict=True) for image in pair])


def errors(rows, classifier):
    """Train on each half of the pairs, and return each pair's error when it is in the other."""
    halves = np.split(rows, [len(rows) // 4 * 2])
    models = [train(stegmeter.classifier(classifier), half, seed=0) for half in halves]
    scores = np.concatenate([classify(model, half) for model, half in zip(models[::-1], halves, strict=True)])
    return ((scores > 0) != np.arange(len(rows)) % 2).reshape(-1, 2).mean(axis=1)


def replacement(covers):
    half, table = len(covers) // 2, []
    for side in None, 256, 128:
        images = [centre(cover, side) for cover in covers] if side else covers
        groups = [stegos_of(images, "lsbr", payload) for payload in (0, 0.1, PAYLOAD, 1)]
        for name in "spa", "rs", "ws", "chi_square":
            attack = stegmeter.detector(name)
            estimate = attack.payload(np.median([attack.statistic(stego) for stego in groups[2]]))
            rates = [called_stego(attack, group[half:]) for group in groups]
            table.append([name, side or "whole", *rates, "" if estimate is None else f"{estimate:.3f}"])
    show(table, ["attack", "size", "covers", "0.1 bpp", "0.4 bpp", "1 bpp", "median estimate of 0.4, on all"])


def compatibility(covers):
    attack, half, table = stegmeter.detector("rjca"), len(covers) // 2, []
    for quality in 100, 99, 95:
        jpegs = [cover.compress(quality) for cover in covers]
        stegos = stegos_of(jpegs, "uerd", PAYLOAD)
        error = errors(rows_of(attack.extract, jpegs, stegos), attack.classifier).mean()
        table.append([quality, called_stego(attack, jpegs[half:]), called_stego(attack, stegos[half:]), f"{error:.1%}"])
    show(table, ["RJCA at quality", "covers", "UERD at 0.4", "P_E, trained"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=Path, required=True, help="a folder of lossless images, at least 256 x 256")
    options = parser.parse_args()
    covers = list(read_folder(options.images))
    replacement(covers)
    compatibility(covers)


if __name__ == "__main__":
    main()
