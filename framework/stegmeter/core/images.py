"""The two kinds of image that plugins compute on."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.dct import inverse_block_dct, libjpeg_decode, libjpeg_encode
from stegmeter.core.origins import Coefficients, JpegOrigin
from stegmeter.core.tables import nearest_quality, standard_chroma_table, standard_table
from stegmeter.errors import ImageError

MIN_SIDE = 32


def _frozen(array: Array) -> Array:
    array = np.asarray(array, np.int32)
    if array.ndim == 4 and array.strides[-1] == array.itemsize:
        # Blocks that view a plane are copied several times faster if each of their rows is one item.
        copy = array.view(f"V{array.shape[-1] * array.itemsize}").copy().view(np.int32)
    else:
        copy = array.copy()
    copy.flags.writeable = False
    return copy


@dataclass(frozen=True, eq=False)
class _Image:
    values: Array = field(repr=False)
    name: str = field(default="the image", kw_only=True)

    limits: ClassVar[tuple[int, int]]

    def __post_init__(self) -> None:
        values = np.asarray(self.values)
        if values.dtype.kind not in "iu" or not values.size:
            raise ImageError(f"image values must be integers, not {values.dtype} of shape {values.shape}")
        self._check(values)
        object.__setattr__(self, "values", _frozen(values))

    def _check(self, values: Array) -> None:
        raise NotImplementedError

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Unpickled arrays are writable.
        vars(self).update({k: _frozen(v) if isinstance(v, np.ndarray) else v for k, v in state.items()})

    def with_values(self, values: Array) -> Self:
        """Return an image like this one, with other values of the same shape."""
        if np.shape(values) != self.values.shape:
            raise ImageError(f"values must have shape {self.values.shape}, not {np.shape(values)}")
        return replace(self, values=values)


@dataclass(frozen=True, eq=False)
class Pixels(_Image):
    """A read-only grey image.

    Attributes
    ----------
    values : int32 ``(height, width)``
        Grey levels from 0 to 255, signed so that differences do not wrap.
    name : str
        What error messages call the image.
    origin : bytes
        For the framework: the file that holds this image, whose metadata writing keeps.
    """

    origin: bytes = field(default=b"", repr=False, kw_only=True)

    unit: ClassVar[str] = "bpp"
    limits: ClassVar[tuple[int, int]] = (0, 255)

    def _check(self, values: Array) -> None:
        if values.ndim != 2:
            raise ImageError(f"pixels must have shape (height, width), not {values.shape}")
        if values.min() < 0 or values.max() > 255:
            raise ImageError(f"pixels must lie in 0..255, not {values.min()}..{values.max()}")

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width."""
        return self.values.shape[0], self.values.shape[1]

    @property
    def payload_base(self) -> int:
        """The number of pixels."""
        return self.values.size

    @property
    def pixels(self) -> Array:
        """The grey levels as uint8."""
        return self.values.astype(np.uint8)

    def compress(self, quality: int) -> Jpeg:
        """Compress exactly as libjpeg does at this quality."""
        return Jpeg.from_pixels(self.pixels, standard_table(quality), name=self.name)


