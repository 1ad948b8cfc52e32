"""JPEG files of any layout, written by the plain definition in ITU-T T.81 and with none of the product's code."""

import struct
from collections import Counter
from dataclasses import dataclass, field
from itertools import product

import numpy as np

ZIGZAG = sorted(product(range(8), repeat=2), key=lambda mode: (sum(mode), mode[(sum(mode) + 1) % 2]))
START, END = b"\xff\xd8", b"\xff\xd9"


def segment(marker, content):
    return bytes([0xFF, marker]) + struct.pack(">H", len(content) + 2) + content


def bits_of(number, count):
    return format(number % 2**count, f"0{count}b") if count else ""


def coded_value(table, zeros, value):
    size = abs(value).bit_length()
    return table, 16 * zeros + size, bits_of(value - (value < 0), size)


def dc_symbols(block, previous, high, low):
    if high:
        return [(None, None, str(block[0] >> low & 1))]
    return [coded_value("dc", 0, (block[0] >> low) - (previous >> low))]


def ac_symbols(block, first, last, high, low):
    """Each block ends with its own symbol, which is legal, though encoders join them into runs."""
    symbols, zeros, corrections = [], 0, ""
    levels = [int(np.sign(value)) * (abs(value) >> low) for value in block[first : last + 1]]
    new = [index for index, level in enumerate(levels) if level and not (high and abs(level) > 1)]
    end = new[-1] + 1 if new else 0
    for level in levels[:end]:
        if not level:
            zeros += 1
            continue
        while zeros > 15:
            symbols.append(("ac", 0xF0, corrections))
            zeros, corrections = zeros - 16, ""
        if high and abs(level) > 1:
            corrections += str(level & 1)
        else:
            table, symbol, bits = coded_value("ac", zeros, level)
            symbols.append((table, symbol, bits + corrections))
            zeros, corrections = 0, ""
    if end < len(levels):
        symbols.append(("ac", 0, "".join(str(level & 1) for level in levels[end:] if level)))
    return symbols


def huffman_codes(counts):
    """Half the symbols get short codes and half long ones: valid, and like no encoder's."""
    symbols = [symbol for symbol, _ in counts.most_common()]
    short = len(symbols).bit_length() + 1
    lengths = [short if 2 * index < len(symbols) else 14 for index in range(len(symbols))]
    codes, code = {}, 0
    for symbol, length in zip(symbols, lengths, strict=True):
        codes[symbol] = bits_of(code >> (16 - length), length)
        code += 1 << (16 - length)
    return codes, bytes(lengths.count(length) for length in range(1, 17)) + bytes(symbols)


