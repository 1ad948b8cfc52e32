"""The kernels that turn coefficients into tokens, with the choices that libjpeg makes (sections F.1 and G.1).

`values` is ``(blocks, 64)``. Each kernel adds to `tokens`, and returns their new number.
"""

import numpy as np

from stegmeter.core.arrays import Array, kernel
from stegmeter.files.jpeg.huffman import SYMBOLS
from stegmeter.files.jpeg.layout import MODES, ZIGZAG
from stegmeter.files.jpeg.tokens import (
    COUNT_SHIFT,
    END_OF_BLOCK,
    MOST_BITS,
    PLAIN,
    RESTART,
    SIXTEEN_ZEROS,
    token,
)

# In place of a block's number: copy its old tokens, or repeat the last DC coefficient with no AC ones.
KEPT, EMPTY = -1, -2

_BIT_LENGTHS = np.array([number.bit_length() for number in range(1 << 11)], np.uint8)
_LONGEST_RUN = 0x7FFF
# libjpeg ends a run of blocks before its buffer of 1,000 correction bits can overflow.
_MOST_CORRECTIONS = 1000 - MODES + 1


@kernel
def _bit_length(number: int) -> int:
    if number < len(_BIT_LENGTHS):
        return int(_BIT_LENGTHS[np.uint64(number)])
    return int(8 + _BIT_LENGTHS[np.uint64(number >> 8 & 0xFF)])


@kernel
def _value_token(slot: int, zeros: int, value: int) -> int:
    count = _bit_length(abs(value))
    return token(slot * SYMBOLS + 16 * zeros + count, count, value - 1 if value < 0 else value)


@kernel
def _token_value(dc_token: int) -> int:
    count = dc_token >> COUNT_SHIFT & MOST_BITS
    bits = dc_token & ((1 << COUNT_SHIFT) - 1)
    return bits if 2 * bits >= 1 << count else bits - (1 << count) + 1


@kernel
def _find_nonzero(values: Array, block: int, first: int, last: int, lowest_bit: int, places: Array) -> int:
    """List a block's places that are not zero above a bit. Without a branch for each, this is twice as fast."""
    found = 0
    for place in range(first, last + 1):
        places[np.uint64(found)] = place
        found += 1 if abs(values[np.uint64(block), np.uint64(ZIGZAG[np.uint64(place)])]) >> lowest_bit else 0
    return found


@kernel
def _write_nonzero(
    values: Array,
    block: int,
    first: int,
    lowest_bit: int,
    places: Array,
    found: int,
    slot: int,
    tokens: Array,
    size: int,
) -> int:
    previous = first - 1
    for index in range(found):
        place = places[np.uint64(index)]
        zeros = place - previous - 1
        while zeros > 15:
            tokens[size] = token(slot * SYMBOLS + SIXTEEN_ZEROS, 0, 0)
            size, zeros = size + 1, zeros - 16
        value = values[np.uint64(block), np.uint64(ZIGZAG[np.uint64(place)])]
        magnitude = abs(value) >> lowest_bit
        tokens[np.uint64(size)] = _value_token(slot, zeros, -magnitude if value < 0 else magnitude)
        size, previous = size + 1, place
    return size


@kernel
def write_blocks(
    values: Array,
    blocks: Array,
    members: Array,
    dc_slots: Array,
    ac_slots: Array,
    last: int,
    lowest_bit: int,
    interval: int,
    old_tokens: Array,
    old_spans: Array,
    tokens: Array,
) -> int:
    """Write a sequential or first DC scan. `blocks` holds rows of `values`, or `KEPT` or `EMPTY`."""
    size = 0
    predicted, places = np.zeros(len(members), np.int64), np.empty(MODES, np.int64)
    for mcu in range(blocks.shape[0]):
        if mcu > 0 and mcu % interval == 0:
            tokens[size] = token(RESTART, 0, 0)
            size += 1
            predicted[:] = 0
        for index in range(blocks.shape[1]):
            block, member = blocks[mcu, index], members[index]
            if block == KEPT:
                predicted[member] += _token_value(old_tokens[old_spans[mcu, index, 0]])
                for old in range(old_spans[mcu, index, 0], old_spans[mcu, index, 1]):
                    tokens[np.uint64(size)] = old_tokens[np.uint64(old)]
                    size += 1
                continue
            dc = predicted[member] if block == EMPTY else values[block, 0] >> lowest_bit
            tokens[size] = _value_token(dc_slots[index], 0, dc - predicted[member])
            predicted[member] = dc
            size += 1
            if last == 0:
                continue
            found = 0 if block == EMPTY else _find_nonzero(values, block, 1, MODES - 1, 0, places)
            size = _write_nonzero(values, block, 1, 0, places, found, ac_slots[index], tokens, size)
            if found == 0 or places[found - 1] < last:
                tokens[size] = token(ac_slots[index] * SYMBOLS + END_OF_BLOCK, 0, 0)
                size += 1
    return size


