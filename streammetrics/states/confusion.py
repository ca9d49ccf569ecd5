"""Joint counts of true and predicted labels. Only the cells that occur are kept."""

from typing import Any, Self

import numpy as np

from ..batch import Batch, Coded, Facts, Label
from ..batch.batch import negative_fact
from ..batch.scores import best_classes, logit
from ..kernel import Array
from ..storage import checked
from .cells import FREE, add, condensed, index
from .counts import Counts
from .state import State

_DENSE_ROWS = 4096  # from this size, a batch of few classes is first counted in a dense table
_NO_CELLS, _NO_SUMS, _NO_SLOTS = np.zeros((0, 2), np.int64), np.zeros((0, 2)), np.full(1, FREE)


class Confusion(State):
    """Cells in order of arrival, found through a hash table, each with its sum of weights and of squares.

    A cell is a pair of integers: the labels themselves, or positions in `names` for text, or under a
    threshold whether each side is positive.
    """

    size = 0
    weighted = False
    negative: Label | None = None
    cells, sums, slots = _NO_CELLS, _NO_SUMS, _NO_SLOTS

    def __init__(
        self,
        labels: tuple[Label, ...] | None = None,
        binary: bool = False,
        pos_label: Label | None = None,
        threshold: float | None = None,
        from_logits: bool = False,
    ) -> None:
        self.settings = labels, binary, pos_label, threshold, from_logits
        self.names: dict[str, int] = {}

    def admits(self, y_true: Any, y_pred: Any, facts: Facts) -> bool:
        _, binary, pos_label, threshold, _ = self.settings
        if threshold is not None:
            return admits_score(y_true, y_pred, facts, pos_label, False)
        if binary:
            pair = (1 if pos_label is None else pos_label, facts.get(negative_fact(pos_label), np.nan))
            return y_true in pair and y_pred in pair and self.count > 0
        if type(y_true) is type(y_pred) is str:
            return facts.get("kind of label") == "text"
        whole = type(y_true) is type(y_pred) is int and abs(y_true) < 1e15 > abs(y_pred)
        return whole and facts.get("kind of label") == "numbers"

    def stage(self, batch: Batch) -> tuple[Any, ...]:
        true, pred, negative = self._pairs(batch)
        names: Any = None
        if isinstance(true, Coded):
            names, true, pred = (true.names, pred.names), true.codes, pred.codes
        weights = batch.sample_weight
        rows = [(true, pred, weights, None)] if batch.size < _DENSE_ROWS else condensed(true, pred, weights)
        return batch.size, weights is not None, negative, names, rows

    def _pairs(self, batch: Batch) -> tuple[Any, Any, Label | None]:
        labels, binary, pos_label, threshold, from_logits = self.settings
        if threshold is not None:
            flags, negative = batch.positives(pos_label)
            scores = batch.binary_scores(batch.scores(), labels, pos_label, from_logits)
            return flags.view(np.uint8), decide(scores, threshold, from_logits).view(np.uint8), negative
        if batch.y_pred.ndim > 1:
            batch = _with_best_classes(batch, labels)
        true, pred = batch.labels("y_true"), batch.labels("y_pred")
        if binary:
            batch.positives(pos_label, "y_true", scored=False)
            batch.positives(pos_label, "y_pred", scored=False)
        return true, pred, None

    def commit(self, staged: tuple[Any, ...]) -> None:
        count, weighted, negative, names, parts = staged
        self.count += count
        self.weighted |= weighted
        if negative is not None:
            self.negative = negative
        for true, pred, weights, squares in parts:
            if names:
                true, pred = self._codes(names[0])[true], self._codes(names[1])[pred]
            row = 0
            while row < len(true):
                row, self.size = add(self.cells, self.sums, self.slots, self.size, true, pred, weights, squares, row)
                if row < len(true):
                    self._grow(len(true) - row)

    def _codes(self, names: list[str]) -> Array:
        return np.array([self.names.setdefault(name, len(self.names)) for name in names], np.int64)

    def _grow(self, waiting: int) -> None:
        # Each growth hashes every cell again, so it takes a long stride where many rows are waiting.
        room = (
            max(4, 4 * self.size) if self.size < 1024 else min(8 * self.size, 1 << (self.size + waiting).bit_length())
        )
        cells, sums = np.zeros((room, 2), np.int64), np.zeros((room, 2))
        cells[: self.size], sums[: self.size] = self.cells[: self.size], self.sums[: self.size]
        slots = np.full(room * (16 if room <= 1024 else 2), FREE)  # a collision costs a mispredicted branch
        index(cells, self.size, slots)
        self.cells, self.sums, self.slots = cells, sums, slots

    def merge(self, other: Self) -> None:
        cells, sums = other.cells[: other.size].T.copy(), other.sums[: other.size].T.copy()
        names = (list(other.names),) * 2 if other.names else None
        self.commit((other.count, other.weighted, other.negative, names, [(cells[0], cells[1], sums[0], sums[1])]))

    def dump(self) -> dict[str, Any]:
        return {
            "count": self.count,
            "weighted": self.weighted,
            "negative": self.negative,
            "names": list(self.names),
            "cells": self.cells[: self.size].T.copy(),
            "sums": self.sums[: self.size].T.copy(),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        cells = checked(saved["cells"], np.int64, 2, None)
        sums = checked(saved["sums"], np.float64, 2, cells.shape[1])
        names = (saved["names"],) * 2 if saved["names"] else None
        self.commit((int(saved["count"]), bool(saved["weighted"]), saved["negative"], names, [(*cells, *sums)]))

    def summary(self) -> Counts:
        cells, (labels, _, pos_label, threshold, _) = self.cells[: self.size], self.settings
        names: list[Any] = list(self.names)
        if threshold is not None:
            positive = 1 if pos_label is None else pos_label
            names = [_other(positive, labels) if self.negative is None else self.negative, positive]
        weight, squares = self.sums[: self.size].T.copy()
        return Counts.of(cells, names, weight, squares, self.count, self.weighted)


class ClassTotals(Confusion):
    """The weight of each true label."""

    def admits(self, y_true: Any, y_pred: Any, facts: Facts) -> bool:
        return False

    def _pairs(self, batch: Batch) -> tuple[Any, Any, Label | None]:
        truth = batch.labels("y_true")
        return truth, truth, None


def admits_score(y_true: Any, y_score: Any, facts: Facts, pos_label: Label | None, probability: bool) -> bool:
    """Whether one row holds one of two labels already known, and a finite score or a `probability`."""
    negative = facts.get(negative_fact(pos_label))
    known = negative is not None and y_true in (negative, 1 if pos_label is None else pos_label)
    usual = pos_label is not None or negative in (0, -1)
    return (
        known and usual and type(y_score) is float and (0.0 <= y_score <= 1.0 if probability else abs(y_score) < 1e15)
    )


def decide(scores: Array, threshold: float, from_logits: bool) -> Array:
    """Which scores reach the threshold, compared in 64 bits."""
    return scores >= np.float64(logit(threshold) if from_logits else threshold)


def _other(positive: Label, labels: tuple[Label, ...] | None) -> Label:
    """A name for the negative label, which has been predicted but never been true."""
    usual = f"not {positive}" if isinstance(positive, str) else int(not positive)
    return next((label for label in labels or () if label != positive), usual)


def _with_best_classes(batch: Batch, labels: tuple[Label, ...] | None) -> Batch:
    scores = batch.scores("y_pred")
    batch.class_codes(labels, scores.shape[1])
    best: Any = best_classes(scores)
    if labels is not None:
        best = Coded(best, labels) if isinstance(labels[0], str) else np.array(labels)[best]
    return batch.replacing("y_pred", best)
