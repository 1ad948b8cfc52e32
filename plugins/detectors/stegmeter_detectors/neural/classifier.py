"""A network that reads pixels and gives two logits, as something to train and to score with."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from stegmeter import Pairs, PluginError, planes_of
from stegmeter_detectors.neural.learners import ScoringLearner
from stegmeter_detectors.neural.planes import (
    BLOCK,
    Probabilities,
    by_plane,
    change_map,
    levels,
    random_start,
    resample,
    tiles,
    window,
)
from stegmeter_detectors.neural.stream import CropPair, stack

_TILE_PIXELS = 1024


class Picture(NamedTuple):
    """Arrays ``(height, width, planes)``, or a batch of them. Without probabilities, `changes` has no planes."""

    pixels: Any
    changes: Any


def picture_of(image: Any, probabilities: Probabilities | None) -> Picture:
    """Return a whole image, with every plane on the grid of the first."""
    planes = planes_of(image)
    pixels = np.dstack([resample(levels(plane), plane, planes[0]) for plane in planes])
    if probabilities is None:
        return Picture(pixels, pixels[:, :, :0])
    rates = zip(planes, by_plane(image, probabilities[0] + probabilities[1]), strict=True)
    return Picture(pixels, np.dstack([resample(change_map(plane, rate), plane, planes[0]) for plane, rate in rates]))


@dataclass(frozen=True)
class PixelCrops:
    """A square of a cover and of its stego, in one of the eight flips and turns. It keeps to the JPEG grid."""

    side: int
    is_aware: bool
    count: int = 1

    def __call__(self, pairs: Pairs, index: int, draw: int, rng: np.random.Generator) -> list[CropPair[Picture]]:
        cover, stego = (
            picture_of(image, pairs.probabilities(image) if self.is_aware else None)
            for image in pairs.pair(index, draw)
        )
        top, left = (BLOCK * random_start(side // BLOCK, self.side // BLOCK, rng) for side in cover.pixels.shape[:2])
        turns, direction = int(rng.integers(4)), int(rng.choice([-1, 1]))

        def cut(picture: Picture) -> Picture:
            return Picture(*(np.rot90(window(array, top, left, self.side)[::direction], turns) for array in picture))

        return [CropPair(cut(cover), cut(stego))]


class Classifier(ScoringLearner):
    """Trains a network by cross-entropy."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        if not isinstance(network, nn.Module):
            raise PluginError(f"network() must return a torch.nn.Module, not {type(network).__name__}")
        self.network = network

    def forward(self, pictures: Picture) -> Tensor:
        """Return each picture's log-odds of being a stego."""
        inputs = [planes.permute(0, 3, 1, 2).contiguous() for planes in pictures if planes.numel()]
        logits: Tensor = self.network(*inputs).float()
        if logits.shape != (len(pictures.pixels), 2):
            raise PluginError(f"a network must return logits of shape (batch, 2), not {tuple(logits.shape)}")
        return logits[:, 1] - logits[:, 0]

    def losses(self, batch: CropPair[Picture]) -> dict[str, Tensor]:
        return verdict_losses(*self(batch.joined()).chunk(2))

    def score(self, image: Any, probabilities: Probabilities | None, device: torch.device) -> float:
        picture = picture_of(image, probabilities)
        parts = [
            Picture(picture.pixels[tile], picture.changes[tile])
            for tile in tiles(picture.pixels.shape, _TILE_PIXELS, BLOCK)
        ]
        scores = [self(stack([part], device)).item() for part in parts]
        return float(np.average(scores, weights=[part.pixels.size for part in parts]))


class PlaneByPlane(nn.Module):
    """Adds up a grey network's logits for the planes of a colour image."""

    def __init__(self, grey: nn.Module) -> None:
        super().__init__()
        self.grey = grey

    def forward(self, *inputs: Tensor) -> Tensor:
        logits: Tensor = self.grey(*(planes.flatten(0, 1).unsqueeze(1) for planes in inputs))
        return torch.unflatten(logits, 0, (len(inputs[0]), -1)).sum(1)


def verdict_losses(covers: Tensor, stegos: Tensor) -> dict[str, Tensor]:
    """Return the cross-entropy and the error of covers' and stegos' log-odds."""
    return {
        "loss": torch.cat([functional.softplus(covers), functional.softplus(-stegos)]).mean(),
        "error": torch.cat([covers > 0, stegos <= 0]).float().mean(),
    }
