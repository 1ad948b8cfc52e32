"""All that one chosen plugin depends on, and the checks that none of it changes under a running job."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from stegmeter.core.provenance.inputs import File, Input, Listing, Module
from stegmeter.core.provenance.ledger import Account, Reading, ledger
from stegmeter.core.provenance.tracing import watch
from stegmeter.errors import PluginError
from stegmeter.extensions.fingerprint import Fingerprint, edited, fingerprint
from stegmeter.extensions.versions import Values, Version

# The workspace's folders in which the framework lets plugins keep files.
_WORK_FOLDERS = ("cache", "models/checkpoints")


@dataclass(frozen=True)
class Dependencies:
    """What a plugin depended on when it was chosen.

    Attributes
    ----------
    code : Fingerprint
        That of its class, and of the plugins and functions that it holds.
    files : dict
        The digest of each file or folder that a parameter names.
    texts : set of str
        Its text parameters.
    is_users : bool
        Whether any of the code is not stegmeter's own or a library's, so that it must be watched at work.
    home : Path
        The folder of that code.
    version, inputs
        Its version in a workspace, and the values of all that this is known to read.
    """

    account: Account
    code: Fingerprint
    files: dict[Path, str]
    texts: set[str]
    is_users: bool
    home: Path
    version: Version | None = None
    inputs: Values = field(default_factory=dict)

    def begin(self, reader: object) -> None:
        """Book what the plugin reads from now on, as one instance's."""
        if self.is_users:
            watch()
        ledger.open(self.account, reader)

    def readings(self) -> dict[Input, Reading]:
        """Return what this process has seen it read."""
        modules = [source.path for source in self.code.used]
        found = ledger.readings([self.account, *modules, *self._mentioned()])
        for read, reading in found.items():
            reading.is_parameter |= self._is_parameter(read) and reading.reader is not None
        return {
            read: reading for read, reading in found.items() if self._is_parameter(read) or not reading.is_parameter
        }

    def present_inputs(self) -> Values:
        """Return the present values of what it has read, apart from what its key holds anyway."""
        sources = {Module(str(source.path)) for source in self.code.sources}
        reads = {*self.readings(), *(Module(str(path)) for path in self._mentioned())} - sources
        return {read: read.value() for read in reads if not (self._is_parameter(read) or self._is_work_file(read))}

    def require_same_files(self) -> None:
        """Refuse to go on if this process has other code, or if a file that a parameter names has changed."""
        for source, code in self.code.sources.items():
            if source.syntax().digest != code:
                raise edited(self.account.name, source.path)
        for path, content in self.files.items():
            if File(str(path)).value() != content:
                raise edited(self.account.name, path)

    def require_same_inputs(self, reader: object) -> None:
        """Refuse to go on if something that it reads has changed, and add what is new to its version."""
        assert self.version is not None
        for read, value in self.inputs.items():
            if _must_last(read) and read.value() != value:
                raise edited(self.account.name, read)
        for read, reading in self.readings().items():
            if _must_last(read) and not self._is_work_file(read):
                self._require_current(read, reading, reader)
        new = {read: value for read, value in self.present_inputs().items() if read not in self.inputs}
        # Other workers may have met them first.
        for remembered in self.version.remembered() if new else ():
            for read in new.keys() & remembered.places:
                if new.pop(read) != remembered.value and _must_last(read):
                    raise edited(self.account.name, read)
        if new:
            self.version.remember(new)

    def sources(self, plugin_files: tuple[Path, ...]) -> dict[str, bytes]:
        """Return those of the plugin files that it uses, then the modules that it imports from beside them."""
        used = {source.path: source.text() for source in self.code.sources if source.is_users}
        late = [Path(read.name) for read in self.inputs if isinstance(read, Module)]
        used |= {path: path.read_bytes() for path in late if path not in used and path.is_file()}
        files = [path.absolute() for path in plugin_files if path.absolute() in used]
        files.sort(key=lambda path: list(used).index(path))
        found: dict[str, bytes] = {}
        for path in [*files, *sorted(used)]:
            if folders := [file.parent for file in files if path.is_relative_to(file.parent)]:
                found.setdefault(path.relative_to(folders[0]).as_posix(), used[path])
        return found

    def _require_current(self, read: Input, reading: Reading, reader: object) -> None:
        is_outdated = read.value() != reading.value
        if reading.reader == reader and (is_outdated or reading.is_torn):
            raise edited(self.account.name, read)
        if is_outdated and reading.is_held:
            cause = f"{read} has changed, but {self.account.name} has not read it again"
            raise PluginError(f"{cause}; reload its module and make a new instance, or restart Python")

    def _mentioned(self) -> set[Path]:
        """Return the user's modules that it may import at work, which is not seen if another plugin did so first."""
        mentions = {text for text in self.code.mentions | self.texts if text in sys.modules}
        return {source.path for source in fingerprint(mentions).used - self.code.used if source.is_users}

    def _is_parameter(self, read: Input) -> bool:
        return isinstance(read, File) and any(Path(read.name).absolute().is_relative_to(path) for path in self.files)

    def _is_work_file(self, read: Input) -> bool:
        if not (self.version and isinstance(read, File)):
            return False
        workspace = self.version.folder.parents[2]
        return any(Path(read.name).absolute().is_relative_to(workspace / folder) for folder in _WORK_FOLDERS)


def _must_last(read: Input) -> bool:
    """A run adds files to folders that a plugin may list, and a plugin may turn out to write what it read."""
    return not (isinstance(read, Listing) or ledger.is_scratch(read))
