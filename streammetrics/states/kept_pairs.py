"""Every pair of target and prediction, up to a limit, for the correlations that no smaller state gives exactly."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ..batch import Batch, Schema, Segments
from ..batch.schema import OUTPUTS
from ..errors import DataError, MergeError
from ..kernel import FloatArray, IntArray
from ..messages import Message, Setting
from ..storage import checked, checked_counts, require
from .arena import Arena
from .runs import Runs
from .state import ONLY_SLOT, SlotMap, State

WEIGHT = 0
"""The first column of a row. Its targets follow, and then as many predictions."""


@dataclass
class PairRuns:
    """A run of rows for each segment or slot."""

    runs: Runs
    rows: FloatArray

    @property
    def count(self) -> Any:
        return self.runs.shaped(self.runs.lengths)

    def slot(self, place: int) -> "PairRuns":
        own = self.rows[self.runs.span(place)]
        return PairRuns(Runs.alone(len(own)), own)

    def outputs(self) -> list["Series"]:
        y_true, y_pred = np.split(self.rows[:, WEIGHT + 1 :].T.copy(), 2)
        weights = self.rows[:, WEIGHT] / self.runs.spread(self.runs.max(self.rows[:, WEIGHT]))
        return [Series(self.runs, true, pred, weights) for true, pred in zip(y_true, y_pred, strict=True)]


class Series(NamedTuple):
    """One output's pairs. The largest weight of each run is 1, so that their products cannot overflow."""

    runs: Runs
    y_true: FloatArray
    y_pred: FloatArray
    weights: FloatArray


class KeptPairs(State[int, PairRuns]):
    """Its setting is the most rows that all its slots may hold together, so that any of them can be merged."""

    def __init__(self, settings: int) -> None:
        super().__init__(settings)
        self.lists, self.held = Arena(1, np.float64), 0

    def grow(self, slots: int) -> None:
        self.size = slots
        self.lists.grow(slots)

    def counts(self, slots: IntArray) -> IntArray:
        return self.lists.lengths(slots)

    def room(self) -> int:
        return self.settings - self.held

    def _check_room(self, rows: int, error: type[ValueError]) -> None:
        if rows > self.room():
            found = f"a rank correlation keeps every row, and {self.held + rows:,} would pass its limit of "
            raise error(Message(found, f"{self.settings:,}; start again with a larger ", Setting("capacity")))

    def stage(self, batch: Batch, segments: Segments | None) -> PairRuns:
        y_true, y_pred = batch.numbers("y_true"), batch.numbers("y_pred")
        batch.settle(OUTPUTS, y_true.size // batch.size)
        self._check_room(batch.size, DataError)
        weights = np.ones(batch.size) if batch.sample_weight is None else batch.sample_weight
        rows = np.ascontiguousarray(np.column_stack([weights, y_true, y_pred]))
        if segments is None:
            return PairRuns(Runs.even(1, batch.size), rows)
        return PairRuns(Runs.of_lengths(segments.sizes), segments.sorted(rows.ravel()).reshape(rows.shape))

    def commit(self, staged: PairRuns, slots: IntArray | None) -> None:
        if not len(staged.rows):
            return
        if not self.held:  # the first rows show how many outputs there are
            self.lists.convert(staged.rows.shape[1], np.float64, 0.0)
        self.lists.extend(ONLY_SLOT if slots is None else slots, staged.runs, staged.rows)
        self.held += len(staged.rows)

    def check_merge(self, other: Self) -> None:
        self._check_room(other.held, MergeError)

    def merge(self, other: Self, slot_map: SlotMap) -> None:
        self.commit(other.summary(slot_map.sources), slot_map.targets)

    def summary(self, slots: IntArray) -> PairRuns:
        return PairRuns(*self.lists.joined(slots))

    def dump(self) -> dict[str, Any]:
        return self.lists.dump(self.size)

    def restore(self, saved: dict[str, Any], schema: Schema) -> None:
        runs = Runs.of_lengths(checked_counts(checked(saved["lengths"], np.int64, self.size)))
        if total := runs.edges.item(-1):
            rows = checked(saved["rows"], np.float64, total, 1 + 2 * schema[OUTPUTS])
            require(np.isfinite(rows).all() and (rows[:, WEIGHT] > 0).all(), "a pair or its weight is no number")
            require(runs.lengths.max() <= total, "the pairs do not add up")
            self.commit(PairRuns(runs, rows), np.arange(self.size))
