"""SOAP: Adam in the eigenvectors of each matrix's gradient covariances (Vyas and others, 2024)."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _MEMORY = 0.9, 0.98
_STEPS_PER_BASIS = 10
# The rate is that of a matrix with so many inputs. Wider ones take smaller steps, and vectors larger ones.
_NOMINAL_INPUTS = 64
_VECTOR_RATE = 5.0
_AXES = {"rows": 1, "columns": 2}

State = dict[str, Any]


class Soap(torch.optim.Optimizer):
    """SOAP for matrices, and Adam for other parameters.

    A cover model's inputs are strongly correlated, and its signal lies in their weakest directions. Adam, which
    scales each weight on its own, finds those slowly.

    Parameters of one shape are stacked, and the first holds the state of all: each operation is so small that its
    launch is most of its cost.
    """

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__(parameters, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Move each parameter that has a gradient."""
        for group in self.param_groups:
            for parameters in _by_shape(group["params"]):
                gradients = torch.stack([each.grad for each in parameters if each.grad is not None])
                is_matrix = gradients.ndim == 3 and min(gradients.shape[1:]) > 1
                direction = _matrix_direction if is_matrix else _vector_direction
                directions = direction(self.state[parameters[0]], gradients)
                torch._foreach_sub_(parameters, directions.unbind(), alpha=group["lr"])
        _turn_bases([state for state in self.state.values() if _is_turn_due(state)])


def _by_shape(parameters: list[Tensor]) -> list[list[Tensor]]:
    stacks = defaultdict(list)
    for parameter in parameters:
        if parameter.grad is not None:
            stacks[parameter.shape].append(parameter)
    return list(stacks.values())


def _vector_direction(state: State, gradients: Tensor) -> Tensor:
    _remember(state, gradients, gradients)
    return _VECTOR_RATE * _normalised(state, state["mean"])


def _matrix_direction(state: State, gradients: Tensor) -> Tensor:
    factors = {"rows": gradients, "columns": gradients.mT}
    if not state:
        for side, factor in factors.items():
            covariance = factor @ factor.mT
            state[f"{side}_covariance"] = covariance * (1 - _MEMORY)
            # Not every device has this decomposition.
            state[side] = torch.linalg.eigh(covariance.cpu().double()).eigenvectors.flip(-1).to(gradients)
        # In its own eigenvectors a gradient is diagonal, and Adam would magnify the round-off beside that.
        return torch.zeros_like(gradients)
    for side, factor in factors.items():
        state[f"{side}_covariance"].baddbmm_(factor, factor.mT, beta=_MEMORY, alpha=1 - _MEMORY)
    rows, columns = state["rows"], state["columns"]
    _remember(state, gradients, rows.mT.bmm(gradients).bmm(columns))
    direction: Tensor = rows.bmm(_normalised(state, rows.mT.bmm(state["mean"]).bmm(columns))).bmm(columns.mT)
    return direction.mul_((_NOMINAL_INPUTS / gradients.shape[-1]) ** 0.5)


def _is_turn_due(state: State) -> bool:
    if "rows" not in state or "step" not in state:
        return False
    steps: int = state["step"]
    return steps < _STEPS_PER_BASIS or steps % _STEPS_PER_BASIS == 0


def _turn_bases(states: list[State]) -> None:
    """Follow the eigenvectors as they drift, by one round of power iteration."""
    bases = []
    for state in states:
        for side, axis in _AXES.items():
            turned = state[f"{side}_covariance"] @ state[side]
            order = (turned * state[side]).sum(1, keepdim=True).argsort(descending=True, stable=True)
            state["square"] = state["square"].take_along_dim(order.movedim(2, axis), axis)
            state[side] = turned.take_along_dim(order, 2)
            bases.append(state[side])
    if not bases:
        return
    # Small decompositions are faster on a processor, and each trip there waits for the device, so all go in one.
    sizes = [basis.numel() for basis in bases]
    fetched = torch.split(torch.cat([basis.flatten() for basis in bases]).cpu(), sizes)
    orthogonal = [torch.linalg.qr(flat.view_as(basis)).Q.flatten() for flat, basis in zip(fetched, bases, strict=True)]
    returned = torch.split(torch.cat(orthogonal).to(bases[0].device), sizes)
    for flat, basis in zip(returned, bases, strict=True):
        basis.copy_(flat.view_as(basis))


def _remember(state: State, gradients: Tensor, rotated: Tensor) -> None:
    if "step" not in state:
        state.update(step=0, mean=torch.zeros_like(gradients), square=torch.zeros_like(gradients))
    state["step"] += 1
    state["mean"].lerp_(gradients, 1 - _MOMENTUM)
    state["square"].lerp_(rotated.square(), 1 - _MEMORY)


def _normalised(state: State, mean: Tensor) -> Tensor:
    unbiased = (1 - _MEMORY ** state["step"]) ** 0.5 / (1 - _MOMENTUM ** state["step"])
    # Just after the eigenvectors turn, the mean may lie along one whose square has not caught up.
    return torch.div(mean, state["square"].sqrt().add_(1e-12)).mul_(unbiased).clamp_(-1, 1)
