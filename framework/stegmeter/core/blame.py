"""Errors that say which plugin failed, and on what."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stegmeter.errors import PluginError, StegmeterError

_FRAMEWORK = Path(__file__).parents[1]


def plugin_traceback(error: BaseException) -> str:
    """Format an exception without the frames of the framework and of the import machinery."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        frame
        for frame in frames
        if not Path(frame.filename).is_relative_to(_FRAMEWORK)
        and not frame.filename.endswith("contextlib.py")
        and "importlib" not in frame.filename
    ]
    lines = ["Traceback (most recent call last):\n", *traceback.format_list(own)] if own else []
    return "".join(lines + traceback.format_exception_only(error)).rstrip()


@contextmanager
def blame(plugin: str, subject: str) -> Iterator[None]:
    """Name the plugin and what it was given in whatever goes wrong inside."""
    try:
        yield
    except StegmeterError as error:
        raise type(error)(f"{plugin} on {subject}: {error}") from None
    except (Exception, SystemExit) as error:
        raise PluginError(f"{plugin} failed on {subject}:\n{plugin_traceback(error)}") from error
