"""SRNet and its selection-channel-aware form (Boroumand, Chen and Fridrich, 2019)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

_FIRST, _SECOND = 64, 16
_UNPOOLED_LAYERS = 5
# Under a square root, which has no gradient at 0.
_FLOOR = 1e-8


class Widths(NamedTuple):
    """The channels inside layers 3 to 12, and those that leave layers 8 to 12."""

    inner: Sequence[int] = (16, 16, 16, 16, 16, 16, 64, 128, 256, 512)
    outer: Sequence[int] = (16, 64, 128, 256, 512)


PUBLISHED = Widths()


class SRNet(nn.Module):
    """Twelve layers. The first seven do not pool, since a mean would wipe out the changes."""

    def __init__(self, first: nn.Module, widths: Widths = PUBLISHED) -> None:
        super().__init__()
        self.first = first
        inputs = [_SECOND, *widths.outer[:-1]]
        *pooled, last = zip(inputs, widths.inner[_UNPOOLED_LAYERS:], widths.outer, strict=True)
        self.body = nn.Sequential(
            nn.Sequential(_normalised(_FIRST, _SECOND), nn.ReLU()),
            *(_Unpooled(inner) for inner in widths.inner[:_UNPOOLED_LAYERS]),
            *(_Pooled(*channels) for channels in pooled),
            _branch(*last),
        )
        self.logits = nn.Linear(widths.outer[-1], 2)
        nn.init.normal_(self.logits.weight, std=0.01)
        nn.init.zeros_(self.logits.bias)

    def forward(self, *inputs: Tensor) -> Tensor:
        # Half precision would add noise of the size of the changes to the pixels.
        with torch.autocast(inputs[0].device.type, enabled=False):
            maps = self.first(*inputs)
        logits: Tensor = self.logits(self.body(maps.contiguous(memory_format=torch.channels_last)).mean((2, 3)))
        return logits


def plain_layer(planes: int) -> nn.Module:
    """Return SRNet's first layer."""
    return nn.Sequential(_normalised(planes, _FIRST), nn.ReLU())


class AwareLayer(nn.Module):
    """SCA-SRNet's first layer, which adds a bound on how far embedding could move each of its outputs."""

    def __init__(self, planes: int, power: float) -> None:
        super().__init__()
        self.convolution, self.power = _convolution(planes, _FIRST), power

    def forward(self, pixels: Tensor, changes: Tensor) -> Tensor:
        bound = functional.conv2d(changes, self.convolution.weight.abs(), padding=1)
        return torch.relu(self.convolution(pixels)) + (bound + _FLOOR).pow(self.power)


class _Unpooled(nn.Module):
    def __init__(self, inner: int) -> None:
        super().__init__()
        self.branch = _branch(_SECOND, inner, _SECOND)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.add(maps, self.branch(maps))


class _Pooled(nn.Module):
    def __init__(self, inputs: int, inner: int, outputs: int) -> None:
        super().__init__()
        self.shortcut = _normalised(inputs, outputs, size=1, stride=2)
        self.branch = _branch(inputs, inner, outputs)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.add(self.shortcut(maps), pool(self.branch(maps)))


def pool(maps: Tensor) -> Tensor:
    """Take 3 x 3 means at stride 2 as TensorFlow does: an even side is padded at its end only, and not counted."""
    padding = [side % 2 for side in maps.shape[2:]]
    return functional.avg_pool2d(maps, 3, 2, padding, ceil_mode=True, count_include_pad=False)


def _branch(inputs: int, inner: int, outputs: int) -> nn.Module:
    return nn.Sequential(_normalised(inputs, inner), nn.ReLU(), _normalised(inner, outputs))


def _normalised(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(_convolution(inputs, outputs, size, stride), nn.BatchNorm2d(outputs, eps=1e-3))


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2)
    nn.init.kaiming_normal_(convolution.weight)
    convolution.bias = nn.Parameter(torch.full((outputs,), 0.2))
    return convolution
