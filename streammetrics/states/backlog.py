"""Rows that are sure to pass, waiting to be counted together, which is several times as fast."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..batch import Batch, Facts
from ..kernel import Array, kernel
from .state import State

MOST_SCALARS = 4096
_MOST_BATCHES, _LARGEST_BATCH = 32, 1024
_LOGITS, _PROBABILITIES = (-1e14, 1e14), (0.0, 1.0)


class Backlog:
    """`scalars` holds single rows, truth then prediction. `batches` holds small ones of 0 and 1 with their scores."""

    __slots__ = ("_range", "batches", "scalars")

    def __init__(self) -> None:
        self.scalars: list[Any] = []
        self.batches: list[tuple[Array, Array]] = []
        self._range: tuple[float, float] | None = None

    def takes(self, batch: Batch, state: State, facts: Facts) -> bool:
        """Keep a copy of the batch, if there is room and the state admits every row."""
        y_true, scores = batch.y_true, batch.y_score
        if not (type(y_true) is type(scores) is np.ndarray and scores.ndim == 1 and batch.size <= _LARGEST_BATCH):
            return False
        if batch.sample_weight is not None or batch.omitted:
            return False
        if self._range is None:
            if not (state.count and state.admits(0, 0.5, facts) and state.admits(1, 0.5, facts)):
                return False
            self._range = _LOGITS if state.admits(0, _LOGITS[0], facts) else _PROBABILITIES
        if taken := _are_usual(y_true, scores, *self._range):
            self.batches.append((y_true.copy(), scores.copy()))
        return taken

    @property
    def is_full(self) -> bool:
        return len(self.batches) >= _MOST_BATCHES

    def drain(self) -> Iterator[tuple[Any, Any]]:
        """Everything waiting, as pairs of columns."""
        scalars, batches, self.scalars, self.batches = self.scalars, self.batches, [], []
        if scalars:
            yield scalars[::2], scalars[1::2]
        if batches:
            y_true, scores = map(np.concatenate, zip(*batches, strict=True))
            yield y_true, scores


@kernel
def _are_usual(y_true: Array, scores: Array, low: float, high: float) -> bool:
    usual = 0
    for i in range(len(scores)):
        usual += ((y_true[i] == 0) | (y_true[i] == 1)) & (scores[i] >= low) & (scores[i] <= high)
    return usual == len(scores)
