"""The arguments of `report`."""

import argparse

from stegmeter.cli.arguments.common import Commands, add_study, command
from stegmeter.files.paths import user_path

_FILTERS = ("embedder", "detector", "classifier", "payload", "covers", "quality", "coding", "seed", "splits")


def add_to(commands: Commands) -> None:
    """Add the commands."""
    sub = command(commands, "report", "report:report", "print or save the results")
    add_study(sub)
    sub.add_argument(
        "--format",
        choices=["table", "json", "csv", "md", "tex", "html", "pdf"],
        help="default: by the suffix of -o, else table",
    )
    sub.add_argument("-o", "--output", type=user_path, metavar="FILE")
    sub.add_argument("--baseline", metavar="NAME", help="show paired differences from this embedder or detector")
    sub.add_argument(
        "--secure-payload",
        type=float,
        metavar="P_E",
        help="show the payload at which each curve crosses P_E, such as 0.4",
    )
    sub.add_argument("--paper", metavar="NAME", help="add published figures: crf_table1, crf_table2 or ssis_table1")
    sub.add_argument("--timings", action="store_true", help="show seconds per image")
    add_filters(sub)


def add_filters(parser: argparse.ArgumentParser) -> None:
    """Add the options that choose cells."""
    filters = parser.add_argument_group("filters", "Each takes one or more values, which may hold * and ?.")
    for name in _FILTERS:
        filters.add_argument(f"--{name}", nargs="+", action="extend", metavar="VALUE")
