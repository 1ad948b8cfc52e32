"""Job logs. Hydra gives each job a file, and what plugins log in worker processes goes there too."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from stegmeter.workers import IsolatedWorkers


@contextmanager
def restoring_logs() -> Iterator[None]:
    """Undo what Hydra's jobs do to this process's loggers."""
    loggers = [logging.getLogger(), logging.getLogger("stegmeter")]
    before = [(logger, logger.level, list(logger.handlers)) for logger in loggers]
    try:
        yield
    finally:
        for logger, level, handlers in before:
            for handler in set(logger.handlers) - set(handlers):
                handler.close()
            logger.setLevel(level)
            logger.handlers = handlers


class JobWorkers(IsolatedWorkers):
    """Workers that log to the files that this process logs to."""

    def map[Item, Output](
        self, task: Callable[[Item], Output], items: Sequence[Item], **options: Any
    ) -> Iterator[Output]:
        root = logging.getLogger()
        files = {
            handler.baseFilename: handler.formatter
            for handler in root.handlers
            if isinstance(handler, logging.FileHandler)
        }
        return super().map(partial(_logging_to, files, root.level, task), items, **options)


def _logging_to[Item, Output](
    files: dict[str, logging.Formatter | None], level: int, task: Callable[[Item], Output], item: Item
) -> Output:
    with restoring_logs():
        root = logging.getLogger()
        root.setLevel(level)
        for file, formatter in files.items():
            handler = logging.FileHandler(file, encoding="utf-8", errors="backslashreplace", delay=True)
            handler.setFormatter(formatter)
            root.addHandler(handler)
        if files and logging.lastResort:
            # Warnings stay on the screen as well.
            root.addHandler(logging.lastResort)
        return task(item)
