"""Covers and their stegos for each kind of stego source, with all that can be checked before the work.

A new kind of source is added here.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from stegmeter.core.blame import blame
from stegmeter.core.colour import ColourJpeg, ColourPixels
from stegmeter.core.domains import Domain, plane_kind, takes
from stegmeter.core.images import Jpeg, Pixels
from stegmeter.core.sender import require_codable, require_payload, require_precover
from stegmeter.core.spread import require_spread
from stegmeter.core.units import Unit, payload_base
from stegmeter.covers.facts import LOSSLESS, CoverFile
from stegmeter.covers.names import without_suffix
from stegmeter.covers.preparation import DEFAULT_QUALITY, Preparation, SideInformedPreparation
from stegmeter.covers.selection import CoverSet
from stegmeter.covers.settings import CoverSettings
from stegmeter.covers.survey import Survey
from stegmeter.errors import PairingError, PayloadError, SettingError
from stegmeter.extensions.methods import Method
from stegmeter.extensions.premade import Premade
from stegmeter.pipeline.library import Library
from stegmeter.pipeline.settings import DEFAULT_PAYLOAD, Settings
from stegmeter.stegos.premade import Matching, match, require_changes_seen
from stegmeter.stegos.sources import Embedded, PremadeStegos, Sending, StegoSource


class Supply(ABC):
    """A cover set, and a stego for each cover at any payload that is possible."""

    covers: CoverSet

    @abstractmethod
    def source(self, payload: float | None) -> StegoSource:
        """Return the stegos at a payload, or at the usual one."""

    def sources(self, payloads: Sequence[float | None]) -> list[StegoSource]:
        """Return the stegos at each payload that a job trains for."""
        return list(map(self.source, dict.fromkeys(payloads)))

    def test_source(self, training: StegoSource, payload: float | None) -> StegoSource:
        """Return the stegos to test on: at this payload, or else at that of the training."""
        return self.source(training.payload if payload is None else payload)

    @abstractmethod
    def on(self, wanted: CoverSettings) -> Supply:
        """Return the same stegos on other covers."""

    @property
    def kind(self) -> Domain:
        """The class of its images."""
        is_lossless = self.covers.files[0].quality == LOSSLESS
        if self.covers.survey.preparation.colour:
            return ColourPixels if is_lossless else ColourJpeg
        return Pixels if is_lossless else Jpeg


def make_supply(method: Method, wanted: CoverSettings, settings: Settings, library: Library) -> Supply:
    """Return the supply of the plugin that was chosen as an embedder."""
    kind = _PremadeSupply if isinstance(method.build(), Premade) else _EmbedderSupply
    supply: Supply = kind(method, wanted, settings, library)
    library.name_left_out(supply.covers.survey.source, supply.covers.left_out)
    return supply


def preparation_for(embedder: Any, wanted: CoverSettings) -> Preparation:
    """Return what an embedder needs done to lossless covers."""
    quality = None
    if plane_kind(embedder.domain) is Jpeg:
        quality = DEFAULT_QUALITY if wanted.quality is None else wanted.quality
    return Preparation(wanted.resize, wanted.crop, quality, wanted.colour)


def fit_for(embedder: Any, survey: Survey) -> Survey:
    """Refuse files of a kind that an embedder cannot take, and keep the precovers if it uses them."""
    jpeg = next((file for file in survey.files if file.is_jpeg), None)
    if jpeg and plane_kind(embedder.domain) is Pixels:
        raise PairingError(
            f"a pixel embedder needs lossless covers, but {survey.source} holds JPEG files, such as {jpeg.name}. "
            "Changes to a decoded JPEG are trivial to detect, so the result would mean nothing"
        )
    if not embedder.needs_precover:
        return survey
    if jpeg:
        require_precover(embedder, jpeg.name)
    return replace(survey, preparation=SideInformedPreparation(**vars(survey.preparation)))


def require_room(source: Embedded, files: Sequence[CoverFile], pick: Callable[..., CoverFile]) -> None:
    """Refuse a payload that one of the covers cannot carry: `pick` is ``min`` for any of them, or ``max`` for all."""
    embedder, unit = source.method.build(), source.sending.unit

    def unit_base(file: CoverFile) -> int:
        return file.payload_base if unit is None else _unit_base(unit, file)

    def room(file: CoverFile) -> float:
        changeable = file.payload_base if embedder.max_payload else file.samples
        return changeable / unit_base(file)

    file = pick(files, key=room)
    require_payload(embedder, source.payload, file.samples, file.payload_base, file.name, unit, unit_base(file))


@dataclass
class _EmbedderSupply(Supply):
    method: Method
    wanted: CoverSettings
    settings: Settings
    library: Library

    def __post_init__(self) -> None:
        embedder, wanted, settings = self.method.build(), self.wanted, self.settings
        with blame(embedder.name, "getting ready"):
            embedder.require_ready()
        if settings.height:
            require_codable(embedder)
        preparation = preparation_for(embedder, wanted)
        if preparation.quality is None:
            # A pixel embedder can stand in a sweep over qualities, and JPEG covers get their own refusal.
            wanted = wanted.model_copy(update={"quality": None})
        covers = self.library.candidates(wanted, preparation, settings.seed)
        self.covers = replace(covers, survey=fit_for(embedder, covers.survey)).drawn(settings.seed)

        if not takes(embedder, self.kind):
            raise PairingError(f"{embedder.name} embeds in all colour planes at once, so it needs covers.colour=true")
        if wanted.colour:
            require_spread(embedder, settings.spread)
        # What changes nothing stays out of the keys.
        spread = settings.spread if wanted.colour else "joint"
        unit = None if settings.payload_unit == self.kind.unit else settings.payload_unit
        self._sending = Sending(self.method, spread, unit)

    def source(self, payload: float | None) -> StegoSource:
        rate = DEFAULT_PAYLOAD if payload is None else payload
        source = Embedded(self._sending, rate, self.settings.seed, self.settings.height)
        require_room(source, self.covers.files, min)
        return source

    def on(self, wanted: CoverSettings) -> Supply:
        return make_supply(self.method, wanted, self.settings, self.library)


@dataclass
class _PremadeSupply(Supply):
    method: Method
    wanted: CoverSettings
    settings: Settings
    library: Library

    def __post_init__(self) -> None:
        premade = self.method.build()
        if premade.path is None:
            raise PairingError("premade needs embedder.path, the folder of the stegos")
        if self.settings.height:
            raise PairingError("syndrome-trellis coding needs change probabilities, and premade has none")
        self._folder = CoverSettings(path=premade.path, recursive=self.wanted.recursive)
        matching = self._matching(colour=self.wanted.colour or self._changes_colour())
        self.covers = matching.covers.drawn(self.settings.seed)
        self._partners = matching.partners

    def source(self, payload: float | None) -> StegoSource:
        if payload is not None and not 0 <= payload < math.inf:
            raise PayloadError(f"payload {payload} is impossible: it counts {self.kind.unit}, from 0 up")
        stegos = self._stegos(colour=self.covers.survey.preparation.colour)
        require_changes_seen(Matching(self.covers, self._partners), stegos, payload)
        return PremadeStegos(self.method, payload, stegos, self._partners).only_for(self.covers.files)

    def sources(self, payloads: Sequence[float | None]) -> list[StegoSource]:
        if len(set(payloads)) > 1:
            raise SettingError("premade stegos have one payload")
        return super().sources(payloads)

    def test_source(self, training: StegoSource, payload: float | None) -> StegoSource:
        if training.method.key != self.method.key:
            # What the training stegos carry says nothing about other files.
            return self.source(payload)
        if payload not in (None, training.payload):
            raise SettingError("premade stegos have one payload, so test_payload needs a test_embedder")
        return training

    def on(self, wanted: CoverSettings) -> Supply:
        raise SettingError(
            "premade stegos belong to one cover set: test_covers needs a test_embedder, and extra_covers have none"
        )

    def _changes_colour(self) -> bool:
        """Whether a grey reading would lose changes, and so overstate the stegos' security."""
        stegos = self._stegos(colour=True)
        if all(stego.problem for stego in stegos.files):
            return False
        covers = self.library.survey(self.wanted, self._preparation(colour=True))
        chroma = {without_suffix(cover.name): cover.chroma for cover in covers.files if not cover.problem}
        cover_of = self.method.build().cover_of
        return any(
            chroma.get(cover_of(stego.name), stego.chroma) != stego.chroma
            for stego in stegos.files
            if not stego.problem
        )

    def _matching(self, *, colour: bool) -> Matching:
        wanted, preparation = self.wanted.model_copy(update={"colour": colour}), self._preparation(colour=colour)
        covers, every_cover = self.library.select(wanted, preparation), self.library.survey(wanted, preparation)
        jpeg = next((file for file in covers.files if file.is_jpeg), None)
        if jpeg and not all(file.is_jpeg for file in covers.files):
            raise SettingError(
                f"covers for premade stegos must be of one kind, but {every_cover.source} holds JPEG files, "
                f"such as {jpeg.name}, beside lossless ones"
            )
        return match(covers, every_cover, self._stegos(colour=colour), self.method.build().cover_of)

    def _preparation(self, *, colour: bool) -> Preparation:
        return Preparation(self.wanted.resize, self.wanted.crop, colour=colour)

    def _stegos(self, *, colour: bool) -> Survey:
        return self.library.survey(self._folder, Preparation(colour=colour))


def _unit_base(unit: Unit, file: CoverFile) -> int:
    nonzero_ac = None if file.quality == LOSSLESS else file.payload_base
    return payload_base(unit, pixels=file.height * file.width, values=file.samples, nonzero_ac=nonzero_ac)
