"""The arguments of the commands that manage results."""

from stegmeter.cli.arguments.common import Commands, add_plugin_files, add_study, add_workspace, command
from stegmeter.cli.arguments.outputs import add_output
from stegmeter.cli.arguments.report import add_filters
from stegmeter.files.paths import user_path


def add_to(commands: Commands) -> None:
    """Add the commands."""
    sub = command(commands, "ui", "dashboard:ui", "open MLflow's dashboard on the charts of P_E")
    add_study(sub)
    sub.add_argument("--port", type=int, default=5000, help="on 127.0.0.1; 0 takes any free one (default: 5000)")
    sub.add_argument("--no-browser", action="store_true", help="only print the link")
    sub.add_argument("--follow", action="store_true", help="with a tracking server: stay, and redraw after deletions")

    sub = command(commands, "delete", "delete:delete", "show the results that match the filters, and delete them")
    add_study(sub)
    sub.add_argument("-y", "--yes", action="store_true", help="do not ask first")
    sub.add_argument("--lost", action="store_true", help="the cells whose results cannot be read, in place of filters")
    add_filters(sub)

    sub = command(commands, "share", "share:share", "pack a study's results, configs and plugins for a co-author")
    add_study(sub)
    add_output(sub, "ARCHIVE", "a zip archive")
    add_filters(sub)

    sub = command(commands, "reproduce", "reproduce:reproduce", "compute a shared study again, and compare")
    sub.epilog = "This runs the plugin files in the archive, so use it only on studies from people whom you trust."
    sub.add_argument("archive", type=user_path, metavar="ARCHIVE", help="made by `share`, packed or unpacked")
    sub.add_argument(
        "--covers",
        action="append",
        default=[],
        metavar="[NAME=]PATH",
        help="your copy of images or large inputs that the archive lacks; NAME is needed if it lacks several",
    )
    add_plugin_files(sub)
    add_workspace(sub)
    sub.add_argument("--study", metavar="NAME", help="where the new results go (default: the archive's name)")
    sub.add_argument("--workers", type=int, metavar="N", help="as in `run`")
    sub.add_argument("--device", default="auto", help="as in `run`")
