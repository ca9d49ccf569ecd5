"""Sums in a table whose shape does not depend on the rows: per-label outcomes, calibration bins."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..batch import Batch, Label
from ..errors import DataError
from ..kernel import Array, FloatArray, Out, kernel
from ..messages import Message, Setting
from ..storage import checked
from .confusion import decide
from .counts import Outcomes, redrawn
from .state import State


class Totals(State):
    """Adds up the (2, rows, columns) tables that `_table` makes of each batch: weights, then squared weights."""

    table: FloatArray = np.zeros((2, 0, 4))
    weighted = False

    def _table(self, batch: Batch) -> FloatArray:
        raise NotImplementedError

    def stage(self, batch: Batch) -> tuple[int, bool, FloatArray]:
        return batch.size, batch.sample_weight is not None, self._table(batch)

    def commit(self, staged: tuple[int, bool, FloatArray]) -> None:
        self.table = self.table + staged[2] if self.count else staged[2].copy()
        self.count += staged[0]
        self.weighted |= staged[1]

    def merge(self, other: Self) -> None:
        if other.count:
            self.commit((other.count, other.weighted, other.table))

    def dump(self) -> dict[str, Any]:
        return {"count": self.count, "weighted": self.weighted, "totals": self.table}

    def restore(self, saved: dict[str, Any]) -> None:
        self.commit((int(saved["count"]), bool(saved["weighted"]), checked(saved["totals"], np.float64, 2, None, 4)))


class CalibrationBins(Totals):
    """For equal bins of probability, closed on the right: the weight, and its share that came true or was foretold."""

    def __init__(self, forecast: Callable[[Batch], tuple[Array, Array]], key: Hashable, bins: int) -> None:
        self.settings = forecast, key, bins

    @property
    def key(self) -> Hashable:
        return CalibrationBins, *self.settings[1:]

    def _table(self, batch: Batch) -> FloatArray:
        forecast, _, bins = self.settings
        table = np.zeros((2, bins, 4))
        happened, probabilities = forecast(batch)
        _bin(happened, probabilities, batch.sample_weight, np.arange(bins + 1) * (1 / bins), table)
        return table


class LabelTotals(Totals):
    """For each label of a multilabel task: true negatives, false positives, false negatives, true positives."""

    def _table(self, batch: Batch) -> FloatArray:
        true, pred = indicator_pair(batch, *self.settings)
        table = np.zeros((2, true.shape[1], 4))
        _count(true, pred, batch.sample_weight, table)
        return table

    def summary(self) -> "LabelCounts":
        names = self.settings[0]
        labels = list(names if names and isinstance(names[0], str) else range(self.table.shape[1]))
        tables = self.table if self.count else np.zeros((2, len(labels), 4))
        return LabelCounts(labels, tables[0], tables[1], self.count, self.weighted)


def indicator_pair(
    batch: Batch, labels: tuple[Label, ...] | None, threshold: float | None, from_logits: bool
) -> tuple[Array, Array]:
    true = batch.indicators("y_true")
    check_columns(labels, true.shape[1])
    return true, batch.indicators("y_pred") if threshold is None else decide(batch.scores(), threshold, from_logits)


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
    count: int
    weighted: bool

    @property
    def classes(self) -> list[Any]:
        return self.labels

    def outcomes_of(self, labels: Any) -> Outcomes:
        place = {label: j for j, label in enumerate(self.labels)}
        cells = self.weight[..., [place[label] for label in labels], :] if self.count else np.zeros((len(labels), 4))
        return Outcomes(cells[..., 3], cells[..., 1], cells[..., 2], cells[..., 0])

    def draws(self) -> Iterator["LabelCounts"]:
        """Right for each label alone, but not across labels, whose joint counts are not kept."""
        unit = self.squared_weight.sum() / self.weight.sum()
        for weight in redrawn(self.weight.ravel(), self.squared_weight.ravel(), np.full(self.weight.size, 0.5), unit):
            yield LabelCounts(self.labels, weight.reshape(len(weight), -1, 4), self.squared_weight, self.count, True)


@kernel
def _count(true: Array, pred: Array, weights: Array | None, table: Out) -> None:
    for i in range(len(true)):
        for j in range(true.shape[1]):
            cell = np.uint64(2 * true[i, j] + pred[i, j])
            table[0, j, cell] += 1.0 if weights is None else weights[i]
            if weights is not None:
                table[1, j, cell] += np.float64(weights[i]) ** 2
    if weights is None:
        for j in range(true.shape[1]):
            for k in range(4):
                table[1, j, k] = table[0, j, k]


@kernel
def _bin(happened: Array, probabilities: Array, weights: Array | None, edges: Array, table: Out) -> None:
    bins = len(edges) - 1
    for i in range(len(happened)):
        p, w = np.float64(probabilities[i]), 1.0 if weights is None else np.float64(weights[i])
        at = min(int(p * bins), bins - 1)
        at += int(at < bins - 1 and p > edges[at + 1]) - int(at > 0 and p <= edges[at])  # the product may round
        table[0, at, 0] += w
        table[0, at, 1] += w * happened[i]
        table[0, at, 2] += w * p
        table[1, at, 0] += w * w
