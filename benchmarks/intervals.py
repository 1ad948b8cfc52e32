"""Do the intervals mean what they say? Small draws of real covers, each embedded twice independently."""

import argparse

import numpy as np
from joblib import Parallel, delayed

import stegmeter
from common import read_folder, show
from stegmeter.core.classification import classify, train
from stegmeter.results.statistics import UNTESTED, Trials, difference, error_rate


def trial(features, count, splits, classifier, seed):
    """Return the mistakes of two embeddings of one draw of covers, on the same splits."""
    rng = np.random.default_rng(seed)
    drawn = features[rng.choice(len(features), count, replace=False)]
    mistakes = np.full((2, splits, count), UNTESTED)
    for split in range(splits):
        training = rng.permutation(count) < count // 2
        for name in range(2):
            rows = [drawn[half][:, [0, 1 + name]].reshape(-1, drawn.shape[2]) for half in (training, ~training)]
            scores = classify(train(stegmeter.classifier(classifier), rows[0], seed + split), rows[1])
            mistakes[name, split, ~training] = (scores[0::2] > 0).astype(int) + (scores[1::2] <= 0)
    return mistakes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--covers", required=True, help="a folder of JPEG covers")
    parser.add_argument("--pool", type=int, default=3000)
    parser.add_argument("--draw", type=int, default=160)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--payloads", type=float, nargs="+", default=[0.5])
    parser.add_argument("--embedder", default="juniward")
    parser.add_argument("--classifier", default="fld_ensemble")
    options = parser.parse_args()
    embedder, dctr, rows = stegmeter.embedder(options.embedder), stegmeter.detector("dctr"), []
    for payload in options.payloads:
        features = np.array(
            [
                [
                    dctr.extract(image)
                    for image in (cover, *(stegmeter.embed(embedder, cover, payload, seed) for seed in (0, 1)))
                ]
                for cover in read_folder(options.covers, options.pool)
                if cover.payload_base
            ]
        )
        tasks = (delayed(trial)(features, options.draw, 10, options.classifier, seed) for seed in range(options.trials))
        trials = np.array(Parallel(-1)(tasks))
        # What the estimate aims at: the error to expect from training on half of such a draw.
        truth = np.mean([error_rate(Trials.of_distinct(mistakes)).value for both in trials for mistakes in both])
        for splits in 1, 3, 10:
            intervals = [error_rate(Trials.of_distinct(mistakes[:splits])) for both in trials for mistakes in both]
            covered = np.mean([low <= truth <= high for _, low, high in intervals])
            different = np.mean(
                [difference(*map(Trials.of_distinct, both[:, :splits])).excludes_zero for both in trials]
            )
            rows.append([payload, f"{truth:.1%}", splits, f"{covered:.1%}", f"{different:.1%}"])
    show(rows, ["payload", "P_E", "splits", "intervals that cover it", "equals called different"])


if __name__ == "__main__":
    main()
