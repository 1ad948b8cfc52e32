"""A plugin's outputs on fixed inputs. They show a change that no file or variable was seen to carry."""

import platform
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_name
from threadpoolctl import threadpool_info

from stegmeter.core.arrays import Array
from stegmeter.core.blame import blame
from stegmeter.core.classification import classify, train
from stegmeter.core.colour import PLANES, ColourJpeg, ColourPixels
from stegmeter.core.detectors import FeatureDetector
from stegmeter.core.digests import digest, digest_bytes, generator
from stegmeter.core.domains import Domain, domains
from stegmeter.core.embedders import Embedder, ProbabilityEmbedder
from stegmeter.core.extraction import extract
from stegmeter.core.images import Jpeg, Pixels
from stegmeter.core.parameters import Plugin
from stegmeter.core.precover import Precover
from stegmeter.core.sender import Sender
from stegmeter.core.tables import standard_table

Outputs = dict[str, Array]
_Trial = tuple[str, Callable[[], Any]]

_SIDES_BY_QUALITY = {75: 64, 95: 96}
_PAYLOADS = (0.05, 0.4)
_PAIRS, _FEATURES = 60, 12


def observe(plugin: Any, name: str) -> Outputs:
    """Run a plugin on the fixed inputs. A trial that fails gives no numbers, and is left for the real work to name."""
    outputs = {}
    for trial, run in _trials(plugin):
        outputs[trial] = np.empty(0)
        with suppress(Exception), blame(name, trial):
            outputs[trial] = np.nan_to_num(np.ravel(run()).astype(float), posinf=0, neginf=0)
    return outputs


def distance(remembered: Outputs, found: Outputs) -> float:
    """Return the largest relative difference in any trial that is remembered."""
    largest = 0.0
    for trial, before in remembered.items():
        after = found.get(trial, np.empty(0))
        if before.shape != after.shape:
            return np.inf
        if not np.array_equal(before, after):
            scale = max(np.linalg.norm(before), np.linalg.norm(after))
            largest = max(largest, float(np.linalg.norm(before - after) / scale))
    return largest


@cache
def arithmetic() -> str:
    """Identify how this process rounds: its processor, and the kernels that BLAS and NumPy chose for that."""
    numbers = generator("arithmetic").random((64, 64))
    singles = numbers.astype(np.float32)
    samples: list[Array] = [numbers @ numbers, singles @ singles, np.exp(numbers)]
    blas = sorted({str(library["architecture"]) for library in threadpool_info() if "architecture" in library})
    return digest(platform.machine(), get_host_cpu_name(), blas, [digest_bytes(each.tobytes()) for each in samples])


def _trials(plugin: Any) -> Iterator[_Trial]:
    if not isinstance(plugin, Plugin):
        yield "scores", partial(_scores, plugin)
    if not isinstance(plugin, Embedder | FeatureDetector):
        return
    for domain in domains(plugin):
        for quality in _SIDES_BY_QUALITY:
            image = f"{domain.__name__} {quality}"
            if isinstance(plugin, Embedder):
                yield from _embeddings(plugin, domain, quality)
            else:
                yield f"features of {image}", partial(_features, plugin, _image(domain, quality))


def _embeddings(embedder: Embedder, domain: Domain, quality: int) -> Iterator[_Trial]:
    @cache
    def sender() -> Sender[Any]:
        if embedder.needs_precover:
            precover = Precover(_picture(quality), standard_table(quality))
            return Sender(embedder, precover.cover, precover)
        return Sender(embedder, _image(domain, quality))

    def changes(payload: float) -> Array:
        return np.asarray(sender().embed(payload, generator("changes"))[0].values - sender().image.values)

    def probabilities(payload: float) -> Any:
        return sender().probabilities(payload)

    for payload in _PAYLOADS:
        yield f"changes at {quality}, {payload}", partial(changes, payload)
        if isinstance(embedder, ProbabilityEmbedder):
            yield f"probabilities at {quality}, {payload}", partial(probabilities, payload)


def _features(detector: FeatureDetector, image: Any) -> Array:
    chances = generator("chances").random(image.values.shape) / 8
    return extract(detector, image, (chances, chances))


def _scores(classifier: Any) -> Array:
    features = generator("features").random((2 * _PAIRS, _FEATURES)).astype(np.float32)
    features[1::2] += np.linspace(0, 0.3, _FEATURES, dtype=np.float32)
    return classify(train(classifier, features.copy(), 0), features)


def _image(domain: Domain, quality: int) -> Any:
    pictures = [_picture(quality, plane) for plane in range(PLANES)]
    if domain is ColourPixels:
        return ColourPixels(tuple(pictures))
    if domain is ColourJpeg:
        return ColourJpeg(tuple(picture.compress(quality) for picture in pictures))
    return pictures[0].compress(quality) if domain is Jpeg else pictures[0]


def _picture(quality: int, plane: int = 0) -> Pixels:
    """Shading from black to white, under noise that grows to the right. Integers alone, so the same everywhere."""
    side = _SIDES_BY_QUALITY[quality]
    rows, columns = np.indices((side, side))
    noise = generator("picture", quality, plane).integers(-64, 65, (side, side)) * (columns + 2) // side
    return Pixels((rows * 255 // side + noise).clip(0, 255), name="trial image")
