"""The arguments of the commands that manage results."""

from stegmeter.cli.arguments.common import Commands, add_study, command


def add_to(commands: Commands) -> None:
    """Add the commands."""
    sub = command(commands, "ui", "dashboard:ui", "open MLflow's dashboard on the P_E chart")
    add_study(sub)
    sub.add_argument("--port", type=int, default=5000, help="on 127.0.0.1; 0 takes any free one (default: 5000)")
    sub.add_argument("--no-browser", action="store_true", help="only print the link")
