"""Centred moments of a pair of series, for regression and for the mean of any loss."""

import contextlib
import functools
from collections.abc import Callable, Hashable
from typing import Any, Self

import numpy as np

from ..batch import Batch, Facts
from ..batch.rows import FLOATS
from ..errors import DataError
from ..kernel import Array, FloatArray, in_parallel, spans
from ..storage import checked
from . import moment_tables as layout
from .moment_tables import FIELDS, FIRST, accumulate, merged
from .state import State

PIECE_ROWS = 1 << 16
"""Rows whose temporary arrays stay in a processor's cache."""

_THREADED, _LEAD = 400_000, 90_000
_EMPTY = np.zeros((0, FIELDS))


def admits_numbers(y_true: Any, y_pred: Any, facts: Facts) -> bool:
    try:
        return abs(y_true) < 1e15 > abs(y_pred) and facts["number of outputs"] == 1
    except (TypeError, KeyError):
        return False


class Moments(State):
    """Weighted sums over the targets and the errors `y_pred - y_true`, with one entry an output."""

    table = _EMPTY
    subtract = True
    admits = staticmethod(admits_numbers)

    def series(self, batch: Batch) -> tuple[Array, Array]:
        """The two checked series, with a column an output."""
        y_true, y_pred = batch.finite("y_true"), batch.finite("y_pred")
        batch.settle("number of outputs", y_true.size // batch.size)
        return y_true, y_pred

    def stage(self, batch: Batch) -> tuple[int, Array]:
        y_true, y_pred = batch.y_true, batch.y_pred
        if not (type(y_true) is type(y_pred) is np.ndarray and y_true.dtype in FLOATS and y_pred.dtype in FLOATS):
            y_true, y_pred = batch.floats("y_true"), batch.floats("y_pred")
        table, finite = self._with_rows(y_true, y_pred, batch.sample_weight)
        if not finite:  # looking at the sums afterwards saves a pass over the rows
            self.series(batch)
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
            return table, accumulate(table, first, second, weights, self.subtract)
        return self._on_threads(table, first, second, weights)

    def _on_threads(self, table: Array, first: Array, second: Array, weights: Array | None) -> tuple[Array, bool]:
        outputs = len(table)

        def part(rows: slice) -> tuple[Array, bool]:
            cells, own = slice(rows.start * outputs, rows.stop * outputs), np.zeros(table.shape)
            share = None if weights is None else weights[rows]
            return own, accumulate(own, first[cells], second[cells], share, self.subtract)

        parts, finite = zip(*in_parallel(part, spans(len(first) // outputs, lead=_LEAD // outputs)), strict=True)
        return functools.reduce(merged, parts, table), all(finite)

    def commit(self, staged: tuple[int, Array]) -> None:
        rows, self.table = staged
        self.count += rows

    def merge(self, other: Self) -> None:
        if other.count:
            self.commit((other.count, merged(self.table, other.table)))

    def dump(self) -> dict[str, Any]:
        return {"count": self.count, "moments": self.table}

    def restore(self, saved: dict[str, Any]) -> None:
        self.commit((int(saved["count"]), checked(saved["moments"], np.float64, None, FIELDS)))

    @property
    def weight(self) -> FloatArray:
        return self.table[:, layout.WEIGHT]

    @property
    def effective_size(self) -> FloatArray:
        """Kish's: the number of unweighted rows that would tell as much."""
        return self.weight**2 / self.table[:, layout.SQUARED_WEIGHT]

    @property
    def absolute_error(self) -> FloatArray:
        return self.table[:, layout.ABSOLUTE]

    @property
    def squared_error(self) -> FloatArray:
        return self.table[:, layout.SQUARE]

    @property
    def quartic_error(self) -> FloatArray:
        return self.table[:, layout.FOURTH]

    @property
    def max_error(self) -> FloatArray:
        return self.table[:, layout.LARGEST]

    def mean(self, series: int = FIRST) -> FloatArray:
        """The mean of the targets, or with `SECOND` of the errors."""
        return self.table[:, series + layout.ANCHOR] + self.table[:, series + layout.OFFSET]

    def variance(self, series: int = FIRST) -> FloatArray:
        return self.table[:, series + layout.SPREAD] / self.weight

    @property
    def covariance(self) -> FloatArray:
        return self.table[:, layout.PRODUCT] / self.weight


class LossSum(Moments):
    """The moments of a per-row loss, and of a companion series if the loss function returns a pair.

    The companion stands where the errors do, so `absolute_error` is its plain sum.
    """

    subtract = False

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
        if batch.size > PIECE_ROWS and batch.is_on_host:
            with contextlib.suppress(DataError):  # the whole batch then fails too, with the caller's row numbers
                return batch.size, self._in_pieces(batch)
        return batch.size, self._with_losses(batch)

    def _in_pieces(self, batch: Batch) -> Array:
        """So that a loss's temporary arrays stay in the cache, and every thread has work."""
        pieces = spans(batch.size, PIECE_ROWS)
        return functools.reduce(
            merged, in_parallel(lambda rows: self.empty()._with_losses(batch.take(rows)), pieces), self.table
        )

    def _with_losses(self, batch: Batch) -> Array:
        return self._with_rows(*self.series(batch), batch.sample_weight)[0]

    def series(self, batch: Batch) -> tuple[Array, Array]:
        first = second = self.settings[0](batch)
        if type(first) is tuple:
            first, second = first
        first, second = np.ascontiguousarray(first, np.float64), np.ascontiguousarray(second, np.float64)
        if first.shape != second.shape or len(first) != batch.size or first.ndim > 2:
            raise TypeError(f"a loss needs one value a row, but {batch.size} rows gave shape {first.shape}")
        return first, second
