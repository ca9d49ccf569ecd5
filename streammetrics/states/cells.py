"""Sums by pair of integers: a hash table of the cells, and shortcuts for large batches."""

from typing import Any

import numpy as np

from ..kernel import Array, Out, callee, in_parallel, kernel, spans
from ..storage import checked

_FREE = np.uint32(2**32 - 1)
_CONDENSED, _THREADED = 16_384, 200_000
_DENSEST, _SPARE = 1 << 20, 8


class Cells:
    """The pairs that occur, in order of arrival, each with its sum of weights and of their squares."""

    size = 0
    _pairs, _sums, _slots = np.zeros((0, 2), np.int64), np.zeros((0, 2)), np.full(1, _FREE)

    @classmethod
    def showing(cls, pairs: Array, sums: Array) -> "Cells":
        """Over these very arrays, with no hash table, so only for reading."""
        cells = cls()
        cells._pairs, cells._sums, cells.size = pairs, sums, len(pairs)
        return cells

    @property
    def pairs(self) -> Array:
        return self._pairs[: self.size]

    @property
    def sums(self) -> Array:
        return self._sums[: self.size]

    def rows(self) -> tuple[Array, ...]:
        """The arguments of `add` that would count these cells."""
        pairs, sums, size = self._pairs, self._sums, self.size
        return pairs[:size, 0].copy(), pairs[:size, 1].copy(), sums[:size, 0].copy(), sums[:size, 1].copy()

    def dump(self) -> dict[str, Array]:
        return {"cells": self.pairs.T.copy(), "sums": self.sums.T.copy()}

    @staticmethod
    def saved_rows(saved: dict[str, Any]) -> tuple[Array, ...]:
        """The `rows` of the cells that `dump` saved."""
        pairs = checked(saved["cells"], np.int64, 2, None)
        return *pairs, *checked(saved["sums"], np.float64, 2, pairs.shape[1])

    def add(self, true: Array, pred: Array, weights: Array | None, squares: Array | None) -> None:
        row = 0
        while row < len(true):
            row, self.size = _add(self._pairs, self._sums, self._slots, self.size, true, pred, weights, squares, row)
            if row < len(true):
                self._grow(len(true) - row)

    def _grow(self, waiting: int) -> None:
        # Each growth hashes every cell again, so it takes a long stride where many rows are waiting.
        size = self.size
        room = max(4, 4 * size) if size < 1024 else min(8 * size, 1 << (size + waiting).bit_length())
        pairs, sums = np.zeros((room, 2), np.int64), np.zeros((room, 2))
        pairs[:size], sums[:size] = self.pairs, self.sums
        slots = np.full(room * (16 if room <= 1024 else 2), _FREE)  # a collision costs a mispredicted branch
        _index(pairs, size, slots)
        self._pairs, self._sums, self._slots = pairs, sums, slots


