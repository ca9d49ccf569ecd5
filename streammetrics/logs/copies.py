"""Whether two files hold the same rows. Every kind of run, and `merge`, goes by these rules.

Two files overlap if one's contents are the other's, or a beginning of them, and both are in the same partition. Among
the generations of one log that is a copy, and it counts once. Between other files it is chance if they are small, and
otherwise the user must say what it means.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..messages import Message, Setting
from .contents import Contents
from .cursor import Cursor
from .fingerprint import FIRST_LINES, Fingerprint
from .layout import log_name, unnumbered

ALLOW_COPIES = Message("if both are meant to count, pass ", Setting("allow_copies", True))


class Link(NamedTuple):
    """A file in a chain, in which each begins the next. The last one's `length` is infinite if it is the longest."""

    cursor: Cursor
    contents: Contents
    length: float


def chains(files: Iterable[tuple[Cursor, Contents]]) -> Iterator[list[Link]]:
    """The files that overlap, shortest first. Once sorted by their bytes, a beginning lies next to what it begins."""
    compare = functools.cache(Contents.compare)

    def order(one: tuple[Cursor, Contents], other: tuple[Cursor, Contents]) -> int:
        return compare(one[1], other[1])[0]

    ordered = sorted(files, key=functools.cmp_to_key(order))
    chain: list[Link] = []
    last_length = math.inf
    for (cursor, contents), following in itertools.zip_longest(ordered, ordered[1:]):
        sign, length = compare(following[1], contents) if following else (1, None)
        if length is not None:
            chain.append(Link(cursor, contents, length))
            last_length = math.inf if sign else length
        elif chain:
            yield [*chain, Link(cursor, contents, last_length)]
            chain = []


def partition_key(cursor: Cursor) -> Hashable:
    return frozenset(cursor.partition.items())


def copy_message(copy: str, original: str) -> Message:
    return Message(
        f"{copy} holds the same rows as {original}, so they would count twice; leave one out, or ", ALLOW_COPIES
    )


class Overlap(NamedTuple):
    """Two parts, by their places in a list, and an input of each."""

    parts: tuple[int, int]
    cursors: tuple[Cursor, Cursor]
    is_certain: bool
    """Whether they are one log, and not merely files with the same contents."""


def overlaps(parts: Sequence[Sequence[Cursor]]) -> Iterator[Overlap]:
    """The inputs that two parts have both counted, judged by their fingerprints."""
    inputs = [(place, cursor) for place, cursors in enumerate(parts) for cursor in cursors if cursor.rows]
    known = {unnumbered(cursor.origin) for cursors in parts for cursor in cursors}  # a live log may have no rows yet
    logs = {cursor.origin: log_name(cursor.origin, known) for _, cursor in inputs}

    def scopes(cursor: Cursor) -> list[Hashable]:
        wide = [cursor.inode, cursor.fingerprint.is_large and (partition_key(cursor),)]
        return [logs[cursor.origin], *filter(None, wide)]

    # Each input is filed under its furthest checksums, which any input that it begins has among its own.
    filed: defaultdict[Hashable, list[tuple[int, Cursor]]] = defaultdict(list)
    for place, cursor in inputs:
        for key in itertools.product(scopes(cursor), _furthest_marks(cursor)):
            filed[key].append((place, cursor))
    for place, cursor in inputs:
        for key in itertools.product(scopes(cursor), cursor.fingerprint.marks(cursor.header_length)):
            for other_place, other in filed.get(key, ()):
                same_log = logs[cursor.origin] == logs[other.origin]
                if other_place != place and _overlap(other, cursor, same_log):
                    yield Overlap((other_place, place), (other, cursor), _is_one_log(other, cursor, same_log))


def _furthest_marks(cursor: Cursor) -> set[int]:
    counted = cursor.fingerprint
    lines = [checksum for _, checksum in counted.line_ends or ()]
    return {counted.checksum, *counted.rungs[-1:], *lines[-1:]} & {*counted.marks(cursor.header_length)}


def _overlap(short: Cursor, long: Cursor, same_log: bool) -> bool:
    if short.partition != long.partition:
        return False
    if short.dialect.is_table or long.dialect.is_table:
        return short.fingerprint.checksum == long.fingerprint.checksum and short.dialect.format == long.dialect.format
    if same_log and short.origin != "-" and is_rewriting(short, long.fingerprint):
        return True
    return short.fingerprint.begins(long.fingerprint, max(short.header_length, long.header_length))


def is_rewriting(old: Cursor, new: Fingerprint) -> bool:
    """Whether two generations of a log start with the same rows, whatever becomes of them later."""
    ends = old.fingerprint.line_ends or []
    first_rows = sum(position > old.header_length for position, _ in ends)
    return first_rows > FIRST_LINES // 2 and old.fingerprint.shares_first_lines(new)


def _is_one_log(one: Cursor, other: Cursor, same_log: bool) -> bool:
    """One path may be on two machines, where small files may be equal by chance."""
    on_two_machines = one.origin == other.origin and one.inode != other.inode
    return same_log and (one.fingerprint.is_large or not on_two_machines)
