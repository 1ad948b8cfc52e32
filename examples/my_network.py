import torch
from torch import nn

import stegmeter
from stegmeter_detectors.neural import NetworkDetector


class Residuals(nn.Module):
    """Two layers on what is left of each pixel when the mean of its neighbourhood is taken away."""

    def __init__(self, width):
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(1, width, 5), nn.BatchNorm2d(width), nn.ReLU()),
            *(nn.Conv2d(width, width, 3, stride=2), nn.BatchNorm2d(width), nn.ReLU()),
            *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 2)),
        )

    def forward(self, pixels):
        residual = pixels[:, :, 1:-1, 1:-1] - nn.functional.avg_pool2d(pixels, 3, stride=1)
        return self.layers(torch.tanh(residual / 4))


class Small(NetworkDetector):
    name = "small"
    steps = 2000
    crop: int = 64
    width: int = 16

    def network(self):
        return Residuals(self.width)


@stegmeter.hookimpl
def stegmeter_detectors():
    return [Small]
