"""A hash table that numbers tuples of integers, for keys, windows and confusion cells."""

from typing import Any

import numpy as np

from ..kernel import Array, IntArray, Out, callee, kernel
from .integers import sorting

OWNER, FIRST, SECOND = range(3)
ABSENT = -1

_FREE = np.uint32(2**32 - 1)
_NO_ENTRIES, _NO_BUCKETS = np.zeros((0, 3), np.int64), np.full(1, _FREE)
_FIRST_STRIDE, _SMALL = 128, 1024
_CACHED, _FETCHED = 30_000, np.uint64(32)  # more entries than that no longer fit a processor's cache
_SMALL_SPARSENESS, _LARGE_SPARSENESS = 16, 2  # buckets an entry; a collision costs a mispredicted branch


class Index:
    """Numbers the distinct `(owner, first, second)` from 0, in order of arrival. A column left out counts as zeros.

    The owner is the slot to which an entry belongs.
    """

    def __init__(self) -> None:
        self.size = 0
        self.table: IntArray = _NO_ENTRIES
        """The entries, with room to spare."""
        self.buckets = _NO_BUCKETS
        self._by_owner: tuple[IntArray, IntArray] | None = None

    def column(self, which: int) -> IntArray:
        return self.table[: self.size, which].copy()

    def number(self, owners: IntArray | None, first: Array, second: Array | None = None) -> IntArray:
        """Each row's number, adding the entries that are new."""
        numbers, row = np.empty(len(first), np.int64), 0
        if not self.size and len(first):
            self.make_room(len(first))
        while True:
            row, self.size = _number(self.table, self.buckets, self.size, owners, first, second, numbers, row)
            if row == len(first):
                return numbers
            self.make_room(len(first) - row)

    def find(self, owners: IntArray | None, first: Array) -> IntArray:
        """Each row's number, or `ABSENT`."""
        return _find(self.table, self.buckets, owners, first)

    def make_room(self, waiting: int) -> None:
        """Each growth hashes every entry again, so it takes a long stride where many rows are waiting."""
        size = self.size
        enough = 1 << (size + waiting).bit_length()
        room = max(2 * size, min(enough, max(_FIRST_STRIDE, 8 * size)))
        table = np.zeros((room, 3), np.int64)
        table[:size] = self.table[:size]
        buckets = np.full(room * (_SMALL_SPARSENESS if room <= _SMALL else _LARGE_SPARSENESS), _FREE)
        _rehash(table, size, buckets)
        self.table, self.buckets = table, buckets

    def by_owner(self, owners: int) -> tuple[IntArray, IntArray]:
        """An order in which the entries of owner `j` are `order[edges[j] : edges[j + 1]]`, and those edges."""
        known = self._by_owner
        if known is None or (len(known[0]), len(known[1])) != (self.size, owners + 1):
            is_one = owners == 1
            known = (np.arange(self.size), np.array([0, self.size])) if is_one else sorting(self.column(OWNER), owners)
            self._by_owner = known
        return known


@callee
def _row(owners: Array | None, firsts: Array, seconds: Array | None, i: Any) -> tuple[Any, Any, Any]:
    return (
        0 if owners is None else np.int64(owners[i]),
        np.int64(firsts[i]),
        0 if seconds is None else np.int64(seconds[i]),
    )


@callee
def _home(entry: tuple[Any, Any, Any], buckets: int) -> Any:
    """Where an entry's search starts. The odd constants spread each input bit over the upper half."""
    owner, first, second = entry
    mixed = np.uint64(first) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(second)
    mixed += np.uint64(owner) * np.uint64(0xC2B2AE3D27D4EB4F)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return mixed >> np.uint64(32) & np.uint64(buckets - 1)


@callee
def _bucket(table: Array, buckets: Array, owner: int, first: int, second: int) -> Any:
    """The bucket that holds this entry, or the free one where it belongs."""
    bucket = _home((owner, first, second), len(buckets))
    entry = buckets[bucket]
    while entry != _FREE and (
        table[entry, FIRST] != first or table[entry, SECOND] != second or table[entry, OWNER] != owner
    ):
        bucket = bucket + np.uint64(1) & np.uint64(len(buckets) - 1)
        entry = buckets[bucket]
    return bucket


@kernel
def _rehash(table: Array, size: int, buckets: Out) -> None:
    for entry in range(size):
        bucket = _home((table[entry, OWNER], table[entry, FIRST], table[entry, SECOND]), len(buckets))
        while buckets[bucket] != _FREE:
            bucket = bucket + np.uint64(1) & np.uint64(len(buckets) - 1)
        buckets[bucket] = entry


@kernel
def _number(
    table: Out,
    buckets: Out,
    size: int,
    owners: Array | None,
    firsts: Array,
    seconds: Array | None,
    numbers: Out,
    start: int,
) -> tuple[int, int]:
    """Number rows from `start` until they end or the table is full. Returns that row, and the entries used."""
    for i in range(np.uint64(start), np.uint64(len(firsts))):  # unsigned positions need no check for sign
        if size > _CACHED and i % _FETCHED == 0:
            # Loads that decide no branch overlap, so touching the next rows' entries first saves waiting for each.
            for ahead in range(i, min(i + _FETCHED, np.uint64(len(firsts)))):
                entry = buckets[_home(_row(owners, firsts, seconds, ahead), len(buckets))]
                numbers[ahead] = table[min(entry, size - 1), FIRST]
        owner, first, second = _row(owners, firsts, seconds, i)
        bucket = _bucket(table, buckets, owner, first, second)
        if buckets[bucket] == _FREE:
            if size == len(table):
                return np.int64(i), size  # type: ignore[return-value]
            buckets[bucket] = size
            table[size, OWNER], table[size, FIRST], table[size, SECOND] = owner, first, second
            size += 1
        numbers[i] = buckets[bucket]
    return len(firsts), size


@kernel
def _find(table: Array, buckets: Array, owners: Array | None, firsts: Array) -> Array:
    numbers = np.empty(len(firsts), np.int64)
    for i in range(len(firsts)):
        entry = buckets[_bucket(table, buckets, 0 if owners is None else owners[i], firsts[i], 0)]
        numbers[i] = ABSENT if entry == _FREE else np.int64(entry)
    return numbers
