"""covernet's first stage: how much likelier an image would be if one of its values were a step lower or higher.

An image and its negative are nearly equally likely. So the network keeps two kinds of channel: *odd* ones, which
change sign with the image and predict values, and *even* ones, which do not and say how far to trust a prediction.
That halves the weights that a layer needs, and nothing is spent on learning the symmetry.

Tensors are ``(batch, rows, columns, channels)``, on one of three grids: the blocks; the *cells*, which are their
quarters; and the *corners* of the cells.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import stegmeter
from stegmeter_detectors.neural.devices import bfloat16_where_faster
from stegmeter_detectors.neural.patches import PIXEL_BLOCK, ROLES, Patch
from stegmeter_detectors.neural.planes import BLOCK

FEATURES = 128

_ODD, _EVEN, _HIDDEN, _FILTERS, _OWN = 40, 32, 56, 64, 48
_PIXEL_WINDOW = 6
# The mean logarithm of the steps at quality 75, where the inputs' scales were set.
_TYPICAL_LOG_STEP = 3.1
# What is left of a pixel after the best prediction from its eight neighbours (Ker and Böhme, 2008).
_HIGH_PASS = np.outer([-1, 2, -1], [-1, 2, -1]) / 4


class Ratios(NamedTuple):
    """For each value of an image y, with e one step in it, ``(batch, rows, columns, values in a block)``.

    `plus` is ln p(y - e) / p(y), the evidence of a change by +1, and `minus` is ln p(y + e) / p(y). `features`
    describes each block.
    """

    plus: Tensor
    minus: Tensor
    features: Tensor


class _State(NamedTuple):
    odd: Tensor
    even: Tensor


class CoverModel(nn.Module):
    """From a batch of patches to their `Ratios`."""

    def __init__(self, side: int, guides: int, layers: int) -> None:
        super().__init__()
        size = side * side
        self.front = _JpegFront() if side == BLOCK else _PixelFront()
        self.filters = _linear((1 + guides) * self.front.window**2, _FILTERS)
        self.corners_odd, self.corners_even = _linear(_FILTERS, _ODD), _linear(_FILTERS, _EVEN)
        self.energy = nn.Parameter(0.2 * torch.randn(_EVEN))
        self.places = nn.Parameter(torch.zeros(2, 2, _EVEN))
        self.source = _linear(size + ROLES, _OWN)
        nn.init.zeros_(self.source.weight)
        self.own = nn.Linear(2 * size, _OWN)
        self.cells_odd, self.cells_even = _linear(size, 4 * _ODD), _linear(_OWN, 4 * _EVEN)
        self.layers = nn.ModuleList(_Layer(padding=number % 2) for number in range(layers))
        self.block_values, self.block_gates = _linear(4 * _ODD + size, FEATURES), nn.Linear(4 * _EVEN + _OWN, FEATURES)
        self.slope, self.curvature = _linear(FEATURES, size), _linear(FEATURES, size)
        self.slope.weight.data *= 0.1
        self.curvature.weight.data *= 0.1
        self.by_single, self.by_sign, self.by_nonzero, self.by_mode = (
            nn.Parameter(torch.zeros(size)) for _ in range(4)
        )

    def forward(self, patch: Patch) -> Ratios:
        # The changes are far smaller than the image, and would not survive half precision.
        with torch.autocast(patch.values.device.type, enabled=False):
            spectra, own = self.front(patch)
            corners = self._corners(spectra)
        with bfloat16_where_faster(patch.values.device):
            return self._ratios(patch, own, corners)

    def _ratios(self, patch: Patch, own: Tensor, corners: _State) -> Ratios:
        sign, magnitude = own.clamp(-1, 1), torch.log(1 + own.abs())
        nonzero, signed = sign.abs(), sign * magnitude
        source = torch.cat([(patch.table.log() - _TYPICAL_LOG_STEP).flatten(1) / BLOCK, patch.role], -1)
        own_even = self.own(torch.cat([nonzero, magnitude], -1)) + self.source(source)[:, None, None]
        cells = _State(_to_cells(self.cells_odd(signed)), _to_cells(self.cells_even(own_even)))
        corners = _State(*(channels.to(cells.odd.dtype) for channels in corners))
        for layer in self.layers:
            if layer.padding:
                corners = layer(cells, corners)
            else:
                cells = layer(corners, cells)
        gated = _gate(
            self.block_values(torch.cat([normalised(_to_blocks(cells.odd)), signed], -1)),
            self.block_gates(torch.cat([normalised(_to_blocks(cells.even)), normalised(own_even)], -1)),
        )
        single = sign * (2 - own.abs()).clamp(0, 1)
        slope = self.slope(gated.odd).float() + self.by_single * single + self.by_sign * sign
        curvature = self.curvature(gated.even).float() + self.by_nonzero * nonzero + self.by_mode
        return Ratios(curvature + slope, curvature - slope, gated.even.float())

    def _corners(self, spectra: Tensor) -> _State:
        _, rows, columns, _ = spectra.shape
        responses = normalised(self.filters(spectra), 0.05)
        energy = torch.log(spectra.square().mean(-1, keepdim=True) + 0.01) / 2
        places = self.places.repeat(rows // 2 + 1, columns // 2 + 1, 1)[:rows, :columns]
        even = self.corners_even(responses.abs() - 0.8) + energy * self.energy + places
        return _State(self.corners_odd(responses), even)


class _Layer(nn.Module):
    """Updates the cells from their four corners or, with padding, the corners from their four cells."""

    def __init__(self, padding: int) -> None:
        super().__init__()
        self.padding = padding
        self.values, self.own_values = _linear(4 * _ODD, _HIDDEN), _linear(_ODD, _HIDDEN)
        self.gates, self.own_gates = nn.Linear(4 * _EVEN, _HIDDEN), _linear(_EVEN, _HIDDEN)
        self.odd, self.even = _linear(_HIDDEN, _ODD), _linear(_HIDDEN, _EVEN)

    def forward(self, neighbours: _State, own: _State) -> _State:
        gated = _gate(
            self._read(self.values, neighbours.odd) + self.own_values(own.odd),
            self._read(self.gates, neighbours.even) + self.own_gates(own.even),
        )
        return _State(own.odd + self.odd(gated.odd), own.even + self.even(gated.even))

    def _read(self, linear: nn.Linear, grid: Tensor) -> Tensor:
        # The weights are kept as a matrix, which is what the optimiser turns.
        kernel = linear.weight.view(_HIDDEN, 2, 2, -1).permute(0, 3, 1, 2)
        planes = normalised(grid).permute(0, 3, 1, 2)
        return functional.conv2d(planes, kernel, linear.bias, padding=self.padding).permute(0, 2, 3, 1)


class _Front(nn.Module):
    """The fixed start: the spectrum of a window around each corner, and a value for each sample that is 0 if dull."""

    window: int
    basis: Tensor

    def __init__(self) -> None:
        super().__init__()
        matrix = stegmeter.dct_matrix(self.window)
        self.register_buffer("basis", torch.tensor(np.kron(matrix, matrix)).float(), persistent=False)

    def spectra(self, pixels: Tensor, patch: Patch, scales: Tensor) -> Tensor:
        """From blocks of pixels to each plane's scaled spectra, side by side."""
        stride, half = pixels.shape[-1] // 2, self.window // 2
        planes = functional.pad(_to_planes(torch.cat([pixels.unsqueeze(3), patch.guides], 3)), [half] * 4, "replicate")
        windows = planes.unfold(2, self.window, stride).unfold(3, self.window, stride).permute(0, 2, 3, 1, 4, 5)
        return ((windows.flatten(4) @ self.basis.T) * scales).flatten(3)


