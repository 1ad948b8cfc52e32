"""Xu's two networks, which start from fixed filters: Xu-Net for pixels and J-XuNet for JPEG."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import stegmeter
from stegmeter import Array

_KV = np.array([[-1, 2, -2, 2, -1], [2, -6, 8, -6, 2], [-2, 8, -12, 8, -2], [2, -6, 8, -6, 2], [-1, 2, -2, 2, -1]]) / 12
_TRUNCATION = 8.0
_STAGES = (24, 48, 96, 192, 384)


def xunet(planes: int) -> nn.Module:
    """Return Xu-Net."""
    return nn.Sequential(
        _Filters(_KV[None], planes, padding=2),
        *(_convolution(planes, 8, 5), _Magnitude(), nn.BatchNorm2d(8), nn.Tanh(), _pool()),
        *(_normalised(8, 16, 5), nn.Tanh(), _pool()),
        *(_normalised(16, 32, 1), nn.ReLU(), _pool()),
        *(_normalised(32, 64, 1), nn.ReLU(), _pool()),
        *(_normalised(64, 128, 1), nn.ReLU()),
        _logits(128),
    )


def jxunet(planes: int) -> nn.Module:
    """Return J-XuNet."""
    basis = stegmeter.dct_matrix(4)
    kernels = np.einsum("ki,lj->klij", basis, basis).reshape(16, 4, 4)
    layers: list[nn.Module] = [_Filters(kernels, planes, padding=1), _Magnitude(), nn.Hardtanh(0.0, _TRUNCATION)]
    inputs = len(kernels) * planes
    for width in _STAGES:
        halving = _Unit(inputs, width // 2, width, stride=2, shortcut=_normalised(inputs, width, 3, stride=2))
        layers += [halving, _Unit(width, width, width, stride=1, shortcut=nn.Identity())]
        inputs = width
    return nn.Sequential(*layers, _logits(inputs))


class _Filters(nn.Module):
    """Fixed kernels on each plane, in float32 whatever the precision of the rest."""

    kernels: Tensor

    def __init__(self, kernels: Array, planes: int, padding: int) -> None:
        super().__init__()
        self.planes, self.padding = planes, padding
        self.register_buffer("kernels", torch.tensor(kernels).float().repeat(planes, 1, 1)[:, None], persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        with torch.autocast(pixels.device.type, enabled=False):
            return functional.conv2d(pixels, self.kernels, padding=self.padding, groups=self.planes)


class _Magnitude(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.abs()


class _Unit(nn.Module):
    def __init__(self, inputs: int, inner: int, outputs: int, stride: int, shortcut: nn.Module) -> None:
        super().__init__()
        self.branch = nn.Sequential(_normalised(inputs, inner, 3), nn.ReLU(), _normalised(inner, outputs, 3, stride))
        self.shortcut = shortcut

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.branch(maps) + self.shortcut(maps))


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    nn.init.normal_(convolution.weight, std=0.01)
    return convolution


def _normalised(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(_convolution(inputs, outputs, size, stride), nn.BatchNorm2d(outputs))


def _pool() -> nn.Module:
    return nn.AvgPool2d(5, 2, 2)


def _logits(inputs: int) -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 2))
