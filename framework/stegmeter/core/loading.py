"""Importing large libraries quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading_for_good() -> Iterator[None]:
    """Keep the garbage collector off what is made here, and off all that exists already.

    Modules live as long as the process. Searching them for garbage, while they load and again at the exit, takes a
    quarter of a short command's time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