class _JpegFront(_Front):
    window = BLOCK

    def forward(self, patch: Patch) -> tuple[Tensor, Tensor]:
        values, steps = patch.values.flatten(3), patch.table.flatten(1)[:, None, None]
        pixels = ((values * steps) @ self.basis).view_as(patch.values)
        is_ac = torch.arange(BLOCK**2, device=values.device) > 0
        # Halfway between the image's own scale and the table's, and the same if every step is doubled.
        scales = is_ac * (0.4 * steps * steps.log().mean(-1, keepdim=True).exp()).rsqrt()
        return self.spectra(pixels, patch, scales.unsqueeze(3)), values * is_ac


class _PixelFront(_Front):
    window = _PIXEL_WINDOW
    high_pass: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("high_pass", torch.tensor(_HIGH_PASS).float()[None, None], persistent=False)

    def forward(self, patch: Patch) -> tuple[Tensor, Tensor]:
        batch, rows, columns, *_ = patch.values.shape
        plane = functional.pad(_to_planes(patch.values.unsqueeze(3)), [1] * 4, "reflect")
        residual = functional.conv2d(plane, self.high_pass)
        own = residual.view(batch, rows, PIXEL_BLOCK, columns, PIXEL_BLOCK).transpose(2, 3).flatten(3)
        # An image's spectrum falls with the frequency, and that of the changes is flat.
        frequencies = (torch.arange(self.window, device=plane.device) / self.window).square()
        return self.spectra(patch.values, patch, (frequencies[:, None] + frequencies).flatten() / 2), own


class _Normalise(torch.autograd.Function):
    """Division by the root mean square, in half the passes that PyTorch's own takes on a CPU."""

    @staticmethod
    def forward(context: Any, vectors: Tensor, floor: float) -> Tensor:
        norms = torch.linalg.vector_norm(vectors, dim=-1, keepdim=True, dtype=torch.float32)
        scale = (norms.square() / vectors.shape[-1] + floor).rsqrt().to(vectors.dtype)
        result: Tensor = vectors * scale
        context.save_for_backward(result, scale)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        result, scale = context.saved_tensors
        along = (gradient * result).mean(-1, keepdim=True)
        return torch.addcmul(gradient, result, along, value=-1).mul_(scale), None


def normalised(vectors: Tensor, floor: float = 1e-3) -> Tensor:
    """Divide vectors along the last axis by the root of their mean square plus `floor`."""
    result: Tensor = _Normalise.apply(vectors, floor)
    return result


def _gate(values: Tensor, gates: Tensor) -> _State:
    """Even channels decide which odd ones pass, and learn how large those are."""
    return _State(2 * values * gates.sigmoid(), (gates + values.abs()).relu())


def _linear(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=False)


def _to_planes(blocks: Tensor) -> Tensor:
    batch, rows, _, planes, side, _ = blocks.shape
    return blocks.permute(0, 3, 1, 4, 2, 5).reshape(batch, planes, rows * side, -1)


def _to_cells(blocks: Tensor) -> Tensor:
    batch, rows, columns, _ = blocks.shape
    return blocks.view(batch, rows, columns, 2, 2, -1).transpose(2, 3).reshape(batch, 2 * rows, 2 * columns, -1)


def _to_blocks(cells: Tensor) -> Tensor:
    batch, rows, columns, _ = cells.shape
    return cells.view(batch, rows // 2, 2, columns // 2, 2, -1).transpose(2, 3).flatten(3)
