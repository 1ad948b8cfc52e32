"""The kernels that cut Huffman-coded data into tokens (sections F.2 and G.2).

Each reads from a bit `position` in big-endian `words`, and returns the new position and number of tokens. After an
impossible code, the position is `LOST`.
"""

from functools import lru_cache

import numpy as np

from stegmeter.core.arrays import Array, kernel
from stegmeter.files.jpeg.huffman import LONGEST_CODE, SLOTS, SYMBOLS, codes_of
from stegmeter.files.jpeg.tokens import (
    FIRST_RESTART_MARKER,
    MOST_BITS,
    PLAIN,
    RESTART_MARKERS,
    SIXTEEN_ZEROS,
    token,
)

LOST = 1 << 60

# A row of a lookup has an entry for each value of the next few bits, then for longer codes the 16-bit value at
# which each ends, then each one's entry. An entry is a code's length and its symbol, or 0 for none.
_QUICK_BITS = 10
_ENDS = 1 << _QUICK_BITS
_ENTRIES = _ENDS + SYMBOLS + 1
_ROW = _ENTRIES + SYMBOLS + 1


@lru_cache(maxsize=16)
def lookup(definitions: tuple[tuple[int, bytes], ...]) -> Array:
    """Return what the kernels decode with, from pairs of a slot and its table's definition."""
    rows = np.zeros((SLOTS, _ROW), np.int32)
    rows[:, _ENDS:_ENTRIES] = 1 << LONGEST_CODE
    for slot, definition in definitions:
        symbols, codes, lengths = codes_of(definition)
        entries = lengths * SYMBOLS + symbols
        short = lengths <= _QUICK_BITS
        quick = np.repeat(entries[short], 1 << (_QUICK_BITS - lengths[short]))
        rows[slot, : len(quick)] = quick
        long_count = np.count_nonzero(~short)
        rows[slot, _ENDS : _ENDS + long_count] = ((codes + 1) << (LONGEST_CODE - lengths))[~short]
        rows[slot, _ENTRIES : _ENTRIES + long_count] = entries[~short]
    return rows


@kernel
def unstuff(data: Array, plain: Array, ends: Array) -> int:
    """Copy a scan's bytes without stuffing or markers, and note where each restart interval ends among them.

    Return the number of intervals, or 0 if they are misnumbered or more than `ends` holds.
    """
    size = intervals = 0
    after_ff = False
    for index in range(len(data)):
        byte = data[index]
        if byte == 0xFF:
            after_ff = True
        elif not after_ff or byte == 0:
            plain[np.uint64(size)] = 0xFF if after_ff else byte
            size, after_ff = size + 1, False
        elif byte == FIRST_RESTART_MARKER + intervals % RESTART_MARKERS and intervals + 1 < len(ends):
            ends[intervals] = size
            intervals, after_ff = intervals + 1, False
        else:
            return 0
    ends[intervals] = size
    return intervals + 1


@kernel
def _peek(words: Array, position: int) -> int:
    """Return the next 32 bits."""
    index = np.uint64(position >> 5)
    pair = np.int64(words[index]) << 32 | np.int64(words[index + np.uint64(1)])
    return int(pair >> (32 - (position & 31)) & 0xFFFFFFFF)


@kernel
def _code(rows: Array, slot: int, window: int) -> tuple[int, int]:
    """Return the length and the symbol of the code that 32 bits begin with. The length of no code is 0."""
    entry = rows[np.uint64(slot), np.uint64(window >> (32 - _QUICK_BITS))]
    if entry == 0:
        index = 0
        while window >> (32 - LONGEST_CODE) >= rows[slot, _ENDS + index]:
            index += 1
        entry = rows[slot, _ENTRIES + index]
    return entry >> 8, entry & 0xFF


