"""Importing large libraries quickly."""

import atexit
import gc
import sys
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


@atexit.register
def _thaw_for_triton() -> None:
    """Triton, which PyTorch imports, would list at the exit all of it that is frozen as a leak."""
    if "triton" in sys.modules:
        gc.unfreeze()
