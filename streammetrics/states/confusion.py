"""Joint counts of true and predicted labels. Only the cells that occur are kept."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from ..batch import Batch, Categorical, Facts, Label
from ..batch.batch import labels_at, negative_fact
from ..batch.scores import best_classes, logit
from ..kernel import Array
from .cells import Cells, condensed
from .counts import Counts
from .state import State


class Confusion(State):
    """A cell is a pair of integers: the labels themselves, or positions in `names` for text, or under a
    threshold whether each side is positive.
    """

    weighted = False
    columns = 0
    negative: Label | None = None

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
        self.cells = Cells()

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
        true, pred, negative = self.pairs(batch)
        names: Any = None
        if isinstance(true, Categorical):
            names, true, pred = (true.names, pred.names), true.codes, pred.codes
        weights = batch.sample_weight
        return batch.size, weights is not None, negative, names, condensed(true, pred, weights), self.columns_of(batch)

    def columns_of(self, batch: Batch) -> int:
        """How many columns the class scores have, if their numbers are the labels."""
        labels, _, _, threshold, _ = self.settings
        return batch.y_pred.shape[1] if batch.y_pred.ndim > 1 and labels is threshold is None else 0

    def pairs(self, batch: Batch) -> tuple[Any, Any, Label | None]:
        """Each row's checked cell, and under a threshold the negative label, if any row holds it."""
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
        count, weighted, negative, names, parts, columns = staged
        if columns > self.columns:
            self.columns = columns
        self.count += count
        self.weighted |= weighted
        if negative is not None:
            self.negative = negative
        for true, pred, weights, squares in parts:
            if names:
                true, pred = codes_in(self.names, names[0])[true], codes_in(self.names, names[1])[pred]
            self.cells.add(true, pred, weights, squares)

    def merge(self, other: Self) -> None:
        names = (other.names,) * 2 if other.names else None
        self.commit((other.count, other.weighted, other.negative, names, [other.cells.rows()], other.columns))

    def dump(self) -> dict[str, Any]:
        labels = {"negative": self.negative, "names": list(self.names), "columns": self.columns}
        return {"count": self.count, "weighted": self.weighted, **labels, **self.cells.dump()}

    def restore(self, saved: dict[str, Any]) -> None:
        names = (saved["names"],) * 2 if saved["names"] else None
        self.commit(
            (
                int(saved["count"]),
                bool(saved["weighted"]),
                saved["negative"],
                names,
                [Cells.saved_rows(saved)],
                saved.get("columns", 0),
            )
        )

    def summary(self) -> Counts:
        labels, _, pos_label, threshold, _ = self.settings
        names: list[Any] = list(self.names)
        if threshold is not None:
            positive = 1 if pos_label is None else pos_label
            names = [_other(positive, labels) if self.negative is None else self.negative, positive]
        weight, squares = self.cells.sums.T.copy()
        return Counts.of(self.cells.pairs, names, weight, squares, self.count, self.weighted, self.columns)


class ClassTotals(Confusion):
    """The weight of each true label."""

    def admits(self, y_true: Any, y_pred: Any, facts: Facts) -> bool:
        return False

    def columns_of(self, batch: Batch) -> int:
        return 0

    def pairs(self, batch: Batch) -> tuple[Any, Any, Label | None]:
        truth = batch.labels("y_true")
        return truth, truth, None


def codes_in(known: dict[Any, int], names: Iterable[Any]) -> Array:
    """Each name's position in `known`, to which new ones are added."""
    return np.array([known.setdefault(name, len(known)) for name in names], np.int64)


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
    return batch.replacing("y_pred", labels_at(best_classes(scores), labels))
