"""Noticing what a user's code reads: files, environment variables and modules. It all goes into the ledger.

Files are seen through Python's audit events, and so not when compiled code opens them itself.
"""

import glob
import os
import re
import shutil
import sys
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from stegmeter.core.blame import calls
from stegmeter.core.provenance.inputs import File, Input, Listing, Module, Variable
from stegmeter.core.provenance.ledger import ledger
from stegmeter.core.provenance.origins import Origin, file_origin

# They say where a job runs, and differ between the jobs of one sweep.
_PLACEMENT = re.compile(r"(SLURM|SUBMITIT|OPENBLAS)_.*|.*_(NUM|MAX)_THREADS|CUDA_VISIBLE_DEVICES|HOSTNAME|TMPDIR")
_SYSTEM = re.compile(r"/(proc|sys|dev(?!/shm)|etc|lib|usr/lib)/")
_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# The framework's functions that plugins call. The rest of it reads covers and caches for itself.
_HELPERS = ("stegmeter.core.", "stegmeter.files.")
_REGISTRY = ("stegmeter.extensions.registry", "stegmeter.extensions.announcements")
_IMPORTING = ("importlib._bootstrap", "_frozen_importlib")
# These read code, to load it, to compile it or to quote it.
_CODE_READERS = (*_IMPORTING, "numba.", "linecache", "importlib.metadata")
_ENVIRONMENT_HELPERS = frozenset({"os", "collections.abc", "_collections_abc", "posixpath", "ntpath"})

_cached_code = SourceFileLoader.get_code
_booking = threading.local()


def watch_imports() -> None:
    """Remember the source of each module from now on, and run the user's from it rather than from bytecode."""
    # Its first answer imports modules.
    file_origin(os.__file__)
    SourceFileLoader.get_code = _fresh_code  # type: ignore[method-assign, assignment]


@cache
def watch() -> None:
    """Trace this process from now on."""
    watch_imports()
    os.environ.__class__ = _Environment
    sys.addaudithook(_audit)


def note(inputs: Iterable[Input], caller: FrameType | None) -> None:
    """Book inputs for the plugins that are at work in this frame. If there are none, the inputs are not asked for."""

    def note_each(owners: list[Hashable]) -> None:
        for read in inputs:
            ledger.note(owners, read)

    _book(caller, note_each)


def has_stale_bytecode(path: Path) -> bool:
    """Tell whether Python's own import would run other code than the file holds.

    It trusts bytecode if the source has the same size and time.
    """
    loader = SourceFileLoader(path.stem, str(path))
    return _cached_code(loader, path.stem) != loader.source_to_code(path.read_bytes(), str(path))


def _fresh_code(loader: SourceFileLoader, name: str) -> CodeType | None:
    if file_origin(loader.path) not in (Origin.USER, Origin.BUILT_IN):
        return _cached_code(loader, name)
    path, source = Path(loader.path).absolute(), loader.get_data(loader.path)
    ledger.begin_module(path, source)
    if file_origin(loader.path) is Origin.BUILT_IN:
        return _cached_code(loader, name)
    caller: FrameType | None = sys._getframe(1)
    while caller and _module(caller).startswith(_IMPORTING):
        caller = caller.f_back
    note([Module(str(path))], caller)
    return loader.source_to_code(source, loader.path)


class _Listed(str):
    """A variable's name that came from going through them all, as when they are copied for another program."""


class _Environment(os._Environ):  # type: ignore[type-arg]
    def __getitem__(self, name: str) -> Any:
        caller = _asker(sys._getframe(1))
        # Libraries read many variables that decide no number.
        if _is_users(caller) and type(name) is str and not _PLACEMENT.fullmatch(name):
            note([Variable(name)], caller)
        return super().__getitem__(name)

    def __setitem__(self, name: str, text: Any) -> None:
        super().__setitem__(name, text)
        if _is_users(caller := _asker(sys._getframe(1))):
            _book(caller, lambda owners: ledger.note_assignment(owners, Variable(name)))

    def __iter__(self) -> Iterator[str]:
        names = super().__iter__()
        return map(_Listed, names) if _is_users(_asker(sys._getframe(1))) else names


def _asker(frame: FrameType) -> FrameType:
    """Return the frame that asks for a variable, through ``os.getenv`` or the like."""
    while frame.f_back and _module(frame) in _ENVIRONMENT_HELPERS:
        frame = frame.f_back
    return frame


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_users(frame: FrameType) -> bool:
    return file_origin(frame.f_code.co_filename) is Origin.USER


