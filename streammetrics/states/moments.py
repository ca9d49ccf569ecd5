"""Centred moments of a pair of series, for regression and for the mean of any loss."""

import contextlib
import functools
from collections.abc import Callable, Hashable
from typing import Any, Self

import numpy as np

from ..batch import Batch, Facts
from ..batch.batch import FLOATS
from ..errors import DataError
from ..kernel import Array, FloatArray, Out, callee, in_parallel, kernel, spans, strict
from ..storage import checked
from .state import State

# One row of these for each output. A mean is a data point (the anchor) plus a small offset: on targets near
# 1.7e9, that takes the error of R2 from 1e-5 to 1e-14, and it keeps a constant's spread at exactly zero.
WEIGHT, SQUARED_WEIGHT, ABSOLUTE, SQUARE, FOURTH, LARGEST, PRODUCT = range(7)
FIRST, SECOND = 7, 10
ANCHOR, OFFSET, SPREAD = range(3)
FIELDS = 13

_BLOCK = 4096
_THREADED, _LEAD = 400_000, 180_000
_LOSS_ROWS = 1 << 16
_EMPTY = np.zeros((0, FIELDS))


class Moments(State):
    """Weighted sums over the targets and the errors `y_pred - y_true`, with one entry an output."""

    table = _EMPTY
    _subtract = 1.0

    def admits(self, y_true: Any, y_pred: Any, facts: Facts) -> bool:
        return admits_numbers(y_true, y_pred, facts)

    def stage(self, batch: Batch) -> tuple[int, Array]:
        y_true, y_pred = batch.y_true, batch.y_pred
        if not (type(y_true) is type(y_pred) is np.ndarray and y_true.dtype in FLOATS and y_pred.dtype in FLOATS):
            y_true, y_pred = batch.floats("y_true"), batch.floats("y_pred")
        table, finite = self._with_rows(y_true, y_pred, batch.sample_weight)
        if not finite:  # looking at the sums afterwards saves a pass over the rows
            batch.finite("y_true")
            batch.finite("y_pred")
        if batch.known.get("number of outputs") != len(table):
            batch.settle("number of outputs", len(table))
        return batch.size, table

    def _with_rows(self, first: Array, second: Array, weights: Array | None) -> tuple[Array, bool]:
        """A new table that counts these rows too, and whether they were all finite."""
        outputs, table = 1, self.table
        if first.ndim > 1:
            outputs, first, second = first.shape[1], first.ravel(), second.ravel()
        table = table.copy() if len(table) == outputs else np.zeros((outputs, FIELDS))
        if len(first) < _THREADED:
            return table, _accumulate(table, first, second, weights, self._subtract)
        return self._on_threads(table, first, second, weights)

    def _on_threads(self, table: Array, first: Array, second: Array, weights: Array | None) -> tuple[Array, bool]:
        outputs = len(table)

        def part(rows: slice) -> tuple[Array, bool]:
            cells, own = slice(rows.start * outputs, rows.stop * outputs), np.zeros(table.shape)
            share = None if weights is None else weights[rows]
            return own, _accumulate(own, first[cells], second[cells], share, self._subtract)

        tables, finite = zip(*in_parallel(part, spans(len(first) // outputs, lead=_LEAD // outputs)), strict=True)
        return functools.reduce(_merged, tables, table), all(finite)

    def commit(self, staged: tuple[int, Array]) -> None:
        rows, self.table = staged
        self.count += rows

    def merge(self, other: Self) -> None:
        if other.count:
            self.commit((other.count, _merged(self.table, other.table)))

    def dump(self) -> dict[str, Any]:
        return {"count": self.count, "moments": self.table}

    def restore(self, saved: dict[str, Any]) -> None:
        self.commit((int(saved["count"]), checked(saved["moments"], np.float64, None, FIELDS)))

    @property
    def weight(self) -> FloatArray:
        return self.table[:, WEIGHT]

    @property
    def effective_size(self) -> FloatArray:
        """Kish's: the number of unweighted rows that would tell as much."""
        return self.weight**2 / self.table[:, SQUARED_WEIGHT]

    @property
    def absolute_error(self) -> FloatArray:
        return self.table[:, ABSOLUTE]

    @property
    def squared_error(self) -> FloatArray:
        return self.table[:, SQUARE]

    @property
    def quartic_error(self) -> FloatArray:
        return self.table[:, FOURTH]

    @property
    def max_error(self) -> FloatArray:
        return self.table[:, LARGEST]

    def mean(self, series: int = FIRST) -> FloatArray:
        """The mean of the targets, or with `SECOND` of the errors."""
        return self.table[:, series + ANCHOR] + self.table[:, series + OFFSET]

    def variance(self, series: int = FIRST) -> FloatArray:
        return self.table[:, series + SPREAD] / self.weight

    @property
    def covariance(self) -> FloatArray:
        return self.table[:, PRODUCT] / self.weight


class LossSum(Moments):
    """The moments of a per-row loss, and of a companion series if the loss function returns a pair.

    The companion stands where the errors do, so `absolute_error` is its plain sum.
    """

    _subtract = 0.0

    def __init__(
        self, loss: Callable[[Batch], Any], key: Hashable, admits: Callable[[Any, Any, Facts], bool] | None
    ) -> None:
        self.settings = loss, key, admits

    @property
    def key(self) -> Hashable:
        return LossSum, self.settings[1]

    def admits(self, y_true: Any, y_pred: Any, facts: Facts) -> bool:
        return self.settings[2] is not None and self.settings[2](y_true, y_pred, facts)

    def stage(self, batch: Batch) -> tuple[int, Array]:
        if batch.size > _LOSS_ROWS and not hasattr(batch.y_score, "detach"):
            with contextlib.suppress(DataError):  # the whole batch then fails too, with the caller's row numbers
                return batch.size, self._in_pieces(batch)
        return batch.size, self._with_losses(batch)

    def _in_pieces(self, batch: Batch) -> Array:
        """So that a loss's temporary arrays stay in the cache, and every thread has work."""
        pieces = spans(batch.size, _LOSS_ROWS)
        return functools.reduce(
            _merged, in_parallel(lambda rows: self.empty()._with_losses(batch.take(rows)), pieces), self.table
        )

    def _with_losses(self, batch: Batch) -> Array:
        first = second = self.settings[0](batch)
        if type(first) is tuple:
            first, second = first
        first, second = np.ascontiguousarray(first, np.float64), np.ascontiguousarray(second, np.float64)
        if first.shape != second.shape or len(first) != batch.size or first.ndim > 2:
            raise TypeError(f"a loss needs one value a row, but {batch.size} rows gave shape {first.shape}")
        return self._with_rows(first, second, batch.sample_weight)[0]


def admits_numbers(y_true: Any, y_pred: Any, facts: Facts) -> bool:
    try:
        return abs(y_true) < 1e15 > abs(y_pred) and facts["number of outputs"] == 1
    except (TypeError, KeyError):
        return False


@callee
def _combine(into: Out, other: Array) -> None:
    """Chan's formula for the moments of two sets of rows."""
    if other[WEIGHT] == 0:
        return
    share = other[WEIGHT] / (into[WEIGHT] + other[WEIGHT])
    own_share = into[WEIGHT] / (into[WEIGHT] + other[WEIGHT])
    both = product = into[WEIGHT] * share
    for series in (FIRST, SECOND):
        anchor, offset = series + ANCHOR, series + OFFSET
        gap = _gap(into[anchor], into[offset], other[anchor], other[offset]) if both else 0.0
        if share > 0.5:  # the heavier side's anchor is the closer to the joint mean
            into[anchor], into[offset] = other[anchor], other[offset] - gap * own_share
        else:
            into[offset] += gap * share
        into[series + SPREAD] += other[series + SPREAD] + gap * gap * both
        product *= gap
    into[PRODUCT] += other[PRODUCT] + product
    for field in range(LARGEST):
        into[field] += other[field]
    into[LARGEST] = np.maximum(into[LARGEST], other[LARGEST])


@strict
def _gap(anchor: float, offset: float, other_anchor: float, other_offset: float) -> float:
    return (other_anchor - anchor) + (other_offset - offset)


@strict
def _centred(products: float, first: float, second: float, weight: float) -> float:
    return products - first * (second / weight)


@strict
def _minus(value: float, other: float) -> float:
    return float(np.float64(value) - np.float64(other))


@callee
def _heavy(weights: Array) -> int:
    """The first row that has at least half of the greatest weight."""
    greatest, row = np.int64(0), 0
    for i in range(len(weights)):
        greatest = max(greatest, np.float64(weights[i]).view(np.int64))
    while weights[row] < np.int64(greatest).view(np.float64) / 2:
        row += 1
    return row


@callee
def _summarise(first: Array, second: Array, weights: Array | None, subtract: float, out: Out) -> None:
    """The moments of one block, in one pass, about one of its heaviest rows."""
    pivot = 0 if weights is None else _heavy(weights)
    a0, b0 = np.float64(first[pivot]), _minus(second[pivot], subtract * first[pivot])
    total = squared = absolute = square = fourth = sum_a = sum_b = sum_aa = sum_bb = sum_ab = 0.0
    largest = np.int64(0)
    for i in range(len(first)):
        w = 1.0 if weights is None else np.float64(weights[i])
        b = _minus(second[i], subtract * first[i])
        da, db = _minus(first[i], a0), _minus(b, b0)
        if weights is not None:
            total += w
            squared += w * w
        absolute += w * abs(b)
        square += w * (b * b)
        fourth += w * (b * b) * (b * b)
        # As integers, magnitudes keep their order with NaN on top, and their maximum vectorises.
        largest = max(largest, np.float64(abs(b)).view(np.int64))
        sum_a += w * da
        sum_b += w * db
        sum_aa += w * da * da
        sum_bb += w * db * db
        sum_ab += w * da * db
    if weights is None:
        total = squared = len(first)
    out[WEIGHT], out[SQUARED_WEIGHT], out[ABSOLUTE], out[SQUARE] = total, squared, absolute, square
    out[FOURTH], out[LARGEST] = fourth, np.int64(largest).view(np.float64)
    out[PRODUCT] = _centred(sum_ab, sum_a, sum_b, total)
    for series, anchor, plain, squares in ((FIRST, a0, sum_a, sum_aa), (SECOND, np.float64(b0), sum_b, sum_bb)):
        out[series + ANCHOR], out[series + OFFSET] = anchor, plain / total
        out[series + SPREAD] = max(_centred(squares, plain, plain, total), 0.0)


@kernel
def _accumulate(table: Out, first: Array, second: Array, weights: Array | None, subtract: float) -> bool:
    """Add flattened rows, of one value an output, to the table. Returns whether they were all finite."""
    outputs, block, finite = len(table), np.empty(FIELDS), True
    if outputs == 1 and len(first) <= _BLOCK:  # slicing would double the time of a small batch
        _summarise(first, second, weights, subtract, block)
        _combine(table[0], block)
        return block[LARGEST] < np.inf
    length = max(64, min(_BLOCK, 8 * _BLOCK // outputs))
    for row in range(0, len(first) // outputs, length):
        start, stop = row * outputs, (row + length) * outputs
        for j in range(outputs):
            a, b = _every(first[start + j : stop], outputs), _every(second[start + j : stop], outputs)
            if weights is None:
                _summarise(a, b, None, subtract, block)
            else:
                _summarise(a, b, weights[row : row + length], subtract, block)
            _combine(table[j], block)
            finite &= block[LARGEST] < np.inf
    return finite


@callee
def _every(values: Array, step: int) -> Array:
    if step == 1:
        return values
    picked = np.empty((len(values) + step - 1) // step, values.dtype)
    for i in range(len(picked)):
        picked[i] = values[np.uint64(i * step)]
    return picked


def _merged(table: Array, other: Array) -> Array:
    result = table.copy() if len(table) == len(other) else np.zeros(other.shape)
    _merge(result, other)
    return result


@kernel
def _merge(table: Out, other: Array) -> None:
    for j in range(len(other)):
        _combine(table[j], other[j])
