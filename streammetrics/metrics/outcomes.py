"""Metrics of each class against the rest, and their averages."""

from typing import Any, ClassVar, Literal

import numpy as np

from ..kernel import FloatArray
from ..results import NumberOrArray, Values
from ..settings import required
from ..states.counts import ByClass, Counts, Outcomes
from .classifier import AveragingMetric
from .intervals import wilson
from .labels import LabelMetric, without


class OutcomeMetric(LabelMetric[NumberOrArray], AveragingMetric[NumberOrArray]):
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
        if self.exclude and self._binary:
            raise ValueError("exclude leaves classes out of an average, so it needs one, such as average='macro'")
        if str(self.zero_division) == "warn":  # scikit-learn's default, which means 0
            self.zero_division = 0.0
        if self._undefined == self._undefined and self._undefined not in (0, 1):
            raise ValueError(f"zero_division must be one of 0, 1, nan, not {self.zero_division!r}")

    @property
    def _undefined(self) -> float:
        """What a zero denominator gives."""
        return self.zero_division

    def _meaning(self) -> dict[str, Any]:
        return super()._meaning() | {"zero_division": self._undefined}

    @property
    def _is_by_row(self) -> bool:
        return self.average == "samples"

    @property
    def _is_by_class(self) -> bool:
        return self.average is None

    def _of_rows(self, o: Outcomes) -> tuple[Any, Any]:
        with np.errstate(all="ignore"):
            values = self._divided(o)
        return np.nan_to_num(values), values == values

    @property
    def _binary(self) -> bool:
        return self.average == "binary"

    def _by_class(self, counts: Counts) -> ByClass:
        if self._binary:
            return counts.by_class([self._positive])
        # A class that only has a column of scores keeps its place in an array, but enters no average.
        found = counts.by_class(self.labels, columns=self.average is None)
        return without(found, self._ignored + (self._excluded if self.average else ()))

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        raise NotImplementedError

    def _outcomes(self, counts: Counts) -> Outcomes:
        classes, outcomes = self._by_class(counts)
        return Outcomes(*map(classes.runs.sum, outcomes)) if self.average in ("binary", "micro") else outcomes

    def _divided(self, outcomes: Outcomes) -> FloatArray:
        numerator, denominator = self._ratio(outcomes)
        return np.where(denominator > 0, numerator / denominator, self._undefined)

    def _value(self, counts: Counts) -> Any:
        if self.average not in ("macro", "weighted"):
            return self._divided(self._outcomes(counts))
        (_, classes), outcomes = self._by_class(counts)
        values = self._divided(outcomes)
        weights = defined = values == values
        if values.ndim > 1 and not self.labels:  # the counts of several samples, some of which may lack a class
            weights = defined = defined & (outcomes.tp + outcomes.fp + outcomes.fn > 0)
        if self.average == "weighted":
            support = (outcomes.tp + outcomes.fn) * defined
            weights = np.where(classes.spread(classes.sum(support)) > 0, support, defined)
        return classes.sum(np.where(defined, values, 0) * weights) / classes.sum(weights)

    def _intervals(self, counts: Any, confidence: float) -> tuple[Values, Values]:
        if self._is_proportion and self.average in ("binary", None):
            part, whole = self._ratio(self._outcomes(counts))
            squares = self._ratio(self._outcomes(counts.squared()))[1]
            low, high = wilson(part / whole, whole**2 / squares, confidence)
            return self._as_values(low, counts), self._as_values(high, counts)
        if self.multilabel and self.average not in ("samples", None):
            raise self._refusal("how a row's labels vary together is not kept; use average=None or 'samples'")
        return super()._intervals(counts, confidence)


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


class FalsePositiveRate(OutcomeMetric):
    """Of the negative rows, the share predicted positive: `fp / (fp + tn)`.

    >>> FalsePositiveRate().update([0, 0, 0, 0, 1], [1, 0, 0, 0, 1]).compute()
    0.25
    """

    greater_is_better = False

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        return o.fp, o.fp + o.tn


class FalseNegativeRate(OutcomeMetric):
    """Of the positive rows, the share predicted negative: `fn / (fn + tp)`.

    >>> FalseNegativeRate().update([1, 1, 0], [1, 0, 0]).compute()
    0.5
    """

    greater_is_better = False

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        return o.fn, o.fn + o.tp


class SelectionRate(OutcomeMetric):
    """The share of all rows that are predicted positive, whatever their truth.

    >>> SelectionRate().update([0, 0, 0, 1], [1, 1, 0, 1]).compute()
    0.75
    """

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        return o.tp + o.fp, o.tp + o.fp + o.fn + o.tn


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
