"""Planning a job: everything that can be checked before the long work."""

from dataclasses import dataclass, field
from typing import Any

from stegmeter.core.colour import ColourImage
from stegmeter.core.domains import Domain, domains, plane_kind, takes
from stegmeter.core.images import Jpeg
from stegmeter.errors import PairingError, SettingError
from stegmeter.extensions.methods import Method
from stegmeter.pipeline.cast import Cast, methods_for
from stegmeter.pipeline.cell import Cell, Job
from stegmeter.pipeline.design import make_design, require_unseen
from stegmeter.pipeline.library import Library, Memory
from stegmeter.pipeline.settings import Settings
from stegmeter.pipeline.supply import Supply, make_supply
from stegmeter.storage.workspace import Workspace
from stegmeter.wardens.base import Warden
from stegmeter.wardens.choice import make_warden
from stegmeter.workers import Workers


@dataclass(frozen=True)
class Planner:
    """Plans the jobs of one sweep, or of one call from Python."""

    memory: Memory = field(default_factory=Memory)

    def plan(self, cast: Cast, settings: Settings, workers: Workers) -> Job:
        """Check that the choices fit together and that the covers can carry the payloads."""
        library = Library(Workspace(settings.workspace, settings.cache_gb).cache, workers, self.memory)

        def choose(role: str, choice: Any) -> list[Method]:
            return [method.verified(settings.workspace, workers) for method in methods_for(role, choice, cast.files)]

        def classifier(usual: str) -> Method:
            return choose("classifier", usual if cast.classifier is None else cast.classifier)[0]

        [embedder] = choose("embedder", cast.embedder)
        [test_embedder] = [embedder] if cast.test_embedder is None else choose("test_embedder", cast.test_embedder)
        warden = make_warden(choose("detector", cast.detector), classifier, settings.device)
        for method in embedder, test_embedder:
            _require_same_planes(warden, method)

        supply = make_supply(embedder, settings.covers, settings, library)
        if test_embedder.key != embedder.key:
            test_covers = settings.test_covers if settings.test_covers else settings.covers
            test_supply = make_supply(test_embedder, test_covers, settings, library)
        else:
            test_supply = supply.on(settings.test_covers) if settings.test_covers else supply
        extra_supply = supply.on(settings.extra_covers) if settings.extra_covers else None
        _require_alike(warden, embedder, [supply, test_supply, extra_supply])

        extra = extra_supply.covers if extra_supply else None
        design = make_design(supply.covers, test_supply.covers, extra, warden, settings, library)
        require_unseen(design, [embedder, test_embedder, *warden.detectors], library.cache)

        if extra_supply:
            extra_supply.sources(settings.payload)
        unit = settings.payload_unit if settings.payload_unit else supply.kind.unit
        cells = []
        for source in supply.sources(settings.payload):
            test_source = test_supply.test_source(source, settings.test_payload)
            cells.append(
                Cell(warden.against(embedder.name, source.channel), source, test_source, design, settings, unit)
            )
        return Job(cells)


def _require_same_planes(warden: Warden, embedder: Method) -> None:
    """Refuse JPEG against lossless before any cover is read. What premade stegos are is known only then."""
    if made := getattr(embedder.build(), "domain", None):
        for detector in warden.detectors:
            if plane_kind(made) not in map(plane_kind, domains(detector.build())):
                raise _unreadable(detector.build(), made, embedder)


def _require_alike(warden: Warden, embedder: Method, supplies: list[Supply | None]) -> None:
    kinds = {supply.kind for supply in supplies if supply}
    if len({issubclass(kind, ColourImage) for kind in kinds}) > 1:
        raise SettingError("some of this run's images are in colour and some are grey; say covers.colour=true")
    for kind in kinds:
        for detector in warden.detectors:
            if not takes(detector.build(), kind):
                raise _unreadable(detector.build(), kind, embedder)


def _unreadable(detector: Any, made: Domain, embedder: Method) -> PairingError:
    if plane_kind(made) in map(plane_kind, domains(detector)):
        return PairingError(f"{detector.name} reads only colour images, so it needs covers.colour=true")
    ours, theirs = ("lossless", "JPEG") if plane_kind(made) is Jpeg else ("JPEG", "lossless")
    return PairingError(f"{detector.name} reads only {ours} images, and {embedder.name} makes {theirs} ones")
