"""Huffman tables: as files define them, as the kernels use them, and made to measure."""

import heapq
import io
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import PIL.Image

from stegmeter.core.arrays import Array
from stegmeter.files.jpeg.segments import HEAD_BYTES, HUFFMAN_TABLES, Segment, damaged, find_segments

LONGEST_CODE = 16
SYMBOLS = 256
# Slots 0 to 3 hold DC tables, and 4 to 7 AC tables.
FIRST_AC_SLOT, SLOTS = 4, 8


class HuffmanTable(NamedTuple):
    """A table, and where its file defines it.

    Attributes
    ----------
    definition : bytes
        The number of codes of each length, then the symbols in the order of their codes.
    start : int, optional
        The definition's place in the file. A standard table that the file only implies has none.
    """

    definition: bytes
    start: int | None = None


class Codes(NamedTuple):
    """A table's symbols in order, with each one's code and its length in bits."""

    symbols: Array
    codes: Array
    lengths: Array


def defined_tables(segment: Segment) -> Iterator[tuple[int, HuffmanTable]]:
    """Yield the slot and the table of each definition in a segment."""
    content, position = segment.content, 0
    while position + LONGEST_CODE < len(content):
        kind, number = divmod(content[position], 16)
        start = position + 1
        position = start + LONGEST_CODE + sum(content[start : start + LONGEST_CODE])
        if kind > 1 or number >= FIRST_AC_SLOT or position > min(len(content), start + LONGEST_CODE + SYMBOLS):
            raise damaged("a Huffman table is malformed")
        yield kind * FIRST_AC_SLOT + number, HuffmanTable(content[start:position], segment.start + HEAD_BYTES + start)


@cache
def standard_tables() -> dict[int, HuffmanTable]:
    """Return tables K.3 to K.6 by slot, as libjpeg writes them. Frames of Motion JPEG leave them out."""
    file = io.BytesIO()
    PIL.Image.new("RGB", (1, 1)).save(file, "JPEG")
    segments = [segment for segment in find_segments(file.getvalue()) if segment.marker == HUFFMAN_TABLES]
    return {slot: HuffmanTable(table.definition) for segment in segments for slot, table in defined_tables(segment)}


@lru_cache(maxsize=64)
def codes_of(definition: bytes) -> Codes:
    """Return a table's codes (annex C)."""
    numbers = np.frombuffer(definition, np.uint8).astype(np.int32)
    lengths = np.repeat(np.arange(1, LONGEST_CODE + 1), numbers[:LONGEST_CODE])
    shares = 1 << (LONGEST_CODE - lengths)
    if shares.sum() > 1 << LONGEST_CODE:
        raise damaged("a Huffman table has too many codes")
    return Codes(numbers[LONGEST_CODE:], (np.cumsum(shares) - shares) // shares, lengths)


def can_code(table: HuffmanTable, counts: Array) -> bool:
    """Tell whether a table has a code for every symbol that occurs."""
    return bool(counts[np.unique(codes_of(table.definition).symbols)].sum() == counts.sum())


def optimal_definition(counts: Array) -> bytes:
    """Return the table that an optimising encoder makes for these counts of symbols (section K.2)."""
    # One more symbol takes the code of all ones, which is reserved. Among equals, the highest symbol goes first.
    weights = {symbol: int(counts[symbol]) for symbol in np.flatnonzero(counts).tolist()} | {SYMBOLS: 1}
    trees = [(weight, -symbol, [symbol]) for symbol, weight in weights.items()]
    heapq.heapify(trees)
    depths = dict.fromkeys(weights, 0)
    while len(trees) > 1:
        weight, rank, leaves = heapq.heappop(trees)
        other_weight, _, other_leaves = heapq.heappop(trees)
        for symbol in leaves + other_leaves:
            depths[symbol] += 1
        heapq.heappush(trees, (weight + other_weight, rank, leaves + other_leaves))
    numbers = _limited(np.bincount(list(depths.values()), minlength=LONGEST_CODE + 1))
    numbers[np.flatnonzero(numbers)[-1]] -= 1
    del depths[SYMBOLS]
    return bytes(numbers[1:].tolist()) + bytes(sorted(depths, key=depths.__getitem__))


def _limited(numbers: Array) -> Array:
    """Shorten the longest codes, two at a time, at the cost of a shorter one (figure K.3)."""
    for length in range(len(numbers) - 1, LONGEST_CODE, -1):
        while numbers[length]:
            shorter = np.flatnonzero(numbers[: length - 1])[-1]
            numbers[length] -= 2
            numbers[length - 1] += 1
            numbers[shorter + 1] += 2
            numbers[shorter] -= 1
    return numbers[: LONGEST_CODE + 1]