@kernel
def write_dc_bits(
    values: Array, blocks: Array, bit: int, interval: int, old_tokens: Array, old_spans: Array, tokens: Array
) -> int:
    """Write a scan that refines DC coefficients. An `EMPTY` block repeats the one before it."""
    size = 0
    for mcu in range(blocks.shape[0]):
        if mcu > 0 and mcu % interval == 0:
            tokens[size] = token(RESTART, 0, 0)
            size += 1
        for index in range(blocks.shape[1]):
            if blocks[mcu, index] == KEPT:
                tokens[size] = old_tokens[old_spans[mcu, index, 0]]
            elif blocks[mcu, index] == EMPTY:
                tokens[size] = tokens[size - 1]
            else:
                tokens[size] = token(PLAIN, 1, values[blocks[mcu, index], 0] >> bit)
            size += 1
    return size


@kernel
def write_band(
    values: Array, slot: int, first: int, last: int, lowest_bit: int, refines: bool, interval: int, tokens: Array
) -> int:
    """Write a progressive AC scan.

    Blocks that end in zeros join a run, whose token comes before their corrections. It is filled in as the run grows.
    """
    size = run = run_token = run_corrections = 0
    places = np.empty(MODES, np.int64)
    for block in range(len(values)):
        if block > 0 and block % interval == 0:
            tokens[size] = token(RESTART, 0, 0)
            size, run = size + 1, 0
        found = _find_nonzero(values, block, first, last, lowest_bit, places)
        # The coefficients up to the last new one get symbols. The others were known, and get a bit each.
        coded = found
        while refines and coded > 0 and abs(values[block, ZIGZAG[places[coded - 1]]]) >> lowest_bit > 1:
            coded -= 1
        if coded > 0:
            run = 0
            if refines:
                size = _write_refinements(values, block, first, lowest_bit, places, coded, slot, tokens, size)
            else:
                size = _write_nonzero(values, block, first, lowest_bit, places, coded, slot, tokens, size)
            if places[coded - 1] == last:
                continue
        if run == 0:
            size, run_token, run_corrections = size + 1, size, 0
        run, run_corrections = run + 1, run_corrections + found - coded
        count = _bit_length(run) - 1
        tokens[run_token] = token(slot * SYMBOLS + 16 * count, count, run)
        size = _write_corrections(values, block, lowest_bit, places, coded, found, tokens, size)
        if run == _LONGEST_RUN or run_corrections > _MOST_CORRECTIONS:
            run = 0
    return size


@kernel
def _write_refinements(
    values: Array, block: int, first: int, bit: int, places: Array, coded: int, slot: int, tokens: Array, size: int
) -> int:
    """Write each new coefficient, followed by a bit for each known one that its run of zeros passed."""
    zeros = corrected = 0
    previous = first - 1
    for index in range(coded):
        zeros, previous = zeros + places[index] - previous - 1, places[index]
        while zeros > 15:
            tokens[size] = token(slot * SYMBOLS + SIXTEEN_ZEROS, 0, 0)
            size = _write_corrections(values, block, bit, places, corrected, index, tokens, size + 1)
            zeros, corrected = zeros - 16, index
        value = values[block, ZIGZAG[places[index]]]
        if abs(value) >> bit == 1:
            tokens[size] = _value_token(slot, zeros, -1 if value < 0 else 1)
            size = _write_corrections(values, block, bit, places, corrected, index, tokens, size + 1)
            zeros, corrected = 0, index + 1
    return size


@kernel
def _write_corrections(
    values: Array, block: int, bit: int, places: Array, start: int, stop: int, tokens: Array, size: int
) -> int:
    for index in range(start, stop):
        tokens[size] = token(PLAIN, 1, abs(values[block, ZIGZAG[places[index]]]) >> bit)
        size += 1
    return size
