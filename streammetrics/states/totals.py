"""Sums in a table whose shape does not depend on the rows: per-label outcomes, and calibration bins."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..batch import Batch, Label, Schema, Segments
from ..batch.schema import LABEL_COLUMNS
from ..batch.scores import decide
from ..errors import DataError
from ..kernel import Array, FloatArray, IntArray, Out, kernel
from ..messages import Message, Setting
from ..storage import checked, checked_counts
from .counts import ByClass, Classes, Outcomes, redrawn
from .moments import RowFunction
from .runs import Runs
from .state import ONLY_SLOT, SettingsT, SlotMap, State, with_room

ROWS, WEIGHTED_ROWS = range(2)


@dataclass(slots=True)
class Sums:
    """For each segment or slot, a table of sums; and its numbers of `ROWS` and of `WEIGHTED_ROWS`."""

    table: FloatArray
    rows: IntArray

    @property
    def count(self) -> Any:
        return self.rows[..., ROWS]

    def slot(self, place: int) -> "Sums":
        return Sums(self.table[place], self.rows[place])


class Totals(State[SettingsT, Sums]):
    """Adds up the tables that `stage` makes of each batch. They have `fields` columns."""

    fields: ClassVar[int]

    def __init__(self, settings: SettingsT) -> None:
        super().__init__(settings)
        self.table, self.rows = np.zeros((0, 0, self.fields)), np.zeros((0, 2), np.int64)

    def grow(self, slots: int) -> None:
        self.size, self.table, self.rows = slots, with_room(self.table, slots), with_room(self.rows, slots)

    def counts(self, slots: IntArray) -> IntArray:
        return self.rows[slots, ROWS]

    def _zeros(self, batch: Batch, segments: Segments | None, height: int) -> tuple[Sums, IntArray | None]:
        """Sums for a batch, with its rows counted but its tables still empty; and the table of each row."""
        is_weighted = batch.sample_weight is not None
        if (sizes := batch.piece_sizes) is not None:
            segments = Segments(Runs.of_lengths(sizes).owners, sizes)
        if segments is None:
            return Sums(np.zeros((1, height, self.fields)), np.array([[batch.size, batch.size * is_weighted]])), None
        rows = segments.sizes[:, None] * np.array([1, is_weighted])
        return Sums(np.zeros((len(rows), height, self.fields)), rows), segments.codes

    def commit(self, staged: Sums, slots: IntArray | None) -> None:
        if not self.table.shape[1]:
            self.table = np.zeros((len(self.table), *staged.table.shape[1:]))
        _add_at(self.table, self.rows, ONLY_SLOT if slots is None else slots, staged.table, staged.rows)

    def merge(self, other: Self, slot_map: SlotMap) -> None:
        if other.table.shape[1]:
            Totals.commit(self, other._sums(slot_map.sources), slot_map.targets)

    def _sums(self, slots: IntArray) -> Sums:
        return Sums(self.table.take(slots, 0), self.rows.take(slots, 0))

    def dump(self) -> dict[str, Any]:
        return {"totals": self.table[: self.size], "rows": self.rows[: self.size]}

    def restore(self, saved: dict[str, Any], schema: Schema) -> None:
        self.rows = checked_counts(checked(saved["rows"], np.int64, self.size, 2))
        height = self._height(schema) if self.rows.any() else 0
        self.table = checked(saved["totals"], np.float64, self.size, height, self.fields)

    @abstractmethod
    def _height(self, schema: Schema) -> int:
        """The rows of a slot's table."""


class Binning(NamedTuple):
    forecast: RowFunction
    """Gives whether each row's event happened, and its probability."""
    bins: int


WEIGHT, HAPPENED, FORETOLD, SQUARED_WEIGHT = range(4)


class CalibrationBins(Totals[Binning]):
    """For equal bins of probability, closed on the right: the weight, and its share that came true or was foretold."""

    fields = 4

    def stage(self, batch: Batch, segments: Segments | None) -> Sums:
        forecast, bins = self.settings
        happened, probabilities = forecast.function(batch)
        (sums, codes), edges = self._zeros(batch, segments, bins), np.arange(bins + 1) * (1 / bins)
        _bin(happened, probabilities, batch.sample_weight, codes, edges, sums.table)
        return sums

    def summary(self, slots: IntArray) -> Sums:
        return self._sums(slots)

    def _height(self, schema: Schema) -> int:
        return self.settings.bins


class Multilabel(NamedTuple):
    """How to read a multilabel task's predictions."""

    labels: tuple[Label, ...] | None
    threshold: float | tuple[float, ...] | None
    """One for all the labels, or one for each."""
    from_logits: bool

    def indicators(self, batch: Batch) -> tuple[Array, Array]:
        """The true and the predicted labels. A cell that is left out is false in both."""
        true = batch.indicators("y_true")
        check_columns(self.labels, true.shape[1])
        if self.threshold is None:
            pred = batch.indicators("y_pred")
        elif isinstance(self.threshold, tuple):
            if len(self.threshold) != true.shape[1]:
                found = f"the truth has {true.shape[1]} labels, but "
                raise DataError(Message(found, Setting("threshold"), f" has {len(self.threshold)} entries"))
            columns = zip(batch.scores().T, self.threshold, strict=True)
            pred = np.column_stack([decide(scores, threshold, self.from_logits) for scores, threshold in columns])
        else:
            pred = decide(batch.scores(), self.threshold, self.from_logits)
        return (true, pred) if batch.present is None else (true & batch.present, pred & batch.present)


