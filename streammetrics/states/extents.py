"""The least, the greatest and the weighted sum of a series."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..batch import Batch, Schema, Segments
from ..kernel import Array, FloatArray, IntArray, Out, kernel
from ..storage import checked, checked_counts, require
from .moments import RowFunction
from .state import ONLY_SLOT, SlotMap, State, with_room

LEAST, GREATEST, TOTAL = range(3)
FIELDS = 3


@dataclass(slots=True)
class Extents:
    """For each segment or slot, its number of rows and a row of the table."""

    count: Any
    table: FloatArray

    def slot(self, place: int) -> "Extents":
        return Extents(self.count.item(place), self.table[place])


class SeriesExtents(State[RowFunction, Extents]):
    """Of a function that gives one finite number a row. The sum is a plain one, so whole numbers stay whole."""

    def __init__(self, settings: RowFunction) -> None:
        super().__init__(settings)
        self.rows, self.table = np.zeros(0, np.int64), np.zeros((0, FIELDS))

    def grow(self, slots: int) -> None:
        self.size, self.rows, self.table = slots, with_room(self.rows, slots), with_room(self.table, slots)

    def counts(self, slots: IntArray) -> IntArray:
        return self.rows[slots]

    def stage(self, batch: Batch, segments: Segments | None) -> Extents:
        codes, sizes = (None, np.array([batch.size])) if segments is None else (segments.codes, segments.sizes)
        table = np.tile([np.inf, -np.inf, 0.0], (len(sizes), 1))
        _extend(self.settings.function(batch), batch.sample_weight, codes, table)
        return Extents(sizes, table)

    def commit(self, staged: Extents, slots: IntArray | None) -> None:
        _join(self.rows, self.table, ONLY_SLOT if slots is None else slots, staged.count, staged.table)

    def merge(self, other: Self, slot_map: SlotMap) -> None:
        self.commit(other.summary(slot_map.sources), slot_map.targets)

    def summary(self, slots: IntArray) -> Extents:
        return Extents(self.rows[slots], self.table[slots])

    def room(self) -> int:
        return 0  # batches that waited would be added up as one, and so be rounded differently

    def dump(self) -> dict[str, Any]:
        return {"rows": self.rows[: self.size], "extents": self.table[: self.size]}

    def restore(self, saved: dict[str, Any], schema: Schema) -> None:
        self.rows = checked_counts(checked(saved["rows"], np.int64, self.size))
        self.table = checked(saved["extents"], np.float64, self.size, FIELDS)
        require((self.table[:, LEAST] <= self.table[:, GREATEST]).all(), "a least value is above the greatest")


@kernel
def _extend(values: Array, weights: Array | None, codes: Array | None, table: Out) -> None:
    for i in range(len(values)):
        segment = 0 if codes is None else codes[i]
        table[segment, LEAST] = min(table[segment, LEAST], values[i])
        table[segment, GREATEST] = max(table[segment, GREATEST], values[i])
        table[segment, TOTAL] += values[i] if weights is None else values[i] * weights[i]


@kernel
def _join(rows: Out, table: Out, slots: Array, other_rows: Array, other: Array) -> None:
    for i in range(len(slots)):
        slot = slots[i]
        if not rows[slot]:
            table[slot, LEAST], table[slot, GREATEST] = other[i, LEAST], other[i, GREATEST]
        elif other_rows[i]:
            table[slot, LEAST] = min(table[slot, LEAST], other[i, LEAST])
            table[slot, GREATEST] = max(table[slot, GREATEST], other[i, GREATEST])
        table[slot, TOTAL] += other[i, TOTAL]
        rows[slot] += other_rows[i]
