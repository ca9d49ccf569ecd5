"""Dealing a batch's values out to the digests that they belong to."""

from typing import Any

import numpy as np

from ..batch import Segments
from ..kernel import Array, IntArray, Out, in_parallel, kernel, spans

_THREADED_VALUES = 400_000


class Parting:
    """Which of a batch's digests each of its values goes to: its segment's, in its lane.

    A row has a value for each of `columns`. With `sides`, a flag for each value, a column has two lanes.
    Given the places of the values that are `kept`, it deals out those alone, each with a weight of its own.
    """

    def __init__(
        self, segments: Segments | None, rows: int, columns: int, sides: Array | None = None, kept: Array | None = None
    ) -> None:
        lanes = columns * (1 if sides is None else 2)
        count = lanes * (1 if segments is None else len(segments.sizes))
        self._targets = _targets(None if segments is None else segments.codes, sides, rows, columns)
        if kept is not None and self._targets is not None:
            self._targets, rows, columns = self._targets[kept], len(kept), 1
        self._columns = columns
        self._pieces = spans(rows) if rows * columns >= max(_THREADED_VALUES, 4 * count) else [slice(0, rows)]
        if lanes == 1 and (segments is None or len(self._pieces) == 1):
            self._pieces, self._sizes = [slice(0, rows)], [np.array([rows]) if segments is None else segments.sizes]
        else:
            self._sizes = in_parallel(lambda piece: _sizes(self._of(self._targets, piece), count), self._pieces)
        self.sizes: IntArray = self._sizes[0] if len(self._sizes) == 1 else np.sum(self._sizes, axis=0)

    def _of(self, values: Any, piece: slice) -> Array:
        return values[piece.start * self._columns : piece.stop * self._columns]

    def scatter(self, values: Array, weights: Array | None, starts: IntArray, rows: Array) -> None:
        """Write each digest's values, in their order, to the rows from its start on."""
        if self._targets is None:
            own = rows[starts[0] : starts[0] + len(values)]
            own[:, 0] = values
            if rows.shape[1] > 1:
                own[:, 1] = 1.0 if weights is None else weights
        elif len(self._pieces) == 1:
            _scatter(self._targets, values, weights, starts, rows)
        else:
            places = starts + np.cumsum([0 * starts, *self._sizes[:-1]], axis=0)

            def write(j: int) -> None:
                piece = self._pieces[j]
                own = None if weights is None else weights[piece]
                _scatter(self._of(self._targets, piece), self._of(values, piece), own, places[j], rows)

            in_parallel(write, range(len(self._pieces)))


def _targets(codes: IntArray | None, sides: Array | None, rows: int, columns: int) -> Array | None:
    """Each value's digest, or None if there is but one."""
    if columns == 1 and (codes is None or sides is None):
        return sides if codes is None else codes
    targets = np.empty(rows * columns, np.int64)
    _fill_targets(codes, sides, columns, targets)
    return targets


@kernel
def _fill_targets(codes: Array | None, sides: Array | None, columns: int, targets: Out) -> None:
    for row in range(len(targets) // columns):
        first = 0 if codes is None else codes[row] * columns
        for j in range(columns):
            at = np.uint64(row * columns + j)
            targets[at] = first + j if sides is None else 2 * (first + j) + sides[at]


@kernel
def _sizes(targets: Array, count: int) -> Array:
    sizes = np.zeros(count, np.int64)
    if count == 2:  # a plain sum vectorises
        ones = 0
        for i in range(len(targets)):
            ones += targets[i]
        sizes[0], sizes[1] = len(targets) - ones, ones
        return sizes
    for i in range(len(targets)):
        sizes[np.uint64(targets[i])] += 1
    return sizes


@kernel
def _scatter(targets: Array, values: Array, weights: Array | None, places: Out, rows: Out) -> None:
    if rows.shape[1] == 1:
        flat = rows.reshape(-1)
        if len(places) == 2:  # in registers, and by arithmetic, because a branch could not be predicted
            zeros, ones = np.uint64(places[0]), np.uint64(places[1])
            for i in range(len(values)):
                is_one = np.uint64(targets[i])
                flat[zeros + is_one * (ones - zeros)] = values[i]
                zeros, ones = zeros + np.uint64(1) - is_one, ones + is_one
            return
        for i in range(len(values)):
            target = np.uint64(targets[i])
            flat[np.uint64(places[target])] = values[i]
            places[target] += 1
        return
    columns = 1 if weights is None else len(values) // len(weights)
    for row in range(len(values) // columns):
        for i in range(row * columns, (row + 1) * columns):
            place = np.uint64(places[np.uint64(targets[i])])
            rows[place, 0], rows[place, 1] = values[i], 1.0 if weights is None else weights[row]
            places[np.uint64(targets[i])] += 1
