"""Tab completion. Hydra completes the keys of a whole command line, so it gets those after ``run`` alone."""

import os
from itertools import pairwise
from pathlib import Path

from stegmeter.files.paths import user_path

_COMMANDS_WITH_KEYS = ("run", "train")
_PLUGIN_FLAGS = ("-p", "--plugin")
_FLAGS_WITH_A_FILE = (*_PLUGIN_FLAGS, "-o", "--output")


def narrow_line() -> tuple[Path, ...] | None:
    """Leave Hydra's part in COMP_LINE, and return the plugin files. None means that Hydra has nothing to offer."""
    line = os.environ.get("COMP_LINE", "")
    # The last word is the one being typed, and is empty after a space.
    *before, current = line.split(" ")
    program, *words = filter(None, before or [current])
    if not words or words[0] not in _COMMANDS_WITH_KEYS or words[-1] in _FLAGS_WITH_A_FILE:
        return None
    files, keys = [], []
    for previous, word in pairwise(words):
        if previous in _PLUGIN_FLAGS:
            files.append(user_path(word))
        elif "=" in word and not word.startswith("-"):
            keys.append(word)
    os.environ["COMP_LINE"] = " ".join([program, *keys, current])
    return tuple(files)
