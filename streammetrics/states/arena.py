"""Many growable lists of rows in one array, so that kernels can fill and read a million of them at once."""

from typing import Any

import numpy as np

from ..kernel import Array, IntArray, Out, callee, kernel, spans
from ..storage import InPieces
from .runs import Runs
from .state import with_room

START, LENGTH, ROOM = range(3)
_FULL = -1
_PIECES = 16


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

    def extend_from(self, lists: IntArray, other: "Arena", sources: IntArray) -> None:
        """Add the rows of a list of the other's to each list. They must be as wide."""
        lengths = other.lengths(sources)
        starts = self.lengthen(lists, lengths)[0]
        _copy_runs(other.rows, other.lists[sources, START], lengths, self.rows, starts)

    def dump(self, count: int) -> dict[str, Any]:
        """The first lists, whose rows are copied only a few at a time, as they are written."""
        lengths = self.lists[:count, LENGTH].copy()
        total = int(lengths.sum())
        pieces = (
            self.joined(np.arange(*span.indices(count)))[1] for span in spans(count, max(1, count // _PIECES)) if total
        )
        return {"lengths": lengths, "rows": InPieces(self.rows.dtype, (total, self.rows.shape[1]), pieces)}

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
        packed = Runs.of_lengths(_repacked(self.lists, lists, extra))
        old, end = self.rows, packed.edges.item(-1)
        rows = np.empty((end * 3 // 2 + len(self.lists) // 4, old.shape[1]), old.dtype)
        if self._end:
            _copy_runs(old, self.lists[:, START].copy(), self.lists[:, LENGTH].copy(), rows, packed.edges)
        self.rows, self._end, self.lists[:, START], self.lists[:, ROOM] = rows, end, packed.edges[:-1], packed.lengths


@callee
def _grown(needed: int, room: int) -> int:
    """A list's first rows fit exactly, since they may be all. One that has outgrown its room will do so again."""
    return needed + needed * 3 // 4 if room else needed


@kernel
def _repacked(lists: Array, which: Array, extra: Array) -> Array:
    """The room that each list needs, given these additions."""
    rooms = lists[:, LENGTH].copy()
    for i in range(len(which)):
        rooms[which[i]] += extra[i]
    for j in range(len(rooms)):
        rooms[j] = _grown(rooms[j], lists[j, ROOM]) if rooms[j] > lists[j, ROOM] else lists[j, ROOM]
    return rooms


@kernel
def _lengthen(lists: Out, rows: Out, end: int, which: Array, extra: Array, starts: Out) -> tuple[int, int]:
    """Returns the new end and the longest of these lists; or `_FULL`, with every length as it was."""
    longest, width, flat = 0, rows.shape[1], rows.reshape(-1)
    for i in range(len(which)):
        start, length, room = lists[which[i], START], lists[which[i], LENGTH], lists[which[i], ROOM]
        if length + extra[i] > room:
            room = _grown(length + extra[i], room)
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
    old, new = source.reshape(-1), target.reshape(-1)
    for run in range(len(lengths)):
        old_start, new_start = np.uint64(starts[run] * width), np.uint64(target_starts[run] * width)
        for i in range(np.uint64(lengths[run] * width)):
            new[new_start + np.uint64(i)] = old[old_start + np.uint64(i)]
