"""Errors that say which plugin failed, and on what."""

import inspect
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from stegmeter.errors import PluginError, StegmeterError

_FRAMEWORK = Path(__file__).parents[1]


class Call(NamedTuple):
    """A plugin at work, and since when."""

    plugin: str
    start: float


# Those in progress, outermost first.
calls: list[Call] = []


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


def is_from_signal(error: BaseException) -> bool:
    """Tell whether an error is a signal handler's exit, which is how a launcher requeues a job."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return isinstance(error, SystemExit) and any(_was_given(callee, caller) for caller, callee in pairwise(frames))


@contextmanager
def blame(plugin: str, subject: str) -> Iterator[None]:
    """Name the plugin and what it was given in whatever goes wrong inside."""
    calls.append(call := Call(plugin, time.time()))
    try:
        yield
    except StegmeterError as error:
        raise _plain_kind(error)(f"{plugin} on {subject}: {error}") from None
    except (Exception, SystemExit) as error:
        if is_from_signal(error):
            raise
        raise PluginError(f"{plugin} failed on {subject}:\n{plugin_traceback(error)}") from error
    finally:
        calls.remove(call)


def _was_given(callee: FrameType, caller: FrameType) -> bool:
    """Python gives a signal handler the frame that it interrupts."""
    arguments = inspect.getargvalues(callee)
    named = [arguments.locals.get(name) for name in arguments.args]
    rest = arguments.locals.get(arguments.varargs, ()) if arguments.varargs else ()
    return any(argument is caller for argument in (*named, *rest))


def _plain_kind(error: StegmeterError) -> type[StegmeterError]:
    """Return the error's nearest class that is made from a message alone."""
    kinds = [kind for kind in type(error).__mro__ if issubclass(kind, StegmeterError)]
    return next(kind for kind in kinds if not any(map(inspect.isfunction, (kind.__init__, kind.__str__))))
