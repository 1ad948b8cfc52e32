"""TIFF files, through tifffile. Pillow reads those with a palette, CMYK, or under 8 bits."""

import io
from typing import TYPE_CHECKING, Any

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.errors import ImageError
from stegmeter.files.limits import require_file_size, require_size
from stegmeter.files.lossless.base import LosslessFile, decoded, decoding
from stegmeter.files.lossless.rasters import DEEP_WHITE, Raster, raster_of, require_known_depth

if TYPE_CHECKING:
    import tifffile

_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _PALETTE = 0, 1, 2, 3
_UNSIGNED = 1
# None, LZW, Deflate under both its numbers, PackBits, LZMA and Zstandard.
_PLAIN_COMPRESSIONS = {1, 5, 8, 32946, 32773, 34925, 50000}
_ORIENTATION, _MAX_SAMPLE, _PROFILE = 274, 281, 34675
_STRIP_TAGS, _TILE_TAGS = (273, 279), (324, 325)
_SHORT, _LONG = 3, 4
_LARGEST_SHORT = 2**16 - 1
# The tags that only say how the samples are stored, with the resolution and the colour profile.
_PORTABLE_TAGS = {254, 256, 257, 258, 259, 262, 266, 273, 274, 277, 278, 279, 282, 283, 284, 296, 297, 317, 320}
_PORTABLE_TAGS |= {322, 323, 324, 325, 338, 339, _PROFILE}


