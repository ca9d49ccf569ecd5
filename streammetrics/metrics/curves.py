"""Curves over every threshold, from sorted score buckets."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..kernel import Array, FloatArray
from ..metric import V
from ..results import Objects, Values
from ..results.values import Part
from ..states.folding import HIGH, LOW
from ..states.rankings import Ranking, Rankings, Sweep
from .ranking import ROUNDING, BucketMetric

_NO_POINTS = Sweep(np.zeros(0), np.zeros(0), np.zeros(0))


class ROC(NamedTuple):
    fpr: FloatArray
    tpr: FloatArray
    thresholds: FloatArray


class PrecisionRecall(NamedTuple):
    precision: FloatArray
    recall: FloatArray
    thresholds: FloatArray


class DET(NamedTuple):
    fpr: FloatArray
    fnr: FloatArray
    thresholds: FloatArray


class ThresholdCounts(NamedTuple):
    tns: FloatArray
    fps: FloatArray
    fns: FloatArray
    tps: FloatArray
    thresholds: FloatArray

    def at(self, threshold: float) -> FloatArray:
        """`[[tn, fp], [fn, tp]]` when a score from `threshold` up is positive."""
        if reached := np.count_nonzero(self.thresholds >= threshold):
            return np.reshape([part[reached - 1] for part in self[:4]], (2, 2))
        return np.array([[self.fps[-1:].sum(), 0], [self.tps[-1:].sum(), 0]])


class CurveMetric(BucketMetric[V]):
    """A named tuple of arrays that ends in `thresholds`; for several classes, a dict of them by label.

    `bounds()` gives two curves with the same thresholds, between which the exact points lie.
    """

    is_bulky: ClassVar[bool] = True
    _no_interval: ClassVar[str] = "ask for one at a chosen threshold, from Recall, Precision or Specificity"

    def _points(self, sweep: Sweep) -> Sweep:
        """The thresholds to report."""
        return sweep

    def _curve(self, points: Sweep, positives: float, negatives: float) -> Any:
        raise NotImplementedError

    def _traced(self, ranking: Ranking, at: tuple[int, int] | None = None) -> Any:
        sweep = ranking.sweep
        thresholds, tp, fp = self._points(sweep)
        if at:
            tp, fp = (
                ranking.positives.weight_from(thresholds, at[0]),
                ranking.negatives.weight_from(thresholds, at[1]),
            )
        return self._curve(Sweep(self.as_reported(thresholds), tp, fp), sweep.tp[-1], sweep.fp[-1])

    def _as_values(self, curves: Sequence[Any], rankings: Rankings) -> Values:
        """From a curve for each slot and class."""
        values, labels = list(curves), list(self._columns(rankings))
        if rankings.width > 1:
            values = [
                dict(zip(labels, curves[at : at + len(labels)], strict=True))
                for at in range(0, len(curves), len(labels))
            ]
        return Objects(values, map(_parts, values))

    def _values(self, rankings: Rankings) -> Values:
        return self._as_values(list(map(self._traced, self._ranking(rankings))), rankings)

    def _values_when_empty(self, rankings: Rankings) -> Values:
        return Objects([self._curve(_NO_POINTS, np.nan, np.nan)], [[]])

    def _range(self, ranking: Ranking) -> tuple[Any, Any]:
        if ranking.exact:
            return (self._traced(ranking),) * 2
        worst, best = self._traced(ranking, (LOW, HIGH)), self._traced(ranking, (HIGH, LOW))
        low, high = list(map(np.fmin, worst[:-1], best)), list(map(np.fmax, worst[:-1], best))
        pad = ROUNDING * max(1.0, *(np.nan_to_num(part).max(initial=0) for part in high))
        return best._make([*(part - pad for part in low), best[-1]]), best._make(
            [*(part + pad for part in high), best[-1]]
        )

    def _bounds(self, rankings: Rankings) -> tuple[Values, Values] | None:
        if (ranking := self._ranking(rankings)).exact.all():
            return None
        lows, highs = zip(*map(self._range, ranking), strict=True)
        return self._as_values(lows, rankings), self._as_values(highs, rankings)


def _parts(value: Any) -> Iterable[Part]:
    if not isinstance(value, dict):
        return _point_parts(value)
    return ((name, (label, at), x) for label, curve in value.items() for name, at, x in _point_parts(curve))


def _point_parts(curve: Any) -> Iterator[Part]:
    for name in curve._fields[:-1]:
        for threshold, value in zip(curve.thresholds.tolist(), getattr(curve, name).tolist(), strict=False):
            yield f".{name}", threshold, value


def _chosen(sweep: Sweep, inner: Array) -> Sweep:
    """The first point, the last, and those between them that `inner` marks."""
    keep = np.concatenate([[True], inner, [True]])[: len(sweep.tp)]
    return sweep.at(keep)


def _where_tp_changes(sweep: Sweep) -> Sweep:
    return _chosen(sweep, sweep.tp[2:] != sweep.tp[:-2])


class ROCCurve(CurveMetric[ROC | Any]):
    """False and true positive rates at each threshold, from infinity down.

    `drop_intermediate` leaves out points on a straight line between their neighbours.

    >>> ROCCurve().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute().tpr
    array([0. , 0.5, 0.5, 1. , 1. ])
    """

    drop_intermediate: bool = True

    def _points(self, sweep: Sweep) -> Sweep:
        if self.drop_intermediate:
            # Rounding in sums of weights, which depends on their order, must not decide what is a corner.
            bends = [abs(np.diff(part, 2)) > 1e-13 * part[2:] for part in (sweep.tp, sweep.fp)]
            sweep = _chosen(sweep, bends[0] | bends[1])
        return sweep.from_infinity()

    def _curve(self, points: Sweep, positives: float, negatives: float) -> ROC:
        return ROC(points.fp / negatives, points.tp / positives, points.thresholds)


class PrecisionRecallCurve(CurveMetric[PrecisionRecall | Any]):
    """Precision and recall at each threshold, from the lowest up, ending in precision 1 and recall 0.

    `drop_intermediate` leaves out points inside a run of equal recall.

    >>> PrecisionRecallCurve().update([0, 1, 1], [0.1, 0.35, 0.8]).compute().recall
    array([1. , 1. , 0.5, 0. ])
    """

    drop_intermediate: bool = False

    def _points(self, sweep: Sweep) -> Sweep:
        return _where_tp_changes(sweep) if self.drop_intermediate else sweep

    def _curve(self, points: Sweep, positives: float, negatives: float) -> PrecisionRecall:
        thresholds, tp, fp = (part[::-1] for part in points)
        return PrecisionRecall(np.append(tp / (tp + fp), 1.0), np.append(tp / positives, 0.0), thresholds.copy())


class DETCurve(CurveMetric[DET | Any]):
    """False positive and false negative rates, from the lowest threshold up, over the range where both change.

    >>> DETCurve().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute().fnr
    array([0. , 0.5, 0.5])
    """

    drop_intermediate: bool = False

    def _points(self, sweep: Sweep) -> Sweep:
        sweep = _where_tp_changes(sweep.from_infinity()) if self.drop_intermediate else sweep.from_infinity()
        span = slice(sweep.fp.searchsorted(0, "right") - 1, sweep.tp.searchsorted(sweep.tp[-1]) + 1)
        return sweep.at(np.arange(len(sweep.tp))[span][::-1])

    def _curve(self, points: Sweep, positives: float, negatives: float) -> DET:
        return DET(points.fp / negatives, 1 - points.tp / positives, points.thresholds)


class ConfusionAtThresholds(CurveMetric[ThresholdCounts | Any]):
    """The confusion counts at every distinct score, from the highest down. The result's `at` reads any threshold.

    >>> ConfusionAtThresholds().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute().at(0.5)
    array([[2., 0.],
           [1., 1.]])
    """

    def _curve(self, points: Sweep, positives: float, negatives: float) -> ThresholdCounts:
        return ThresholdCounts(negatives - points.fp, points.fp, positives - points.tp, points.tp, points.thresholds)
