"""Finding the files that rotation has moved or made."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .cursor import Cursor
from .layout import is_dated, log_name, named_like, partition, uncompressed, unnumbered
from .ledger import Ledger, Look
from .source import Entry

# A file that has grown is checked in full up to this length, and beyond it by its two ends, so that a look is quick.
_CHECKED_ON_RESUMING, _CHECKED_WHILE_RUNNING = 256 << 20, 1 << 20


class Found(NamedTuple):
    """A file that has no cursor, and the name of the log that it came from."""

    entry: Entry
    origin: str


def stays(cursor: Cursor, ledger: Ledger, look: Look) -> bool:
    """Whether a cursor's file is still under its name. If so, it is claimed."""
    entry = look.listing.get(cursor.path) or ledger.source.entry(cursor.path)
    if entry is None or look.is_claimed(entry):
        return False
    same_inode, same_stamp = entry.inode == cursor.inode, cursor.has_read(entry)
    if not (same_inode or same_stamp):
        return False
    if not (same_inode and same_stamp and cursor.settled):
        has_grown = entry.size > (cursor.size or 0) and not cursor.dialect.is_table
        is_long = cursor.fingerprint.length > (_CHECKED_ON_RESUMING if look.is_first else _CHECKED_WHILE_RUNNING)
        if not ledger.contents(entry.path).holds(cursor, by_ends=is_long and (same_stamp or has_grown)):
            return False
        cursor.inode, cursor.settled = entry.inode, same_stamp and entry.is_settled
    look.claim(entry)
    return True


def relocate(moved: list[Cursor], ledger: Ledger, look: Look) -> tuple[list[Cursor], list[Found]]:
    """Put each cursor on its file under a new name, or on a copy of it. Returns those whose files are lost.

    A header is too little to know a file by. So a cursor with no rows is dropped instead, and its likely file is
    returned, to be judged like any new one.
    """
    by_head = _by_head(moved, ledger, look)
    lost, dropped, renamed = [], [], []
    for cursor in sorted(moved, key=lambda cursor: -cursor.fingerprint.length):
        candidates = _candidates(cursor, by_head[cursor.fingerprint.head], ledger.log_of(cursor), look)
        entry = next((entry for entry in candidates if _is_its_file(cursor, entry, ledger)), None)
        if entry is None:
            lost.append(cursor)
        elif cursor.rows:
            cursor.move_to(entry)
            look.claim(entry)
        else:
            cursor.last_line = ""
            dropped.append(cursor)
            renamed.append(Found(entry, cursor.origin))
    ledger.retire(dropped)
    return lost, renamed


def _by_head(moved: list[Cursor], ledger: Ledger, look: Look) -> defaultdict[tuple[int, int], list[Entry]]:
    """The unclaimed files nearby, each under every head that it could share with one of the cursors."""
    by_head: defaultdict[tuple[int, int], list[Entry]] = defaultdict(list)
    if moved:
        oldest, logs = min(cursor.modified for cursor in moved), set(map(ledger.log_of, moved))
        lengths = {cursor.fingerprint.head[0] for cursor in moved}
        for path, entry in (look.listing | look.around(moved)).items():
            if not look.is_claimed(entry) and (entry.modified >= oldest or log_name(path, logs) in logs):
                for head in set(map(ledger.contents(path).head_print, lengths)):
                    by_head[head].append(entry)
    return by_head


def _candidates(cursor: Cursor, entries: Iterable[Entry], log: str, look: Look) -> list[Entry]:
    """The files that could be a cursor's, the likeliest first."""
    likelihood = {}
    for entry in entries:
        same_path, same_inode = entry.path == cursor.path, entry.inode == cursor.inode != 0
        same_log, is_newer = log_name(entry.path, {log}) == log, entry.modified >= cursor.modified
        if not cursor.rows:
            is_asked_for = entry.path in look.listing or entry.path.startswith(os.path.splitext(log)[0])
            is_possible = (same_log and is_newer and entry.path != log) or (same_inode and is_asked_for)
        elif entry.path == log and cursor.rotated and not cursor.fingerprint.is_large:
            is_possible = False  # the log's new file starts as an old one did, by chance
        else:
            is_possible = same_log or same_inode or is_newer
        if is_possible and not look.is_claimed(entry) and partition(entry.path) == cursor.partition:
            likelihood[entry] = same_inode and same_log, cursor.has_read(entry), same_path, same_inode, same_log
    return sorted(likelihood, key=likelihood.__getitem__, reverse=True)


def _is_its_file(cursor: Cursor, entry: Entry, ledger: Ledger) -> bool:
    is_only_renamed = cursor.inode == entry.inode and cursor.has_read(entry)
    return ledger.contents(entry.path).holds(cursor, by_ends=is_only_renamed)


def missed_generations(log: str, cursors: list[Cursor], renamed: list[Found], look: Look) -> Iterator[Found]:
    """The files that rotation has made of a log since these of its cursors were read.

    `log.csv.2` is always one. `log-2.csv` may be another shard, unless rotation has been seen to give such names.
    """
    examples = [cursor.path for cursor in cursors if cursor.rotated]
    examples += [found.entry.path for found in renamed if found.origin == log]
    patterns, stem = {named_like(path, log) for path in examples}, os.path.splitext(log)[0]
    could_not_be_seen = not all(cursor.rows for cursor in cursors)

    def is_generation(path: str) -> bool:
        if not path.startswith(stem) or (name := uncompressed(path)) == log:
            return False
        is_named_alike = any(pattern.fullmatch(name) for pattern in patterns)
        return unnumbered(path) == log or is_named_alike or (could_not_be_seen and is_dated(path, log))

    since = min(cursor.modified for cursor in cursors)
    return (Found(entry, log) for entry in look.beside(log, is_generation).values() if entry.modified >= since)
