"""How the command starts and ends. Each subcommand's module loads only when it is chosen."""

import gc
import importlib
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from stegmeter.cli.arguments import make_parser
from stegmeter.core.loading import loading_for_good
from stegmeter.errors import StegmeterError

log = logging.getLogger("stegmeter")

_INTERRUPTED = 130
# These hand what argparse does not know to Hydra, and resume where they were stopped.
_TAKE_KEYS = ("run", "train")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if arguments[:1] == ["-sc"]:
        # Hydra's completion script calls the program without a command.
        arguments.insert(0, "run")
    parser = make_parser()
    options, rest = parser.parse_known_args(arguments)
    if sys.flags.optimize:
        _start_again_with_assertions(arguments)
    if rest and options.command not in _TAKE_KEYS:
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
        with loading_for_good():
            command = getattr(importlib.import_module(f"stegmeter.cli.{module}"), function)
        return int(command(options) or 0)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (StegmeterError, OSError) as error:
        log.error("error: %s", error)
        return 1
    except KeyboardInterrupt:
        hint = " Run the same command again to resume." if options.command in _TAKE_KEYS else ""
        log.error("\nInterrupted.%s", hint)
        _leave_now(_INTERRUPTED)
        return _INTERRUPTED


def run_and_exit() -> NoReturn:
    """Be the whole process."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        # A label that the terminal cannot show must not cost the table.
        sys.stdout.reconfigure(errors="backslashreplace")
    status = main()
    # What is left needs no search for garbage, which would take longer than the rest of the exit.
    gc.freeze()
    sys.exit(status)


def show_log() -> None:
    """Send this process's messages to standard error."""
    if not log.handlers:
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
        log.propagate = False


def _start_again_with_assertions(arguments: list[str]) -> None:
    """Hydra's parser does some of its work inside assert statements, which PYTHONOPTIMIZE removes."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONOPTIMIZE"}
    os.execve(sys.executable, [sys.executable, "-P", "-m", "stegmeter", *arguments], environment)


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
