"""SSIS as a channel (raw errors, capacity, round trips), and the divergence's sensitivity by order."""

import argparse

import numpy as np
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score

import stegmeter
from common import read_folder, remember_keys, show

STRENGTHS = {"additive": [1, 2, 4.42, 8, 16], "multiplicative": [0.01, 0.02, 0.05, 0.1, 0.2]}
NAMES = ["ssis_additive", "ssis_dct_additive", "ssis_multiplicative", "ssis_dct_multiplicative"]


def channel(embedder, cover):
    errors = np.mean(embedder.channel().trial(cover, stegmeter.Key(bytes(32))) <= 0)
    return errors, max(stegmeter.capacity(embedder, cover), 0)


def round_trip(embedder, cover, message):
    """Return whether `hide` accepted the message. Wrong bytes stop the benchmark."""
    remember_keys()
    try:
        stego = stegmeter.hide(embedder, cover, message, b"benchmark")
    except stegmeter.MessageError:
        return False
    assert stegmeter.reveal(embedder, stego, b"benchmark") == message
    return True


def divergences(cover):
    embedders = [stegmeter.embedder("ssis_additive", strength=strength) for strength in (0.375, 1, 4.42)]
    stegos = [stegmeter.embed(embedder, cover, 0.91) for embedder in embedders]
    return [[stegmeter.divergence(cover, stego, order, "hilbert") for stego in stegos] for order in range(5)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--covers", required=True, help="a folder of lossless covers")
    covers, parallel, rows = list(read_folder(parser.parse_args().covers)), Parallel(-1), []
    for name in NAMES:
        for strength in STRENGTHS[name.rpartition("_")[2]]:
            embedder = stegmeter.embedder(name, strength=strength)
            errors, room = np.transpose(parallel(delayed(channel)(embedder, cover) for cover in covers[::4]))
            rates = (f"{rate:.2f}" for rate in np.percentile(errors, [50, 95]))
            rows.append([name, strength, *rates, *(f"{size:.0f}" for size in np.percentile(room, [50, 5]))])
    show(rows, ["embedder", "strength", "raw errors, median", "95th percentile", "bytes, median", "5th percentile"])

    for name in NAMES[:2]:
        message = np.random.default_rng(0).bytes(64)
        accepted = parallel(delayed(round_trip)(stegmeter.embedder(name), cover, message) for cover in covers)
        print(f"{name}: 64 bytes came back from {sum(accepted)} of {len(covers)} covers; hide refused the rest.\n")

    found = np.array(parallel(delayed(divergences)(cover) for cover in covers[::2]))
    labels = np.tile([0, 1], len(found))
    rows = [
        [
            order,
            *(f"{value:.4f}" for value in np.median(by_strength, axis=0)),
            f"{roc_auc_score(labels, by_strength[:, 1:].ravel()):.2f}",
        ]
        for order, by_strength in enumerate(found.swapaxes(0, 1))
    ]
    show(rows, ["order", "median at strength 0.375", "at 1", "at 4.42", "AUC for telling 4.42 from 1"])


if __name__ == "__main__":
    main()
