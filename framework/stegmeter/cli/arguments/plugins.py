"""The arguments of `plugins`, `check` and `new-plugin`."""

from typing import Literal

from stegmeter.cli.arguments.common import Commands, add_plugin_files, command
from stegmeter.files.paths import user_path

# Each template, and the kind of plugin that it makes.
TEMPLATE_KINDS: dict[str, Literal["embedder", "detector", "classifier"]] = {
    "embedder": "embedder",
    "wrapper": "embedder",
    "side_informed": "embedder",
    "lattice": "embedder",
    "detector": "detector",
    "network": "detector",
    "classifier": "classifier",
}


def add_to(commands: Commands) -> None:
    """Add the commands."""
    sub = command(commands, "plugins", "plugins:listing", "list the plugins and their parameters")
    add_plugin_files(sub)
    sub.add_argument("--format", choices=["table", "json", "md"], default="table")

    sub = command(commands, "check", "plugins:check", "check plugins against the contract")
    add_plugin_files(sub)
    sub.add_argument("names", nargs="+", metavar="NAME")
    sub.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a parameter of the plugin")

    sub = command(commands, "new-plugin", "scaffold:new_plugin", "write a small plugin package")
    sub.add_argument("name", metavar="NAME")
    sub.add_argument("--kind", choices=TEMPLATE_KINDS, default="embedder", help="what to start from")
    sub.add_argument("-o", "--output", type=user_path, metavar="DIR", help="default: ./NAME")
