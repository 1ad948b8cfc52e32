"""A made-up image, and what a model's plugins computed on it. If they no longer do, its weights mean nothing."""

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.colour import AnyImage, ColourJpeg, ColourPixels, planes_of
from stegmeter.core.images import Jpeg, Pixels
from stegmeter.core.training import Weights
from stegmeter.errors import ModelError
from stegmeter.wardens.base import Trained

_PIXELS, _TABLES, _OUTPUT = "witness/pixels", "witness/tables", "witness/output"
_LARGEST_SIDE = 512
# Far above another processor's round-off, which can move a few residuals into the next bin.
_TOLERANCE = 0.02


def take_witness(trained: Trained, like: AnyImage) -> dict[str, Array]:
    """Return the arrays to save. The image is of the covers' kind, but shows none of them."""
    planes = planes_of(like)
    height, width = (min(side, _LARGEST_SIDE) for side in like.shape)
    noise = np.random.default_rng(0).normal(size=(len(planes), height, width)) * np.linspace(2, 24, width)
    arrays = {
        _PIXELS: (np.linspace(64, 192, height)[:, None] + noise).clip(0, 255).astype(np.uint8),
        _TABLES: np.array([plane.table for plane in planes if isinstance(plane, Jpeg)]),
    }
    return arrays | {_OUTPUT: trained.witness(_image(arrays))}


def require_same_witness(trained: Trained, arrays: Weights, detector: str) -> None:
    """Refuse a model whose plugins have changed in a way that matters."""
    then, now = arrays[_OUTPUT], trained.witness(_image(arrays))
    if now.shape != then.shape or np.linalg.norm(now - then) > _TOLERANCE * np.linalg.norm(then):
        raise ModelError(
            f"{detector} no longer computes what it did when the model was trained; "
            "use the plugins of that time, or train again"
        )


def _image(arrays: Weights) -> AnyImage:
    name = "the model's own test image"
    if arrays[_TABLES].size:
        planes = zip(arrays[_PIXELS], arrays[_TABLES], strict=True)
        jpegs = tuple(Jpeg.from_pixels(pixels, table, name) for pixels, table in planes)
        return ColourJpeg(jpegs) if len(jpegs) > 1 else jpegs[0]
    greys = tuple(Pixels(pixels, name=name) for pixels in arrays[_PIXELS])
    return ColourPixels(greys) if len(greys) > 1 else greys[0]
