"""From a study's results to the files of its archive."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from omegaconf import OmegaConf

from stegmeter.cli.handover.manifest import MANIFEST, Manifest, Recipe, map_texts, record_path
from stegmeter.cli.handover.places import Places
from stegmeter.core.digests import digest, digest_bytes
from stegmeter.report import text
from stegmeter.report.cells import label_cells
from stegmeter.report.document import Report
from stegmeter.results.outbox import covers_by_key
from stegmeter.results.result import CONFIG, SCORES, Result
from stegmeter.tracking.study import Study

_SOURCES = "sources/"
_PLUGIN_FILES = "sources.json"


@dataclass
class _Job:
    """Results whose configs differ in payload alone."""

    config: dict[str, Any]
    plugins: list[str]
    results: list[Result] = field(default_factory=list)


def pack(study: Study, results: Sequence[Result]) -> tuple[Manifest, dict[str, bytes]]:
    """Return the archive's index, and all its files by path."""
    places = Places()
    files: dict[str, bytes] = {}
    jobs: dict[str, _Job] = {}
    for result in results:
        attachments = study.attachments(result)
        if SCORES in attachments:
            files[record_path(result.key, SCORES)] = attachments[SCORES]
        if CONFIG in attachments:
            config = places.config(read_config(attachments[CONFIG]), result) | {"payload": None}
            plugins = _add_sources(attachments, files)
            jobs.setdefault(digest(config, plugins), _Job(config, plugins)).results.append(result)

    recipes = []
    for number, job in enumerate(jobs.values(), 1):
        name = f"configs/{number}.yaml"
        files[name] = _config_file(job.config | {"payload": [result.payload for result in job.results]})
        recipes.append(Recipe(config=name, plugins=job.plugins, results=[result.key for result in job.results]))
    keys = [result.key for result in results]
    manifest = Manifest(
        study=study.store.study, results=keys, recipes=recipes, needs=places.needs, inputs=places.inputs
    )
    portable = [places.result(result) for result in results]
    files |= places.files | {record_path(result.key): result.to_json() for result in portable}
    files[MANIFEST] = json.dumps(manifest.model_dump(), indent=1).encode()
    files["table.md"] = text.markdown(Report(label_cells(portable))).encode(errors="replace")
    files["README.txt"] = _readme(manifest, portable).encode(errors="replace")
    return manifest, files


def read_config(data: bytes) -> dict[str, Any]:
    """Return a config's values, with escaped text as it was meant."""
    values: Any = OmegaConf.to_container(OmegaConf.create(data.decode()), resolve=True)
    return dict(values)


def reproduce_command(manifest: Manifest, archive: str) -> str:
    """Return the command that the receiver runs."""
    options = [f"--covers {name}=PATH" for name, need in manifest.needs.items() if not need.url]
    return " ".join(["stegmeter reproduce", archive, *options])


def _config_file(config: dict[str, Any]) -> bytes:
    return OmegaConf.to_yaml(map_texts(config, lambda key, value: value.replace("${", "\\${"))).encode()


def _add_sources(attachments: Mapping[str, bytes], files: dict[str, bytes]) -> list[str]:
    """Each set of sources gets a folder, as two may hold different files of one name. Return those to load."""
    sources = {name.removeprefix(_SOURCES): data for name, data in attachments.items() if name.startswith(_SOURCES)}
    folder = "plugins/" + digest({name: digest_bytes(data) for name, data in sources.items()})[:8]
    files |= {f"{folder}/{name}": data for name, data in sources.items()}
    return [f"{folder}/{name}" for name in json.loads(attachments.get(_PLUGIN_FILES, b"[]"))]


def _readme(manifest: Manifest, results: Sequence[Result]) -> str:
    lines = [
        f"The study {manifest.study}, made with stegmeter. Its results are in table.md.",
        "",
        "To compute them again and compare, run this in the unpacked folder, or name the archive in place of the dot:",
        "",
        f"    {reproduce_command(manifest, '.')}",
        "",
        "That runs the Python files under plugins/, if there are any. It needs:",
    ]
    for name, need in manifest.needs.items():
        download = f", which are downloaded from {need.url} unless you name them" if need.url else ""
        lines.append(f"    {name}: {need.description}{download}")
    lines += ["", "The covers, as they were prepared:"]
    sets = {covers.digest: covers for result in results for covers in covers_by_key(result).values()}
    for covers in sets.values():
        lines.append(f"    {covers.label}: {covers.count:,}, {covers.size}, {covers.quality}; digest {covers.digest}")
    versions = sorted({f"    {name} {version}" for result in results for name, version in result.versions.items()})
    return "\n".join([*lines, "", "The versions:", *versions, ""])