@kernel
def read_blocks(
    words: Array,
    position: int,
    limit: int,
    rows: Array,
    dc_slots: Array,
    ac_slots: Array,
    last: int,
    tokens: Array,
    size: int,
    spans: Array,
) -> tuple[int, int]:
    """Read whole MCUs of a sequential or first DC scan. Note where each block's tokens begin and end in `spans`."""
    for mcu in range(spans.shape[0]):
        for block in range(spans.shape[1]):
            window = _peek(words, position)
            length, count = _code(rows, dc_slots[block], window)
            if length == 0 or count > MOST_BITS or position >= limit:
                return LOST, size
            spans[mcu, block, 0] = size
            tokens[size] = token(dc_slots[block] * SYMBOLS + count, count, window >> (32 - length - count))
            position, size, place = position + length + count, size + 1, 1
            slot = ac_slots[block]
            while place <= last:
                window = _peek(words, position)
                length, symbol = _code(rows, slot, window)
                count = symbol & 15
                tokens[np.uint64(size)] = token(slot * SYMBOLS + symbol, count, window >> (32 - length - count))
                position, size, place = position + length + count, size + 1, place + (symbol >> 4) + 1
                if length == 0 or (count > 0 and place > last + 1):
                    return LOST, size
                if count == 0 and symbol != SIXTEEN_ZEROS:
                    break
            spans[mcu, block, 1] = size
    return position, size


@kernel
def read_bits(words: Array, position: int, limit: int, count: int, tokens: Array, size: int) -> tuple[int, int]:
    """Read plain bits, a token for each, as a scan that refines DC coefficients holds them."""
    if position + count > limit:
        return LOST, size
    for index in range(count):
        tokens[size + index] = token(PLAIN, 1, _peek(words, position + index) >> 31)
    return position + count, size + count


@kernel
def read_band(
    words: Array,
    position: int,
    limit: int,
    rows: Array,
    slot: int,
    first: int,
    last: int,
    refines: bool,
    nonzero: Array,
    tokens: Array,
    size: int,
) -> tuple[int, int]:
    """Read blocks of a progressive AC scan. `nonzero` has a bit mask for each, of the places known not to be zero."""
    finished_blocks = 0
    for block in range(len(nonzero)):
        if position > limit:
            return LOST, size
        known = nonzero[block] if refines else 0
        place = first
        while place <= last and finished_blocks == 0:
            window = _peek(words, position)
            length, symbol = _code(rows, slot, window)
            zeros, count = symbol >> 4, symbol & 15
            ends_band = count == 0 and symbol != SIXTEEN_ZEROS
            bit_count = zeros if ends_band else count
            bits = window >> (32 - length - bit_count) & ((1 << bit_count) - 1)
            tokens[size] = token(slot * SYMBOLS + symbol, bit_count, bits)
            position, size = position + length + bit_count, size + 1
            if length == 0 or (refines and count > 1):
                return LOST, size
            if ends_band:
                finished_blocks = (1 << zeros) + bits
                break
            place, passed = _skip(known, place, last, zeros)
            position, size = _read_corrections(words, position, passed, tokens, size)
            if count > 0:
                if place > last:
                    return LOST, size
                nonzero[block] |= 1 << place
            place += 1
        if finished_blocks > 0:
            finished_blocks -= 1
            if known != 0:
                position, size = _read_corrections(words, position, _skip(known, place, last, last)[1], tokens, size)
    return position, size


@kernel
def _skip(known: int, place: int, last: int, zeros: int) -> tuple[int, int]:
    """Return the place of the zero that follows so many zeros, and how many known coefficients come before it."""
    passed = 0
    while place <= last:
        is_known = known >> place & 1
        if zeros == 0 and is_known == 0:
            break
        place, passed, zeros = place + 1, passed + is_known, zeros + is_known - 1
    return place, passed


@kernel
def _read_corrections(words: Array, position: int, count: int, tokens: Array, size: int) -> tuple[int, int]:
    while count > 0:
        taken = min(count, MOST_BITS)
        tokens[size] = token(PLAIN, taken, _peek(words, position) >> (32 - taken))
        position, size, count = position + taken, size + 1, count - taken
    return position, size
