"""Metrics of each class against the rest, and their averages."""

from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np

from ..kernel import FloatArray
from ..settings import required
from ..states.counts import Counts, Outcomes
from .classifier import result
from .intervals import wilson
from .labels import LabelMetric


class OutcomeMetric(LabelMetric):
    """A ratio of one class's `Outcomes`. Define `_ratio`, as a numerator and a denominator.

    `average` is "binary" for `pos_label` alone, "micro" to pool the classes, "macro" or "weighted" for a mean
    over them, "samples" for a mean over multilabel rows, or None for an array over `classes`.
    A zero denominator gives `zero_division`: 0, 1, or nan to
    leave that class out of the mean.
    """

    average: Literal["binary", "micro", "macro", "weighted", "samples"] | None = "binary"
    zero_division: float = 0.0
    _takes_multilabel: ClassVar[bool] = True
    _is_proportion: ClassVar[bool] = True
    """Whether the ratio is a share of rows, for which Wilson's interval holds."""

    def _check(self) -> None:
        super()._check()
        self._choose("average", "samples" if self.multilabel else "binary", "micro", "macro", "weighted", None)
        if str(self.zero_division) == "warn":  # scikit-learn's default, which means 0
            self.zero_division = 0.0
        if self.zero_division == self.zero_division:
            self._choose("zero_division", 0, 1, np.nan)
        self._ignores_absent_classes = self.average in ("binary", "macro", "weighted")

    @property
    def _by_row(self) -> bool:
        return self.average == "samples"

    def _of_rows(self, o: Outcomes) -> tuple[Any, Any]:
        with np.errstate(all="ignore"):
            values = self._divided(o)
        return np.nan_to_num(values), values == values

    @property
    def _binary(self) -> bool:
        return self.average == "binary"

    def _classes(self, counts: Counts) -> Any:
        if self._binary:
            return [self._positive]
        # A class that no row holds keeps its place in an array, but enters no average.
        classes = super()._classes(counts) if self.average is None else self.labels or getattr(counts, "labels", ())
        if self.ignore_index is None:
            return classes
        return [label for label in classes if label != self.ignore_index]

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        raise NotImplementedError

    def _outcomes(self, counts: Counts) -> Outcomes:
        outcomes = counts.outcomes_of(self._classes(counts))
        return Outcomes(*(part.sum(-1) for part in outcomes)) if self.average in ("binary", "micro") else outcomes

    def _divided(self, outcomes: Outcomes) -> FloatArray:
        numerator, denominator = self._ratio(outcomes)
        return np.where(denominator > 0, numerator / denominator, self.zero_division)

    def _value(self, counts: Counts) -> Any:
        outcomes = self._outcomes(counts)
        values = self._divided(outcomes)
        if self.average not in ("macro", "weighted"):
            return values
        weights = defined = values == values
        if values.ndim > 1 and not self.labels:  # the counts of several samples, some of which may lack a class
            weights = defined = defined & (outcomes.tp + outcomes.fp + outcomes.fn > 0)
        if self.average == "weighted":
            support = (outcomes.tp + outcomes.fn) * defined
            weights = np.where(support.any(-1, keepdims=True), support, defined)
        return (np.where(defined, values, 0) * weights).sum(-1) / weights.sum(-1)

    def _interval(self, counts: Any, confidence: float) -> tuple[Any, Any]:
        if self._is_proportion and self.average in ("binary", None):
            part, whole = self._ratio(self._outcomes(counts))
            squares = self._ratio(self._outcomes(replace(counts, weight=counts.squared_weight)))[1]
            low, high = wilson(part / whole, whole**2 / squares, confidence)
            return result(low), result(high)
        if self.multilabel and self.average not in ("samples", None):
            raise self._refusal("how a row's labels vary together is not kept; use average=None or 'samples'")
        return super()._interval(counts, confidence)


class Precision(OutcomeMetric):
    """Of the rows predicted positive, the share that are: `tp / (tp + fp)`.

    >>> Precision().update([1, 0, 0, 1], [1, 1, 0, 0]).compute()
    0.5
    """

    greater_is_better = True

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        return o.tp, o.tp + o.fp


class Recall(OutcomeMetric):
    """Of the positive rows, the share predicted so: `tp / (tp + fn)`.

    >>> Recall(average=None).update([0, 1, 1, 2], [0, 1, 0, 0]).compute()
    array([1. , 0.5, 0. ])
    """

    greater_is_better = True

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        return o.tp, o.tp + o.fn


class Specificity(OutcomeMetric):
    """Of the negative rows, the share predicted so: `tn / (tn + fp)`.

    >>> Specificity(threshold=0.5).update([0, 0, 1], [0.1, 0.5, 0.9]).compute()
    0.5
    """

    greater_is_better = True

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        return o.tn, o.tn + o.fp


class NegativePredictiveValue(OutcomeMetric):
    """Of the rows predicted negative, the share that are: `tn / (tn + fn)`.

    >>> NegativePredictiveValue().update([0, 1, 1], [0, 0, 1]).compute()
    0.5
    """

    greater_is_better = True

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        return o.tn, o.tn + o.fn


class JaccardScore(OutcomeMetric):
    """Intersection over union: `tp / (tp + fp + fn)`.

    >>> JaccardScore().update([0, 1, 1, 1], [1, 1, 1, 0]).compute()
    0.5
    """

    greater_is_better = True

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        return o.tp, o.tp + o.fp + o.fn


def f_beta(beta: float, tp: Any, fp: Any, fn: Any) -> tuple[Any, Any]:
    """F-beta's numerator and denominator, in a form that holds at 0 and at infinity."""
    share = 1 / (1 + beta * beta)
    return tp, tp + share * fp + (1 - share) * fn


class F1Score(OutcomeMetric):
    """The harmonic mean of precision and recall: `2 tp / (2 tp + fp + fn)`.

    >>> F1Score(pos_label="spam").update(["spam", "ham", "spam"], ["spam", "spam", "spam"]).compute()
    0.8
    """

    greater_is_better = True
    _is_proportion: ClassVar[bool] = False

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        return f_beta(1, o.tp, o.fp, o.fn)


class FBetaScore(OutcomeMetric):
    """Like F1, with recall `beta` times as important: precision at 0, recall at infinity.

    >>> FBetaScore(float("inf")).update([1, 0, 1], [1, 1, 1]).compute()
    1.0
    """

    beta: float = required(kw_only=False)
    greater_is_better = True
    name: ClassVar[str] = "fbeta_score"
    _is_proportion: ClassVar[bool] = False

    def _check(self) -> None:
        super()._check()
        self._limit("beta", 0, np.inf)

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        return f_beta(self.beta, o.tp, o.fp, o.fn)
