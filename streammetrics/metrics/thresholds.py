"""Choosing a threshold after the fact, from sorted score buckets."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..kernel import FloatArray
from ..results import Fields, Objects, Values
from ..settings import required
from ..states.rankings import Ranking, Rankings, Sweep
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
        raise NotImplementedError

    def _merits(self, sweep: Sweep) -> tuple[FloatArray, FloatArray]:
        thresholds, tp, fp = sweep.from_infinity()
        return self._merit(tp, fp) + (0 if tp[-1] else np.nan), thresholds

    def _point(self, value: float, threshold: float) -> OperatingPoint:
        return OperatingPoint(float(value), float(self.as_reported(threshold)) if value == value else np.nan)

    def _best(self, ranking: Ranking) -> OperatingPoint:
        merits, thresholds = self._merits(ranking.sweep)
        return self._point(merits.max(), thresholds[np.argmax(merits >= merits.max() - ROUNDING)])

    def _range(self, ranking: Ranking) -> tuple[OperatingPoint, OperatingPoint]:
        if ranking.exact:
            return (self._best(ranking),) * 2
        least = self._merits(ranking.worst)[0].max() - 2 * ROUNDING
        merits, thresholds = self._merits(ranking.best)
        lowest = min(side.lows.min(initial=np.inf) for side in (ranking.positives, ranking.negatives))
        # The exact threshold is one at which the best case reaches what the worst case assures.
        possible = np.flatnonzero(~(merits < least))
        below = np.append(thresholds, lowest)[possible[-1] + 1]
        return self._point(least, below), self._point(merits.max() + ROUNDING, thresholds[possible[0]])

    def _as_values(self, points: Any, rankings: Rankings) -> Values:
        labels = list(self._columns(rankings)) if rankings.width > 1 else None
        return Fields(np.array(points), OperatingPoint, _SUFFIXES, labels)

    def _values(self, rankings: Rankings) -> Values:
        return self._as_values(list(map(self._best, self._ranking(rankings))), rankings)

    def _values_when_empty(self, rankings: Rankings) -> Values:
        return Objects([np.nan], [[(suffix, None, np.nan) for suffix in _SUFFIXES]])

    def _bounds(self, rankings: Rankings) -> tuple[Values, Values] | None:
        if (ranking := self._ranking(rankings)).exact.all():
            return None
        lows, highs = zip(*map(self._range, ranking), strict=True)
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

    def _merit(self, tp: FloatArray, fp: FloatArray) -> FloatArray:
        numerator, denominator = f_beta(self.beta, tp, fp, tp[-1] - tp)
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

    def _merit(self, tp: FloatArray, fp: FloatArray) -> FloatArray:
        return np.where(tp >= (self.min_precision - ROUNDING) * (tp + fp), tp / tp[-1], 0)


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

    def _merit(self, tp: FloatArray, fp: FloatArray) -> FloatArray:
        return np.where(fp <= (self.max_fpr + ROUNDING) * fp[-1], tp / tp[-1], 0) + (0 if fp[-1] else np.nan)
