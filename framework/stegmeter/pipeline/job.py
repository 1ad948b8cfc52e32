"""Planning a job: everything that can be checked before the long work."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

from stegmeter.core.detectors import AwareDetector
from stegmeter.core.digests import digest
from stegmeter.core.domains import Domain, domains
from stegmeter.core.embedders import ProbabilityEmbedder
from stegmeter.core.images import Jpeg, Pixels
from stegmeter.core.sender import require_payload, require_probabilities
from stegmeter.covers.selection import CoverSet, Shard, Survey, select
from stegmeter.covers.settings import CoverSettings
from stegmeter.covers.sources import Source, open_source
from stegmeter.covers.survey import DEFAULT_QUALITY, LOSSLESS, CoverFile, Preparation, inspect_file
from stegmeter.errors import PairingError, PayloadError, SettingError
from stegmeter.extensions.fingerprint import Fingerprint
from stegmeter.extensions.methods import Method
from stegmeter.extensions.premade import Premade
from stegmeter.pipeline.cache import Address, Cache, decode, encode
from stegmeter.pipeline.fits import Fit, split_masks
from stegmeter.pipeline.settings import Settings
from stegmeter.pipeline.stages import Payload, Recipe
from stegmeter.results.result import Coding
from stegmeter.workers import in_parallel, worker_count

DEFAULT_PAYLOAD = 0.4
_SURVEY_CHUNK = 256

log = logging.getLogger("stegmeter")


@dataclass(frozen=True)
class Job:
    """One embedder against one detector, at some payloads. Each payload is a cell."""

    recipe: Recipe
    payloads: Sequence[Payload]
    covers: CoverSet
    test_covers: CoverSet | None
    splits: int
    workers: int | None
    domain: Domain
    coding: Coding

    @property
    def cover_sets(self) -> list[CoverSet]:
        """The training covers and, if they differ, the test covers."""
        return [self.covers, *filter(None, [self.test_covers])]

    @property
    def shards(self) -> list[Shard]:
        """Every shard."""
        return [shard for covers in self.cover_sets for shard in covers.shards]

    def label(self, payloads: Sequence[Payload]) -> str:
        """Name some of the job's cells."""
        listed = ", ".join("unknown" if payload is None else f"{payload:g}" for payload in payloads)
        return f"{self.recipe.embedder.record.label} / {self.recipe.detector.record.label} at {listed}"

    def key(self, payload: Payload) -> str:
        """Identify a cell's result."""
        return digest(self._features_key(payload), self.recipe.classifier.key, self.splits)

    def fits(self, payload: Payload) -> list[Fit]:
        """Return a cell's splits."""
        tested, cell = self.cover_sets[-1], self._features_key(payload)
        masks = (split_masks(self.covers, self.test_covers, self.recipe.seed, split) for split in range(self.splits))
        return [
            Fit(self.recipe, cell, payload, split, (self.covers.shards, training), (tested.shards, testing))
            for split, (training, testing) in enumerate(masks)
        ]

    def _features_key(self, payload: Payload) -> str:
        recipe, covers = self.recipe, [(covers.key, covers.stego_key) for covers in self.cover_sets]
        return digest(covers, recipe.embedder.key, recipe.detector.key, payload, recipe.seed, recipe.height)


