"""Rows that are sure to pass, waiting to be counted together, which is several times as fast.

Nothing here restates a check. What is sure to pass is learned by staging trial rows, which changes nothing: each
of our own metrics takes, in each column, a few labels or one unbroken range of numbers.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..batch import Batch, Label, Needs, Schema
from ..batch.columns import NATIVE
from ..batch.rows import are_positive
from ..kernel import Array, Out, kernel

Trial = Callable[[Any, Any], bool]
"""Whether a row of these two values would count, and add nothing to the schema."""

MOST_ROWS, _LARGEST_BATCH, _MOST_BATCHES, _MOST_LABELS = 32_768, 4096, 512, 100_000
_SCALAR_COST = 4  # a row of Python's objects takes the memory of this many in arrays
_RANGES = ((-1e14, 1e14), (0.0, 1.0), (1e-14, 1e14))  # any number, probabilities or 0 and 1, and positive numbers
_NO_RANGE = (math.inf, -math.inf)
_NUMBERS, SCALARS = frozenset((float, int, bool)), frozenset((float, int, bool, str))
_NOTHING = np.empty(0, "V1")


@dataclass(slots=True)
class Domain:
    """The values of one column that are known to pass: some labels, and a range. Labels in it must be whole."""

    holds_labels: bool
    labels: set[Any] = field(default_factory=set)
    low: float = _NO_RANGE[0]
    high: float = _NO_RANGE[1]

    def find_range(self, passes: Callable[[Any], bool]) -> None:
        self.low, self.high = next((ends for ends in _RANGES if all(map(passes, ends))), _NO_RANGE)

    def remember(self, value: Any) -> None:
        if self.holds_labels and len(self.labels) < _MOST_LABELS:
            self.labels.add(value)


class Backlog:
    """Single rows of Python scalars, or small batches of two plain columns, perhaps weighted; never both at once.

    Rows keep their order, batches their edges, and they wait only within the state's `room`. So no sketch, and no
    digit of what batches give, depends on when they are counted.
    """

    def __init__(self, needs: Needs, ignore_index: Label | None) -> None:
        self._truth, self._second = Domain(needs.tokens), Domain(needs.labels)
        self._ignored = ignore_index if isinstance(ignore_index, int | float) else math.nan
        self._tried_schema = -1
        self._limits = np.zeros(0)
        self.room = 0
        self._rows: list[Any] = []
        """Truth then prediction, over and over."""
        self._truths: Array = _NOTHING
        self._seconds: Array = _NOTHING
        self._weights: Array | None = None
        self._sizes: list[int] = []
        self._filled = 0

    def expect_row(self, y_true: Any, second: Any, schema: Schema, passes: Trial) -> None:
        """Learn from a row that has just been counted. Trials are made again only once the schema has grown."""
        truth, other = self._truth, self._second
        truth.remember(y_true)
        other.remember(second)
        if self._tried_schema != len(schema):
            self._tried_schema = len(schema)
            truth.find_range(lambda value: passes(value, second))
            other.find_range(lambda value: passes(y_true, value))
            self._limits = np.append([[own.low, own.high, own.holds_labels] for own in (truth, other)], self._ignored)

    def expect_batch(self, batch: Batch, schema: Schema, passes: Trial) -> None:
        """Learn from a small, plain batch that has just been counted."""
        y_true, second = batch.y_true, batch.y_pred
        self.expect_row(y_true.item(0), second.item(0), schema, passes)
        if y_true.dtype is not self._truths.dtype or second.dtype is not self._seconds.dtype:
            self._truths, self._seconds = np.empty(MOST_ROWS, y_true.dtype), np.empty(MOST_ROWS, second.dtype)
        self._weights = None if batch.sample_weight is None else np.empty(MOST_ROWS, batch.sample_weight.dtype)

    def takes_row(self, y_true: Any, second: Any) -> bool:
        """Keep a row whose truth is a scalar, if there is room and it is known to pass. It needs no lock."""
        truth, other, kind = self._truth, self._second, type(second)
        if (
            self.room >= _SCALAR_COST
            and not self._filled
            and (
                y_true in truth.labels
                if truth.holds_labels
                else type(y_true) is not str and truth.low <= y_true <= truth.high
            )
            and (
                kind in SCALARS and second in other.labels
                if other.holds_labels
                else kind in _NUMBERS and other.low <= second <= other.high
            )
        ):
            self._rows.extend((y_true, second))
            self.room -= _SCALAR_COST
            return True
        return False

    def takes_columns(self, y_true: Any, second: Any, weights: Any) -> bool:
        """Keep a small batch like the last, if there is room and its rows are known to pass."""
        if (
            type(y_true) is type(second) is np.ndarray
            and y_true.dtype is self._truths.dtype
            and second.dtype is self._seconds.dtype
            and y_true.ndim == 1 == second.ndim
            and 0 < (size := len(y_true)) == len(second) <= _LARGEST_BATCH
            and size <= self.room
            and y_true.flags.carray
            and second.flags.carray
            and not self._rows
            and (weights is self._weights is None or self._takes_weights(weights, size))
            and _append(y_true, second, self._limits, self._filled, self._truths, self._seconds)
        ):
            self._sizes.append(size)
            self._filled += size
            self.room = self.room - size if len(self._sizes) < _MOST_BATCHES else 0
            return True
        return False

    def _takes_weights(self, weights: Any, size: int) -> bool:
        kept = self._weights
        if (
            kept is None
            or type(weights) is not np.ndarray
            or weights.dtype is not kept.dtype
            or weights.shape != (size,)
        ):
            return False
        own = kept[self._filled : self._filled + size]
        own[:] = weights
        return are_positive(own)

    def is_empty(self) -> bool:
        return not (self._rows or self._filled)

    def drain_rows(self) -> tuple[list[Any], list[Any]]:
        """The rows of scalars that wait, as two columns. Another thread may be adding more."""
        rows = self._rows[:]
        del self._rows[: len(rows)]
        return rows[::2], rows[1::2]

    def drain_batches(self, schema: Schema) -> Batch:
        """The batches that wait, as one."""
        second = self._seconds[: self._filled]
        batch = Batch(schema, self._truths[: self._filled], second, second)
        batch.sample_weight = None if self._weights is None else self._weights[: self._filled]
        batch.piece_sizes = np.array(self._sizes)
        self._sizes, self._filled = [], 0
        return batch


def is_small_and_plain(batch: Batch) -> bool:
    y_true, second = batch.y_true, batch.y_pred
    return (
        0 < batch.size <= _LARGEST_BATCH
        and not batch.omitted
        and second is batch.y_score
        and type(y_true) is type(second) is np.ndarray
        and y_true.ndim == 1 == second.ndim
        and y_true.dtype in NATIVE
        and second.dtype in NATIVE
    )


@kernel
def _append(y_true: Array, second: Array, limits: Array, start: int, truths: Out, seconds: Out) -> bool:
    """Copy the rows, and say whether all are within the limits.

    Those are each column's low, its high and whether it must be whole; and then the truth that is to be ignored.
    """
    low, high, may_be_fraction = limits[0], limits[1], not limits[2]
    other_low, other_high, other_may_be_fraction = limits[3], limits[4], not limits[5]
    ignored, usual, own_truths, own_seconds = limits[6], 0, truths[start:], seconds[start:]
    for i in range(len(y_true)):
        one, other = np.float64(y_true[i]), np.float64(second[i])
        are_within = (one >= low) & (one <= high) & (other >= other_low) & (other <= other_high) & (one != ignored)
        usual += (
            are_within
            & (may_be_fraction | (one == np.floor(one)))
            & (other_may_be_fraction | (other == np.floor(other)))
        )
        own_truths[i], own_seconds[i] = y_true[i], second[i]
    return usual == len(y_true)
