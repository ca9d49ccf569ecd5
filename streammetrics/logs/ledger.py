"""What a run knows of its files, and what one look at them has found."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from .contents import Contents
from .cursor import Cursor
from .layout import log_name, unnumbered
from .request import Options
from .source import Entry, Listing, Source


class Copy(NamedTuple):
    """A file that is passed over, since the first `length` bytes of another are the same."""

    entry: Entry
    original: Cursor
    length: float

    def still_stands(self, entry: Entry) -> bool:
        """Until the original is counted that far, it may be truncated, and leave the copy alone with its rows."""
        return entry == self.entry and self.original.fingerprint.length >= self.length


class Ledger:
    """A cursor for each file that holds rows of its own. Those whose files no longer exist are `gone`."""

    def __init__(self, source: Source, inputs: Iterable[str], options: Options) -> None:
        self.source, self.inputs, self.options = source, dict.fromkeys(inputs), options
        self.cursors: list[Cursor] = []
        self.gone: list[Cursor] = []
        self.copies: dict[str, Copy] = {}
        self._names: set[str] = set()
        self._last_read: dict[str, Cursor] = {}

    def restore(self, cursors: list[Cursor], gone: list[Cursor]) -> None:
        self.cursors, self.gone = cursors, gone
        self.add_names(cursor.origin for cursor in gone + cursors)
        for cursor in sorted(gone + cursors, key=lambda cursor: cursor.modified):
            self.keep_dialect(cursor)

    def add_names(self, paths: Iterable[str]) -> None:
        self._names.update(map(unnumbered, paths))

    def log_of(self, cursor: Cursor) -> str:
        """The name of the log that a file is a generation of."""
        return log_name(cursor.origin, self._names)

    def contents(self, path: str) -> Contents:
        return Contents(self.source, path, self.options)

    def keep_dialect(self, cursor: Cursor) -> None:
        """For the next generation of its log, which may not repeat the header."""
        if cursor.has_own_dialect:
            self._last_read[self.log_of(cursor)] = cursor

    def hand_on_dialect(self, cursor: Cursor) -> None:
        if not cursor.has_own_dialect and (before := self._last_read.get(self.log_of(cursor))):
            cursor.dialect = before.dialect.handed_on(before.ends_mid_line)

    def retire(self, cursors: list[Cursor]) -> None:
        away = set(map(id, cursors))
        self.cursors = [cursor for cursor in self.cursors if id(cursor) not in away]
        self.gone = self.gone + [cursor for cursor in cursors if cursor.rows or cursor.last_line]

    def undoing(self) -> Callable[[], None]:
        """A function that takes back whatever a look is about to change."""
        cursors, gone, copies = self.cursors[:], self.gone[:], dict(self.copies)
        fields = [(cursor, dict(vars(cursor))) for cursor in cursors + gone]

        def undo() -> None:
            self.cursors, self.gone, self.copies = cursors, gone, copies
            for cursor, values in fields:
                vars(cursor).update(values)

        return undo


@dataclass
class Look:
    """One attempt to match cursors with files. It is undone if the files move meanwhile."""

    source: Source
    listing: Listing
    is_first: bool
    entries: Listing = field(default_factory=dict)
    """The files that have a cursor."""
    consulted: Listing = field(default_factory=dict)
    """The other files whose presence has decided something."""
    compared: list[Cursor] = field(default_factory=list)
    """The cursors whose files have been compared with others."""
    notices: list[str] = field(default_factory=list)
    _targets: set[str] = field(default_factory=set)

    def claim(self, entry: Entry) -> None:
        self._targets.add(entry.target)
        self.entries[entry.path] = entry

    def is_claimed(self, entry: Entry) -> bool:
        return entry.target in self._targets

    def around(self, cursors: Iterable[Cursor]) -> Listing:
        """Every file in these cursors' folders."""
        found: Listing = {}
        for path in {os.path.dirname(cursor.path): cursor.path for cursor in cursors}.values():
            found |= self.beside(path, lambda _: True)
        return found

    def beside(self, path: str, wanted: Callable[[str], bool]) -> Listing:
        found = self.source.beside(path, wanted)
        self.consulted = found | self.consulted
        return found
