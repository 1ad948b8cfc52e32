"""How a network is optimised."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from torch import nn
    from torch.optim import Optimizer

_WARM_UP = 0.02


def rise_and_fall(done: float) -> float:
    """A short warm-up, a plateau, and a linear fall to 0 over the last 70 % of the steps."""
    return min(done / _WARM_UP, 1.0, (1 - done) / 0.7)


def one_drop(done: float) -> float:
    """A tenth of the rate for the last fifth of the steps."""
    return 1.0 if done < 0.8 else 0.1


def one_cycle(done: float) -> float:
    """A half cosine up from a 25th of the rate over 40 % of the steps, and another down to 0."""
    if done < 0.4:
        return 1 - 0.96 * (1 + math.cos(math.pi * done / 0.4)) / 2
    return (1 + math.cos(math.pi * (done - 0.4) / 0.6)) / 2


def staircase(stairs: int) -> Callable[[float], float]:
    """Return a schedule of equal stairs, each a tenth lower than the last."""
    return lambda done: 0.9 ** math.floor(done * stairs)


def adamax(network: nn.Module) -> Optimizer:
    """Adamax, with an L2 penalty of 2e-4 on the convolutions' weights."""
    import torch

    return torch.optim.Adamax(_decay_only(network, dimensions=4, decay=2e-4))


def sgd(network: nn.Module) -> Optimizer:
    """Descent with a momentum of 0.9, and a weight decay of 5e-4 in the linear layers."""
    import torch

    return torch.optim.SGD(_decay_only(network, dimensions=2, decay=5e-4), momentum=0.9)


def _decay_only(network: nn.Module, dimensions: int, decay: float) -> list[dict[str, Any]]:
    return [
        {"params": [each for each in network.parameters() if each.ndim == dimensions], "weight_decay": decay},
        {"params": [each for each in network.parameters() if each.ndim != dimensions]},
    ]


def adamw(network: nn.Module) -> Optimizer:
    """AdamW with a weight decay of 0.01."""
    import torch

    return torch.optim.AdamW(network.parameters(), weight_decay=0.01)


@dataclass(frozen=True)
class Recipe:
    """What a training does, apart from its number of steps. Shares are shares of those steps.

    Attributes
    ----------
    optimiser : callable
        Makes the optimiser for a network. The loop sets its learning rate.
    rate : float
        The peak learning rate.
    schedule : callable
        From the share of steps done to the share of `rate` in use.
    max_gradient : float
        The norm that gradients are clipped to.
    unpaired_from : float
        From here on, a cover and its stego go to different batches. Pairs help a cold start, but batch
        normalisation learns to rely on them.
    best_from : float
        The weights kept are those with the least validation loss from here on.
    averaged_steps : int
        If above 1, the weights kept are instead the mean over so many last steps, or over the last tenth.
    """

    optimiser: Callable[[nn.Module], Optimizer] = adamw
    rate: float = 1e-3
    schedule: Callable[[float], float] = rise_and_fall
    max_gradient: float = math.inf
    unpaired_from: float = 0.8
    best_from: float = 1.0
    averaged_steps: int = 1

    def faster(self, factor: float) -> Self:
        """Return this recipe with its learning rate multiplied."""
        return replace(self, rate=self.rate * factor)