@dataclass
class Picture:
    """`scans` holds the planes, the first and last place, and the previous and present lowest bit of each."""

    shape: tuple
    factors: list
    scans: list
    rng: np.random.Generator
    progressive: bool = False
    restarts: int = 0
    slots: tuple = (0, 1, 1)
    shared_tables: bool = False
    between_scans: bytes = b""
    padding: bytes = b""
    grids: list = field(default_factory=list)

    def __post_init__(self):
        self.largest = np.max(self.factors, axis=0)
        self.mcus = -(-np.array(self.shape) // (8 * self.largest))
        self.tables = {slot: self.rng.integers(1, 256, (8, 8)) for slot in self.slots}
        for factors in self.factors:
            size = (*self.mcus * factors, 8, 8)
            self.grids.append(self.rng.integers(-9, 10, size) * (self.rng.random(size) < self.rng.choice([0.03, 0.2])))

    def values(self, plane):
        rows, columns = -(-np.array(self.shape) * self.factors[plane] // (8 * self.largest))
        return self.grids[plane][:rows, :columns]

    def _mcus(self, planes):
        if len(planes) == 1:
            return [[(planes[0], block)] for block in self.values(planes[0]).reshape(-1, 8, 8)]
        return [
            [
                (plane, self.grids[plane][row * self.factors[plane][0] + i, column * self.factors[plane][1] + j])
                for plane in planes
                for i, j in np.ndindex(self.factors[plane])
            ]
            for row, column in np.ndindex(*self.mcus)
        ]

    def _intervals(self, planes, first, last, high, low):
        intervals = []
        for index, mcu in enumerate(self._mcus(planes)):
            if index == 0 or (self.restarts and index % self.restarts == 0):
                intervals.append([])
                previous = dict.fromkeys(planes, 0)
            for plane, block in mcu:
                ordered = block[tuple(np.transpose(ZIGZAG))].tolist()
                symbols = dc_symbols(ordered, previous[plane], high, low) if first == 0 else []
                symbols += ac_symbols(ordered, max(first, 1), last, high, low) if last else []
                previous[plane] = ordered[0]
                intervals[-1] += [((kind, self.slots[plane]), symbol, bits) for kind, symbol, bits in symbols]
        return intervals

    def _huffman_segment(self, scans):
        counts = {}
        for table, symbol, _ in (each for scan in scans for interval in scan for each in interval):
            if symbol is not None:
                counts.setdefault(table, Counter())[symbol] += 1
        tables = {table: huffman_codes(own) for table, own in counts.items()}
        content = b"".join(bytes([16 * (kind == "ac") + slot]) + own[1] for (kind, slot), own in tables.items())
        return {table: own[0] for table, own in tables.items()}, segment(0xC4, content) if content else b""

    def file(self, metadata=b""):
        frame = struct.pack(">BHHB", 8, *self.shape, len(self.factors))
        for plane, (down, across) in enumerate(self.factors):
            frame += bytes([plane + 1, 16 * across + down, self.slots[plane]])
        data = START + metadata + segment(0xC2 if self.progressive else 0xC1, frame)
        data += segment(0xDD, struct.pack(">H", self.restarts)) if self.restarts else b""
        contents = [self._intervals(*scan) for scan in self.scans]
        defined = set()
        for index, ((planes, first, last, high, low), content) in enumerate(zip(self.scans, contents, strict=True)):
            # Each quantisation table comes as late as it may.
            for slot in sorted({self.slots[plane] for plane in planes} - defined):
                data += segment(0xDB, bytes([slot, *(self.tables[slot][mode] for mode in ZIGZAG)]))
                defined.add(slot)
            if index == 0 or not self.shared_tables:
                codes, definitions = self._huffman_segment(contents if self.shared_tables else [content])
                data += definitions
            selectors = b"".join(bytes([plane + 1, 17 * self.slots[plane]]) for plane in planes)
            data += self.between_scans
            data += segment(0xDA, bytes([len(planes)]) + selectors + bytes([first, last, 16 * high + low]))
            for number, interval in enumerate(content):
                text = "".join(
                    ("" if symbol is None else codes[table][symbol]) + bits for table, symbol, bits in interval
                )
                text += "1" * (-len(text) % 8)
                data += bytes([0xFF, 0xD0 + (number - 1) % 8]) if number else b""
                data += int(text, 2).to_bytes(len(text) // 8).replace(b"\xff", b"\xff\x00")
        return data + self.padding + END


def random_picture(rng):
    """Return a small picture with any sampling, scans, restart interval and table slots."""

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    luminance = one_of((1, 1), (2, 2), (1, 2), (2, 1), (1, 4), (1, 3), (2, 4))
    factors = one_of([luminance], *[[luminance, (1, 1), (1, 1)]] * 3, [(2, 2), (2, 1), (2, 1)])
    planes = range(len(factors))
    groups = [(0,)] if len(factors) == 1 else one_of([(0, 1, 2)], [(0,), (1,), (2,)], [(1, 2), (0,)], [(0, 1), (2,)])
    progressive = one_of(False, True)
    scans = [(group, 0, 63, 0, 0) for group in groups]
    if progressive:
        dc_bit, cut = one_of(0, 1), one_of(1, 5, 40)
        scans = [(group, 0, 0, 0, dc_bit) for group in groups]
        for plane in planes:
            bit = one_of(0, 1, 2)
            scans += [((plane,), 1, cut, 0, bit), ((plane,), cut + 1, 63, 0, bit)]
            scans += [((plane,), 1, 63, high, high - 1) for high in range(bit, 0, -1)]
        scans += [(group, 0, 0, 1, 0) for group in groups if dc_bit]
    return Picture(
        shape=tuple(rng.integers(32, 60, 2).tolist()),
        factors=factors,
        scans=scans,
        rng=rng,
        progressive=progressive,
        restarts=one_of(0, 0, 1, 3),
        slots=one_of((0, 1, 1), (0, 0, 0), (3, 1, 2), (1, 0, 0)),
        shared_tables=one_of(False, True),
        between_scans=one_of(b"", segment(0xFE, b"between \xff\xd9 scans"), b"\xff\xff"),
        padding=one_of(b"", b"", bytes(20), b"\xff\xff\xff"),
    )
