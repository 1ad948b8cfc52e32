"""The arguments of `run` and `cache`."""

from stegmeter.cli.arguments.common import Commands, add_plugin_files, add_workspace, command


def add_to(commands: Commands) -> None:
    """Add the commands."""
    # `run --help` is Hydra's, which lists the plugins.
    sub = commands.add_parser(
        "run", help="measure detection error, for one cell or a sweep", add_help=False, allow_abbrev=False
    )
    sub.set_defaults(handler="run:run")
    add_plugin_files(sub)

    sub = command(commands, "cache", "cache:cache", "show or clear the cache; results stay")
    add_workspace(sub)
    sub.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
