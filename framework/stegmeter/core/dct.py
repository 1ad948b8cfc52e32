"""The 8 x 8 block DCT: exact, and as libjpeg computes it in integers."""

import numpy as np

from stegmeter.core.arrays import Array, kernel

# libjpeg's default ("islow") factorisation multiplied out: sqrt(8) * 2**13 times the DCT matrix, with the
# rounding of its constants. It rounds only after each pass, so a matrix product reproduces it bit for bit.
_LEFT_HALF = np.array(
    [
        [8192, 8192, 8192, 8192],
        [11363, 9633, 6437, 2260],
        [10703, 4433, -4433, -10703],
        [9633, -2259, -11362, -6436],
        [8192, -8192, -8192, 8192],
        [6437, -11362, 2261, 9633],
        [4433, -10704, 10704, -4433],
        [2260, -6436, 9633, -11363],
    ],
    dtype=np.float64,
)
_LIBJPEG = np.hstack([_LEFT_HALF, _LEFT_HALF[:, ::-1] * (-1) ** np.arange(8)[:, None]])
_UNIT_TABLE = np.ones((8, 8))


def dct_matrix(size: int = 8) -> Array:
    """Return the orthonormal DCT-II matrix, with one basis function per row.

    >>> dct_matrix(2).round(3).tolist()
    [[0.707, 0.707], [0.707, -0.707]]
    """
    frequency, position = np.ogrid[:size, :size]
    norm = np.sqrt(np.where(frequency == 0, 1, 2) / size)
    return np.asarray(norm * np.cos(np.pi * frequency * (2 * position + 1) / (2 * size)))


_EXACT = dct_matrix()


def as_blocks(plane: Array) -> Array:
    """View a plane ``(8 rows, 8 columns)`` as blocks ``(rows, columns, 8, 8)``."""
    return plane.reshape(plane.shape[0] // 8, 8, plane.shape[1] // 8, 8).swapaxes(1, 2)


def as_plane(blocks: Array) -> Array:
    """Lay blocks out as a plane, with mode (k, l) of block (m, n) at row 8m + k and column 8n + l."""
    return blocks.swapaxes(1, 2).reshape(8 * blocks.shape[0], 8 * blocks.shape[1])


def block_dct(plane: Array, matrix: Array = _EXACT) -> Array:
    """Transform each 8 x 8 tile B of a plane to ``matrix @ B @ matrix.T``: float64 blocks."""
    tiles = as_blocks(np.asarray(plane, np.float64))
    blocks = np.empty(tiles.shape)
    _transform(tiles, _UNIT_TABLE, matrix, matrix, False, blocks)
    return blocks


def inverse_block_dct(blocks: Array, table: Array = _UNIT_TABLE, matrix: Array = _EXACT) -> Array:
    """Transform each block B to ``matrix.T @ (B * table) @ matrix``: a float64 plane."""
    plane = np.empty((8 * blocks.shape[0], 8 * blocks.shape[1]))
    inverse = np.ascontiguousarray(matrix.T)
    _transform(blocks, table.astype(np.float64), inverse, inverse, False, as_blocks(plane))
    return plane


def libjpeg_decode(values: Array, table: Array) -> Array:
    """Decode quantised blocks to 8-bit pixels, as libjpeg does."""
    plane = np.empty((8 * values.shape[0], 8 * values.shape[1]), np.int32)
    inverse = np.ascontiguousarray(_LIBJPEG.T)
    _transform(values, table.astype(np.float64), inverse / 2**11, inverse / 2**18, True, as_blocks(plane))
    plane += 128
    return plane.clip(0, 255).astype(np.uint8)


def libjpeg_encode(pixels: Array, table: Array) -> Array:
    """Quantise 8-bit pixels to blocks, as libjpeg does. Edges are repeated to fill whole blocks."""
    padded = np.pad(pixels, [(0, -size % 8) for size in pixels.shape], mode="edge").astype(np.int32) - 128
    tiles = as_blocks(padded)
    blocks = np.empty(tiles.shape, np.int32)
    # The encoder takes rows first, where the decoder takes columns.
    _transform(tiles.swapaxes(2, 3), _UNIT_TABLE, _LIBJPEG / 2**11, _LIBJPEG / 2**15, True, blocks.swapaxes(2, 3))
    _quantise(blocks.reshape(-1, 64), 8.0 * table.ravel())
    return blocks


@kernel
def _quantise(blocks: Array, steps: Array) -> None:
    for block in range(len(blocks)):
        for mode in range(len(steps)):
            value = blocks[block, mode]
            level = np.int32(abs(value) / steps[mode] + 0.5)
            blocks[block, mode] = level if value > 0 else -level


@kernel
def _transform(source: Array, table: Array, first: Array, second: Array, rounded: bool, target: Array) -> None:
    # A row of blocks is held with the block index last, so that both passes run along long vectors.
    # Its side is read at run time: loops that are known to have 64 turns take seconds to compile.
    columns, side = source.shape[1], len(table)
    tiles, halfway = np.empty((8, 8, columns)), np.empty((8, 8, columns))
    for m in range(source.shape[0]):
        for n in range(columns):
            for k in range(side):
                for l in range(8):
                    tiles[k, l, n] = source[m, n, k, l] * table[k, l]
        _multiply_and_transpose(first, tiles, rounded, halfway)
        _multiply_and_transpose(second, halfway, rounded, tiles)
        for n in range(columns):
            for k in range(side):
                for l in range(8):
                    target[m, n, k, l] = tiles[k, l, n]


@kernel
def _multiply_and_transpose(matrix: Array, tiles: Array, rounded: bool, product: Array) -> None:
    for i in range(len(matrix)):
        a, b, c, d = matrix[i, 0], matrix[i, 1], matrix[i, 2], matrix[i, 3]
        e, f, g, h = matrix[i, 4], matrix[i, 5], matrix[i, 6], matrix[i, 7]
        for j in range(len(matrix)):
            for n in range(tiles.shape[2]):
                total = a * tiles[0, j, n] + b * tiles[1, j, n] + c * tiles[2, j, n] + d * tiles[3, j, n]
                total += e * tiles[4, j, n] + f * tiles[5, j, n] + g * tiles[6, j, n] + h * tiles[7, j, n]
                product[j, i, n] = np.floor(total + 0.5) if rounded else total
