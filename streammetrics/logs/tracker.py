"""Which files hold which rows, as they appear, grow, are copied and are rotated. A plain run looks once."""

import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from ..errors import DataError
from ..messages import Message, Setting
from .admission import Admission
from .cursor import Cursor
from .layout import is_table_part, shown, uncompressed, unnumbered
from .ledger import Ledger, Look
from .rotation import Found, missed_generations, relocate, stays
from .source import Listing

_MOST_ATTEMPTS = 20
_ACCEPT_GAP = Setting("accept_gap", True)


@dataclass
class Tracker:
    """Keeps each cursor of a ledger on its own rows, and adds one for each file of new rows."""

    ledger: Ledger
    ignored: Iterable[str]
    accept_gap: bool
    notify: Callable[[str], None]
    has_rows: Callable[[Cursor], bool]
    is_orphan: Callable[[Cursor], bool]
    """Whether a file that has been deleted is still open, with rows to drain."""
    entries: Listing = field(default_factory=dict)
    """The cursors' files, as the last look found them."""
    orphans: set[int] = field(default_factory=set)
    """The ids of the cursors that it found without one."""
    _small: list[tuple[Cursor, Cursor]] = field(default_factory=list)
    """The cursors of named inputs that were small at the last look, each with a copy of itself as it then was."""
    _has_looked: bool = False

    def look(self) -> None:
        """Bring the ledger up to date with its source. After an error it is as it was."""
        source = self.ledger.source
        for attempt in itertools.count(1):
            listing = source.listed(self.ledger.inputs)
            for path in self.ignored:
                listing.pop(path, None)
            look, undo = Look(source, listing, is_first=not self._has_looked), self.ledger.undoing()
            problem = None
            try:
                self._attempt(look)
            except DataError as error:
                problem = error
            is_sound = attempt == _MOST_ATTEMPTS or self._is_unmoved(look)
            if is_sound and not problem:
                break
            undo()
            if is_sound and problem:
                raise problem
        self.entries, self._has_looked = look.entries, True
        named = [cursor for cursor in self.ledger.cursors if cursor.origin in self.ledger.inputs]
        self._small = [(cursor, replace(cursor, settled=False)) for cursor in named if not cursor.fingerprint.is_large]
        for notice in look.notices:
            self.notify(notice)

    def _attempt(self, look: Look) -> None:
        ledger, before = self.ledger, self.ledger.cursors
        moved: list[Cursor] = []
        lost: list[Cursor] = []
        renamed: list[Found] = []
        for with_rows in (True, False):  # a cursor with no rows fits any file, so it takes what the others leave
            away = [cursor for cursor in before if bool(cursor.rows) == with_rows and not stays(cursor, ledger, look)]
            unfound, found = relocate(away, ledger, look)
            moved, lost, renamed = moved + away, lost + unfound, renamed + found
        self.orphans = {id(cursor) for cursor in lost if self.is_orphan(cursor)}
        lost = [cursor for cursor in lost if id(cursor) not in self.orphans]
        for cursor in lost:
            self._account_for(cursor, look)
        ledger.retire(lost)
        rotations = [*renamed, *self._missed(before, moved, renamed, look)]
        files = [found for found in rotations if found.entry.path not in ledger.inputs]
        files += [Found(entry, path) for path, entry in look.listing.items() if path not in look.entries]
        added = Admission(ledger, look, self.accept_gap, self.has_rows).admit(files)
        if not self.accept_gap:
            self._refuse_rewritten_folders(added)
            self._refuse_superseded_parts(lost)

    def _missed(self, cursors: list[Cursor], moved: list[Cursor], renamed: list[Found], look: Look) -> Iterator[Found]:
        """A small file is suspect even if it seems not to have moved, since its successor may start as it did."""
        away = set(map(id, moved))
        suspects: defaultdict[str, list[Cursor]] = defaultdict(list)
        for cursor in cursors:
            is_suspect = id(cursor) in away or cursor.rotated or not cursor.fingerprint.is_large
            if is_suspect and cursor.origin in self.ledger.inputs:  # a folder's listing has its generations already
                suspects[cursor.origin].append(cursor)
        for cursor, earlier in self._small:  # it may have been rotated between that look and its reading
            if cursor.modified != earlier.modified:
                suspects[cursor.origin].append(earlier)
        for log, own in suspects.items():
            if not all(cursor.settled and id(cursor) not in away for cursor in own):
                yield from missed_generations(log, own, renamed, look)

    def _account_for(self, cursor: Cursor, look: Look) -> None:
        """A file may go once it is finished and counted. Any other loss is a gap."""
        is_archive = cursor.rotated or unnumbered(cursor.path) != uncompressed(cursor.path)
        has_left = cursor.path not in look.listing and cursor.path not in self.ledger.inputs
        if cursor.drained and (is_archive or has_left):
            return
        if is_table := cursor.dialect.is_table:
            gap = f"{cursor.name} was replaced or removed after {cursor.rows:,} of its rows were counted"
        else:
            gap = (
                f"{cursor.name} was truncated, replaced or removed after line {cursor.lines:,}, and no copy of it is "
                "nearby, so any rows written after that line are lost"
            )
        twice = "if the file was written again, counts its earlier rows twice"
        if not self.accept_gap and (look.is_first or (is_table and cursor.rows)):
            raise DataError(Message(f"{gap}; restore it, or start again. ", _ACCEPT_GAP, f" goes on and, {twice}"))
        look.notices.append(f"{gap}; the run goes on and, {twice}")

    def _refuse_rewritten_folders(self, added: list[Cursor]) -> None:
        """Refuse a new part in place of counted ones, unless those were merely the oldest of their folder."""
        if not (parts := [cursor for cursor in added if is_table_part(cursor.path)]):
            return
        removed = _newest_by_folder(self.ledger.gone)
        new = set(map(id, added))
        for cursor in self.ledger.cursors:
            old = removed.get(folder := os.path.dirname(cursor.path))
            if old and id(cursor) not in new and cursor.modified > old.modified:
                del removed[folder]
        for cursor in parts:
            if (old := removed.get(folder := os.path.dirname(cursor.path))) and old.path != cursor.path:
                raise _rewritten(old, cursor)

    def _refuse_superseded_parts(self, lost: list[Cursor]) -> None:
        """Refuse the loss of counted parts whose replacements were written first.

        Those come in one burst, well after the old parts. What expiry leaves is spread over time, as it arrived.
        """
        removed = _newest_by_folder(cursor for cursor in lost if cursor.rows)
        left: defaultdict[str, list[Cursor]] = defaultdict(list)
        for cursor in self.ledger.cursors if removed else ():
            if (folder := os.path.dirname(cursor.path)) in removed and is_table_part(cursor.path):
                left[folder].append(cursor)
        for folder, parts in left.items():
            old, times = removed[folder], [cursor.modified for cursor in parts]
            is_burst = 2 * (max(times) - min(times)) < min(times) - old.modified
            if is_burst and all(cursor.path != old.path for cursor in parts):
                raise _rewritten(old, parts[0])

    def _is_unmoved(self, look: Look) -> bool:
        """Whether the files that a look relied on have at most grown since it began."""
        compared = [look.entries[cursor.path] for cursor in look.compared]
        for before in [*look.consulted.values(), *compared]:
            now = look.source.entry(before.path)
            if now is None or now.inode != before.inode or now.size < before.size:
                return False
        return all(self.ledger.contents(cursor.path).holds(cursor, by_ends=True) for cursor in look.compared)


def _newest_by_folder(cursors: Iterable[Cursor]) -> dict[str, Cursor]:
    """The newest part of a table in each folder."""
    parts = [cursor for cursor in cursors if is_table_part(cursor.path) and not cursor.rotated]
    return {os.path.dirname(part.path): part for part in sorted(parts, key=lambda part: part.modified)}


def _rewritten(old: Cursor, new: Cursor) -> DataError:
    found = f"{shown(os.path.dirname(old.path))} was rewritten: {old.name} was counted and is gone, and {new.name}"
    return DataError(Message(f"{found} may hold its rows again; start again, or if they are new pass ", _ACCEPT_GAP))