class LabelTotals(Totals[Multilabel]):
    """For each label of a multilabel task, the weights of tn, fp, fn and tp; and then their squares."""

    fields = 8

    def stage(self, batch: Batch, segments: Segments | None) -> Sums:
        true, pred = self.settings.indicators(batch)
        sums, codes = self._zeros(batch, segments, true.shape[1])
        _count(true, pred, batch.present, batch.sample_weight, codes, sums.table)
        return sums

    def summary(self, slots: IntArray) -> "LabelCounts":
        sums, names = self._sums(slots), self.settings.labels
        labels = list(names if names and isinstance(names[0], str) else range(sums.table.shape[1]))
        if not sums.table.shape[1]:
            labels = list(names or ())
            sums.table = np.zeros((len(slots), len(labels), self.fields))
        return LabelCounts(
            labels, sums.table[..., :4], sums.table[..., 4:], sums.count, sums.rows[:, WEIGHTED_ROWS] > 0
        )

    def restore(self, saved: dict[str, Any], schema: Schema) -> None:
        super().restore(saved, schema)
        if self.rows.any():
            check_columns(self.settings.labels, self.table.shape[1])

    def _height(self, schema: Schema) -> int:
        return schema[LABEL_COLUMNS]


def check_columns(labels: tuple[Any, ...] | None, width: int) -> None:
    if labels and not (len(labels) == width if isinstance(labels[0], str) else 0 <= min(labels) <= max(labels) < width):
        mend = " must name each of them, or give the numbers of some"
        raise DataError(Message(f"the truth has {width} columns; ", Setting("labels"), mend))


@dataclass
class LabelCounts:
    """Like `Counts`, for labels that do not exclude each other. `weight[..., j, :]` is a flat 2 x 2 matrix."""

    labels: list[Any]
    weight: FloatArray
    squared_weight: FloatArray
    count: Any
    weighted: Any

    def slot(self, place: int) -> "LabelCounts":
        parts = self.weight, self.squared_weight, self.count, self.weighted
        return LabelCounts(self.labels, *(part[place] for part in parts))

    def by_class(self, labels: Any = None, columns: bool = False) -> ByClass:
        labels, is_lone = self.labels if labels is None else labels, not np.ndim(self.count)
        place = {label: j for j, label in enumerate(self.labels)}
        cells = self.weight[..., [place[label] for label in labels], :]
        cells = cells if is_lone else cells.reshape(-1, 4)
        classes = Classes.repeated(labels, np.size(self.count), is_lone)
        return ByClass(classes, Outcomes(cells[..., 3], cells[..., 1], cells[..., 2], cells[..., 0]))

    def squared(self) -> "LabelCounts":
        return replace(self, weight=self.squared_weight)

    def draws(self) -> Iterator["LabelCounts"]:
        """Right for each label alone, but not across labels, whose joint counts are not kept."""
        unit = self.squared_weight.sum() / self.weight.sum()
        for weight in redrawn(self.weight.ravel(), self.squared_weight.ravel(), np.full(self.weight.size, 0.5), unit):
            yield replace(self, weight=weight.reshape(len(weight), -1, 4), weighted=True)


@kernel
def _add_at(table: Out, rows: Out, targets: Array, other_table: Array, other_rows: Array) -> None:
    if table.shape[1] != other_table.shape[1]:
        raise ValueError("tables of different heights cannot be added")
    for i in range(len(other_rows)):
        target = targets[min(i, len(targets) - 1)]  # a single target takes them all
        rows[target, ROWS] += other_rows[i, ROWS]
        rows[target, WEIGHTED_ROWS] += other_rows[i, WEIGHTED_ROWS]
        for j in range(table.shape[1]):
            for field in range(table.shape[2]):
                table[target, j, field] += other_table[i, j, field]


@kernel
def _count(
    true: Array, pred: Array, present: Array | None, weights: Array | None, codes: Array | None, tables: Out
) -> None:
    for i in range(len(true)):
        segment = np.uint64(0 if codes is None else codes[i])
        for j in range(true.shape[1]):
            cell = np.uint64(2 * true[i, j] + pred[i, j])
            weight = 1.0 if weights is None else np.float64(weights[i])
            if present is not None:
                weight *= present[i, j]
            tables[segment, j, cell] += weight
            if weights is not None:
                tables[segment, j, cell + np.uint64(4)] += weight**2
    for table in range(len(tables) if weights is None else 0):
        for j in range(true.shape[1]):
            for field in range(4):
                tables[table, j, field + 4] = tables[table, j, field]


@kernel
def _bin(
    happened: Array, probabilities: Array, weights: Array | None, codes: Array | None, edges: Array, tables: Out
) -> None:
    bins = len(edges) - 1
    for i in range(len(happened)):
        p, w = np.float64(probabilities[i]), 1.0 if weights is None else np.float64(weights[i])
        segment, at = 0 if codes is None else codes[i], min(int(p * bins), bins - 1)
        at += int(at < bins - 1 and p > edges[at + 1]) - int(at > 0 and p <= edges[at])  # the product may round
        tables[segment, at, WEIGHT] += w
        tables[segment, at, HAPPENED] += w * happened[i]
        tables[segment, at, FORETOLD] += w * p
        tables[segment, at, SQUARED_WEIGHT] += w * w
