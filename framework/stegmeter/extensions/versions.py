"""What a workspace remembers of a plugin: each version that it has seen, with what that read and how it behaved.

One code with one set of parameters has a folder. In it, each version has a folder of files that are only ever added:
``version.json``, ``outputs-*.npz`` for each kind of processor, and ``inputs-*.json``.
"""

import io
import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from stegmeter.core.digests import digest, digest_bytes
from stegmeter.core.provenance.inputs import File, Input, Listing, Module, Variable
from stegmeter.extensions.behaviour import Outputs, distance
from stegmeter.extensions.registry import FetchedPlugin
from stegmeter.files.atomic import write_bytes

Values = dict[Input, str | None]

_KINDS = {kind.__name__: kind for kind in (File, Module, Listing, Variable, FetchedPlugin)}
# Relative differences that are no edit. Elsewhere, round-off can tip a few counts, ties and random draws.
_SAME_ARITHMETIC, _OTHER_ARITHMETIC = 1e-6, 0.1
_DAMAGE = (OSError, ValueError, KeyError, EOFError, BadZipFile)


@dataclass(frozen=True)
class Observation:
    """What a plugin read and gave in a trial, and how the process that ran it rounds."""

    inputs: Values
    outputs: Outputs
    arithmetic: str


class _Remembered(NamedTuple):
    """An input's value, and the places where it may be now."""

    value: str | None
    places: list[Input]

    def present(self) -> Values:
        values = {place: place.value() for place in self.places}
        return {place: value for place, value in values.items() if value} or values


@dataclass(frozen=True)
class Version:
    """One version's folder. `home` is the folder of the plugin's source, which may move together with its data."""

    folder: Path
    home: Path

    def remember(self, inputs: Mapping[Input, str | None]) -> None:
        """Add inputs that this version's numbers depend on."""
        rows = [[type(read).__name__, read.name, value] for read, value in inputs.items()]
        text = json.dumps({"anchors": [str(self.home), str(Path.cwd())], "inputs": rows})
        write_bytes(self.folder / f"inputs-{digest(text)}.json", text.encode())

    def remembered(self) -> Iterator[_Remembered]:
        """Yield all inputs that any process has added."""
        for path in sorted(self.folder.glob("inputs-*.json")):
            stored = json.loads(path.read_bytes())
            anchors = zip(map(Path, stored["anchors"]), (self.home, Path.cwd()), strict=True)
            moves = [(old, new) for old, new in anchors if old != new]
            for kind, name, value in stored["inputs"]:
                read = _KINDS[kind](name)
                yield _Remembered(value, [read, *_moved(read, moves)])

    def outputs(self) -> dict[str, Outputs]:
        """Return the outputs under each arithmetic."""
        paths = sorted(self.folder.glob("outputs-*.npz"))
        return {path.stem.removeprefix("outputs-"): dict(np.load(io.BytesIO(path.read_bytes()))) for path in paths}

    def keep_outputs(self, outputs: Outputs, arithmetic: str) -> None:
        """Add the outputs under one more arithmetic."""
        file = io.BytesIO()
        np.savez_compressed(file, **outputs)  # type: ignore[arg-type]
        write_bytes(self.folder / f"outputs-{arithmetic}.npz", file.getvalue())


class Found(NamedTuple):
    """The version that a plugin is now, with the values of all that it is known to read."""

    version: Version
    inputs: Values


class _Candidate(NamedTuple):
    distance: float
    created: float
    version: Version
    inputs: Values


class History:
    """The versions of one code with one set of parameters."""

    def __init__(self, folder: Path, home: Path) -> None:
        self._folder, self._home = folder, home
        self._versions = [Version(path.parent, home) for path in sorted(folder.glob("*/version.json"))]
        self._changed: Values = {}

    def find(self, seen: Observation) -> Found | None:
        """Return the version whose inputs are unchanged and whose outputs these are, with its inputs."""
        candidates: list[_Candidate] = []
        for version in self._versions:
            # A damaged version is one that does not fit.
            with suppress(*_DAMAGE):
                candidates += self._fitting(version, seen)
        if not candidates:
            return None
        best = min(candidates, key=lambda candidate: (candidate.distance, candidate.created))
        known = best.version.outputs()
        if seen.arithmetic not in known:
            repeatable = next(iter(known.values())).keys() & seen.outputs.keys()
            best.version.keep_outputs({trial: seen.outputs[trial] for trial in repeatable}, seen.arithmetic)
        if new := {read: value for read, value in seen.inputs.items() if read not in best.inputs}:
            best.version.remember(new)
        return Found(best.version, best.inputs | new)

    def add(self, first: Observation, second: Observation) -> Found:
        """Start a version, after `find` has found none. Outputs that do not repeat say nothing, and are not kept."""
        outputs = first.outputs if distance(first.outputs, second.outputs) <= _SAME_ARITHMETIC else {}
        # What ruled out the others tells this one apart, even if it is read only in the real work.
        inputs = self._changed | first.inputs | second.inputs
        name = digest(sorted(map(str, inputs.values())), [digest_bytes(each.tobytes()) for each in outputs.values()])
        while name in [version.folder.name for version in self._versions]:
            name = digest(name)
        version = Version(self._folder / name, self._home)
        version.remember(inputs)
        version.keep_outputs(outputs, first.arithmetic)
        facts = {"created": time.time(), "was_tried": bool(first.outputs)}
        write_bytes(version.folder / "version.json", json.dumps(facts).encode())
        return Found(version, inputs)

    def _fitting(self, version: Version, seen: Observation) -> list[_Candidate]:
        inputs: Values = {}
        changed: Values = {}
        for remembered in version.remembered():
            present = remembered.present()
            inputs |= present
            changed |= {read: value for read, value in present.items() if value != remembered.value}
        self._changed |= changed
        facts = json.loads((version.folder / "version.json").read_bytes())
        created = facts["created"]
        if changed or any(_has_appeared(read, created) for read in seen.inputs.keys() - inputs.keys()):
            return []
        # A version that died in its trial has no outputs, and would fit every other.
        if facts["was_tried"] != bool(seen.outputs):
            return []
        outputs = version.outputs()
        if seen.arithmetic in outputs:
            is_same = distance(outputs[seen.arithmetic], seen.outputs) <= _SAME_ARITHMETIC
            return [_Candidate(0, created, version, inputs)] if is_same else []
        nearest = min(distance(each, seen.outputs) for each in outputs.values())
        return [_Candidate(nearest, created, version, inputs)] if nearest <= _OTHER_ARITHMETIC else []


def _has_appeared(read: Input, moment: float) -> bool:
    """Tell whether a file is younger than a version, which may have looked for it without opening it."""
    return type(read) is File and Path(read.name).exists() and Path(read.name).stat().st_ctime > moment


def _moved(read: Input, moves: list[tuple[Path, Path]]) -> list[Input]:
    if not (isinstance(read, File) and Path(read.name).is_absolute()):
        return []
    return [type(read)(os.path.normpath(new / os.path.relpath(read.name, old))) for old, new in moves]
