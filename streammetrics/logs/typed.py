"""What the stages of the pipeline hand on: rows with types, and what is wrong with some of them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..batch import Label
from ..batch.columns import Categorical, Column, column, missing, plain, to_host
from ..batch.rows import MISSING
from ..errors import DataError
from ..kernel import Array


class Fault(NamedTuple):
    """Rows whose `argument` cannot be used. `reason` follows the word "which", with any advice after a semicolon."""

    rows: Array
    argument: str
    reason: str
    column: str | None = None
    """The column at fault, where the argument has several."""
    skippable: bool = True
    """False where the rows are not bad, but show that the log's meaning is in doubt."""
    value: object = None
    """The first bad value, if it is known."""


@dataclass
class TypedRows:
    """The `arguments` of `update` for a block of rows, and the names of the `columns` that gave each."""

    arguments: dict[str, Any]
    columns: dict[str, list[str]]
    place: Callable[[int], str] = "row {}".format
    """Where a row is, for a message."""
    cell: Callable[[int, str], Any] | None = None
    """A row's cell in a column, as the file has it."""
    faults: list[Fault] = field(default_factory=list)
    keep: Array = field(init=False)
    """Which rows no filter has left out."""
    labelled_cells: Array | None = None
    """For several outputs or labels, of which some have no true value and are left out, those that have one."""

    def __post_init__(self) -> None:
        self.keep = np.ones(len(self.arguments["y_true"]), bool)

    @property
    def scores_argument(self) -> str:
        return "y_score" if "y_score" in self.arguments else "y_pred"

    @property
    def labels(self) -> Column | None:
        """The truth, if it is plainly one value a row."""
        truth = self.arguments["y_true"]
        return truth if type(truth) in (np.ndarray, Categorical) and truth.ndim == 1 else None

    def in_play(self, ignored: Label | None) -> Array:
        """The rows that the metric will look at: kept, sound so far, not `ignored`, and of some weight."""
        rows = self.keep.copy()
        for fault in self.faults:
            rows[fault.rows] = False
        if (labels := self.labels) is not None:
            rows &= ~missing(labels)
            if ignored is not None:
                rows &= ~holding(labels, [ignored])
        weights = self.arguments.get("sample_weight")
        if weights is not None and weights.shape == rows.shape:
            rows &= ~holding(to_host(weights), [0])
        return rows

    def blame(self, bad: Array, argument: str, reason: str, skippable: bool = True) -> None:
        """Note a fault, if any row is `bad`."""
        if bad.any():
            self.faults.append(Fault(np.flatnonzero(bad), argument, reason, skippable=skippable))

    def column_of(self, fault: Fault) -> str:
        return fault.column or ", ".join(self.columns.get(fault.argument) or self.columns[self.scores_argument])

    def value_of(self, fault: Fault) -> object:
        """What the first of the rows holds: as the file has it, or else as it was read."""
        row, names = int(fault.rows[0]), [fault.column] if fault.column else self.columns.get(fault.argument)
        if self.cell and names:
            return self.cell(row, names[0]) if len(names) == 1 else [self.cell(row, name) for name in names]
        if fault.value is not None or fault.argument not in self.arguments:
            return fault.value
        values = to_host(self.arguments[fault.argument][row : row + 1])
        return plain(values.names[values.codes.flat[0]] if isinstance(values, Categorical) else values.flat[0])

    def missing_truths(self) -> Array:
        """A flag for each true value, shaped as they are."""
        return missing(to_host(column(self.arguments["y_true"], "y_true")))

    def unlabelled(self, partly: bool = False) -> Array:
        """Which rows have no true value at all; or with `partly`, lack any of theirs."""
        gaps = self.missing_truths().reshape(len(self.keep), -1)
        absent = np.asarray(gaps.any(axis=1) if partly else gaps.all(axis=1))
        for fault in self.faults:
            if fault.argument == "y_true" and fault.reason != MISSING:  # unreadable is not absent
                absent[fault.rows] = False
        return absent


def holding(values: Column, wanted: Collection[Any]) -> Array:
    """Which entries are among the wanted values."""
    if isinstance(values, Categorical):
        return values.map(lambda name: name in wanted, bool)
    return np.isin(values, [value for value in wanted if not isinstance(value, str)])


def as_floats(values: Any, argument: str) -> Array:
    """A column of numbers, with NaN for each entry that is none."""
    values = to_host(column(values, argument))
    if isinstance(values, Categorical):
        return values.map(lambda name: name if isinstance(name, int | float) else None, np.float64)
    return values if values.dtype.kind == "f" else values.astype(np.float64)


def located(message: str) -> DataError:
    """An error that says where it is, and so needs no file name put before it."""
    error = DataError(message)
    error.reason = message
    return error
