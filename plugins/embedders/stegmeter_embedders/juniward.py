"""J-UNIWARD: universal wavelet relative distortion, for JPEG coefficients."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import stegmeter
from stegmeter import Array, Jpeg
from stegmeter_embedders.filters import HIGH_PASS, LOW_PASS, correlate, mirror, reciprocal_magnitude

_STABILISER = 2.0**-6

# How strongly each one-dimensional DCT basis function moves the 23 wavelet coefficients that it touches.
_LOW_IMPACT, _HIGH_IMPACT = (
    np.abs([np.convolve(basis, taps[::-1]) for basis in stegmeter.dct_matrix()]) for taps in (LOW_PASS, HIGH_PASS)
)


class JUniward(stegmeter.CostEmbedder):
    """Costs are the relative change that a coefficient makes in three wavelet subbands.

    Parameters
    ----------
    centred : bool
        The authors' program reads the cover's wavelet coefficients one pixel off, and published results
        have that offset. True follows their paper instead.
    """

    name = "juniward"
    domain = Jpeg
    citation = (
        "V. Holub, J. Fridrich and T. Denemark, Universal distortion function for steganography in an "
        "arbitrary domain, EURASIP Journal on Information Security, 2014"
    )
    centred: bool = False

    def costs(self, image: Jpeg) -> Array:
        return juniward_costs(image.decode(), image.table, offset=0 if self.centred else 1)


def juniward_costs(pixels: Array, table: Array, offset: int = 1) -> Array:
    """Return each coefficient's cost, given the pixels of whole blocks."""
    padded = mirror(pixels, 15 - offset, 15 + offset)

    # Filters and impacts are both outer products, so each sum over a 23 x 23 window is two short ones.
    def down(vertical: Array, horizontal: Array, impact: Array) -> Array:
        weights = reciprocal_magnitude(correlate(padded, vertical, horizontal), _STABILISER)
        return np.asarray(impact @ _windows(weights, axis=0).swapaxes(1, 2))

    high_across = down(LOW_PASS, HIGH_PASS, _LOW_IMPACT)
    high_across += down(HIGH_PASS, HIGH_PASS, _HIGH_IMPACT)
    costs = _across(high_across, _HIGH_IMPACT)
    costs += _across(down(HIGH_PASS, LOW_PASS, _HIGH_IMPACT), _LOW_IMPACT)
    return np.asarray(np.multiply(costs, table.astype(float), order="C"))


def _across(sums: Array, impact: Array) -> Array:
    """From ``(block row, k, pixel column)`` to ``(block row, block column, k, l)``, a column of blocks at a time."""
    windows = _windows(sums.reshape(-1, sums.shape[2]), axis=1).swapaxes(0, 1)
    return np.asarray((windows @ np.ascontiguousarray(impact.T)).reshape(len(windows), -1, 8, 8).swapaxes(0, 1))


def _windows(plane: Array, axis: int) -> Array:
    """Return, along one axis, the 23 wavelet coefficients that each block touches."""
    windows = sliding_window_view(plane, 23, axis=axis)
    return windows[:, ::8] if axis else windows[::8]


@stegmeter.hookimpl
def stegmeter_embedders() -> list[type]:
    return [JUniward]
