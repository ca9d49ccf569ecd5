"""Rows that are sure to pass, waiting to be counted together, which is several times as fast."""

from typing import Any

import numpy as np

from ..batch import Batch, Facts
from ..batch.columns import NATIVE
from ..batch.rows import FLOATS
from ..kernel import Array, kernel
from .state import State

SCALARS = "scalars"
_MOST_ROWS, _LARGEST_BATCH = 8192, 1024
_LOGITS, _PROBABILITIES = (-1e14, 1e14), (0.0, 1.0)


class Backlog:
    """Single rows of Python scalars, or small batches of 0 and 1 with their scores.

    Rows keep their order, and wait only within the state's `room`, so when they are counted makes no difference.
    """

    __slots__ = ("_range", "kind", "room", "values", "was_read")

    def __init__(self) -> None:
        self.values: list[Any] = []
        """Truth then prediction, over and over."""
        self.kind = ""
        """`SCALARS`, the type code of the batches' scores, or nothing while no rows are expected."""
        self.room = 0
        self.was_read = True
        self._range: tuple[float, float] | None = None

    def admits(self, batch: Batch, state: State, facts: Facts) -> bool:
        """Whether the batch is small and plain, and the state admits every row."""
        if self.was_read:  # waiting would only cost time where every batch is followed by a reading
            self.was_read = False
            return False
        y_true, scores = batch.y_true, batch.y_score
        if not (type(y_true) is type(scores) is np.ndarray and scores.ndim == 1 and batch.size <= _LARGEST_BATCH):
            return False
        if batch.sample_weight is not None or batch.omitted or scores.dtype not in FLOATS or y_true.dtype not in NATIVE:
            return False
        if self._range is None:
            if not (state.admits(0, 0.5, facts) and state.admits(1, 0.5, facts)):
                return False
            self._range = _LOGITS if state.admits(0, _LOGITS[0], facts) else _PROBABILITIES
        return _are_usual(y_true, scores, *self._range)

    def add(self, batch: Batch) -> None:
        self.values += batch.y_true.copy(), batch.y_score.copy()
        self.room -= max(batch.size, 64)  # an array costs memory however short it is

    def drain(self) -> tuple[Any, Any]:
        """Everything waiting, as two columns."""
        y_true, second, self.values = self.values[::2], self.values[1::2], []
        return (y_true, second) if self.kind == SCALARS else (np.concatenate(y_true), np.concatenate(second))

    def expect(self, kind: str, state: State) -> None:
        self.kind, self.room = kind, min(_MOST_ROWS, state.room(4 if kind == "f" else 8)) if kind else 0


@kernel
def _are_usual(y_true: Array, scores: Array, low: float, high: float) -> bool:
    usual = 0
    for i in range(len(scores)):
        usual += ((y_true[i] == 0) | (y_true[i] == 1)) & (scores[i] >= low) & (scores[i] <= high)
    return usual == len(scores)
