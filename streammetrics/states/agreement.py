"""How much was predicted right and how much wrong: three sums a slot, however many classes there are."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..batch import Batch, Categorical, Label, Schema, Segments
from ..batch.integers import ranked
from ..kernel import Array, FloatArray, IntArray, Out, in_parallel, kernel, spans, strict
from .confusion import checked_labels
from .state import SlotMap
from .totals import Sums, Totals

RIGHT, WRONG, SQUARED_WEIGHT = range(3)
_VECTORISED, _THREADED = 2048, 400_000


@dataclass
class Agreements:
    """The part of `Counts` that accuracy reads. `labels` are those seen in any slot."""

    table: FloatArray
    count: Any
    labels: set[Label]

    def slot(self, place: int) -> "Agreements":
        return Agreements(self.table[place], self.count[place], self.labels)

    def right_and_wrong(self) -> tuple[Any, Any]:
        return self.table[..., RIGHT], self.table[..., WRONG]

    @property
    def effective_size(self) -> Any:
        return sum(self.right_and_wrong()) ** 2 / self.table[..., SQUARED_WEIGHT]


@dataclass(slots=True)
class _Staged(Sums):
    labels: list[Label]
    """The batch's labels, unless they are known already."""


class Agreement(Totals[tuple[Label, ...] | None]):
    """Its setting names the columns of class scores."""

    fields = 3

    def __init__(self, settings: tuple[Label, ...] | None) -> None:
        super().__init__(settings)
        self.labels: set[Label] = set()
        self._known = range(0)  # integers that have all been seen, so that most batches need no search for more

    def stage(self, batch: Batch, segments: Segments | None) -> Sums:
        if batch.y_pred.ndim > 1:
            batch = batch.with_best_classes(self.settings)
        true: Any = batch.labels("y_true")
        pred: Any = batch.labels("y_pred")
        labels: list[Label] = []
        if isinstance(true, Categorical):
            both = Categorical.of([*true.names, *pred.names])
            labels = list(both.names)
            true, pred = both.codes[: len(true.names)][true.codes], both.codes[len(true.names) :][pred.codes]
        sums, codes = self._zeros(batch, segments, 1)
        low, high = _fill(sums, true, pred, batch.sample_weight, codes)
        if not (labels or (low in self._known and high in self._known)):
            labels = [*ranked(true)[0].tolist(), *ranked(pred)[0].tolist()]
        return _Staged(sums.table, sums.rows, labels)

    def commit(self, staged: Sums, slots: IntArray | None) -> None:
        assert isinstance(staged, _Staged)
        super().commit(staged, slots)
        if staged.labels:
            self._see(staged.labels)

    def _see(self, labels: Any) -> None:
        self.labels.update(labels)
        first = self._known.start if self._known else min(labels)
        if isinstance(first, int):
            stop = max(first, self._known.stop if self._known else first)
            while first - 1 in self.labels:
                first -= 1
            while stop in self.labels:
                stop += 1
            self._known = range(first, stop)

    def merge(self, other: Self, slot_map: SlotMap) -> None:
        super().merge(other, slot_map)
        if not other.labels <= self.labels:
            self._see(other.labels)

    def summary(self, slots: IntArray) -> Agreements:
        sums = self._sums(slots)
        return Agreements(sums.table.sum(1), sums.count, self.labels)

    def dump(self) -> dict[str, Any]:
        return super().dump() | {"labels": sorted(self.labels)}

    def restore(self, saved: dict[str, Any], schema: Schema) -> None:
        super().restore(saved, schema)
        if labels := checked_labels(saved["labels"], schema):
            self._see(labels)

    def _height(self, schema: Schema) -> int:
        return 1


def _fill(sums: Sums, true: Array, pred: Array, weights: Array | None, codes: IntArray | None) -> tuple[int, int]:
    """Fill the empty tables, and return the least and the greatest label."""
    table = sums.table
    if weights is not None or len(true) < _VECTORISED:
        return _compare(true, pred, weights, codes, table)

    def part(rows: slice) -> tuple[Array, int, int]:
        wrong = np.zeros(len(table), np.uint32)
        return wrong, *_count_wrong(true[rows], pred[rows], None if codes is None else codes[rows], wrong)

    wrong, lows, highs = zip(
        *in_parallel(part, spans(len(true)) if len(true) >= _THREADED else [slice(None)]), strict=True
    )
    table[:, 0, WRONG], table[:, 0, SQUARED_WEIGHT] = sum(wrong), sums.count
    table[:, 0, RIGHT] = sums.count - table[:, 0, WRONG]
    return min(lows), max(highs)


@kernel
def _count_wrong(true: Array, pred: Array, codes: Array | None, wrong: Out) -> tuple[int, int]:
    low, high, total = np.int64(true[0]), np.int64(true[0]), 0
    for i in range(len(true)):
        low, high = min(low, true[i], pred[i]), max(high, true[i], pred[i])
        if codes is None:
            total += true[i] != pred[i]
        else:
            wrong[np.uint64(codes[i])] += np.uint32(true[i] != pred[i])
    wrong[0] += total
    return low, high  # type: ignore[return-value]


@kernel
def _compare(true: Array, pred: Array, weights: Array | None, codes: Array | None, tables: Out) -> tuple[int, int]:
    _add_in_order(true, pred, weights, codes, tables)
    low, high = np.int64(true[0]), np.int64(true[0])
    for i in range(len(true)):
        low, high = min(low, true[i], pred[i]), max(high, true[i], pred[i])
    return low, high  # type: ignore[return-value]


@strict
def _add_in_order(true: Array, pred: Array, weights: Array | None, codes: Array | None, tables: Array) -> None:
    """So that a segment's sums have the same digits as those of its rows alone, which can stay in registers."""
    right = wrong = squares = 0.0
    for i in range(len(true)):
        weight = 1.0 if weights is None else np.float64(weights[i])
        if codes is None:
            missed = weight * (true[i] != pred[i])
            right, wrong, squares = right + (weight - missed), wrong + missed, squares + weight * weight
        else:
            tables[codes[i], 0, WRONG if true[i] != pred[i] else RIGHT] += weight
            tables[codes[i], 0, SQUARED_WEIGHT] += weight * weight
    if codes is None:
        tables[0, 0, RIGHT], tables[0, 0, WRONG], tables[0, 0, SQUARED_WEIGHT] = right, wrong, squares
