"""Hydra's flags, as far as stegmeter must understand them before Hydra does."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stegmeter.errors import SettingError
from stegmeter.files.paths import user_path

# Flags that ask Hydra a question, and how many values each takes.
_QUESTIONS = {
    ("--help", "-h"): 0,
    ("--hydra-help",): 0,
    ("--version",): 0,
    ("--resolve",): 0,
    ("--shell-completion", "-sc"): 0,
    ("--cfg", "-c"): 1,
    ("--package",): 1,
    ("--info", "-i"): "?",
}


class _Question(argparse.Action):
    def __call__(self, parser: object, namespace: argparse.Namespace, values: object, flag: str | None = None) -> None:
        words = [values] if isinstance(values, str) else values
        namespace.questions = [
            *namespace.questions,
            self.option_strings[0],
            *(words if isinstance(words, list) else []),
        ]


@dataclass(frozen=True)
class Flags:
    """What follows ``run``. `questions` are the words that only Hydra answers, such as ``--cfg job``."""

    overrides: list[str]
    multirun: bool
    questions: list[str]
    config_path: Path | None
    config_dir: Path | None
    config_name: str | None

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> Flags:
        """Read the arguments."""
        parser = argparse.ArgumentParser("stegmeter run", "%(prog)s [-p FILE] [-m] [KEY=VALUE ...]", add_help=False)
        parser.add_argument("overrides", nargs="*")
        parser.add_argument("--multirun", "-m", action="store_true")
        parser.add_argument("--run", "-r", dest="multirun", action="store_false")
        parser.add_argument("--config-path", "-cp", type=user_path)
        parser.add_argument("--config-dir", "-cd", type=user_path)
        parser.add_argument("--config-name", "-cn")
        for names, values in _QUESTIONS.items():
            parser.add_argument(*names, dest="questions", action=_Question, nargs=values, default=[])  # type: ignore[arg-type]
        return cls(**vars(parser.parse_intermixed_args(arguments)))

    def own_config(self, other_folders: Sequence[Path]) -> Path | None:
        """Return the file that --config-path and --config-name choose, if they choose one."""
        if self.config_path is None and self.config_name in (None, "config"):
            return None
        name = (self.config_name if self.config_name else "config").removesuffix(".yaml") + ".yaml"
        folders = [self.config_path] if self.config_path else other_folders
        for folder in folders:
            if (folder / name).is_file():
                return folder / name
        where = self.config_path if self.config_path else "any config folder; name one with --config-path"
        raise SettingError(f"there is no {name} in {where}")
