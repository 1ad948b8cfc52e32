"""The arguments of the commands that manage results."""

from stegmeter.cli.arguments.common import Commands, add_study, command
from stegmeter.cli.arguments.report import add_filters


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
