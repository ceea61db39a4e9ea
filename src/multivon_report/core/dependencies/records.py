"""What pin files say, whichever tool wrote them."""

import re
from collections.abc import Mapping

from attrs import field, frozen

from multivon_report.core.model.suite import Side


@frozen
class Pin:
    name: str  # normalised
    file: str  # relative to the repository
    specifier: str = ""
    url: str = field(default="", repr=False)  # or an archive's path, relative to the repository
    marker: str = ""
    extras: tuple[str, ...] = ()
    hashes: tuple[str, ...] = ()
    index: str = field(default="", repr=False)  # a URL, or a folder relative to the repository
    index_name: str = ""  # the variables that hold its credentials are named after it
    local: bool = False  # source in the checkout, which is never installed
    name_is_guessed: bool = False

    @property
    def exact(self) -> bool:
        return bool(self.local or self.url or re.fullmatch(r"===?[^,*]+", self.specifier))

    @property
    def text(self) -> str:
        if self.local:
            return "the checkout"
        if self.url:
            # The last segment only, since credentials come before it and tokens after.
            address = re.sub(r"[?#].*", "", self.url).rstrip("/")
            return re.sub(r"(@[0-9a-f]{10})[0-9a-f]{30}$", r"\1", address.rpartition("/")[2])
        version = self.specifier.lstrip("=") if self.exact else self.specifier or "any"
        return f"{version} [{','.join(self.extras)}]" if self.extras else version


@frozen
class Option:
    """An installer option in a requirements file."""

    flag: str
    value: str = field(repr=False)
    file: str


@frozen
class PinFile:
    versions: list[Pin] = field(factory=list)  # the version to use, if the package is needed
    declared: list[Pin] = field(factory=list)  # what the project itself needs
    options: list[Option] = field(factory=list)
    unreadable: list[str] = field(factory=list)


@frozen
class SidePins:
    """All that one side's files say."""

    versions: Mapping[str, tuple[Pin, ...]]
    declared: tuple[Pin, ...]
    options: tuple[Option, ...]
    files: tuple[str, ...]
    lock: str  # the nearest lock, if there is one
    folder: str  # where the project's installer is run, relative to the repository

    def is_locked(self, name: str) -> bool:
        return any(pin.file == self.lock for pin in self.versions.get(name, ()))

    def is_local(self, name: str) -> bool:
        return any(pin.local for pin in self.versions.get(name, ()))


@frozen
class PinChange:
    name: str
    before: str  # empty if absent
    after: str
    sides: Mapping[Side, SidePins] = field(factory=dict, eq=False, repr=False)
