"""`stegmeter new-plugin`."""

import argparse
import re
import shlex
from pathlib import Path
from string import Template

from stegmeter.cli.arguments.plugins import TEMPLATE_KINDS
from stegmeter.errors import SettingError
from stegmeter.extensions.registry import registry

_TEMPLATES = Path(__file__).with_name("templates")


def new_plugin(options: argparse.Namespace) -> None:
    """Write a package with one working plugin and its test."""
    name, kind = options.name, TEMPLATE_KINDS[options.kind]
    if not re.fullmatch(r"[A-Za-z]([A-Za-z0-9_-]*[A-Za-z0-9])?", name):
        raise SettingError(f"a plugin's name is letters, digits, _ and -, and starts with a letter; {name!r} is not")
    if taken := registry(()).entries[kind].get(name):
        raise SettingError(f"the {kind} name {name!r} is taken by {taken.origin}")
    folder = options.output or Path(name).absolute()
    if folder.exists() and any(folder.iterdir()):
        raise SettingError(f"{folder} exists and is not empty")
    words = re.split("[-_]+", name)
    module = "_".join(["stegmeter", *words]).lower()
    requires = "stegmeter[neural]" if options.kind == "network" else "stegmeter"
    # The suffix keeps a name such as `none` from becoming a keyword.
    values = {
        "name": name,
        "kind": kind,
        "module": module,
        "requires": requires,
        "Class": "".join(map(str.title, [*words, kind])),
    }
    files = {"pyproject.toml": "pyproject", f"{module}.py": options.kind, f"tests/test_{module}.py": "test"}
    for target, template in files.items():
        (folder / target).parent.mkdir(parents=True, exist_ok=True)
        text = Template((_TEMPLATES / f"{template}.txt").read_text(encoding="utf-8")).substitute(values)
        (folder / target).write_text(text, encoding="utf-8")
    where = shlex.quote(str(folder))
    print(f"Wrote {folder}. Next:\n  pip install -e {where}\n  pytest {where}\n  stegmeter run {kind}={name}")
