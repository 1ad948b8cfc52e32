"""Pairs and a training context in memory, and networks that train in a second."""

import numpy as np

import stegmeter
from stegmeter_detectors.neural import NetworkDetector, Recipe
from stegmeter_detectors.neural.covernet import CoverNet
from support import photo


class MemoryPairs(stegmeter.Pairs):
    """Covers in a list. It notes what is asked of it in `calls`."""

    def __init__(self, covers, embedder="lsbm", payload=1.0, premade=False, calls=None):
        self.covers, self.name, self.rate, self.premade = covers, embedder, payload, premade
        self.embedder = stegmeter.embedder(embedder)
        self.calls = [] if calls is None else calls

    def __len__(self):
        return len(self.covers)

    @property
    def payload(self):
        return None if self.premade else self.rate

    @property
    def has_probabilities(self):
        return not self.premade and isinstance(self.embedder, stegmeter.ProbabilityEmbedder)

    def cover(self, index):
        return self.covers[index]

    def pair(self, index, draw=0):
        self.calls.append((self.rate, index, draw))
        cover = self.covers[index]
        planes = [stegmeter.embed(self.embedder, plane, self.rate, draw) for plane in stegmeter.planes_of(cover)]
        return cover, cover.with_values(_joined(cover, [plane.values for plane in planes]))

    def probabilities(self, image):
        found = [stegmeter.probabilities(self.embedder, plane, self.rate) for plane in stegmeter.planes_of(image)]
        return tuple(_joined(image, side) for side in zip(*found, strict=True))

    def at(self, payload):
        if self.premade:
            raise stegmeter.PairingError("premade stegos have one payload")
        return MemoryPairs(self.covers, self.name, payload, calls=self.calls)


def _joined(image, arrays):
    return np.concatenate([array.ravel() for array in arrays]).reshape(image.values.shape)


class Killed(BaseException):
    pass


class Context(stegmeter.Training):
    """It dies when its progress has been moved `lifetime` times."""

    def __init__(self, folder, seed=0, lifetime=None, parent=None):
        self.seed, self.device, self.folder = seed, "cpu", folder
        self.lifetime, self.root, self.moves = lifetime, parent or self, 0
        self.curves, self.store = {}, {}
        folder.mkdir(exist_ok=True)

    def log(self, step, **metrics):
        for name, value in metrics.items():
            self.curves.setdefault(name, {})[step] = value

    def progress(self, done, total):
        assert 0 < done <= total
        self.root.moves += 1
        if self.root.moves == self.root.lifetime:
            raise Killed

    def shared(self, name, train):
        if name not in self.store:
            self.store[name] = train(Context(self.folder / name, seed=99, parent=self))
        return self.store[name]


def smooth(count, first=0, height=32, width=32):
    return [stegmeter.Pixels(photo(seed, height, width, grain=0) // 8 + 100) for seed in range(first, first + count)]


def colour_jpeg(seed, height=72, width=100):
    """With its chroma at half the size, and under another table."""
    luma = stegmeter.Pixels(photo(seed, height, width)).compress(90)
    chroma = [stegmeter.Pixels(photo(seed + shift, height // 2, width // 2)).compress(70) for shift in (100, 200)]
    return stegmeter.ColourJpeg((luma, *chroma))


def colour_pixels(seed, height=37, width=50):
    return stegmeter.ColourPixels(
        tuple(stegmeter.Pixels(photo(seed + shift, height, width)) for shift in (0, 100, 200))
    )


class Tiny(NetworkDetector):
    """It has batch normalisation and dropout, which are what leaks and resumptions go wrong with."""

    name = "tiny"
    steps = 60
    recipe = Recipe(rate=0.02, best_from=0.8)
    batch: int = 4

    def network(self):
        from torch import nn

        first = nn.Conv2d(1, 4, 3)
        first.weight.data -= first.weight.data.mean((2, 3), keepdim=True)
        layers = first.requires_grad_(False), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(0.1)
        return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.BatchNorm1d(4), nn.Linear(4, 2))


class ShortCoverNet(CoverNet):
    steps = 4
    finding, judging = CoverNet.finding._replace(steps=4), CoverNet.judging._replace(steps=2)
    crop: int = 32
    batch: int = 2
    layers: int = 1


def scores(detector, weights, pairs):
    """Return the covers' scores and the stegos'."""
    score, aware = detector.scorer(weights, "cpu"), detector.is_aware(pairs.has_probabilities)
    images = [pairs.pair(index) for index in range(len(pairs))]
    return np.transpose(
        [[score(each, pairs.probabilities(each) if aware else None) for each in pair] for pair in images]
    )


def error(detector, weights, pairs):
    covers, stegos = scores(detector, weights, pairs)
    return (np.mean(covers > 0) + np.mean(stegos <= 0)) / 2


def same_weights(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[name], second[name]) for name in first)