class Planner:
    """Plans jobs, looking at each cover folder once and naming each left-out file once."""

    def __init__(self) -> None:
        self._surveys: dict[tuple[Source, Preparation], Survey] = {}
        self._selections: dict[object, CoverSet] = {}
        self._named: set[tuple[object, ...]] = set()

    def plan(self, embedder: Method, detector: Method, classifier: Method, settings: Settings) -> Job:
        """Check that the choices fit together and that the covers can carry the payloads."""
        sender, warden = embedder.build(), detector.build()
        premade = isinstance(sender, Premade)
        if premade and sender.path is None:
            raise PairingError("premade needs embedder.path, the folder of the stegos")
        if premade and (settings.test_covers or len(settings.payload) > 1):
            raise SettingError("premade stegos belong to one cover set, and have one payload")
        if isinstance(warden, AwareDetector):
            require_probabilities(sender, detector.name)
        if settings.height:
            require_probabilities(sender, "syndrome-trellis coding")
        if not premade:
            _require_readable(warden, sender.domain, embedder.name)

        covers = self._covers(settings.covers, sender, settings)
        test_covers = settings.test_covers and self._covers(settings.test_covers, sender, settings)
        domain: Domain = Pixels if covers.files[0].quality == LOSSLESS else Jpeg
        _require_readable(warden, domain, embedder.name)
        cache = Cache(settings.workspace, settings.cache_gb * 1e9)
        job = Job(
            Recipe(
                embedder,
                detector,
                classifier,
                settings.seed,
                settings.height,
                isinstance(warden, AwareDetector),
                cache,
            ),
            [DEFAULT_PAYLOAD if payload is None and not premade else payload for payload in settings.payload],
            covers,
            test_covers if test_covers and test_covers.key != covers.key else None,
            settings.splits,
            settings.workers,
            domain,
            _coding(sender, settings.height),
        )
        if premade:
            if any(payload is not None and not 0 <= payload < float("inf") for payload in job.payloads):
                raise PayloadError(f"payload {job.payloads[0]} is impossible: it counts {domain.unit}, from 0 up")
            # The stegos' contents take the place of the files that other embedders' parameters name.
            record = embedder.record.model_copy(update={"inputs": covers.stego_key})
            return replace(job, recipe=replace(job.recipe, embedder=replace(embedder, record=record)))
        tightest = min(chain(*(c.files for c in job.cover_sets)), key=lambda file: file.samples / file.payload_base)
        for payload in job.payloads:
            assert payload is not None
            require_payload(sender, payload, tightest.samples, tightest.payload_base, tightest.name)
        return job

    def _covers(self, wanted: CoverSettings, sender: Any, settings: Settings) -> CoverSet:
        premade = isinstance(sender, Premade)
        domain, stego_path = (None, sender.path) if premade else (sender.domain, None)
        choice = wanted, domain, stego_path, settings.seed
        if choice not in self._selections:
            quality = (wanted.quality or DEFAULT_QUALITY) if domain is Jpeg else None
            source = open_source(wanted)
            survey = self._survey(source, Preparation(wanted.resize, wanted.crop, quality), settings)
            stegos = None
            if premade:
                folder = open_source(CoverSettings(path=stego_path, recursive=wanted.recursive))
                stegos = self._survey(folder, Preparation(), settings)
            self._selections[choice] = select(survey, wanted, domain, settings.seed, stegos)
            for name, cause in self._selections[choice].left_out.items():
                if (source, name, cause) not in self._named:
                    self._named.add((source, name, cause))
                    log.warning("left out %s: %s", name, cause)
        return self._selections[choice]

    def _survey(self, source: Source, preparation: Preparation, settings: Settings) -> Survey:
        if (source, preparation) not in self._surveys:
            cache, names, code = Cache(settings.workspace), source.names(), Fingerprint().version()
            chunks = {}
            for start in range(0, len(names), _SURVEY_CHUNK):
                chunk = names[start : start + _SURVEY_CHUNK]
                stamps = [(name, source.stamp(name)) for name in chunk]
                chunks[Address("surveys", digest(str(source), stamps, asdict(preparation), code))] = chunk
            entries = {address: cache.load(address) for address in chunks}
            missing = [address for address, entry in entries.items() if entry is None]
            # A few files are read sooner than workers start.
            workers = worker_count(settings.workers, 0) if len(missing) > 3 else 1
            todo = [chunks[address] for address in missing]
            task = partial(_inspect, source, preparation)
            inspected = in_parallel(task, todo, workers, f"Checking {source.label}", "file", len)
            for files, address in zip(inspected, missing, strict=True):
                entries[address] = cache.store(address, {"files": encode(files)}, seconds=0.002 * len(files))
            files = [CoverFile(*facts) for entry in entries.values() if entry for facts in decode(entry["files"])]
            self._surveys[source, preparation] = Survey(source, preparation, files)
        return self._surveys[source, preparation]


def _inspect(source: Source, preparation: Preparation, names: list[str]) -> list[CoverFile]:
    return [inspect_file(source, name, preparation) for name in names]


def _require_readable(detector: Any, domain: Domain, embedder: str) -> None:
    if domain not in domains(detector):
        made, read = ("JPEG", "lossless") if domain is Jpeg else ("lossless", "JPEG")
        raise PairingError(f"{detector.name} reads only {read} images, and {embedder} makes {made} ones")


def _coding(embedder: Any, height: int | None) -> Coding:
    if isinstance(embedder, Premade):
        return Coding(kind="premade")
    if height:
        return Coding(kind="stc", height=height)
    return Coding(kind="simulated" if isinstance(embedder, ProbabilityEmbedder) else "direct")
