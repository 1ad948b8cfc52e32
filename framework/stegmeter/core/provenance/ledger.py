"""What this process has read on behalf of each plugin, and of each module while it was imported."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from stegmeter.core.provenance.inputs import File, Input, Module
from stegmeter.core.provenance.syntax import parse


class Account(NamedTuple):
    """One version of the plugins that have some name."""

    name: str
    code: str


@dataclass
class Reading:
    """The last time that an input was read.

    Attributes
    ----------
    reader : object
        Stands for the instance that read it.
    is_held : bool
        That instance read it only once, and so may keep what it found.
    is_torn : bool
        That instance has seen two values.
    is_parameter : bool
        A parameter of that instance names it, so it is nothing to instances with other parameters.
    is_guess : bool
        It was handed to another program, which may write it rather than read it.
    """

    value: str | None
    reader: object
    is_held: bool
    is_torn: bool
    is_guess: bool
    is_parameter: bool = False


class Ledger:
    """Readings by owner, which is an `Account`, or the path of a module."""

    def __init__(self) -> None:
        self.sources: dict[Path, bytes] = {}
        self._readings: defaultdict[Hashable, dict[Input, Reading]] = defaultdict(dict)
        self._accounts: dict[str, Account] = {}
        self._readers: dict[Hashable, object] = {}
        self._scratch: set[Path] = set()
        self._assigned: set[Input] = set()

    def open(self, account: Account, reader: object) -> None:
        """Book what is read under the account's name from now on."""
        self._accounts[account.name] = account
        self._readers[account] = reader

    def accounts(self, names: Iterable[str]) -> list[Account]:
        """Return the open accounts of these names."""
        return [self._accounts[name] for name in names if name in self._accounts]

    def begin_module(self, path: Path, source: bytes) -> None:
        """Remember the source that a module is about to run, and forget its earlier import."""
        self.sources[path] = source
        self._readings.pop(path, None)

    def note(self, owners: Iterable[Hashable], read: Input, *, is_guess: bool = False) -> None:
        """Book an input that is being read."""
        if self.is_scratch(read):
            return
        value = read.value()
        for owner in owners:
            reader, last = self._readers.get(owner), self._readings[owner].get(read)
            reading = Reading(value, reader, is_held=True, is_torn=False, is_guess=is_guess)
            if last is not None and reader is not None and last.reader == reader:
                reading.is_held = False
                reading.is_torn = last.is_torn or last.value != value
            self._readings[owner][read] = reading

    def note_scratch(self, path: Path) -> None:
        """Take a file or folder that a plugin makes or removes for no input."""
        self._scratch.add(path.absolute())

    def note_assignment(self, owners: Iterable[Hashable], variable: Input) -> None:
        """Take a variable that a plugin sets at work for no input. What an import sets, every process has."""
        for owner in owners:
            if isinstance(owner, Account):
                self._assigned.add(variable)
        for booked in self._readings.values():
            if variable in booked:
                booked[variable].value = variable.value()

    def readings(self, owners: Iterable[Hashable]) -> dict[Input, Reading]:
        """Return what these owners read, and what the modules that they imported did."""
        found: dict[Input, Reading] = {}
        pending = list(owners)
        while pending:
            booked = self._readings[pending.pop()]
            for read, reading in list(booked.items()):
                if reading.is_guess and isinstance(read, File) and read.value() != reading.value:
                    self.note_scratch(Path(read.name))
                reading.is_guess = False
                if self.is_scratch(read):
                    del booked[read]
                elif read not in found:
                    found[read] = reading
                    if isinstance(read, Module) and (path := Path(read.name)) in self.sources:
                        # It may have been reloaded since.
                        reading.value = parse(self.sources[path]).digest
                        pending.append(path)
        return found

    def is_outdated(self) -> bool:
        """Tell whether anything that was imported or read has changed since."""
        if any(is_edited(path, source) for path, source in list(self.sources.items())):
            return True
        everything = [self.readings([owner]) for owner in list(self._readings)]
        return any(read.value() != reading.value for booked in everything for read, reading in booked.items())

    def is_scratch(self, read: Input) -> bool:
        """Tell whether a plugin has set this variable, written or removed this file, or made its folder."""
        if not (self._scratch and isinstance(read, File)):
            return read in self._assigned
        path = Path(read.name).absolute()
        return path in self._scratch or not self._scratch.isdisjoint(path.parents)


def is_edited(path: Path, source: bytes) -> bool:
    """Tell whether a file now holds other code than this."""
    if not path.is_file():
        return True
    present = path.read_bytes()
    return present != source and parse(present).digest != parse(source).digest


ledger = Ledger()