@dataclass(frozen=True, eq=False)
class Jpeg(_Image):
    """One read-only plane of a JPEG image: its luminance, unless it is one of a colour image's planes.

    Attributes
    ----------
    values : int32 ``(rows, columns, 8, 8)``
        Quantised DCT coefficients.
    table : int32 ``(8, 8)``
        Quantisation steps.
    shape : (int, int)
        Height and width in pixels. The default is whole blocks.
    name : str
        What error messages call the image.
    luminance_quality : int, optional
        Of a chroma plane only: its file's quality, which its own table does not tell.
    origin : JpegOrigin, optional
        For the framework: the file that the image came from. Writing keeps its other planes and metadata.
    """

    table: Array = field(repr=False)
    shape: tuple[int, int] = (0, 0)
    luminance_quality: int | None = field(default=None, repr=False, kw_only=True)
    origin: JpegOrigin | None = field(default=None, repr=False, kw_only=True)

    unit: ClassVar[str] = "bpnzac"
    limits: ClassVar[tuple[int, int]] = (-1023, 1023)

    def __post_init__(self) -> None:
        super().__post_init__()
        table = _frozen(self.table)
        if table.shape != (8, 8) or table.min() < 1:
            raise ImageError("a quantisation table must be 8 x 8, with steps of at least 1")
        object.__setattr__(self, "table", table)
        rows, columns = self.values.shape[:2]
        if self.shape == (0, 0):
            object.__setattr__(self, "shape", (8 * rows, 8 * columns))
        if [-(-side // 8) for side in self.shape] != [rows, columns]:
            raise ImageError(f"{rows} x {columns} blocks do not make an image of shape {self.shape}")

    def _check(self, values: Array) -> None:
        if values.shape[2:] != (8, 8):
            raise ImageError(f"coefficients must have shape (rows, columns, 8, 8), not {values.shape}")
        low, high = values.min(), values.max()
        # Only a DC coefficient can be -1024: a black block at step 1.
        if high > 1023 or low < -1024 or (low == -1024 and values.reshape(-1, 64)[:, 1:].min() == -1024):
            raise ImageError(f"coefficients must lie in -1023..1023, not {low}..{high}")

    @classmethod
    def from_pixels(cls, pixels: Array, table: Array, name: str = "the image") -> Self:
        """Compress 8-bit pixels with this table, exactly as libjpeg does."""
        return cls(libjpeg_encode(pixels, table), table, (pixels.shape[0], pixels.shape[1]), name=name)

    def placed(self, origin: JpegOrigin | None, luminance_quality: int | None) -> Self:
        """Return this plane as part of a colour image. It shares the values, which need no second check."""
        plane = object.__new__(type(self))
        vars(plane).update({each.name: getattr(self, each.name) for each in fields(self)})
        vars(plane).update(origin=origin, luminance_quality=luminance_quality)
        return plane

    @cached_property
    def payload_base(self) -> int:
        """The number of non-zero AC coefficients."""
        return int(np.count_nonzero(self.values) - np.count_nonzero(self.values[:, :, 0, 0]))

    @cached_property
    def quality(self) -> int:
        """The quality whose standard table is nearest to the luminance table."""
        return nearest_quality(self.table) if self.luminance_quality is None else self.luminance_quality

    @property
    def has_standard_table(self) -> bool:
        """Whether the table is libjpeg's at `quality`, with or without its cap on steps."""
        standard = standard_table if self.luminance_quality is None else standard_chroma_table
        return np.array_equal(self.table.clip(max=255), standard(self.quality))

    @property
    def coefficients(self) -> Coefficients:
        """The values with their table."""
        return Coefficients(self.values, self.table)

    @cached_property
    def container(self) -> bytes:
        """The image's own file, or nothing if it came from none. A stego's is written when first asked for."""
        return b"" if self.origin is None else self.origin.file_with(self.coefficients)

    def decompress(self) -> Array:
        """Return the real-valued inverse DCT over whole blocks, with no level shift, rounding or clipping."""
        return inverse_block_dct(self.values, self.table)

    def decode(self) -> Array:
        """Return libjpeg's 8-bit decoding over whole blocks."""
        return libjpeg_decode(self.values, self.table)

    @property
    def pixels(self) -> Array:
        """libjpeg's 8-bit decoding, cut to the image's shape."""
        return self.decode()[: self.shape[0], : self.shape[1]]


Image = Jpeg | Pixels


def require_content(image: Image) -> None:
    """Refuse an image that offers nothing to embed in."""
    if not image.payload_base:
        raise ImageError("flat: it has no non-zero AC coefficient")
    if isinstance(image, Pixels) and image.values.min() == image.values.max():
        raise ImageError("flat: all its pixels are equal")
