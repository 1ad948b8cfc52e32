"""The embedder's stand-in for stego files made elsewhere."""

from pathlib import Path

from stegmeter.core.parameters import Plugin


class Premade(Plugin):
    """Stego files made by another program, paired with the covers by name.

    Parameters
    ----------
    path : Path
        A folder or zip archive of stegos.
    """

    name = "premade"
    path: Path | None = None
