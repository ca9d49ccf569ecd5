"""Which of the files that have no cursor hold rows of their own, by the rules in `copies`."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import TypeVar

from ..errors import DataError
from ..messages import Message, Setting
from .copies import ALLOW_COPIES, Link, chains, copy_message, is_rewriting, partition_key
from .cursor import Cursor
from .fingerprint import HEAD_BYTES, Fingerprint
from .layout import partition, shown, uncompressed
from .ledger import Copy, Ledger, Look
from .outputs import starts_like_our_output
from .rotation import Found
from .source import Entry

K = TypeVar("K")
_FIRST_LINES_BYTES = 1 << 20
_CHANCE_BYTES = 16  # of rows: a few bare labels, with no score, time or id to tell them apart


class Admission:
    """Adds cursors to the ledger. Each waits in `new`, from which it is removed if its file proves to be a copy."""

    def __init__(self, ledger: Ledger, look: Look, accept_gap: bool, has_rows: Callable[[Cursor], bool]) -> None:
        self.ledger, self.look, self.accept_gap, self.has_rows = ledger, look, accept_gap, has_rows
        self.new: dict[str, Cursor] = {}

    def admit(self, files: Iterable[Found]) -> list[Cursor]:
        """Returns the cursors added. A log's generations come oldest first, since only that one may have a header."""
        ledger = self.ledger
        self._reconsider_empty()
        for found in files:
            self._consider(found)
        logs = _grouped([*ledger.cursors, *self.new.values()], ledger.log_of) if self.new else {}
        for log, cursors in logs.items():
            if len(cursors) > 1 and any(map(self._is_new, cursors)):
                self._compare_generations(log, cursors)
        if self.new and ledger.gone:
            self._compare_with_gone()
        added = [
            cursor
            for log, cursors in logs.items()
            for cursor in sorted(filter(self._is_new, cursors), key=lambda c: (c.path == log, c.modified))
        ]
        unjudged = added + self._grown_large()
        ledger.cursors = ledger.cursors + added
        if unjudged and not ledger.options.allow_copies:
            self._refuse_copies(set(map(id, unjudged)))
        return added

    def _reconsider_empty(self) -> None:
        """A file that had no rows when it was judged is judged again, once it has changed."""
        for cursor in self.ledger.cursors:
            if not cursor.rows and (entry := self._entry(cursor)) and entry.size and not cursor.has_read(entry):
                self.new[cursor.path] = cursor
                self._take_head(cursor)
        if self.new:
            self.ledger.cursors = [cursor for cursor in self.ledger.cursors if not self._is_new(cursor)]

    def _take_head(self, cursor: Cursor) -> None:
        """Know a file by as much of its beginning as there now is."""
        head = self.ledger.contents(cursor.path).head_print()
        if head[0] > cursor.fingerprint.head[0] and self.ledger.contents(cursor.path).holds(cursor, by_ends=True):
            cursor.fingerprint = replace(cursor.fingerprint, head=head)

    def _consider(self, found: Found) -> None:
        entry, copy = found.entry, self.ledger.copies.get(found.entry.path)
        if self.look.is_claimed(entry) or (copy and copy.still_stands(entry)):
            return
        contents = self.ledger.contents(entry.path)
        if entry.path in self.ledger.inputs or not starts_like_our_output(contents.head):
            self.look.claim(entry)
            self.ledger.add_names([found.origin])
            self.new[entry.path] = Cursor(
                entry.path,
                found.origin,
                entry.inode,
                partition(entry.path),
                fingerprint=Fingerprint(head=contents.head_print()),
                modified=entry.modified,
            )

    def _is_new(self, cursor: Cursor) -> bool:
        return self.new.get(cursor.path) is cursor

    def _chains(self, cursors: list[Cursor]) -> Iterable[list[Link]]:
        present = [cursor for cursor in cursors if self._entry(cursor)]
        self.look.compared += present
        return chains((cursor, self.ledger.contents(cursor.path)) for cursor in present)

    def _entry(self, cursor: Cursor) -> Entry | None:
        """None for a file that has been deleted, and is still being drained."""
        entry = self.look.entries.get(cursor.path)
        return entry if entry and entry.inode == cursor.inode else None

    def _compare_generations(self, log: str, cursors: list[Cursor]) -> None:
        def preference(cursor: Cursor) -> tuple[bool, ...]:
            return not self._is_new(cursor), cursor.path == log, cursor.path == uncompressed(cursor.path)

        found = self._chains(sorted(cursors, key=preference))
        for chain in [part for whole in found for part in self._parted(whole, log)]:
            links = [link for link in chain if not self._is_chance(link, chain, log)]
            if not links:
                continue
            longest = links[-1].cursor
            counted = [link for link in links if link.cursor.rows]
            original = counted[-1].cursor if counted else longest
            for link in links:
                if self._is_new(link.cursor) and link.cursor is not longest:
                    self._pass_over(link, original)
            if original is not longest and self._is_new(longest):
                del self.new[longest.path]
                original.move_to(self.look.entries[longest.path])
                original.origin = log if longest.path == log else original.origin

    def _parted(self, chain: list[Link], log: str) -> list[list[Link]]:
        """Part the small generations that the user says are no copies, and stop where that is as likely as not."""
        if any(link.cursor.rows and link.cursor.path == log for link in chain):
            return [chain]  # the live file was being read when the others were made from it
        if self.ledger.options.allow_copies:
            parts: defaultdict[str, list[Link]] = defaultdict(list)
            for link in chain:
                parts[uncompressed(link.cursor.path) if link.length <= HEAD_BYTES else ""].append(link)
            return list(parts.values())
        longest = chain[-1]
        for link in chain:
            names = {uncompressed(link.cursor.path), uncompressed(longest.cursor.path)}
            are_archives = len(names) == 2 and log not in names and not link.contents.is_cut_short
            is_brief = 0 < _bytes_of_rows(link.contents.head) <= _CHANCE_BYTES
            if self._is_new(link.cursor) and are_archives and is_brief and link.length < longest.length:
                doubt = f"{link.cursor.name} holds only the first rows of {longest.cursor.name}, which may be chance"
                raise DataError(Message(f"{doubt}; if it is a copy, leave it out, and ", ALLOW_COPIES))
        return [chain]

    def _is_chance(self, link: Link, chain: list[Link], log: str) -> bool:
        """Whether a log's live file merely starts as another generation does, as it may while either is small."""
        if link.cursor.path != log:
            return False
        if any(other.cursor.rows and other.cursor.rotated and other.length <= HEAD_BYTES for other in chain):
            return True
        return link.length <= HEAD_BYTES and link.length < chain[-1].length

    def _pass_over(self, link: Link, original: Cursor) -> None:
        entry = self.look.entries[link.cursor.path]
        if link.contents.is_cut_short and entry.is_settled:
            return  # no copy in the making, but a damaged file, and reading it will say so
        del self.new[entry.path]
        self.ledger.copies[entry.path] = Copy(entry, original, math.inf if link.contents.is_cut_short else link.length)
        if self.look.is_first and link.length:
            self.look.notices.append(f"{shown(entry.path)} holds only rows of {original.name}, which count once")

    def _compare_with_gone(self) -> None:
        """A copy may outlive its original, and a file may come back. Only fingerprints are left to tell by."""
        ledger, gone = self.ledger, self.ledger.gone
        by_log, by_head = _grouped(gone, ledger.log_of), _grouped(gone, _large_head)
        for cursor in list(self.new.values()):
            if generations := by_log.get(log := ledger.log_of(cursor)):
                self._compare_with_gone_generations(cursor, generations, is_live=cursor.path == log)
            if self._is_new(cursor) and not ledger.options.allow_copies and (head := _large_head(cursor)):
                for old in by_head.get(head, ()):
                    if ledger.log_of(old) != log and ledger.contents(cursor.path).holds(old):
                        raise DataError(copy_message(cursor.name, f"{old.name} did"))

    def _compare_with_gone_generations(self, cursor: Cursor, generations: list[Cursor], is_live: bool) -> None:
        contents = self.ledger.contents(cursor.path)
        start = contents.fingerprint(_FIRST_LINES_BYTES)
        self.look.compared.append(cursor)
        for old in reversed(generations):
            if not start.agrees_with(old.fingerprint) and not is_rewriting(old, start):
                continue
            has_come_back = old.fingerprint.is_large or not (is_live and old.rotated)
            if has_come_back and contents.holds(old):
                del self.new[cursor.path]
                old.move_to(self.look.entries[cursor.path])
                self.ledger.gone = [other for other in self.ledger.gone if other is not old]
                self.ledger.cursors = [*self.ledger.cursors, old]
                return generations.remove(old)
            whole = contents.fingerprint(old.fingerprint.length + 1)
            is_no_chance = whole.is_large or is_rewriting(old, whole) or not is_live
            if is_no_chance and whole.begins(old.fingerprint, old.header_length):
                return self._pass_over(Link(cursor, contents, whole.length), old)
            if cursor.path == old.path:
                self._refuse_rewriting(old, start)
        return None

    def _refuse_rewriting(self, old: Cursor, start: Fingerprint) -> None:
        if is_rewriting(old, start) and not self.accept_gap:
            again = f"{old.name} was written again from its first row; start again. "
            raise DataError(Message(again, Setting("accept_gap", True), " goes on, and counts its earlier rows twice"))

    def _grown_large(self) -> list[Cursor]:
        """The files that were too small to judge when they were first seen, as a copy in the making may be."""
        grown = []
        for cursor in self.ledger.cursors:
            entry = self._entry(cursor)
            if entry and not cursor.fingerprint.is_large and entry.size > HEAD_BYTES >= (cursor.size or entry.size):
                self._take_head(cursor)
                for old in self.ledger.gone:
                    if old.path == cursor.path:
                        self._refuse_rewriting(old, self.ledger.contents(cursor.path).fingerprint(_FIRST_LINES_BYTES))
                grown.append(cursor)
        return grown

    def _refuse_copies(self, unjudged: set[int]) -> None:
        for head, cursors in _grouped(self.ledger.cursors, _large_head).items():
            if head and len(cursors) > 1 and not unjudged.isdisjoint(map(id, cursors)):
                for short, long in itertools.chain.from_iterable(map(itertools.pairwise, self._chains(cursors))):
                    is_news = not unjudged.isdisjoint([id(short.cursor), id(long.cursor)])
                    is_damaged = short.contents.is_cut_short
                    if is_news and short.length > HEAD_BYTES and not is_damaged and self.has_rows(short.cursor):
                        raise DataError(copy_message(long.cursor.name, short.cursor.name))


def _bytes_of_rows(text: bytes) -> int:
    """About how much of some text is cells, leaving aside a header, or the names and braces of JSON."""
    return len(re.sub(rb'"[^"]*":|[{} ]', b"", text) if text.startswith(b"{") else text.partition(b"\n")[2])


def _grouped(cursors: Iterable[Cursor], key: Callable[[Cursor], K]) -> dict[K, list[Cursor]]:
    groups: defaultdict[K, list[Cursor]] = defaultdict(list)
    for cursor in cursors:
        groups[key(cursor)].append(cursor)
    return groups


def _large_head(cursor: Cursor) -> Hashable:
    """What a large file has in common with any that it overlaps."""
    head = cursor.fingerprint.head
    return (head, partition_key(cursor)) if head[0] == HEAD_BYTES else None
