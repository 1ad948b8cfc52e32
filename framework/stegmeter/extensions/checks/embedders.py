"""The checks of embedders."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import entr

from stegmeter.core.arrays import Array
from stegmeter.core.blame import blame
from stegmeter.core.domains import Domain
from stegmeter.core.embedders import Embedding
from stegmeter.core.lattices import partitions_of
from stegmeter.core.sender import Cover, Sender, cover_for
from stegmeter.core.simulator import PAYLOAD_TOLERANCE
from stegmeter.core.wrappers import Modifier
from stegmeter.extensions.checks import samples
from stegmeter.extensions.checks.images import ImageSuite
from stegmeter.extensions.checks.samples import Picture
from stegmeter.extensions.checks.suite import Check, NotCheckedError, require

_LOW_PAYLOAD, _PAYLOAD = 0.1, 0.4
# A whole number of changes may overshoot by the dozen bits that the last one carries.
_LAST_CHANGE_BITS = 12
# The changes are a random draw, so their entropy may fall this far below the payload by chance.
_SAMPLING_SLACK = 0.9


class EmbedderSuite(ImageSuite):
    """Its samples are covers, with their precovers where the embedder needs them."""

    def sample(self, picture: Picture, domain: Domain) -> Cover:
        if self.plugin.needs_precover:
            return cover_for(self.plugin, picture.lossless(domain), picture.quality)
        return Cover(picture.image(domain))

    def values(self, sample: Cover) -> Array:
        return sample.image.values

    def run(self, plugin: Any, sample: Cover) -> Array:
        return np.asarray(_embed(plugin, sample, _PAYLOAD).values)

    def checks(self) -> Iterator[Check]:
        yield from super().checks()
        yield Check("value range", partial(self.outputs, [samples.saturated()]))
        yield Check("achieved payload", self._meets_payload)
        if self.plugin.needs_precover:
            yield Check("probabilities without the precover", self._warden_can_attack)
        if isinstance(self.plugin, Modifier):
            yield Check("readable by a receiver", self._receiver_finds_parts)

    def _meets_payload(self) -> None:
        cover, reported = self.large.image, True
        for payload in _LOW_PAYLOAD, _PAYLOAD:
            embedding, wanted = _embed(self.plugin, self.large, payload), payload * cover.payload_base
            most = _entropy_of_changes(embedding.values - cover.values)
            require(
                most >= _SAMPLING_SLACK * wanted,
                f"at payload {payload} its changes can carry at most {most:.0f} bits, of the {wanted:.0f} asked for",
            )
            missed = abs(embedding.bits - wanted) > max(PAYLOAD_TOLERANCE * wanted, _LAST_CHANGE_BITS)
            require(not missed, f"it carries {embedding.bits:.6g} bits, where {wanted:.6g} were asked for")
            reported = reported and not math.isnan(embedding.bits)
        if not reported:
            raise NotCheckedError("it makes enough changes, but only an Embedding says how many bits they carry")

    def _warden_can_attack(self) -> None:
        Sender(self.plugin, self.small.image).probabilities(_PAYLOAD)

    def _receiver_finds_parts(self) -> None:
        cover = self.small.image
        stego = cover.with_values(self.run(self.plugin, self.small))
        with blame(self.name, cover.name):
            pairs = list(zip(partitions_of(self.plugin, cover), partitions_of(self.plugin, stego), strict=True))
        require(
            all(np.array_equal(sent.parts, received.parts) for sent, received in pairs),
            "a stego's parts are not its cover's, so no receiver could find them; they must not depend on the values",
        )


def _embed(embedder: Any, cover: Cover, payload: float) -> Embedding:
    stego, embedding = Sender(embedder, cover.image, cover.precover).embed(payload, np.random.default_rng(0))
    return Embedding(stego.values, embedding.bits)


def _entropy_of_changes(changes: Array) -> float:
    """Return the most bits that any code could carry with changes of these sizes and frequencies."""
    counts = np.unique_counts(changes).counts
    return float(changes.size * entr(counts / changes.size).sum() / math.log(2))
