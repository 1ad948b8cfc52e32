"""Taking this machine's paths out of configs and results."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stegmeter.cli.handover.manifest import Need, map_texts, placeholder
from stegmeter.files.paths import user_path
from stegmeter.pipeline.cast import ROLES
from stegmeter.results.outbox import covers_by_key
from stegmeter.results.result import Result

MAX_INPUT_BYTES = 100 * 10**6

_OF_THIS_MACHINE = ("workspace", "workers", "cache_gb", "device", "dry_run", "study", "paper")
# The built-in plugins' parameters that are paths even if they are one bare word.
_PATH_KEYS = ("path", "model")
# One with a user or a query may hold a secret.
_PUBLIC_URL = re.compile(r"https?://[^@?]*")


@dataclass
class Places:
    """What stands for each path: a small input is packed, and images are left for the receiver to name."""

    needs: dict[str, Need] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    _stand_ins: dict[str, str] = field(default_factory=dict)

    def config(self, values: dict[str, Any], result: Result) -> dict[str, Any]:
        """Return a job's config without this machine's paths and resources."""
        config = {key: value for key, value in values.items() if key not in _OF_THIS_MACHINE}
        for key, covers in covers_by_key(result).items():
            if key in config:
                config[key] = self._covers(dict(config[key]), key, covers.label)
        for role in ROLES.keys() & config.keys():
            is_premade = config[role]["name"] == "premade"
            config[role] = map_texts(config[role], self._stegos if is_premade else self._parameter)
        # A test set that came to the same images as the covers leaves no record, but may still name a path.
        if config.get("test_covers") and not result.test_covers:
            config["test_covers"] = self._covers(dict(config["test_covers"]), "test_covers", result.covers.label)
        return config

    def result(self, result: Result) -> Result:
        """Return a result whose parameters, and causes for leaving files out, name no path."""

        def parameter(key: str, text: str) -> str:
            return self._stand_ins.get(text, Path(text).name if Path(text).is_absolute() else text)

        fields = result.model_dump()
        mismatch = [fields["tested_on"]["embedder"]] if fields["tested_on"] else []
        for method in filter(None, [fields["embedder"], fields["detector"], fields["classifier"], *mismatch]):
            for part in "parameters", "changed":
                method[part] = map_texts(method[part], parameter)
        for key in covers_by_key(result):
            fields[key]["left_out"] = map_texts(fields[key]["left_out"], lambda name, cause: self._scrub(cause))
        return Result(**fields)

    def _covers(self, node: dict[str, Any], key: str, label: str) -> dict[str, Any]:
        url = node.get("url")
        public_url = url if url and _PUBLIC_URL.fullmatch(url) else None
        if key == "covers" or node.get("path") or url or node.get("label"):
            # The default is the name of the folder, which may be another there.
            node["label"] = label
        if source := node.get("path") or url:
            node["path"] = self._need(str(source), label, Need(description=f"the covers {label}", url=public_url))
            node["url"] = public_url
        if node.get("names"):
            node["names"] = self._input(str(node["names"]))
        return node

    def _stegos(self, key: str, text: str) -> str:
        name = Path(text).name
        return self._need(text, name, Need(description=f"the stegos {name}")) if key == "path" else text

    def _parameter(self, key: str, text: str) -> str:
        # Unlike Path.exists, this says no to text that is too long to be a name.
        exists = os.path.exists(text)  # noqa: PTH110
        if key == "name" or text in ("", "."):
            return text
        is_whole_path = Path(text).is_absolute() or text.startswith("~")
        return self._input(text) if is_whole_path or (exists and (key in _PATH_KEYS or _has_path_sign(text))) else text

    def _input(self, text: str) -> str:
        if text not in self._stand_ins:
            path = user_path(text)
            files = [file for file in [path, *sorted(path.rglob("*"))] if file.is_file()]
            if not files or sum(file.stat().st_size for file in files) > MAX_INPUT_BYTES:
                return self._need(text, path.name, Need(description=f"the file or folder {path.name}"))
            folder = f"inputs/{len(self.inputs) + 1}"
            self.files |= {f"{folder}/{file.relative_to(path.parent).as_posix()}": file.read_bytes() for file in files}
            self.inputs.append(f"{folder}/{path.name}")
            self._stand_ins[text] = self.inputs[-1]
        return self._stand_ins[text]

    def _need(self, text: str, label: str, need: Need) -> str:
        if text not in self._stand_ins:
            # Typed in a shell, as NAME=PATH.
            stem = re.sub(r"[^A-Za-z0-9_.]+", "_", label)
            name = stem if stem and stem not in self.needs else f"{stem}_{len(self.needs) + 1}"
            self.needs[name] = need
            self._stand_ins[text] = placeholder(name)
        return self._stand_ins[text]

    def _scrub(self, sentence: str) -> str:
        for text, stand_in in self._stand_ins.items():
            sentence = sentence.replace(str(user_path(text)), stand_in)
        return sentence


def _has_path_sign(text: str) -> bool:
    return "." in text or os.sep in text