def _owners(frame: FrameType | None) -> list[Hashable]:
    """Return the module being imported, or the plugins at work, if the user's code led to this frame."""
    is_users = False
    while frame:
        module = _module(frame)
        if _is_users(frame):
            is_users = True
            if frame.f_code.co_name == "<module>" and (file := Path(frame.f_code.co_filename)) in ledger.sources:
                return [file]
        elif module in _REGISTRY and is_users:
            pass  # A plugin that is fetched by name is built for whoever fetches it.
        elif module.startswith(_CODE_READERS) or (module.startswith("stegmeter.") and not module.startswith(_HELPERS)):
            break
        frame = frame.f_back
    return list(ledger.accounts(call.plugin for call in calls)) if is_users else []


def _book(frame: FrameType | None, action: Callable[[list[Hashable]], None]) -> None:
    # Booking reads files and variables too.
    if getattr(_booking, "is_busy", False):
        return
    _booking.is_busy = True
    try:
        if owners := _owners(frame):
            action(owners)
    finally:
        _booking.is_busy = False


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS:
        _book(sys._getframe().f_back, lambda owners: _EVENTS[event](owners, *arguments))


def _name(path: Any) -> str:
    """Return a path as text, or nothing if it is a descriptor, or belongs to the system or to a library."""
    if not isinstance(path, str | bytes | os.PathLike):
        return ""
    name = os.fsdecode(path)
    if "\0" in name or _SYSTEM.match(name) or file_origin(str(Path(name).absolute())) is not Origin.USER:
        return ""
    return name


def _read(owners: list[Hashable], path: Any, *_: object) -> None:
    if not (name := _name(path)):
        return
    # Unlike Path's methods, these raise nothing, whatever the text.
    if not os.path.exists(name):  # noqa: PTH110
        ledger.note(owners, File(name))
    elif calls and calls[0].start <= Path(name).stat().st_ctime <= time.time():
        # It was made during this call, by another program or by compiled code.
        ledger.note_scratch(Path(name))
    elif Path(name).is_file():
        ledger.note(owners, File(name))


def _written(owners: list[Hashable], path: Any, *_: object) -> None:
    # tempfile opens the folder of a nameless file for writing.
    if (name := _name(path)) and not os.path.isdir(name):  # noqa: PTH112
        ledger.note_scratch(Path(name))


def _removed(owners: list[Hashable], path: Any, folder_descriptor: int) -> None:
    # With a descriptor, the name is not relative to the working folder.
    if folder_descriptor == -1:
        _written(owners, path)


def _opened(owners: list[Hashable], path: Any, mode: object, flags: int) -> None:
    (_written if flags & _WRITING else _read)(owners, path)


def _listed(owners: list[Hashable], folder: Any, pattern: object = "*") -> None:
    if name := _name("." if folder is None else folder):
        ledger.note(owners, Listing(str(Path(glob.escape(name), str(pattern)))))


def _globbed(owners: list[Hashable], pattern: Any, *_: object) -> None:
    if name := _name(pattern):
        ledger.note(owners, Listing(name))


def _started(owners: list[Hashable], words: Any, folder: Any = None) -> None:
    listed = words if isinstance(words, list | tuple) else [words]
    texts = [os.fsdecode(word) for word in listed]
    # A shell's command is one word, and an option may end in a file.
    parts = [part for text in texts for part in re.split(r"[\s='\"]+", text) if part]
    programs = [shutil.which(word) for word in parts[:1]]
    for word in filter(None, [*programs, *texts, *parts]):
        if (name := _name(Path(os.fsdecode(folder or "."), word))) and os.path.isfile(name):  # noqa: PTH113
            ledger.note(owners, File(name), is_guess=True)


_EVENTS: dict[str, Callable[..., None]] = {
    "open": _opened,
    "ctypes.dlopen": _read,
    "sqlite3.connect": _read,
    "os.remove": _removed,
    "os.rename": lambda owners, source, target, *_: _written(owners, target),
    "tempfile.mkdtemp": lambda owners, folder: ledger.note_scratch(Path(os.fsdecode(folder))),
    "os.listdir": _listed,
    "os.walk": lambda owners, folder, *_: _listed(owners, folder, "**"),
    "glob.glob": _globbed,
    "pathlib.Path.glob": _listed,
    "pathlib.Path.rglob": lambda owners, folder, pattern: _listed(owners, folder, f"**/{pattern}"),
    "os.system": _started,
    "subprocess.Popen": lambda owners, program, words, folder, _: _started(owners, words, folder),
}
