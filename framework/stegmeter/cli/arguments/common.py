"""The arguments that several commands share."""

import argparse

from stegmeter.files.paths import user_path

type Commands = argparse._SubParsersAction[argparse.ArgumentParser]


def command(commands: Commands, name: str, handler: str, summary: str) -> argparse.ArgumentParser:
    """Add a command, whose `handler` is MODULE:FUNCTION in `stegmeter.cli`."""
    parser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    parser.set_defaults(handler=handler)
    return parser


def add_plugin_files(parser: argparse.ArgumentParser) -> None:
    """Add -p."""
    parser.add_argument(
        "-p",
        "--plugin",
        dest="plugins",
        type=user_path,
        action="append",
        default=[],
        metavar="FILE",
        help="load a plugin file",
    )


def add_plugin_choice(parser: argparse.ArgumentParser, kind: str) -> None:
    """Add --embedder or --detector, with its --set."""
    parser.add_argument(f"--{kind}", required=True, metavar="NAME")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=f"a parameter of the {kind}")


def add_workspace(parser: argparse.ArgumentParser) -> None:
    """Add --workspace."""
    parser.add_argument("--workspace", type=user_path, default="stegmeter-workspace", metavar="DIR")


def add_study(parser: argparse.ArgumentParser) -> None:
    """Add --workspace and --study."""
    add_workspace(parser)
    parser.add_argument("--study", default="stegmeter", metavar="NAME", help="as in `run` (default: stegmeter)")


def add_images(parser: argparse.ArgumentParser) -> None:
    """Add the images that a command works on."""
    parser.add_argument("input", type=user_path, metavar="IMAGES", help="an image, a folder or a zip archive")
    parser.add_argument("--recursive", action="store_true", help="also take the images in subfolders")
    parser.add_argument("--workers", type=int, help="default: every usable core")
