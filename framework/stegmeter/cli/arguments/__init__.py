"""The command's arguments. These modules import nothing slow, so that --help answers at once."""

import argparse

from stegmeter.cli.arguments import benchmark, export, messages, plugins, report, studies


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands."""
    parser = argparse.ArgumentParser(
        prog="stegmeter", description="Benchmark image steganography against steganalysis."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for family in benchmark, report, studies, plugins, export, messages:
        family.add_to(commands)
    return parser
