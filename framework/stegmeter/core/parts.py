"""Embedding part by part. An additive embedder is the case of one part."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stegmeter.core import trellis
from stegmeter.core.arrays import Array
from stegmeter.core.colour import AnyImage
from stegmeter.core.embedders import Embedding
from stegmeter.core.laws import Law, Partition, Progress
from stegmeter.core.simulator import CapacityError, Directions, draw_changes, sample_changes, ternary_entropy

# A part whose share is below this carries nothing.
_NEGLIGIBLE_BITS = 1e-6


class Part(NamedTuple):
    """Places in the flat values, their flat change probabilities, and the bits that they are to carry."""

    places: Array | slice
    probabilities: Directions
    bits: float


def parts_of(law: Law, bits: float, values: Array, within: Array | None = None) -> Iterator[Part]:
    """Yield the parts that carry `bits`, in order.

    Parameters
    ----------
    values : array
        A flat copy of the cover's. The caller makes each part's changes in it before asking for the next.
    within : array, optional
        The only places that may change. Each part keeps their order.
    """
    places = slice(None) if within is None else within
    whole_bits = bits if within is None else bits * values.size / within.size
    if law.partitions:
        yield from _Loop(law, whole_bits, values).parts(law.partitions, np.arange(values.size)[places], bits)
    else:
        yield Part(places, law.solve(whole_bits).probabilities.at(places), bits)


def places_of_parts(partitions: Sequence[Partition], places: Array) -> list[Array]:
    """Return the places of the parts that `parts_of` yields, as a receiver needs them."""
    if not partitions:
        return [places]
    return [part for outer in _divide(partitions[0], places) for part in places_of_parts(partitions[1:], places[outer])]


def _divide(partition: Partition, places: Array) -> list[Array]:
    """Return a mask over `places` for each part, be it empty."""
    numbers = partition.parts[places]
    return [numbers == number for number in range(partition.parts.max() + 1)]


@dataclass(frozen=True)
class _Loop:
    law: Law
    whole_bits: float
    values: Array

    def parts(self, partitions: Sequence[Partition], places: Array, bits: float) -> Iterator[Part]:
        if not partitions:
            yield Part(places, self._probabilities(places, bits), bits)
            return
        masks = _divide(partitions[0], places)
        weights = self._weights(partitions[0], places, masks, bits)
        total = sum(weights)
        if total == 0 and bits >= _NEGLIGIBLE_BITS:
            raise CapacityError(self.whole_bits - bits)
        for mask, weight in zip(masks, weights, strict=True):
            yield from self.parts(partitions[1:], places[mask], bits * weight / total if total > 0 else 0.0)

    def _weights(self, partition: Partition, places: Array, masks: list[Array], bits: float) -> list[float]:
        if partition.shares is not None:
            shares = partition.shares[places]
            return [float(shares[mask].sum()) for mask in masks]
        additive = self._probabilities(places, bits)
        return [max(ternary_entropy(additive.at(mask)), 0.0) for mask in masks]

    def _probabilities(self, places: Array, bits: float) -> Directions:
        if bits < _NEGLIGIBLE_BITS:
            nothing = np.zeros(places.size)
            return Directions(nothing, nothing)
        progress = Progress(self.values - self.law.image.values.ravel(), places)
        energy = self.law.energy(self.whole_bits, progress)
        try:
            return energy.solve_at(places, bits).probabilities
        except CapacityError as error:
            raise CapacityError(error.reached / bits * self.whole_bits) from None


def simulate(law: Law, bits: float, rng: np.random.Generator) -> Embedding:
    """Simulate optimal coding. Each value has one draw, the same whatever part it is in."""
    image = law.image
    if not law.partitions:
        probabilities, carried = law.solve(bits)
        return Embedding(draw_changes(image.values, probabilities, image.limits, rng), carried)
    values, uniform, carried = image.values.flatten(), rng.random(image.values.size), 0.0
    for places, probabilities, _ in parts_of(law, bits, values):
        values[places] = sample_changes(values[places], probabilities, image.limits, uniform[places])
        carried += ternary_entropy(probabilities)
    return Embedding(values.reshape(image.values.shape), carried)


def codable_parts(image: AnyImage, parts: Iterable[Part]) -> Iterator[tuple[Part, slice]]:
    """Yield each part with no change left that would leave the range, and the whole bits of the message in it."""
    carried = 0.0
    for part in parts:
        legal = trellis.within_limits(image.values.ravel()[part.places], part.probabilities, image.limits)
        yield part._replace(probabilities=legal), slice(round(carried), round(carried + part.bits))
        carried += part.bits


def code_random_message(
    image: AnyImage, values: Array, parts: Iterable[Part], height: int, rng: np.random.Generator
) -> Embedding:
    """Code random bits into each part of the flat `values`, and measure the coding loss over all."""
    carried, measured, bound = 0, 0, 0.0
    for part, piece in codable_parts(image, parts):
        size = piece.stop - piece.start
        if size == 0:
            continue
        before = image.values.ravel()[part.places]
        values[part.places] = trellis.encode_random_message(before, part.probabilities, size, height, rng)
        loss = trellis.coding_loss(values[part.places] - before, part.probabilities, size)
        carried += size
        if not math.isnan(loss):
            measured += size
            bound += size / (1 - loss)
    loss = 1 - measured / bound if measured > 0 else math.nan
    return Embedding(values.reshape(image.values.shape), carried, {"coding_loss": loss})
