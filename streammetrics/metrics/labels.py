"""Metrics of predicted labels, from confusion counts."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal

import numpy as np

from ..batch import Facts
from ..kernel import Array, FloatArray
from ..settings import required
from ..states.confusion import Confusion
from ..states.counts import Counts, Outcomes
from ..states.state import State
from .classifier import ClassifierMetric, by_label, result

MOST_MATRIX_LABELS = 20_000


class LabelMetric(ClassifierMetric):
    """A formula over `Counts`. Define `_value`, reducing along the last axis.

    Predictions are labels; or `(n, K)` scores, whose largest wins; or, given a `threshold`, one score a row,
    positive where it reaches the threshold. With `from_logits`, the threshold is still a probability.
    """

    threshold: float | None = None

    def _check(self) -> None:
        super()._check()
        self._limit("threshold", *((0, 1) if self.from_logits else (-np.inf, np.inf)))

    def _needs(self) -> frozenset[str]:
        return frozenset(("labels" if self.threshold is None else "scores", "tokens"))

    def _given_facts(self) -> Facts:
        return (
            {"kind of label": "text" if isinstance(self.labels[0], str) else "numbers"} if self.labels else {}
        )

    @property
    def _binary(self) -> bool:
        return False

    def _new_state(self) -> State:
        if self.threshold is not None:
            return Confusion(self._labels, True, self.pos_label, self.threshold, self.from_logits)
        return Confusion(self._labels, self._binary, self.pos_label if self._binary else None)

    @property
    def classes(self) -> list[Any]:
        """The labels that an array result runs over: `labels`, or else those seen so far, sorted."""
        return list(self._classes(self._state.summary()))

    def _classes(self, counts: Counts) -> Any:
        return self.labels or counts.labels

    def _value(self, counts: Counts) -> Any:
        raise NotImplementedError

    def _compute(self, counts: Counts) -> Any:
        return result(self._value(counts))

    def _parts(self, counts: Counts, value: Any) -> Iterable[tuple[str, Any, Any]]:
        return by_label(self._classes(counts), value)


class ConfusionMatrix(LabelMetric):
    """Entry `[i, j]` counts the rows of `classes[i]` predicted as `classes[j]`; integers unless weighted.

    `normalize` divides by each "true" row, each "pred" column, or "all". `records()` lists the cells that
    occur, labelled `(true, predicted)`, so it works where the matrix would be too large.

    >>> ConfusionMatrix().update(["cat", "dog", "dog"], ["cat", "cat", "dog"]).compute()
    array([[1, 0],
           [1, 1]])
    """

    normalize: Literal["true", "pred", "all"] | None = None
    _defined_when_empty: ClassVar[bool] = True

    def _check(self) -> None:
        super()._check()
        self._choose("normalize", None, "true", "pred", "all")

    def _cells(self, counts: Counts) -> tuple[Counts, FloatArray]:
        cells = counts.among(self._classes(counts))
        if self.normalize is None:
            return cells, cells.weight
        line = {"true": cells.true, "pred": cells.pred, "all": 0 * cells.true}[self.normalize]
        return cells, cells.weight / np.bincount(line, cells.weight)[line]

    def _value(self, counts: Counts) -> Array:
        cells, values = self._cells(counts)
        if (size := len(cells.labels)) > MOST_MATRIX_LABELS:
            raise ValueError(
                f"a matrix of {size:,} labels is past the limit of {MOST_MATRIX_LABELS:,}; choose some with "
                "labels=, or read the cells from records()"
            )
        matrix = np.zeros((size, size), np.float64 if counts.weighted or self.normalize else np.int64)
        matrix[cells.true, cells.pred] = values
        return matrix

    def _rows(self, counts: Counts, confidence: float | None) -> Iterable[tuple[Any, ...]]:
        cells, values = self._cells(counts)
        order = np.lexsort((cells.pred, cells.true))
        for true, pred, value in zip(
            *(a[order].tolist() for a in (cells.true, cells.pred, values)), strict=True
        ):
            yield "", (cells.labels[true], cells.labels[pred]), value, value, value, np.nan, np.nan


class Accuracy(LabelMetric):
    """The share of rows predicted right, or with `normalize=False` their number.

    >>> Accuracy().update([0, 1, 2, 2], [0, 1, 2, 0]).compute()
    0.75
    """

    normalize: bool = True

    def _value(self, counts: Counts) -> Any:
        right = counts.weight @ (counts.true == counts.pred)
        return right / counts.weight.sum(-1) if self.normalize else right


class CohenKappa(LabelMetric):
    """Agreement beyond chance; `replace_undefined_by` where chance alone would agree on every row.

    `weights` "linear" or "quadratic" penalise a miss by how many places apart its labels are in `classes`.

    >>> CohenKappa().update([0, 0, 1, 1], [0, 1, 1, 1]).compute()
    0.5
    """

    weights: Literal["linear", "quadratic"] | None = None
    replace_undefined_by: float = np.nan

    def _check(self) -> None:
        super()._check()
        self._choose("weights", None, "linear", "quadratic")

    def _value(self, counts: Counts) -> Any:
        counts = counts.among(self._classes(counts))
        tp, fp, fn, tn = (part / counts.weight.sum(-1, keepdims=True) for part in counts.outcomes)
        true, pred, distance = tp + fn, tp + fp, abs(counts.true - counts.pred)
        penalty: Array
        if self.weights is None:
            penalty, chance = distance > 0, (pred * (tn + fp)).sum(-1)
        elif self.weights == "linear":  # a pair of labels pays once for each gap that it spans
            penalty, chance = distance, (_below(true) * _above(pred) + _below(pred) * _above(true)).sum(-1)
        else:
            place = np.arange(len(counts.labels))
            centre = (true * place).sum(-1, keepdims=True), (pred * place).sum(-1, keepdims=True)
            spread = (true * (place - centre[0]) ** 2 + pred * (place - centre[1]) ** 2).sum(-1)
            penalty, chance = distance**2, spread + (centre[0] - centre[1]).sum(-1) ** 2
        kappa = 1 - counts.weight @ penalty / counts.weight.sum(-1) / chance
        return np.where(chance > 0, kappa, self.replace_undefined_by)


def _below(shares: FloatArray) -> FloatArray:
    return shares.cumsum(-1)[..., :-1]


def _above(shares: FloatArray) -> FloatArray:
    return _below(shares[..., ::-1])[..., ::-1]


class OutcomeMetric(LabelMetric):
    """A ratio of one class's `Outcomes`. Define `_ratio`, as a numerator and a denominator.

    `average` is "binary" for `pos_label` alone, "micro" to pool the classes, "macro" or "weighted" for a mean
    over them, or None for an array over `classes`. A zero denominator gives `zero_division`: 0, 1, or nan to
    leave that class out of the mean.
    """

    average: Literal["binary", "micro", "macro", "weighted"] | None = "binary"
    zero_division: float = 0.0

    def _check(self) -> None:
        super()._check()
        self._choose("average", "binary", "micro", "macro", "weighted", None)
        if self.zero_division == self.zero_division:
            self._choose("zero_division", 0, 1, np.nan)

    @property
    def _binary(self) -> bool:
        return self.average == "binary"

    def _classes(self, counts: Counts) -> Any:
        classes = [self._positive] if self._binary else super()._classes(counts)
        if self.ignore_index is None or self._binary:
            return classes
        return [label for label in classes if label != self.ignore_index]

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        raise NotImplementedError

    def _outcomes(self, counts: Counts) -> Outcomes:
        outcomes = counts.outcomes_of(self._classes(counts))
        return (
            Outcomes(*(part.sum(-1) for part in outcomes))
            if self.average in ("binary", "micro")
            else outcomes
        )

    def _divided(self, outcomes: Outcomes) -> FloatArray:
        numerator, denominator = self._ratio(outcomes)
        return np.where(denominator > 0, numerator / denominator, self.zero_division)

    def _value(self, counts: Counts) -> Any:
        outcomes = self._outcomes(counts)
        values = self._divided(outcomes)
        if self.average not in ("macro", "weighted"):
            return values
        weights = defined = values == values
        if self.average == "weighted":
            support = (outcomes.tp + outcomes.fn) * defined
            weights = np.where(support.any(-1, keepdims=True), support, defined)
        return (np.where(defined, values, 0) * weights).sum(-1) / weights.sum(-1)


class Precision(OutcomeMetric):
    """Of the rows predicted positive, the share that are: `tp / (tp + fp)`.

    >>> Precision().update([1, 0, 0, 1], [1, 1, 0, 0]).compute()
    0.5
    """

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        return o.tp, o.tp + o.fp


class Recall(OutcomeMetric):
    """Of the positive rows, the share predicted so: `tp / (tp + fn)`.

    >>> Recall(average=None).update([0, 1, 1, 2], [0, 1, 0, 0]).compute()
    array([1. , 0.5, 0. ])
    """

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        return o.tp, o.tp + o.fn


class Specificity(OutcomeMetric):
    """Of the negative rows, the share predicted so: `tn / (tn + fp)`.

    >>> Specificity(threshold=0.5).update([0, 0, 1], [0.1, 0.5, 0.9]).compute()
    0.5
    """

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        return o.tn, o.tn + o.fp


def f_beta(beta: float, tp: Any, fp: Any, fn: Any) -> tuple[Any, Any]:
    """F-beta's numerator and denominator, in a form that holds at 0 and at infinity."""
    share = 1 / (1 + beta * beta)
    return tp, tp + share * fp + (1 - share) * fn


class F1Score(OutcomeMetric):
    """The harmonic mean of precision and recall: `2 tp / (2 tp + fp + fn)`.

    >>> F1Score(pos_label="spam").update(["spam", "ham", "spam"], ["spam", "spam", "spam"]).compute()
    0.8
    """

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        return f_beta(1, o.tp, o.fp, o.fn)


class FBetaScore(OutcomeMetric):
    """Like F1, with recall `beta` times as important: precision at 0, recall at infinity.

    >>> FBetaScore(float("inf")).update([1, 0, 1], [1, 1, 1]).compute()
    1.0
    """

    beta: float = required(kw_only=False)
    name: ClassVar[str] = "fbeta_score"

    def _check(self) -> None:
        super()._check()
        self._limit("beta", 0, np.inf)

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        return f_beta(self.beta, o.tp, o.fp, o.fn)
