"""Tokens: a Huffman-coded scan as a list of symbols, which any table that has them can code.

A token is one int32: a key, which is a table's slot and a symbol, then the number of plain bits that follow the
symbol's code, then those bits.
"""

import numpy as np

from stegmeter.core.arrays import Array, kernel
from stegmeter.files.jpeg.huffman import SLOTS, SYMBOLS, HuffmanTable, codes_of

KEY_SHIFT, COUNT_SHIFT = 19, 15
MOST_BITS = 15
# Keys without a symbol: plain bits alone, and a restart marker.
PLAIN = SLOTS * SYMBOLS
RESTART = PLAIN + 1
KEYS = RESTART + 1

END_OF_BLOCK, SIXTEEN_ZEROS = 0x00, 0xF0
FIRST_RESTART_MARKER, RESTART_MARKERS = 0xD0, 8

# A code of 16 bits and 15 plain ones, if every byte of them were stuffed.
_MOST_BYTES_PER_TOKEN = 8


@kernel
def token(key: int, count: int, bits: int) -> int:
    """Return the token of a key that the lowest `count` of these bits follow."""
    return key << KEY_SHIFT | count << COUNT_SHIFT | bits & ((1 << count) - 1)


def symbol_counts(tokens: Array) -> Array:
    """Return how often each symbol occurs, as ``(slots, symbols)``."""
    counts = np.zeros(KEYS, np.int64)
    _count(tokens, counts)
    return counts[:PLAIN].reshape(SLOTS, SYMBOLS)


def coded(tokens: Array, tables: dict[int, HuffmanTable]) -> bytes:
    """Return a scan's data. The tables, by slot, must have a code for every symbol."""
    codes, lengths = np.zeros((2, KEYS), np.int64)
    for slot, table in tables.items():
        own = codes_of(table.definition)
        codes[slot * SYMBOLS + own.symbols] = own.codes
        lengths[slot * SYMBOLS + own.symbols] = own.lengths
    data = np.empty(_MOST_BYTES_PER_TOKEN * (len(tokens) + 2), np.uint8)
    return data[: _pack(tokens, codes, lengths, data)].tobytes()


@kernel
def _count(tokens: Array, counts: Array) -> None:
    for index in range(len(tokens)):
        counts[np.uint32(tokens[index] >> KEY_SHIFT)] += 1


@kernel
def _pack(tokens: Array, codes: Array, lengths: Array, data: Array) -> int:
    size = held = held_count = restarts = 0
    for index in range(len(tokens)):
        key = np.uint32(tokens[index] >> KEY_SHIFT)
        if key == RESTART:
            size = _finish(held, held_count, data, size)
            data[size], data[size + 1] = 0xFF, FIRST_RESTART_MARKER + restarts % RESTART_MARKERS
            size, held_count, restarts = size + 2, 0, restarts + 1
            continue
        count = tokens[index] >> COUNT_SHIFT & MOST_BITS
        held = (held << lengths[key] | codes[key]) << count | tokens[index] & ((1 << COUNT_SHIFT) - 1)
        held_count += lengths[key] + count
        if held_count >= 32:
            for _ in range(4):
                held_count -= 8
                size = _put(held >> held_count & 0xFF, data, size)
    return _finish(held, held_count, data, size)


@kernel
def _finish(held: int, held_count: int, data: Array, size: int) -> int:
    """Write the bits that are held, filled up with ones to a whole byte."""
    held = held << 7 | 0x7F
    for remaining in range(held_count - 1, -1, -8):
        size = _put(held >> remaining & 0xFF, data, size)
    return size


@kernel
def _put(byte: int, data: Array, size: int) -> int:
    """Write a byte, and after 0xFF a zero, which tells it from a marker."""
    data[np.uint64(size)], data[np.uint64(size + 1)] = byte, 0
    return size + (2 if byte == 0xFF else 1)
