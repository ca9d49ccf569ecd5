"""Many growable lists of rows in one array, so that kernels can fill and read a million of them at once."""

from typing import Any

import numpy as np

from ..kernel import Array, IntArray, Out, kernel
from .runs import Runs
from .state import with_room

START, LENGTH, ROOM = range(3)
_FULL = -1


class Arena:
    """List `j` is `rows[start : start + length]`. One that outgrows its room moves to the end of the array."""

    def __init__(self, width: int, dtype: Any) -> None:
        self.rows = np.zeros((0, width), dtype)
        self.lists = np.zeros((0, 3), np.int64)
        self._end = 0

    def grow(self, lists: int) -> None:
        self.lists = with_room(self.lists, lists)

    def lengths(self, lists: IntArray) -> IntArray:
        return self.lists[lists, LENGTH]

    def __getitem__(self, which: int) -> Array:
        start, length, _ = self.lists[which].tolist()
        return self.rows[start : start + length]

    def __setitem__(self, which: int, rows: Array) -> None:
        self.lists[which, LENGTH] = 0
        self.extend(np.array([which]), Runs.alone(len(rows)), rows)

    def lengthen(self, lists: IntArray, extra: IntArray) -> tuple[IntArray, int]:
        """Add unwritten rows to lists, which may repeat. Returns where each addition starts, and the longest list."""
        starts = np.empty(len(lists), np.int64)
        while True:
            end, longest = _lengthen(self.lists, self.rows, self._end, lists, extra, starts)
            if end != _FULL:
                self._end = end
                return starts, longest
            self._repack(lists, extra)

    def extend(self, lists: IntArray, runs: Runs, rows: Array) -> None:
        """Add a run of rows to each list."""
        starts = self.lengthen(lists, runs.lengths)[0]
        _copy_runs(rows.astype(self.rows.dtype, copy=False), runs.edges[:-1], runs.lengths, self.rows, starts)

    def joined(self, lists: IntArray) -> tuple[Runs, Array]:
        """A copy of some lists, one after another."""
        runs = Runs.of_lengths(self.lengths(lists))
        rows = np.empty((runs.edges[-1], self.rows.shape[1]), self.rows.dtype)
        _copy_runs(self.rows, self.lists[lists, START], runs.lengths, rows, runs.edges[:-1])
        return runs, rows

    def clear(self, lists: IntArray, usual_room: int) -> None:
        """Empty some lists, and give back the room that a large batch took."""
        self.lists[lists, LENGTH] = 0
        if len(oversized := lists[self.lists[lists, ROOM] > usual_room]):
            freed, self.lists[oversized, ROOM] = self.lists[oversized, ROOM].sum(), 0
            if 2 * freed > self._end:
                self._repack(lists[:0], lists[:0])

    def convert(self, width: int, dtype: Any, fill: float) -> None:
        """Change the rows' type, or add columns that hold `fill`."""
        old, self.rows = self.rows[: self._end], np.empty((len(self.rows), width), dtype)
        with np.errstate(invalid="ignore"):  # the room between lists holds anything
            self.rows[: len(old), : old.shape[1]] = old
        self.rows[: len(old), old.shape[1] :] = fill

    def _repack(self, lists: IntArray, extra: IntArray) -> None:
        """Into a new array with no gaps, room for these additions, and half as much again to spare."""
        starts, lengths, rooms = self.lists.T.copy()
        needed = lengths + np.bincount(lists, extra, len(lengths)).astype(np.int64)
        packed = Runs.of_lengths(np.where(needed > rooms, np.maximum(needed, rooms + rooms // 2), rooms))
        self._end = int(packed.edges[-1])
        rows = np.empty((self._end * 3 // 2 + len(lengths) // 4, self.rows.shape[1]), self.rows.dtype)
        _copy_runs(self.rows, starts, lengths, rows, packed.edges[:-1])
        self.rows, self.lists[:, START], self.lists[:, ROOM] = rows, packed.edges[:-1], packed.lengths


@kernel
def _lengthen(lists: Out, rows: Out, end: int, which: Array, extra: Array, starts: Out) -> tuple[int, int]:
    """Returns the new end and the longest of these lists; or `_FULL`, with every length as it was."""
    longest, width, flat = 0, rows.shape[1], rows.reshape(-1)
    for i in range(len(which)):
        start, length, room = lists[which[i], START], lists[which[i], LENGTH], lists[which[i], ROOM]
        if length + extra[i] > room:
            room = max(length + extra[i], room + room // 2)
            if end + room > len(rows):
                for j in range(i):
                    lists[which[j], LENGTH] -= extra[j]
                return _FULL, 0
            for j in range(length * width):
                flat[np.uint64(end * width + j)] = flat[np.uint64(start * width + j)]
            lists[which[i], START], lists[which[i], ROOM], end = end, room, end + room
        starts[i], lists[which[i], LENGTH] = length, length + extra[i]
        longest = max(longest, length + extra[i])
    for i in range(len(which)):  # only now, since a list that repeats may have moved again
        starts[i] += lists[which[i], START]
    return end, longest


@kernel
def _copy_runs(source: Array, starts: Array, lengths: Array, target: Out, target_starts: Array) -> None:
    width = source.shape[1]
    if width != target.shape[1]:
        raise ValueError("rows of different widths cannot be joined")
    for run in range(len(lengths)):
        old = source[starts[run] : starts[run] + lengths[run]].reshape(-1)
        new = target[target_starts[run] : target_starts[run] + lengths[run]].reshape(-1)
        for i in range(len(old)):
            new[i] = old[i]
