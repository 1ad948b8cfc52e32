"""The arguments of `report`."""

import argparse

from stegmeter.cli.arguments.common import Commands, add_study, command
from stegmeter.cli.arguments.outputs import add_output
from stegmeter.files.paths import user_path

# The keys of `report.cells.FILTERS`, which would take too long to import for --help.
_FILTERS = (
    *("embedder", "detector", "classifier", "payload", "covers", "quality", "coding", "seed", "splits"),
    *("test_embedder", "test_payload", "unit", "spread"),
)


def add_to(commands: Commands) -> None:
    """Add the commands."""
    sub = command(commands, "report", "report:report", "print or save the results")
    add_study(sub)
    sub.add_argument(
        "--format",
        choices=["table", "json", "csv", "md", "tex", "html", "pdf"],
        help="default: by the suffix of -o, else table",
    )
    add_output(sub, "FILE", "default: standard output", required=False)
    sub.add_argument("--spec", type=user_path, metavar="FILE", help="a YAML file of names, order, caption and options")
    base = sub.add_mutually_exclusive_group()
    base.add_argument("--baseline", metavar="NAME", help="show paired differences from this embedder or detector")
    base.add_argument(
        "--own-base",
        action="store_true",
        default=None,
        help="show each wrapper's paired difference from its base, and each variant's from the defaults",
    )
    sub.add_argument(
        "--secure-payload",
        type=float,
        metavar="P_E",
        help="show the payload at which each curve crosses P_E, such as 0.4",
    )
    sub.add_argument("--paper", metavar="NAME", help="add published figures: crf_table1, crf_table2 or ssis_table1")
    sub.add_argument("--timings", action="store_true", default=None, help="show seconds per image")

    figures = sub.add_argument_group("figures")
    figures.add_argument("--figures", type=user_path, metavar="DIR", help="also write each figure to a file of its own")
    figures.add_argument("--figure-format", choices=["pdf", "png", "svg"], help="default: pdf")
    figures.add_argument("--x", metavar="KEY", help="plot P_E against a parameter, such as embedder.passes")
    figures.add_argument("--width", help="of figures and LaTeX tables: column (252 points), page (516) or a number")
    add_filters(sub)


def add_filters(parser: argparse.ArgumentParser) -> None:
    """Add the options that choose cells."""
    filters = parser.add_argument_group("filters", "Each takes one or more values, which may hold * and ?.")
    for name in _FILTERS:
        filters.add_argument(f"--{name.replace('_', '-')}", nargs="+", action="extend", metavar="VALUE")
