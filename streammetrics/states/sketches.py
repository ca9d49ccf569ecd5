"""What the states that keep digests have in common."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ..batch import Batch, Schema, Segments
from ..kernel import Array, IntArray
from ..storage import checked, checked_counts, require
from .digests import Digests
from .parting import Parting
from .state import ONLY_SLOT, SettingsT, SlotMap, State, with_room


@dataclass(slots=True)
class StagedValues:
    """A value for each row and column, flat. They may be the caller's, so a commit copies them."""

    values: Array
    weights: Array | None
    columns: int
    parting: Parting
    sizes: IntArray | int

    @classmethod
    def of(cls, batch: Batch, segments: Segments | None, values: Array, sides: Array | None = None) -> Self:
        """With `sides`, a flag for each value, a column has two lanes."""
        weights, columns, kept = batch.sample_weight, len(values) // batch.size, None
        if batch.present is not None:
            kept = np.flatnonzero(batch.present)
            values, weights = values[kept], None if weights is None else weights[kept // columns]
        parting = Parting(segments, batch.size, columns, sides, kept)
        return cls(values, weights, columns, parting, batch.size if segments is None else segments.sizes)


class SketchState(State[SettingsT, StagedValues]):
    """Digests for each column, of which the first rows show how many there are."""

    lanes_a_column: ClassVar[int]
    digests: Digests | None = None
    rows = np.zeros(0, np.int64)

    def grow(self, slots: int) -> None:
        self.size, self.rows = slots, with_room(self.rows, slots)
        if self.digests:
            self.digests.grow(slots)

    def counts(self, slots: IntArray) -> IntArray:
        return self.rows[slots]

    def room(self) -> int:
        return self.digests.room() if self.digests else 0

    @abstractmethod
    def _capacity(self, columns: int) -> int: ...

    @abstractmethod
    def _columns(self, schema: Schema) -> int: ...

    def _digests_for(self, columns: int) -> Digests:
        lanes = columns * self.lanes_a_column
        if self.digests is None:
            self.digests = Digests(self.size, lanes, self._capacity(columns), are_rivals=self.lanes_a_column == 2)
        elif self.digests.lanes != lanes:
            raise ValueError(f"{lanes} digests a slot cannot join {self.digests.lanes}")
        return self.digests

    def commit(self, staged: StagedValues, slots: IntArray | None) -> None:
        digests = self._digests_for(staged.columns)
        digests.add(ONLY_SLOT if slots is None else slots, staged.parting, staged.values, staged.weights)
        self.rows[0 if slots is None else slots] += staged.sizes

    def merge(self, other: Self, slot_map: SlotMap) -> None:
        if other.digests:
            self._digests_for(other.digests.lanes // self.lanes_a_column).merge(other.digests, slot_map)
            np.add.at(self.rows, slot_map.targets, other.rows[slot_map.sources])

    def dump(self) -> dict[str, Any]:
        return {"rows": self.rows[: self.size], "digests": self.digests and self.digests.dump()}

    def restore(self, saved: dict[str, Any], schema: Schema) -> None:
        self.rows = checked_counts(checked(saved["rows"], np.int64, self.size))
        if saved["digests"] is None:
            return require(not self.rows.any(), "there are rows but no digests")
        columns = self._columns(schema)
        checked(saved["digests"]["squared_weights"], np.float64, self.size * columns * self.lanes_a_column)
        digests = self._digests_for(columns)
        digests.restore(saved["digests"])
        filled = digests.are_filled().any(1)
        require((filled == (self.rows > 0)).all(), "digests and rows disagree")
