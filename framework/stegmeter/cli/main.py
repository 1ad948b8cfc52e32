"""The command's arguments, and how it ends. Each subcommand's module loads only when it is chosen."""

import argparse
import importlib
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from stegmeter.errors import StegmeterError
from stegmeter.files.paths import user_path

log = logging.getLogger("stegmeter")

_FILTERS = ("embedder", "detector", "classifier", "payload", "covers", "quality", "coding", "seed", "splits")
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = _parser()
    options, rest = parser.parse_known_args(argv)
    if rest and options.command != "run":
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    options.hydra = rest
    options.plugins = tuple(dict.fromkeys(getattr(options, "plugins", ())))
    # After an interruption, joblib's helper process warns of what it is about to clean up anyway.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    show_log()
    module, function = options.handler.split(":")
    try:
        # Schedulers stop a job with SIGTERM, and a shell starts background jobs with SIGINT ignored.
        for stop in signal.SIGINT, signal.SIGTERM:
            signal.signal(stop, signal.default_int_handler)
        return int(getattr(importlib.import_module(f"stegmeter.cli.{module}"), function)(options) or 0)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (StegmeterError, OSError) as error:
        log.error("error: %s", error)
        return 1
    except KeyboardInterrupt:
        log.error("\nInterrupted.%s", " Run the same command again to resume." if options.command == "run" else "")
        _leave_now(_INTERRUPTED)
        return _INTERRUPTED


def show_log() -> None:
    """Send this process's messages to standard error."""
    if not log.handlers:
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
        log.propagate = False


def _leave_now(status: int) -> None:
    """Stop the workers and exit, without waiting for threads. Everything on disk is whole at any moment."""
    import psutil

    for child in psutil.Process().children(recursive=True):
        # The trackers end by themselves once the others have, and remove the workers' semaphores.
        with suppress(psutil.Error):
            if "resource_tracker" not in " ".join(child.cmdline()):
                child.kill()
    sys.stdout.flush()
    os._exit(status)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="stegmeter", description="Benchmark image steganography against steganalysis."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, handler: str, summary: str, *, plugins: bool = False, workspace: bool = False
    ) -> argparse.ArgumentParser:
        # `run --help` is Hydra's, which lists the plugins.
        sub = commands.add_parser(name, help=summary, description=summary, add_help=name != "run", allow_abbrev=False)
        sub.set_defaults(handler=handler)
        if plugins:
            sub.add_argument(
                "-p",
                "--plugin",
                dest="plugins",
                type=user_path,
                action="append",
                default=[],
                metavar="FILE",
                help="load a plugin file",
            )
        if workspace:
            sub.add_argument("--workspace", type=user_path, default="stegmeter-workspace", metavar="DIR")
        return sub

    def plugin_choice(sub: argparse.ArgumentParser, kind: str) -> None:
        sub.add_argument(f"--{kind}", required=True, metavar="NAME")
        sub.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=f"a parameter of the {kind}")

    command("run", "run:run", "measure detection error, for one cell or a sweep", plugins=True)

    sub = command("report", "results:report", "print or save the results", workspace=True)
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
    filters = sub.add_argument_group("filters", "Each takes one or more values, which may hold * and ?.")
    for name in _FILTERS:
        filters.add_argument(f"--{name}", nargs="+", action="extend", metavar="VALUE")

    sub = command("ui", "results:ui", "open MLflow's dashboard on the P_E chart", workspace=True)
    sub.add_argument("--port", type=int, default=5000, help="on 127.0.0.1; 0 takes any free one (default: 5000)")
    sub.add_argument("--no-browser", action="store_true", help="only print the link")

    sub = command("plugins", "plugins:listing", "list the plugins and their parameters", plugins=True)
    sub.add_argument("--format", choices=["table", "json", "md"], default="table")

    sub = command("check", "plugins:check", "check plugins against the contract", plugins=True)
    sub.add_argument("names", nargs="+", metavar="NAME")
    sub.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a parameter of the plugin")

    sub = command("new-plugin", "scaffold:new_plugin", "write a small plugin package")
    sub.add_argument("name", metavar="NAME")
    sub.add_argument("--kind", choices=["embedder", "detector", "classifier"], default="embedder")
    sub.add_argument("-o", "--output", type=user_path, metavar="DIR", help="default: ./NAME")

    embed = command("embed", "export:embed", "write stego files for a cover or a folder of them", plugins=True)
    embed.add_argument(
        "-o", "--output", type=user_path, required=True, metavar="PATH", help="a folder or, for one cover, a file"
    )
    plugin_choice(embed, "embedder")
    embed.add_argument("--seed", type=int, default=0)
    embed.add_argument("--height", type=int, help="code a real random message, with this constraint height")
    embed.add_argument("--maps", action="store_true", help="also write each cover's change probabilities, as .npz")
    embed.add_argument(
        "--covers-output", type=user_path, metavar="DIR", help="also write the covers, through the same writer"
    )
    embed.add_argument("--overwrite", action="store_true", help="replace earlier outputs, though never an input")
    features = command("features", "export:features", "write the feature matrix of an image or a folder", plugins=True)
    features.add_argument("-o", "--output", type=user_path, required=True, metavar="FILE", help="a .npz or .mat file")
    plugin_choice(features, "detector")
    features.add_argument("--embedder", metavar="NAME", help="whose probabilities an aware detector gets")
    features.add_argument(
        "--embedder-set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a parameter of that embedder",
    )
    for sub in embed, features:
        sub.add_argument("input", type=user_path, metavar="INPUT", help="an image, a folder or a zip archive")
        sub.add_argument(
            "--payload",
            type=float,
            default=0.4,
            help="bits per non-zero AC coefficient, or per pixel (default: 0.4)",
        )
        sub.add_argument(
            "--quality", type=int, help="at which a JPEG method gets lossless images compressed (default: 75)"
        )
        sub.add_argument("--recursive", action="store_true", help="also take the images in subfolders")
        sub.add_argument("--workers", type=int, help="default: every usable core")

    hide = command("hide", "messages:hide", "hide a message in an image", plugins=True)
    hide.add_argument("cover", type=user_path, metavar="COVER")
    hide.add_argument("message", type=user_path, metavar="MESSAGE_FILE")
    hide.add_argument("-o", "--output", type=user_path, required=True, metavar="STEGO")
    hide.add_argument(
        "--height",
        type=int,
        choices=range(7, 13),
        default=10,
        help="a trellis code's constraint height (default: 10)",
    )
    reveal = command("reveal", "messages:reveal", "read a hidden message", plugins=True)
    reveal.add_argument("stego", type=user_path, metavar="STEGO")
    reveal.add_argument("-o", "--output", type=user_path, required=True, metavar="MESSAGE_FILE")
    for sub in hide, reveal:
        plugin_choice(sub, "embedder")
        sub.add_argument(
            "--key-file",
            type=user_path,
            required=True,
            metavar="FILE",
            help="holds a password, or any secret bytes",
        )

    sub = command("cache", "cache:cache", "show or clear the cache; results stay", workspace=True)
    sub.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    return parser
