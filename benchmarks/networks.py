"""Checks of the standard networks on real covers.

    python benchmarks/networks.py pruned COVERS WEIGHTS.npz     SRNet with CALPA-NET's pruned widths and weights
    python benchmarks/networks.py learning COVERS [NAME ...]    each network on a high payload, on small crops

COVERS is BOSSBase at 256 x 256 and quality 75, with its files' numbers as their names.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

import stegmeter
from common import machine, show
from stegmeter_detectors.neural.classifier import Classifier
from stegmeter_detectors.neural.srnet import SRNet, Widths, plain_layer

PRUNED = Widths(inner=(14, 8, 8, 9, 15, 13, 16, 19, 25, 25), outer=(14, 19, 19, 25, 25))
NORM_NAMES = {"weight": "gamma", "bias": "beta", "running_mean": "moving_mean", "running_var": "moving_variance"}
STEPS = {"srnet": 400, "sca_srnet": 400, "jxunet": 1200, "xunet": 1000, "efficientnet": 250}


def pruned_srnet(weights):
    """Return a function that scores an image with these weights, which have TensorFlow's names and layout."""
    network = SRNet(plain_layer(1), PRUNED)
    for number, layer in enumerate([network.first, *network.body], 1):
        pairs = [each for each in layer.modules() if isinstance(next(each.children(), None), torch.nn.Conv2d)]
        for place, (convolution, norm) in enumerate(pairs):
            suffix = f"_{place}" if place else ""
            kernel = weights[f"Layer{number}/Conv{suffix}/weights"].transpose(3, 2, 0, 1)
            convolution.weight.data.copy_(torch.tensor(kernel))
            convolution.bias.data.copy_(torch.tensor(weights[f"Layer{number}/Conv{suffix}/biases"]))
            for ours, theirs in NORM_NAMES.items():
                getattr(norm, ours).data.copy_(torch.tensor(weights[f"Layer{number}/BatchNorm{suffix}/{theirs}"]))
    network.logits.weight.data.copy_(torch.tensor(weights["ip/weights"].T))
    network.logits.bias.data.copy_(torch.tensor(weights["ip/biases"]))
    classifier = Classifier(network).eval().requires_grad_(False)
    return lambda image: classifier.score(image, None, torch.device("cpu"))


def pruned(options):
    weights = np.load(options.weights)
    score, embedder = pruned_srnet(weights), stegmeter.embedder("juniward")
    files = [options.covers / f"{number}.jpg" for number in weights["test_covers"]]
    files = [file for file in files if file.exists()][: options.limit]
    scores = []
    for cover in map(stegmeter.read_image, files):
        scores.append([score(cover), score(stegmeter.embed(embedder, cover, 0.4))])
    covers, stegos = np.transpose(scores)
    show([[file.name, f"{logit:.3f}"] for file, logit in zip(files[:3], covers, strict=False)], ["Cover", "Log-odds"])
    print(f"P_E at threshold 0 on {len(files)} pairs: {50 * (np.mean(covers > 0) + np.mean(stegos <= 0)):.2f} %")


def learning(options):
    for name in options.names or STEPS:
        effort = STEPS[name] / stegmeter.detector(name).steps
        detector = stegmeter.detector(name, effort=effort, crop=32, batch=4)
        start = time.perf_counter()
        result = stegmeter.evaluate(
            covers={"path": options.covers, "limit": 500},
            embedder=options.embedder,
            payload=options.payload,
            detector=detector,
            test_size=50,
            validation_size=20,
            workers=1,
        )
        print(f"{name}, {STEPS[name]} steps, {time.perf_counter() - start:.0f} s: P_E {result.p_e:.0%}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    first, second = commands.add_parser("pruned"), commands.add_parser("learning")
    for command, function in (first, pruned), (second, learning):
        command.add_argument("covers", type=Path)
        command.set_defaults(function=function)
    first.add_argument("weights", type=Path)
    first.add_argument("--limit", type=int, default=1000)
    second.add_argument("names", nargs="*")
    second.add_argument("--embedder", default="uerd")
    second.add_argument("--payload", type=float, default=2.4)
    options = parser.parse_args()
    torch.set_num_threads(1)
    print(machine())
    options.function(options)
