"""SOAP: Adam in the eigenvectors of each matrix's gradient covariances (Vyas and others, 2024)."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _MEMORY = 0.9, 0.98
_STEPS_PER_BASIS = 10
# The rate is that of a matrix with so many inputs. Wider ones take smaller steps, and vectors larger ones.
_NOMINAL_INPUTS = 64
_VECTOR_RATE = 5.0
_SIDES = ("rows", "columns")


class Soap(torch.optim.Optimizer):
    """SOAP for matrices, and Adam for other parameters.

    A cover model's inputs are strongly correlated, and its signal lies in their weakest directions. Adam, which
    scales each weight on its own, finds those slowly.
    """

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__(parameters, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Move each parameter that has a gradient."""
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is None:
                    continue
                is_matrix = parameter.ndim == 2 and min(parameter.shape) > 1
                direction = _matrix_direction if is_matrix else _vector_direction
                parameter.sub_(direction(self.state[parameter], parameter.grad), alpha=group["lr"])


def _vector_direction(state: dict[str, Any], gradient: Tensor) -> Tensor:
    _remember(state, gradient, gradient)
    return _VECTOR_RATE * _normalised(state, state["mean"])


def _matrix_direction(state: dict[str, Any], gradient: Tensor) -> Tensor:
    covariances = dict(zip(_SIDES, (gradient @ gradient.T, gradient.T @ gradient), strict=True))
    if not state:
        for side, covariance in covariances.items():
            state[f"{side}_covariance"] = covariance * (1 - _MEMORY)
            # Not every device has this decomposition, or the one below.
            state[side] = torch.linalg.eigh(covariance.cpu().double()).eigenvectors.flip(1).to(gradient)
        # In its own eigenvectors a gradient is diagonal, and Adam would magnify the round-off beside that.
        return torch.zeros_like(gradient)
    rows, columns = state["rows"], state["columns"]
    _remember(state, gradient, rows.T @ gradient @ columns)
    direction: Tensor = rows @ _normalised(state, rows.T @ state["mean"] @ columns) @ columns.T
    for axis, side in enumerate(_SIDES):
        state[f"{side}_covariance"].lerp_(covariances[side], 1 - _MEMORY)
        if state["step"] < _STEPS_PER_BASIS or state["step"] % _STEPS_PER_BASIS == 0:
            # One round of power iteration follows the eigenvectors as they drift.
            turned = state[f"{side}_covariance"] @ state[side]
            order = (turned * state[side]).sum(0).argsort(descending=True, stable=True)
            state["square"] = state["square"].index_select(axis, order)
            state[side] = torch.linalg.qr(turned[:, order].cpu()).Q.to(gradient)
    return direction.mul_((_NOMINAL_INPUTS / gradient.shape[1]) ** 0.5)


def _remember(state: dict[str, Any], gradient: Tensor, rotated: Tensor) -> None:
    if "step" not in state:
        state.update(step=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
    state["step"] += 1
    state["mean"].lerp_(gradient, 1 - _MOMENTUM)
    state["square"].lerp_(rotated.square(), 1 - _MEMORY)


def _normalised(state: dict[str, Any], mean: Tensor) -> Tensor:
    unbiased = (1 - _MEMORY ** state["step"]) ** 0.5 / (1 - _MOMENTUM ** state["step"])
    # Just after the eigenvectors turn, the mean may lie along one whose square has not caught up.
    return torch.div(mean, state["square"].sqrt().add_(1e-12)).mul_(unbiased).clamp_(-1, 1)
