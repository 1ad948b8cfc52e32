"""A JPEG file for an image that came from none, laid out as libjpeg lays out its own."""

from collections.abc import Sequence
from functools import partial

from stegmeter.core.colour import ColourJpeg, planes_of
from stegmeter.core.images import Jpeg
from stegmeter.core.origins import JpegOrigin
from stegmeter.errors import ImageError
from stegmeter.files.jpeg import segments as markers
from stegmeter.files.jpeg.frames import Component, Frame
from stegmeter.files.jpeg.huffman import FIRST_AC_SLOT, standard_tables
from stegmeter.files.jpeg.layout import ZIGZAG, Band, Scan
from stegmeter.files.jpeg.segments import Segment, segment_bytes
from stegmeter.files.jpeg.tokens import coded
from stegmeter.files.jpeg.writing import Planes, scan_tokens

# Version 1.01, square pixels, no thumbnail.
_JFIF = b"JFIF\0\x01\x01\0\0\x01\0\x01\0\0"
_LARGEST_SIDE = 65_500
_LARGEST_STEP = 2**16 - 1
_MOST_LUMINANCE_BLOCKS_IN_MCU = 8

AnyJpeg = Jpeg | ColourJpeg


def with_container(image: AnyJpeg) -> AnyJpeg:
    """Return a freshly compressed image whose `container`, and each of its stegos', is a new file when asked for."""
    origin = JpegOrigin(b"", partial(_file_of_planes, [plane.shape for plane in planes_of(image)]))
    if isinstance(image, Jpeg):
        return image.placed(origin, image.luminance_quality)
    luminance, *chroma = image.planes
    return ColourJpeg((luminance.placed(origin, None), *chroma))


def _file_of_planes(shapes: list[tuple[int, int]], _: bytes, contents: Planes) -> bytes:
    planes = tuple(Jpeg(*contents[index], shape) for index, shape in enumerate(shapes))
    return new_file(planes[0] if len(planes) == 1 else ColourJpeg(planes))


def new_file(image: Jpeg | ColourJpeg) -> bytes:
    """Return a sequential JFIF file with the standard Huffman tables."""
    planes = [plane for plane in planes_of(image) if isinstance(plane, Jpeg)]
    down, across = image.subsampling if isinstance(image, ColourJpeg) else (1, 1)
    if max(image.shape) > _LARGEST_SIDE or max(plane.table.max() for plane in planes) > _LARGEST_STEP:
        raise ImageError(f"a JPEG file holds sides up to {_LARGEST_SIDE:,} and steps up to {_LARGEST_STEP:,}")
    if max(down, across) > 4 or down * across > _MOST_LUMINANCE_BLOCKS_IN_MCU:
        raise ImageError(f"a JPEG file cannot hold chroma that is subsampled {across} x {down}")
    # Cb and Cr share a slot if they share a table.
    shares_table = len(planes) > 1 and (planes[1].table == planes[2].table).all()
    slots = [0, 1, 1] if shares_table else range(len(planes))
    components = [Component(index + 1, 1, 1, slot) for index, slot in enumerate(slots)]
    components[0] = Component(1, across, down, 0)
    is_baseline = all(plane.table.max() <= 255 for plane in planes)
    frame = Frame(markers.BASELINE if is_baseline else markers.EXTENDED, *image.shape, tuple(components))
    pieces = [markers.SIGNATURE, segment_bytes(markers.JFIF, _JFIF)]
    pieces += [_quantisation_segment(slot, planes[slot]) for slot in sorted(set(slots))]
    pieces.append(segment_bytes(frame.marker, frame.content()))
    return b"".join([*pieces, *_tables_and_scan(frame, planes), markers.END_MARKER])


def _quantisation_segment(slot: int, plane: Jpeg) -> bytes:
    precision, dtype = (0, ">u1") if plane.table.max() <= 255 else (1, ">u2")
    steps = plane.table.ravel()[ZIGZAG].astype(dtype).tobytes()
    return segment_bytes(markers.QUANTISATION_TABLES, bytes([16 * precision + slot]) + steps)


def _tables_and_scan(frame: Frame, planes: Sequence[Jpeg]) -> list[bytes]:
    numbers = (0, 1, 1)[: len(planes)]
    pieces = []
    for number in sorted(set(numbers)):
        for kind in 0, 1:
            definition = standard_tables()[kind * FIRST_AC_SLOT + number].definition
            pieces.append(segment_bytes(markers.HUFFMAN_TABLES, bytes([16 * kind + number]) + definition))
    selectors = b"".join(bytes([index + 1, 16 * number + number]) for index, number in enumerate(numbers))
    header = Segment(markers.SCAN, bytes([len(planes)]) + selectors + markers.WHOLE_BAND, 0, 0)
    ac_slots = tuple(FIRST_AC_SLOT + number for number in numbers)
    scan = Scan(header, 0, tuple(range(len(planes))), numbers, ac_slots, Band(), standard_tables(), 0)
    tokens = scan_tokens(frame, scan, {index: plane.coefficients for index, plane in enumerate(planes)}, None)
    return [*pieces, segment_bytes(header.marker, header.content), coded(tokens, scan.tables)]
