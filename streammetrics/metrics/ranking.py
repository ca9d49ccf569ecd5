"""How well scores rank positives above negatives, from sorted score buckets."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal

import numpy as np

from ..kernel import Array, kernel
from ..states.buckets import Buckets, Ranking, Rankings, Sweep, pooled
from ..states.digest import HIGH, LOW, WEIGHT
from ..states.state import State
from .classifier import ClassifierMetric, by_label

_ROUNDING = 1e-12


class BucketMetric(ClassifierMetric):
    """A formula over sorted score buckets: exact up to `capacity` distinct scores a class, then bounded.

    Any finite scores will do. `(n, K)` scores are taken one class against the rest, unless `pos_label`
    picks one of two columns. `from_logits` ranks them by their softmax, and reports thresholds as
    probabilities. `capacity` defaults to 32,768, or to `max(2048, 65536 // K)`.
    """

    capacity: int | None = None

    def _check(self) -> None:
        super()._check()
        self._limit("capacity", 16, 2**30, int)

    def _needs(self) -> frozenset[str]:
        return frozenset(("scores", "tokens"))

    def _new_state(self) -> State:
        return Buckets(self._labels, self.pos_label, self.from_logits, False, self.capacity)

    @property
    def classes(self) -> list[Any]:
        """The labels that a per-class result runs over."""
        return list(self._classes(self._state.summary()))

    def _classes(self, rankings: Rankings) -> dict[Any, Ranking]:
        if len(rankings.classes) == 1:
            return {self._positive: rankings.classes[0]}
        pairs = zip(self.labels or range(len(rankings.classes)), rankings.classes, strict=False)
        return {label: ranking for label, ranking in pairs if label != self.ignore_index}


class RankingMetric(BucketMetric):
    """One number from a `Sweep`. Define `_value`; it must not fall as true positives rise or false ones fall.

    Over several classes, `average` is "macro", "weighted" by positives, "micro" to pool them, or None for
    an array over `classes`.
    """

    average: Literal["macro", "weighted", "micro"] | None = "macro"

    def _check(self) -> None:
        super()._check()
        self._choose("average", "macro", "weighted", "micro", None)

    def _value(self, sweep: Sweep) -> float:
        raise NotImplementedError

    def _range(self, ranking: Ranking) -> tuple[float, float]:
        return self._value(ranking.worst), self._value(ranking.best)

    def _rankings(self, rankings: Rankings) -> list[Ranking]:
        classes = list(self._classes(rankings).values())
        return [pooled(classes)] if self.average == "micro" and len(classes) > 1 else classes

    def _averaged(self, values: Any, classes: list[Ranking], rankings: Rankings) -> Any:
        values = np.array(values, np.float64)
        if self.average is None and len(rankings.classes) > 1:
            return values
        if self.average != "weighted" or len(values) == 1:
            return float(values.mean())
        support = np.array([ranking.positives.weight for ranking in classes])
        return float(np.where(support > 0, values, 0) @ support / support.sum())

    def _compute(self, rankings: Rankings) -> Any:
        classes = self._rankings(rankings)
        return self._averaged([self._value(ranking.sweep) for ranking in classes], classes, rankings)

    def _bounds(self, rankings: Rankings) -> tuple[Any, Any] | None:
        classes = self._rankings(rankings)
        if all(ranking.exact for ranking in classes):
            return None
        lows, highs = np.transpose([self._range(ranking) for ranking in classes])
        low, high = lows - _ROUNDING, np.minimum(highs + _ROUNDING, 1)
        return self._averaged(low, classes, rankings), self._averaged(high, classes, rankings)

    def _parts(self, rankings: Rankings, value: Any) -> Iterable[tuple[str, Any, Any]]:
        return by_label(self._classes(rankings), value)


class ROCAUC(RankingMetric):
    """The chance that a positive outscores a negative, a tie counting half; nan if either is absent.

    >>> ROCAUC().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute()
    0.75
    """

    name: ClassVar[str] = "roc_auc"

    def _value(self, sweep: Sweep) -> float:
        return _area(sweep.tp, sweep.fp)


class Gini(RankingMetric):
    """`2 * AUC - 1`: 0 for random scores, 1 for a perfect ranking.

    >>> Gini().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute()
    0.5
    """

    def _value(self, sweep: Sweep) -> float:
        return 2 * _area(sweep.tp, sweep.fp) - 1


class AveragePrecision(RankingMetric):
    """The mean, over positives, of the precision at their score; nan if there are none.

    >>> AveragePrecision().update([0, 1, 0, 1], [0.1, 0.3, 0.9, 0.8]).compute()
    0.583...
    """

    def _value(self, sweep: Sweep) -> float:
        return _mean_precision(sweep.tp, sweep.fp)

    def _range(self, ranking: Ranking) -> tuple[float, float]:
        # Ties can raise or lower precision, so the worst and best sweeps do not bound it; each bucket does.
        table = ranking.positives.table

        def mean_precision(tp_at: int, fp_at: int) -> float:
            tp = ranking.positives.weight_from(table[:, fp_at], tp_at)
            fp = ranking.negatives.weight_from(table[:, tp_at], fp_at)
            precision = np.where(fp > 0, tp / (tp + fp), 1)
            return float((precision * table[:, WEIGHT]).sum() / ranking.positives.weight)

        return mean_precision(LOW, HIGH), mean_precision(HIGH, LOW)


@kernel
def _area(tp: Array, fp: Array) -> float:
    area = tp[0] / tp[-1] * (fp[0] / fp[-1])
    for i in range(1, len(tp)):
        area += (tp[i] + tp[i - 1]) / tp[-1] * ((fp[i] - fp[i - 1]) / fp[-1])
    return min(area / 2, 1.0) if area == area else np.nan


@kernel
def _mean_precision(tp: Array, fp: Array) -> float:
    total = tp[0] * (tp[0] / (tp[0] + fp[0]))
    for i in range(1, len(tp)):
        total += (tp[i] - tp[i - 1]) * (tp[i] / (tp[i] + fp[i]))
    return total / tp[-1]
