"""The rows of one update: taking some, refusing bad ones, and reading them as numbers."""

import math
import numbers
import sys
from decimal import Decimal
from typing import Any, NoReturn, Self, cast

import numpy as np

from ..errors import DataError
from ..kernel import Array, FloatArray, IntArray, in_parallel, kernel, spans
from ..messages import Advice, Message
from .columns import Categorical, Column, take, to_host
from .schema import OUTPUTS, Schema, agree

FLOATS = frozenset(map(np.dtype, "fd"))
SMALLEST, LARGEST = math.ulp(0.0), sys.float_info.max
MOST_BATCH_ROWS = 2**32 - 1
"""In one batch, since kernels count its rows in 32 bits."""
_THREADED = 1_500_000
_SKIP = "leave such rows out with --skip-bad-rows"
MISSING = Message("is missing; ", Advice("drop such rows with mask= or nan_policy='omit'", _SKIP))
INFINITE = Message("is infinite; ", Advice("drop such rows with mask=", _SKIP))
WHOLE_ROWS_ONLY = Message(
    "a row lacks some of its cells, but this metric needs them all; ",
    Advice("drop such rows with a mask= of one flag a row", "leave the metric out"),
)


class Rows:
    """Aligned columns, less the rows that do not count. Methods take the name of an argument of `update`."""

    # Defaults live on the class, so that a plain batch costs little to build.
    group: Column = None
    time: Column = None
    values: Column = None
    sample_weight: Column = None
    piece_sizes: Array | None = None
    """If it is several batches that waited to be counted together, their sizes. Sums are rounded batch by batch."""
    sample_sizes: int | IntArray = 1
    """How many of the caller's rows each sample had, such as an image's pixels. `by_sample` reads it."""
    present: Array | None = None
    """If some cells of several outputs or labels are left out, a flag for each. The rest hold harmless stand-ins."""
    omitted = 0
    _probabilities: Column = None
    _best_classes: dict[Any, Column] | None = None
    _origin: Array | None = None
    _offered: int | None = None
    _positives: tuple[Any, Any] = (None, None)

    def __init__(self, known: Schema, y_true: Column, y_pred: Column, y_score: Column) -> None:
        self.known = known
        self.learned: Schema = {}
        self.y_true, self.y_pred, self.y_score = y_true, y_pred, y_score
        self.size = len(y_true)

    def take(self, rows: Array | slice) -> Self:
        """Some of the rows. What they reveal is learned for the whole batch."""
        y_pred = take(self.y_pred, rows)
        y_score = y_pred if self.y_score is self.y_pred else take(self.y_score, rows)
        part = type(self)(self.known, take(self.y_true, rows), y_pred, y_score)
        part.learned = self.learned
        if not (self.sample_weight is self.group is self.time is self.values is None):
            part.sample_weight = take(self.sample_weight, rows)
            part.group, part.time, part.values = take(self.group, rows), take(self.time, rows), take(self.values, rows)
        if self.present is not None:
            part.present = self.present[rows]
        return part

    def only(self, kept: Array) -> Self:
        """The rows that are kept, which errors go on numbering as the caller did."""
        if np.count_nonzero(kept) == self.size:
            return self
        rows = kept.nonzero()[0]
        part = self.take(rows)
        part._origin = rows if self._origin is None else self._origin[rows]
        part._offered, part.omitted, part.sample_sizes = self.offered, self.omitted, self.sample_sizes
        return part

    def replacing(self, argument: str, values: Column) -> Self:
        """The same rows with one column changed."""
        twin = object.__new__(type(self))
        twin.__dict__ = vars(self) | {argument: values, "_positives": (None, None)}
        return twin

    @property
    def offered(self) -> int:
        """How many rows the caller passed."""
        return self._offered or self.size

    def origin(self) -> Array | slice:
        """Where these rows stand among the caller's."""
        return slice(None) if self._origin is None else self._origin

    def cells_in(self, columns: list[int] | None = None) -> Any:
        """How many of these columns of `y_true`, or of them all, each row has a cell in."""
        if self.present is None:
            return self.y_true.shape[1] if columns is None else len(columns)
        present = self.present if columns is None else self.present[:, columns]
        return np.einsum("ij->i", present.view(np.uint8), dtype=np.float64)

    def weighed(self) -> Self:
        """The batch with checked weights, less the rows that weigh nothing."""
        weights = self.sample_weight = self.floats("sample_weight")
        if are_positive(weights):
            return self
        self.require(self.finite("sample_weight") >= 0, "sample_weight", "is negative; weights start at 0")
        return self.only(weights > 0)

    def settle(self, name: str, value: Any) -> None:
        """Record an entry of the schema, or refuse them if earlier ones said otherwise."""
        if self.known.get(name) != value:
            agree(self.known, name, value, DataError)
            self.learned.setdefault(name, value)  # in one step, since parts of a batch may be on other threads
            agree(self.learned, name, value, DataError)

    def require(self, allowed: Array, argument: str, reason: str) -> None:
        """Refuse the batch unless `allowed` is true throughout. `reason` follows the word "which"."""
        if self.present is not None and allowed.shape == self.present.shape:
            allowed = allowed | ~self.present
        if not allowed.all():
            self.refuse(~allowed, argument, reason)

    def refuse(self, bad: Array, argument: str, reason: str) -> NoReturn:
        rows = np.flatnonzero(bad.reshape(self.size, -1).any(axis=1))
        values = getattr(self, argument)
        cells = to_host(take(values[0] if type(values) is tuple else values, rows[:1]))
        cells = (cells.map(lambda name: name, object) if isinstance(cells, Categorical) else cells)[0]
        value = cells[np.argmax(bad[rows[0]])] if bad.ndim > 1 else cells
        value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        rows = np.arange(self.offered)[self.origin()][rows]
        error = DataError(Message(f"{argument} holds {value!r:.80} at row {rows[0]}, which ", reason))
        error.argument, error.rows, error.value, error.reason = argument, rows.tolist(), value, reason
        raise error

    def floats(self, argument: str) -> Array:
        """A column as float32 or float64, perhaps with NaN or infinity."""
        values = getattr(self, argument)
        if type(values) is np.ndarray and values.dtype in FLOATS:
            return values
        values = to_host(values)
        if isinstance(values, Categorical):
            self.require(values.map(_is_number, bool), argument, "is not a number")
            return values.map(lambda name: name if _is_number(name) else None, np.float64)
        if values.dtype.kind == "M":
            raise DataError(f"{argument} holds datetimes, which are not numbers")
        return values if values.dtype.kind == "f" else values.astype(np.float64)

    def finite(self, argument: str) -> Array:
        """A column as finite float32 or float64."""
        values = self.floats(argument)
        if not all_within(values.ravel(), -LARGEST, LARGEST):
            self._refuse_non_finite(values, argument)
        return values

    def _refuse_non_finite(self, values: Array, argument: str) -> None:
        self.require(values == values, argument, MISSING)
        self.require(np.isfinite(values), argument, INFINITE)

    def numbers(self, argument: str) -> FloatArray:
        """A column as finite float64."""
        return self.finite(argument).astype(np.float64, copy=False)

    def number_pair(self) -> tuple[Array, Array]:
        """The targets and predictions as floats, with a column an output. They may not be finite."""
        y_true, y_pred = self.y_true, self.y_pred
        if not (type(y_true) is type(y_pred) is np.ndarray and y_true.dtype in FLOATS and y_pred.dtype in FLOATS):
            y_true, y_pred = self.floats("y_true"), self.floats("y_pred")
        self.settle(OUTPUTS, y_true.size // self.size)
        return y_true, y_pred


def _is_number(name: Any) -> bool:
    return (
        name is None
        or isinstance(name, float | Decimal)
        or (isinstance(name, numbers.Real) and -LARGEST <= cast(Any, name) <= LARGEST)
    )


def are_positive(weights: Array) -> bool:
    return all_within(weights, SMALLEST, LARGEST)


def all_within(values: Array, low: float, high: float) -> bool:
    if len(values) < _THREADED:
        return _within(values, low, high)
    return all(in_parallel(lambda span: _within(values[span], low, high), spans(len(values))))


@kernel
def _within(values: Array, low: float, high: float) -> bool:
    inside = 0
    for i in range(len(values)):  # counting vectorises, where stopping early would not
        inside += (values[i] >= low) & (values[i] <= high)
    return inside == len(values)
