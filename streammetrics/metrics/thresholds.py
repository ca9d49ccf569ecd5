"""Choosing a threshold after the fact, from sorted score buckets."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..kernel import FloatArray
from ..results import Fields, Objects, Values
from ..settings import required
from ..states.rankings import Ranking, Rankings, Sweep
from ..states.runs import Runs
from .outcomes import f_beta
from .ranking import ROUNDING, BucketMetric

_SUFFIXES = ["", ".threshold"]


class OperatingPoint(NamedTuple):
    value: float
    threshold: float


class ThresholdMetric(BucketMetric[OperatingPoint | Any]):
    """The best `value` that any threshold gives, and the highest `threshold` that gives it; for several classes,
    a dict of them by label. A threshold of infinity predicts no positives.

    Define `_merit`; it must not fall as true positives rise or false ones fall.
    """

    greater_is_better = True

    def _merit(self, tp: FloatArray, fp: FloatArray) -> FloatArray:
        """At each threshold of one task, from infinity down, so that the last `tp` and `fp` are the totals."""
        return self._merit_given_totals(tp, fp, tp[-1], fp[-1])

    def _merit_given_totals(self, tp: FloatArray, fp: FloatArray, positives: Any, negatives: Any) -> FloatArray:
        """`_merit`, element by element, which lets it run over all tasks at once."""
        raise NotImplementedError

    def _merits(self, sweep: Sweep) -> tuple[FloatArray, FloatArray, Runs]:
        """Merits and their thresholds, with a run for each task that starts at infinity."""
        starts, runs = sweep.runs.edges[:-1], Runs.of_lengths(sweep.runs.lengths + 1)
        thresholds = np.insert(sweep.thresholds, starts, np.inf)
        tp, fp = np.insert(sweep.tp, starts, 0.0), np.insert(sweep.fp, starts, 0.0)
        positives = runs.spread(runs.last(tp))
        if type(self)._merit is ThresholdMetric._merit:
            merits = self._merit_given_totals(tp, fp, positives, runs.spread(runs.last(fp)))
        else:
            merits = np.concatenate([self._merit(tp[own], fp[own]) for own in map(runs.span, range(len(runs)))])
        return np.where(positives > 0, merits, np.nan), thresholds, runs

    def _points(self, values: Any, thresholds: Any) -> FloatArray:
        """A row for each operating point."""
        return np.column_stack([values, np.where(np.isnan(values), np.nan, self.as_reported(thresholds))])

    def _best(self, ranking: Ranking) -> FloatArray:
        merits, thresholds, runs = self._merits(ranking.sweep)
        best = runs.max(merits)
        return self._points(best, runs.max(np.where(merits >= runs.spread(best) - ROUNDING, thresholds, -np.inf)))

    def _range(self, task: Ranking) -> FloatArray:
        """The low and the high point of one task."""
        least = self._merits(task.worst)[0].max() - 2 * ROUNDING
        merits, thresholds, _ = self._merits(task.best)
        lowest = min(side.lows.min(initial=np.inf) for side in (task.positives, task.negatives))
        # The exact threshold is one at which the best case reaches what the worst case assures.
        possible = np.flatnonzero(~(merits < least))
        below = np.append(thresholds, lowest)[possible[-1] + 1]
        return self._points([least, merits.max() + ROUNDING], np.array([below, thresholds[possible[0]]]))

    def _as_values(self, points: FloatArray, rankings: Rankings) -> Values:
        labels = list(self._columns(rankings)) if rankings.width > 1 else None
        return Fields(points, OperatingPoint, _SUFFIXES, labels)

    def _values(self, rankings: Rankings) -> Values:
        return self._as_values(self._best(self._ranking(rankings)), rankings)

    def _values_when_empty(self, rankings: Rankings) -> Values:
        return Objects([np.nan], [[(suffix, None, np.nan) for suffix in _SUFFIXES]])

    def _bounds(self, rankings: Rankings) -> tuple[Values, Values] | None:
        if (ranking := self._ranking(rankings)).exact.all():
            return None
        lows = self._best(ranking)
        highs = lows.copy()
        for place in np.flatnonzero(~ranking.exact).tolist():
            lows[place], highs[place] = self._range(ranking.task(place))
        return self._as_values(lows, rankings), self._as_values(highs, rankings)


class BestFBetaThreshold(ThresholdMetric):
    """The highest F-beta score over all thresholds, and where it is reached.

    >>> BestFBetaThreshold().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute()
    OperatingPoint(value=0.8, threshold=0.35)
    """

    beta: float = 1.0
    name: ClassVar[str] = "best_fbeta_threshold"

    def _check(self) -> None:
        super()._check()
        self._limit("beta", 0, np.inf)

    def _merit_given_totals(self, tp: FloatArray, fp: FloatArray, positives: Any, negatives: Any) -> FloatArray:
        numerator, denominator = f_beta(self.beta, tp, fp, positives - tp)
        return np.where(tp > 0, numerator / denominator, 0)


class RecallAtPrecision(ThresholdMetric):
    """The highest recall at a precision of `min_precision` or more.

    >>> RecallAtPrecision(0.9).update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute()
    OperatingPoint(value=0.5, threshold=0.8)
    """

    min_precision: float = required(kw_only=False)

    def _check(self) -> None:
        super()._check()
        self._limit("min_precision", 0, 1)

    def _merit_given_totals(self, tp: FloatArray, fp: FloatArray, positives: Any, negatives: Any) -> FloatArray:
        return np.where(tp >= (self.min_precision - ROUNDING) * (tp + fp), tp / positives, 0)


class TPRAtFPR(ThresholdMetric):
    """The highest true positive rate at a false positive rate of `max_fpr` or less.

    >>> TPRAtFPR(0.5).update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute()
    OperatingPoint(value=1.0, threshold=0.35)
    """

    max_fpr: float = required(kw_only=False)
    name: ClassVar[str] = "tpr_at_fpr"

    def _check(self) -> None:
        super()._check()
        self._limit("max_fpr", 0, 1)

    def _merit_given_totals(self, tp: FloatArray, fp: FloatArray, positives: Any, negatives: Any) -> FloatArray:
        rates = np.where(fp <= (self.max_fpr + ROUNDING) * negatives, tp / positives, 0)
        return np.where(negatives > 0, rates, np.nan)


class PrecisionAtRecall(ThresholdMetric):
    """The highest precision at a recall of `min_recall` or more.

    >>> PrecisionAtRecall(0.9).update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute()
    OperatingPoint(value=0.666..., threshold=0.35)
    """

    min_recall: float = required(kw_only=False)

    def _check(self) -> None:
        super()._check()
        self._limit("min_recall", 0, 1)

    def _merit_given_totals(self, tp: FloatArray, fp: FloatArray, positives: Any, negatives: Any) -> FloatArray:
        return np.where((tp > 0) & (tp >= (self.min_recall - ROUNDING) * positives), tp / (tp + fp), 0)


class SpecificityAtSensitivity(ThresholdMetric):
    """The highest specificity at a sensitivity, or recall, of `min_sensitivity` or more.

    >>> SpecificityAtSensitivity(0.9).update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute()
    OperatingPoint(value=0.5, threshold=0.35)
    """

    min_sensitivity: float = required(kw_only=False)

    def _check(self) -> None:
        super()._check()
        self._limit("min_sensitivity", 0, 1)

    def _merit_given_totals(self, tp: FloatArray, fp: FloatArray, positives: Any, negatives: Any) -> FloatArray:
        # A threshold that falls short ranks below a specificity of 0, so that it is never the one reported.
        rates = np.where(tp >= (self.min_sensitivity - ROUNDING) * positives, 1 - fp / negatives, -1)
        return np.where(negatives > 0, rates, np.nan)
