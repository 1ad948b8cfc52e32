"""The arguments that name a command's output."""

import argparse

from stegmeter.files.outputs import output_path


def add_output(parser: argparse.ArgumentParser, metavar: str, help: str | None = None, required: bool = True) -> None:
    """Add -o and --overwrite, for `files.outputs.require_writable` and `writing`."""
    parser.add_argument("-o", "--output", type=output_path, required=required, metavar=metavar, help=help)
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output, though never an input")
