"""A large unweighted batch of label pairs in fewer rows, which then cost less to hash."""

from dataclasses import dataclass

import numpy as np

from ..kernel import Array, IntArray, Out, in_parallel, kernel, spans

_CONDENSED, _THREADED = 16_384, 200_000
_DENSEST_BITS, _SPARE, _SAMPLE = 22, 8, 512


@dataclass(slots=True)
class Pairs:
    """Row `i` is of segment `segments[i]`, and stands for `repeats[i]` rows or for one of `weights[i]`."""

    segments: IntArray | None
    true: Array
    pred: Array
    weights: Array | None = None
    repeats: Array | None = None

    def __getitem__(self, rows: slice | IntArray) -> "Pairs":
        return Pairs(None if self.segments is None else self.segments[rows], self.true[rows], self.pred[rows])


def condensed(pairs: Pairs, segment_count: int) -> list[Pairs]:
    """With few classes, its cells. With many, only the right predictions, which repeat most, are added up.

    Weighted rows stay as they are, so that their sums do not depend on where a batch was cut.
    """
    size = len(pairs.true)
    if size < _CONDENSED or pairs.weights is not None:
        return [pairs]
    sample = pairs[:: size // _SAMPLE]
    low = min(0, int(sample.true.min()), int(sample.pred.min()))
    # Each side's bits leave room for the labels that the sample missed.
    tall, wide = (((int(side.max()) + 1 - low) * 65 // 64 - 1).bit_length() for side in (sample.true, sample.pred))
    cells = segment_count << tall + wide

    def part(rows: slice) -> list[Pairs]:
        own = pairs[rows]
        if cells <= min(2 * len(own.true), 1 << _DENSEST_BITS):
            table = np.zeros(cells, np.uint32)
            if _count_densely(own.segments, own.true, own.pred, low, tall, wide, table):
                at = np.flatnonzero(table > 0)
                segments, true, pred = np.unravel_index(at, (segment_count, 1 << tall, 1 << wide))
                return [
                    Pairs(None if own.segments is None else segments.copy(), true + low, pred + low, None, table[at])
                ]
        if own.segments is not None or 1 << tall > len(own.true) // 2:
            return [own]
        table = np.zeros((1 << tall) + _SPARE, np.uint32)
        others = _count_diagonal(own.true, own.pred, low, table)
        at = np.flatnonzero(table[:-_SPARE] > 0)
        return [Pairs(None, at + low, at + low, None, table[at]), own[others]]

    is_threaded = size >= max(_THREADED, 4 * segment_count)
    return [rows for own in in_parallel(part, spans(size) if is_threaded else [slice(None)]) for rows in own]


@kernel
def _count_diagonal(true: Array, pred: Array, low: int, table: Out) -> Array:
    """Count the right predictions whose labels fit the table, and return the other rows' numbers."""
    rest, count, room = np.empty(len(true), np.int64), np.uint64(0), np.uint64(len(table) - _SPARE)
    for i in range(len(true)):  # the others go to spare cells, because a branch could not be predicted
        label = np.uint64(np.int64(true[i]) - low)
        other = np.uint64((true[i] != pred[i]) | (label >= room))
        rest[count], count = i, count + other
        table[label + other * (room + np.uint64(i % _SPARE) - label)] += np.uint32(1)
    return rest[:count]


@kernel
def _count_densely(
    segments: Array | None, true: Array, pred: Array, low: int, tall: int, wide: int, table: Out
) -> bool:
    """Count into `2**tall` rows and `2**wide` columns for each segment, and say whether every label fitted."""
    rows_seen, columns_seen, last_cell = 0, 0, (1 << tall + wide) - 1
    cells = np.empty(1024, np.uint32)
    for start in range(0, len(true), len(cells)):
        rows, columns = true[start : start + len(cells)], pred[start : start + len(cells)]
        for i in range(len(rows)):  # apart from the scatter below, so that it vectorises
            row, column = rows[i] - low, columns[i] - low
            rows_seen, columns_seen = rows_seen | row, columns_seen | column
            first_cell = 0 if segments is None else segments[np.uint64(start + i)] << tall + wide
            cells[i] = first_cell + ((row << wide | column) & last_cell)
        for i in range(len(rows)):
            table[cells[i]] += np.uint32(1)
    return rows_seen >> tall == 0 and columns_seen >> wide == 0
