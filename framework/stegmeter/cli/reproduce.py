"""`stegmeter reproduce`: compute a shared study again, and compare."""

import argparse
import logging
import subprocess
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stegmeter.cli.handover.manifest import Manifest, Recipe, map_texts, placeholder, read_manifest
from stegmeter.cli.handover.packing import read_config, reproduce_command
from stegmeter.cli.handover.recompute import Order, Orders
from stegmeter.cli.logbook import Logbook
from stegmeter.cli.sweeps.receipts import Receipts
from stegmeter.core.digests import digest_file
from stegmeter.core.parameters import unknown_choice
from stegmeter.errors import SettingError
from stegmeter.files.paths import user_path
from stegmeter.report import text
from stegmeter.report.cells import group, label_cells
from stegmeter.report.document import Report
from stegmeter.results.outbox import Request, covers_by_key
from stegmeter.results.result import Result
from stegmeter.tracking.writer import result_name

log = logging.getLogger("stegmeter")

_RECEIVED = "received"
_ROUND_OFF = 1e-9


def reproduce(options: argparse.Namespace) -> int:
    """Return 1 unless every result that has a config comes out the same."""
    folder = _unpacked(options.archive, options.workspace)
    manifest, theirs = read_manifest(folder)
    if not manifest.recipes:
        raise SettingError("this study's results came from Python, so it has no config to run")
    paths = _paths(manifest, options.covers, folder)
    study = options.study if options.study else options.archive.name.removesuffix(".zip")
    own = {"workspace": str(options.workspace), "study": study, "workers": options.workers, "device": options.device}
    orders = [
        Order(
            number=number, values=_config(folder, recipe, paths) | own, covers=covers_by_key(theirs[recipe.results[0]])
        )
        for number, recipe in enumerate(manifest.recipes)
    ]

    logbook = Logbook(options.workspace, study)
    with logbook.logging_meanwhile(), tempfile.TemporaryDirectory() as scratch:
        for plugins, alike in group(orders, lambda order: tuple(manifest.recipes[order.number].plugins)).items():
            files = tuple(folder / name for name in plugins) if plugins else options.plugins
            batch = Orders(orders=alike, plugins=files, known=set(logbook.known()), receipts=Path(scratch))
            command = [sys.executable, "-P", "-m", "stegmeter.cli.handover.recompute"]
            if subprocess.run(command, input=batch.model_dump_json().encode(), stdout=sys.stderr).returncode:
                return 1
        receipts = Receipts(Path(scratch)).read()

    requests: dict[str, Request] = {}
    for number, recipe in enumerate(manifest.recipes):
        requests |= dict(zip(recipe.results, receipts[number].requests, strict=True))
        for failure in receipts[number].failures:
            log.error("error: %s", failure)
    results = logbook.finish([requests[key] for key in manifest.results if key in requests], None)
    for line in logbook.set_aside:
        log.warning("warning: %s", line)
    if results:
        print(text.terminal(Report(label_cells(results)), citations=False))
    by_key = {result.key: result for result in results}
    return _compare(theirs, {key: by_key.get(request.key) for key, request in requests.items()})


def _unpacked(source: Path, workspace: Path) -> Path:
    """An archive's files stay in the workspace, since the new results' configs name them."""
    if source.is_dir():
        return source
    try:
        with zipfile.ZipFile(source) as archive:
            folder = workspace / _RECEIVED / digest_file(source)
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise SettingError(f"{source} is no whole archive from `stegmeter share`: {error}") from None
    return folder


def _paths(manifest: Manifest, given: Sequence[str], folder: Path) -> dict[str, str | None]:
    """Return what replaces each stand-in of the configs. None leaves covers to be downloaded."""
    named = {}
    for option in given:
        name, equals, path = option.partition("=")
        if not (equals and name in manifest.needs):
            if len(manifest.needs) != 1:
                raise unknown_choice("NAME in --covers NAME=PATH:", name, manifest.needs)
            name, path = next(iter(manifest.needs)), option
        named[name] = str(user_path(path))
    if missing := [need.description for name, need in manifest.needs.items() if name not in named and not need.url]:
        raise SettingError(f"this study needs {' and '.join(missing)}: {reproduce_command(manifest, 'STUDY')}")
    inputs = {name: str(folder / name) for name in manifest.inputs}
    return {placeholder(name): named.get(name) for name in manifest.needs} | inputs


def _config(folder: Path, recipe: Recipe, paths: Mapping[str, str | None]) -> dict[str, Any]:
    values = read_config((folder / recipe.config).read_bytes())
    return dict(map_texts(values, lambda key, value: paths.get(value, value)))


def _compare(theirs: Mapping[str, Result], ours: Mapping[str, Result | None]) -> int:
    """Equal means that each cover and each stego got the same verdict in each split, and that the interval is equal."""
    equal = 0
    versions = set()
    for key, was in theirs.items():
        name = text.printable(result_name(was))
        if key not in ours:
            print(f"{name}: not computed, since it has no config")
        elif (now := ours[key]) is None:
            print(f"{name}: failed")
        elif _is_same(was, now):
            equal += 1
        else:
            print(f"{name}: differs; P_E was {_figures(was)}, and is {_figures(now)}")
            both = was.versions.keys() & now.versions.keys()
            versions |= {f"{p} was {was.versions[p]}" for p in both if was.versions[p] != now.versions[p]}
    if versions:
        print(text.printable(f"Other versions may be the cause: {', '.join(sorted(versions))}."))
    print(f"{equal} of {len(theirs)} results were reproduced exactly, on covers with the study's digests.")
    return 0 if equal == len(ours) else 1


def _is_same(was: Result, now: Result) -> bool:
    return np.array_equal(was.mistakes, now.mistakes) and np.allclose(was.estimate, now.estimate, 0, _ROUND_OFF)


def _figures(result: Result) -> str:
    return f"{100 * result.p_e:.2f} % ({100 * result.p_e_low:.1f}-{100 * result.p_e_high:.1f})"