def condensed(true: Array, pred: Array, weights: Array | None) -> list[tuple[Any, ...]]:
    """A batch as arguments of `Cells.add`; a large one in fewer rows, each with its weight and squared weight.

    With few classes those are its cells. With many, only the right predictions, which repeat most, are added up.
    """
    if len(true) < _CONDENSED:
        return [(true, pred, weights, None)]
    sample = slice(None, None, len(true) // 512)
    low = min(0, int(true[sample].min()), int(pred[sample].min()))
    # Each side's bits leave room for the labels that the sample missed.
    tall, wide = (((int(side[sample].max()) + 1 - low) * 65 // 64 - 1).bit_length() for side in (true, pred))

    def part(rows: slice) -> list[tuple[Any, ...]]:
        own = true[rows], pred[rows], None if weights is None else weights[rows]
        sums = 1 if weights is None else 2
        if 1 << tall + wide <= min(len(own[0]), _DENSEST):
            table = np.zeros((sums, 1 << tall + wide))
            if _count_densely(*own, low, tall, wide, table):
                at = np.flatnonzero(table[0] > 0)
                return [((at >> wide) + low, (at & (1 << wide) - 1) + low, table[0, at], table[-1, at])]
        if 1 << tall > len(own[0]) // 2:
            return [(*own, None)]
        table = np.zeros((sums, (1 << tall) + _SPARE))
        rest = _count_diagonal(*own, low, table)
        at = np.flatnonzero(table[0, :-_SPARE] > 0)
        others = (None if column is None else column.take(rest, mode="clip") for column in own)
        return [(at + low, at + low, table[0, at], table[-1, at]), (*others, None)]

    parts = in_parallel(part, spans(len(true)) if len(true) >= _THREADED else [slice(None)])
    return [rows for own in parts for rows in own]


@kernel
def _count_diagonal(true: Array, pred: Array, weights: Array | None, low: int, table: Out) -> Array:
    """Count the right predictions whose labels fit the table, and return the other rows' numbers."""
    rest, count, room = np.empty(len(true), np.int64), np.uint64(0), np.uint64(table.shape[1] - _SPARE)
    sums, squares = table[0], table[-1]
    for i in range(len(true)):  # the others go to spare cells, because a branch could not be predicted
        label = np.uint64(np.int64(true[i]) - low)
        other = np.uint64((true[i] != pred[i]) | (label >= room))
        cell = label + other * (room + np.uint64(i % _SPARE) - label)
        rest[count], count = i, count + other
        if weights is None:
            sums[cell] += 1.0
        else:
            sums[cell] += weights[i]
            squares[cell] += np.float64(weights[i]) ** 2
    return rest[:count]


@kernel
def _count_densely(true: Array, pred: Array, weights: Array | None, low: int, tall: int, wide: int, table: Out) -> bool:
    """Count into a table of `2**tall` rows and `2**wide` columns, and say whether every label fitted."""
    rows_seen, columns_seen, last = 0, 0, len(table[0]) - 1
    sums, squares, cells = table[0], table[-1], np.empty(1024, np.uint32)
    for start in range(0, len(true), len(cells)):
        rows, columns = true[start : start + len(cells)], pred[start : start + len(cells)]
        for i in range(len(rows)):  # apart from the scatter below, so that it vectorises
            row, column = rows[i] - low, columns[i] - low
            rows_seen, columns_seen = rows_seen | row, columns_seen | column
            cells[i] = (row << wide | column) & last
        for i in range(len(rows)):
            if weights is None:
                sums[cells[i]] += 1.0
            else:
                sums[cells[i]] += weights[start + i]
                squares[cells[i]] += np.float64(weights[start + i]) ** 2
    return rows_seen >> tall == 0 and columns_seen >> wide == 0


@callee
def _home(true: int, pred: int, slots: int) -> Any:
    mixed = np.uint64(true) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(pred)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return mixed >> np.uint64(32) & np.uint64(slots - 1)


@kernel
def _index(cells: Array, size: int, slots: Out) -> None:
    for cell in range(size):
        slot = _home(cells[cell, 0], cells[cell, 1], len(slots))
        while slots[slot] != _FREE:
            slot = slot + np.uint64(1) & np.uint64(len(slots) - 1)
        slots[slot] = cell


@kernel
def _add(
    cells: Out,
    sums: Out,
    slots: Out,
    size: int,
    true: Array,
    pred: Array,
    weights: Array | None,
    squares: Array | None,
    start: int,
) -> tuple[int, int]:
    """Count rows from `start` until they end or the cells are full. Returns that row, and the cells used."""
    for i in range(np.uint64(start), np.uint64(len(true))):  # unsigned positions need no check for sign
        slot = _home(true[i], pred[i], len(slots))
        cell = slots[slot]
        while cell != _FREE and (cells[cell, 0] != true[i] or cells[cell, 1] != pred[i]):
            slot = slot + np.uint64(1) & np.uint64(len(slots) - 1)
            cell = slots[slot]
        if cell == _FREE:
            if size == len(cells):
                return np.int64(i), size  # type: ignore[return-value]
            cell = slots[slot] = np.uint32(size)
            cells[cell, 0], cells[cell, 1] = true[i], pred[i]
            size += 1
        weight = 1.0 if weights is None else np.float64(weights[i])
        sums[cell, 0] += weight
        sums[cell, 1] += weight * weight if squares is None else squares[i]
    return len(true), size