class Tiff(LosslessFile):
    """The raster is the first page, turned upright. A stego's strips take the place of the cover's."""

    format = "TIFF"
    signatures = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

    def __init__(self, data: bytes) -> None:
        import tifffile  # Slow to import, and rarely needed.

        super().__init__(data)
        with decoding():
            self._file = tifffile.TiffFile(io.BytesIO(data), is_shaped=False)
            self._page: Any = self._file.pages.first
            self._read(self._page)

    def _read(self, page: tifffile.TiffPage) -> None:
        require_size(page.imagelength, page.imagewidth)
        if "JPEG" in getattr(page.compression, "name", ""):
            raise ImageError("a TIFF with JPEG compression inside, so neither lossless nor a JPEG file")
        bits = int(np.max(page.bitspersample))
        if page.sampleformat != _UNSIGNED or bits > 16:
            raise ImageError(f"its samples ({page.dtype}) have no fixed grey range; save it with 8 or 16 bits")
        self.sample_bits = max(bits, 8)
        is_plain = page.photometric in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB) and page.fillorder == 1
        is_plain = is_plain and page.compression in _PLAIN_COMPRESSIONS and page.imagedepth == 1
        self.is_rewritable = is_plain and page.bitspersample in (8, 16)
        if is_plain and bits >= 8:
            self.raster = self._plain_raster(page)
        elif bits <= 8:
            self.raster = raster_of(decoded(self.data, self.format))
        else:
            raise ImageError(f"a {bits}-bit TIFF that is not plain grey or RGB; save it as one of those")

    def _plain_raster(self, page: tifffile.TiffPage) -> Raster:
        require_file_size(page.nbytes)
        # tifffile would fill what is missing with zeros.
        places = list(zip(page.dataoffsets, page.databytecounts, strict=True))
        is_whole = all(start and size and start + size <= len(self.data) for start, size in places)
        if not is_whole or len(places) < np.prod(page.chunked):
            raise ImageError("a truncated or damaged image (some of its strips are missing)")
        is_colour = page.photometric == _RGB
        if is_colour and page.samplesperpixel < 3:
            raise ImageError("a damaged image: it is RGB with fewer than three channels")
        samples = self._flipped_if_negative(self._upright(page.asarray(squeeze=False, maxworkers=1)))
        raster = Raster(samples, is_colour, 2**page.bitspersample - 1)
        if raster.white != DEEP_WHITE:
            return raster
        # Cameras state their range here. Other programs state the brightest sample, which is no power of two less one.
        stated = int(np.max(page.tags.valueof(_MAX_SAMPLE, 0)))
        if page.photometric != _WHITE_IS_ZERO and stated in (255, 1023, 4095, 16383) and raster.shown.max() <= stated:
            return Raster(samples, is_colour, stated)
        if page.photometric == _WHITE_IS_ZERO:
            require_known_depth(Raster(self._flipped_if_negative(samples), is_colour, DEEP_WHITE))
        return require_known_depth(raster)

    def _upright(self, stored: Array) -> Array:
        """Return a view ``(height, width, channels)`` of the samples in tifffile's five dimensions."""
        view = np.moveaxis(stored[:, 0, :, :, 0], 0, -1) if len(stored) > 1 else stored[0, 0]
        orientation = self._page.tags.valueof(_ORIENTATION, 1)
        if orientation in (5, 6, 7, 8):
            view = view.swapaxes(0, 1)
        if orientation in (2, 3, 6, 7):
            view = view[:, ::-1]
        return view[::-1] if orientation in (3, 4, 7, 8) else view

    def _flipped_if_negative(self, samples: Array) -> Array:
        if self._page.photometric != _WHITE_IS_ZERO:
            return samples
        flipped = samples.copy()
        flipped[..., 0] = 2**self._page.bitspersample - 1 - samples[..., 0]
        return flipped

    def with_samples(self, samples: Array) -> bytes:
        import tifffile

        stored = np.empty(self._page.shaped, samples.dtype)
        self._upright(stored)[...] = self._flipped_if_negative(samples)
        if self._page.is_final:
            start = self._page.dataoffsets[0]
            plain = stored.astype(stored.dtype.newbyteorder(self._file.byteorder), copy=False)
            return b"".join([self.data[:start], plain.data, self.data[start + stored.nbytes :]])
        strips = self._strips(stored)
        data = bytearray(self.data)
        starts = _replace(data, sorted(zip(self._page.dataoffsets, self._page.databytecounts, strict=True)), strips)
        file = io.BytesIO(data)
        tags = tifffile.TiffFile(file, is_shaped=False).pages.first.tags
        codes = _TILE_TAGS if self._page.is_tiled else _STRIP_TAGS
        for code, numbers in zip(codes, (starts, [len(strip) for strip in strips]), strict=True):
            outgrown = tags[code].dtype == _SHORT and max(numbers) > _LARGEST_SHORT
            tags[code].overwrite(numbers, dtype=_LONG if outgrown else None)
        return file.getvalue()

    def _strips(self, stored: Array) -> list[bytes]:
        """Return the strips or tiles of these samples, stored as the page stores its own."""
        import tifffile

        page = self._page
        file = io.BytesIO()
        tifffile.imwrite(
            file,
            stored.reshape(page.shape),
            byteorder=self._file.byteorder,
            photometric=page.photometric,
            planarconfig=page.planarconfig if page.samplesperpixel > 1 else None,
            compression=page.compression,
            predictor=page.predictor,
            tile=(page.tilelength, page.tilewidth) if page.is_tiled else None,
            rowsperstrip=page.rowsperstrip,
            maxworkers=1,
        )
        file.seek(0)
        new = tifffile.TiffFile(file).pages.first
        data = file.getvalue()
        return [data[start : start + size] for start, size in zip(new.dataoffsets, new.databytecounts, strict=True)]

    def bound_content(self) -> list[str]:
        names = sorted({f"{tag.name} tag" for tag in self._page.tags if tag.code not in _PORTABLE_TAGS})
        if self._page.photometric not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _PALETTE):
            names.append("CMYK or YCbCr colours")
        with decoding():
            return ["other pages", *names] if len(self._file.pages) > 1 else names


def _replace(data: bytearray, old_places: list[tuple[int, int]], strips: list[bytes]) -> list[int]:
    """Wipe the old strips, put the new ones in their room or else at the end, and return where they start."""
    rooms: list[range] = []
    for start, size in old_places:
        data[start : start + size] = bytes(size)
        # Writers may leave a byte between strips, so that each starts at an even offset.
        if rooms and start <= rooms[-1].stop + rooms[-1].stop % 2:
            rooms[-1] = range(rooms[-1].start, max(start + size, rooms[-1].stop))
        else:
            rooms.append(range(start, start + size))
    if rooms[-1].stop == len(data):
        del data[rooms.pop().start :]
    starts = []
    for strip in strips:
        index = next((index for index, room in enumerate(rooms) if len(room) >= len(strip)), None)
        if index is None:
            start = len(data)
        else:
            start, rooms[index] = rooms[index].start, rooms[index][len(strip) :]
        data[start : start + len(strip)] = strip
        starts.append(start)
    return starts
