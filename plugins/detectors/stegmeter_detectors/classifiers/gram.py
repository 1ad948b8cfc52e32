"""Gram matrices of 16-bit rows. x86 multiplies those three times as fast as BLAS does floats, and exactly.

Neither NumPy nor BLAS has this product, and numba's vectoriser does not find the instruction for it. So the innermost
loop is spelled out as LLVM's vectors.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from scipy.linalg import blas

from stegmeter import Array, kernel

# The longest that a row may be, as a vector. By Cauchy-Schwarz no sum then leaves 32 bits.
MAX_NORM = 32_000

_PROCESSOR = binding.get_host_cpu_features()
# A tile of sums, and a few vectors of each of its rows, must fit in the registers.
_TILE, _LANES = (4, 32) if _PROCESSOR.get("avx512bw") else (3, 16)
# A tile's rows stay in the first-level cache, and a band's in the second.
_COLUMNS_AT_ONCE, _BAND = 2304, 96
_LINE_BYTES = 64


def zero_rows(count: int, length: int) -> Array:
    """Return at least so many int16 rows of at least this length, laid out as `gram` needs them."""
    count, length = count + -count % _TILE, length + -length % _LANES
    spare = np.zeros(count * length + _LINE_BYTES, np.int16)
    start = -spare.ctypes.data % _LINE_BYTES // spare.itemsize
    return spare[start : start + count * length].reshape(count, length)


def gram(rows: Array, count: int) -> Array:
    """Return the products of the first `count` rows, as the lower triangle of a float32 matrix in Fortran's order."""
    if not _PROCESSOR.get("avx2"):
        return np.asarray(blas.ssyrk(1.0, rows[:count].T, trans=1, lower=1))
    upper = np.zeros((count, count), np.float32)
    _add_products(rows, upper)
    return upper.T


@kernel
def _add_products(rows: Array, upper: Array) -> None:
    count, length = len(upper), rows.shape[1]
    parts = -(-length // _COLUMNS_AT_ONCE)
    for part in range(parts):
        start, end = length // _LANES * part // parts * _LANES, length // _LANES * (part + 1) // parts * _LANES
        for band in range(0, count, _BAND):
            band_end = min(band + _BAND, count)
            for i in range(0, band_end, _TILE):
                for j in range(max(i, band), band_end, _TILE):
                    sums = _tile(rows, i, j, start, end)
                    for place in range(_TILE * _TILE):
                        row, column = np.uint64(i + place // _TILE), np.uint64(j + place % _TILE)
                        if row < count and column < count:
                            upper[row, column] += np.float32(sums[place])


def _tile_signature(typing: Any, rows: Any, i: Any, j: Any, start: Any, end: Any) -> Any:
    """``rows[i : i + _TILE, start:end] @ rows[j : j + _TILE, start:end].T``, as a flat tuple."""
    return types.UniTuple(types.int32, _TILE**2)(rows, *[types.intp] * 4), _tile_code


def _tile_code(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
    rows = context.make_array(signature.args[0])(context, code, arguments[0])
    i, j, start, end = arguments[1:]
    short, long = ir.IntType(16), ir.IntType(32)
    pair_sums = ir.VectorType(long, _LANES // 2)
    even, odd = (pair_sums(list(range(first, _LANES, 2))) for first in (0, 1))
    totals = [cgutils.alloca_once_value(code, pair_sums(None)) for _ in range(_TILE**2)]

    def load(first_row: Any, offset: int, column: Any) -> Any:
        row = code.add(first_row, first_row.type(offset))
        place = code.gep(rows.data, [code.add(code.mul(row, code.extract_value(rows.shape, 1)), column)])
        vector = code.load(code.bitcast(place, ir.VectorType(short, _LANES).as_pointer()), align=2)
        return code.sext(vector, ir.VectorType(long, _LANES))

    with cgutils.for_range_slice(code, start, end, end.type(_LANES)) as (column, _):
        right = [load(j, b, column) for b in range(_TILE)]
        for a in range(_TILE):
            left = load(i, a, column)
            for b, total in enumerate(totals[a * _TILE : (a + 1) * _TILE]):
                # LLVM turns a widened product whose neighbours are added into one instruction.
                products = code.mul(left, right[b])
                pairs = code.add(*(code.shuffle_vector(products, products, lanes) for lanes in (even, odd)))
                code.store(code.add(code.load(total), pairs), total)

    name = f"llvm.vector.reduce.add.v{_LANES // 2}i32"
    add_up = cgutils.get_or_insert_function(code.module, ir.FunctionType(long, [pair_sums]), name)
    return context.make_tuple(code, signature.return_type, [code.call(add_up, [code.load(total)]) for total in totals])


_tile: Any = intrinsic(_tile_signature)
