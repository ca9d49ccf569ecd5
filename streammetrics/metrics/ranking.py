"""How well scores rank positives above negatives, from sorted score buckets."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Literal

import numpy as np

from ..batch import Batch
from ..batch.scores import sigmoid
from ..kernel import Array, FloatArray, kernel, strict
from ..metric import by_label
from ..states.buckets import Buckets, Ranking, Rankings, Sweep, pooled
from ..states.digest import HIGH, LOW, WEIGHT
from ..states.state import State
from ..states.totals import check_columns
from .classifier import ClassifierMetric
from .intervals import normal_quantile, of_mean, wilson
from .losses import loss_sum

ROUNDING = 1e-12


class BucketMetric(ClassifierMetric):
    """A formula over sorted score buckets: exact up to `capacity` distinct scores a class, then bounded.

    One score a row may be any finite number. `(n, K)` scores are taken one class against the rest, unless
    `pos_label` picks one of two columns, and must be probabilities until `from_logits` is said: True ranks them by
    their softmax and reports thresholds as probabilities, and False ranks each column as it is.
    `capacity` defaults to 32,768, or to `max(2048, 65536 // K)`.
    """

    capacity: int | None = None
    _takes_multilabel: ClassVar[bool] = True

    def _check(self) -> None:
        super()._check()
        self._limit("capacity", 16, 2**30, int)

    def _needs(self) -> frozenset[str]:
        is_open = self.from_logits is None and not self.multilabel
        return super()._needs() | {"probabilities"} if is_open else super()._needs()

    def _new_state(self) -> State:
        return Buckets(self._labels, self.pos_label, self._logits, bool(self.multilabel), self.capacity, False)

    @property
    def classes(self) -> list[Any]:
        """The labels that a per-class result runs over."""
        summary = self._state.summary()
        return list(self._classes(summary) if isinstance(summary, Rankings) else self.labels or ())

    def _classes(self, rankings: Rankings) -> dict[Any, Ranking]:
        if len(rankings.classes) == 1:
            return {self._positive: rankings.classes[0]}
        if self.multilabel and self.labels and isinstance(self.labels[0], int) and rankings.count:
            return {j: rankings.classes[int(j)] for j in self.labels}
        pairs = zip(self.labels or range(len(rankings.classes)), rankings.classes, strict=False)
        return {label: ranking for label, ranking in pairs if label != self.ignore_index}

    def _keyed(self, results: dict[Any, Any], rankings: Rankings) -> Any:
        """The results by label, or for a binary task the only one."""
        return results if len(rankings.classes) > 1 else results[self._positive]

    def _keyed_bounds(self, ends: Callable[[Ranking], tuple[Any, Any]], rankings: Rankings) -> tuple[Any, Any] | None:
        if all(ranking.exact for ranking in rankings.classes):
            return None
        pairs = {label: ends(ranking) for label, ranking in self._classes(rankings).items()}
        low, high = (self._keyed({label: pair[i] for label, pair in pairs.items()}, rankings) for i in (0, 1))
        return low, high

    def _reported(self, thresholds: Any) -> Any:
        return np.where(thresholds == np.inf, np.inf, sigmoid(thresholds)) if self.from_logits else thresholds


class RankingMetric(BucketMetric):
    """One number from a `Sweep`. Define `_value`; it must not fall as true positives rise or false ones fall.

    Over several classes, `average` is "macro", "weighted" by positives, "micro" to pool them, or None for
    an array over `classes`. With `multilabel`, "samples" ranks each row's labels and averages over rows.
    "auto" is "macro", but refuses two columns of scores where the positive class alone would give another value.
    """

    average: Literal["auto", "macro", "weighted", "micro", "samples"] | None = "auto"
    greater_is_better = True

    def _check(self) -> None:
        super()._check()
        by_row = ["samples"] * (bool(self.multilabel) and type(self)._of_rows is not RankingMetric._of_rows)
        self._choose("average", "auto", "macro", "weighted", "micro", None, *by_row)

    @property
    def _is_symmetric(self) -> bool:
        """Whether two classes, each against the other, have the same value."""
        return False

    def _needs(self) -> frozenset[str]:
        is_open = self.average == "auto" and self.pos_label is None and not (self.multilabel or self._is_symmetric)
        return super()._needs() | {"not two columns"} if is_open else super()._needs()

    def _meaning(self) -> dict[str, Any]:
        return super()._meaning() | {"average": "macro" if self.average == "auto" else self.average}

    def _new_state(self) -> State:
        return loss_sum(self, self._row_values) if self.average == "samples" else super()._new_state()

    def _row_values(self, batch: Batch) -> FloatArray:
        flags, scores = batch.indicators("y_true"), batch.scores()
        check_columns(self._labels, flags.shape[1])
        if self.labels and isinstance(self.labels[0], int):
            flags, scores = (part.take(np.array(self.labels), axis=1) for part in (flags, scores))
        return self._of_rows(*_within_rows(flags, scores, scores.argsort(1)))

    def _of_rows(self, area: FloatArray, mean_precision: FloatArray) -> FloatArray:
        raise NotImplementedError

    def _value(self, sweep: Sweep) -> float:
        raise NotImplementedError

    def _range(self, ranking: Ranking) -> tuple[float, float]:
        return self._value(ranking.worst), self._value(ranking.best)

    def _ends(self, ranking: Ranking, confidence: float) -> tuple[float, float]:
        raise self._refusal()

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

    def _compute(self, rankings: Any) -> Any:
        if self.average == "samples":
            return rankings.mean().item()
        classes = self._rankings(rankings)
        return self._averaged([self._value(ranking.sweep) for ranking in classes], classes, rankings)

    def _bounds(self, rankings: Rankings) -> tuple[Any, Any] | None:
        if self.average == "samples" or all(ranking.exact for ranking in rankings.classes):
            return None
        classes = self._rankings(rankings)
        lows, highs = np.transpose([self._range(ranking) for ranking in classes])
        low, high = lows - ROUNDING, highs + ROUNDING
        return self._averaged(low, classes, rankings), self._averaged(high, classes, rankings)

    def _interval(self, rankings: Any, confidence: float) -> tuple[Any, Any]:
        if self.average == "samples":
            low, high = of_mean(rankings.mean(), rankings.variance(), rankings.effective_size, confidence)
            return low.item(), min(high.item(), 1.0)
        if len(rankings.classes) > 1 and self.average is not None:
            raise self._refusal("how its classes vary together is not kept; use average=None")
        classes = self._rankings(rankings)
        lows, highs = np.transpose([self._ends(ranking, confidence) for ranking in classes])
        return self._averaged(lows, classes, rankings), self._averaged(highs, classes, rankings)

    def _parts(self, rankings: Rankings, value: Any) -> Iterable[tuple[str, Any, Any]]:
        return by_label(self._classes(rankings) if self.average is None else (), value)


class ROCAUC(RankingMetric):
    """The chance that a positive outscores a negative, a tie counting half; nan if either is absent.

    `max_fpr` takes the area only up to that false positive rate, rescaled so that chance is still 0.5.

    >>> ROCAUC().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute()
    0.75
    """

    max_fpr: float | None = None
    multi_class: Literal["ovr"] = "ovr"
    name: ClassVar[str] = "roc_auc"

    def _check(self) -> None:
        super()._check()
        self._limit("max_fpr", 1e-12, 1)
        if str(self.multi_class) == "ovo":
            raise ValueError(
                "one-vs-one AUC needs a sketch for every pair of classes, which grows as K squared; use 'ovr'"
            )
        self._choose("multi_class", "ovr")
        if self.max_fpr and self.average == "samples":
            raise ValueError("max_fpr does not apply to average='samples'")

    @property
    def _is_symmetric(self) -> bool:
        return self.max_fpr in (None, 1)

    def _value(self, sweep: Sweep) -> float:
        limit = float(self.max_fpr or 1)
        area, chance = _area(sweep.tp, sweep.fp, limit), limit**2 / 2
        return area if limit == 1 else (1 + (area - chance) / (limit - chance)) / 2

    def _of_rows(self, area: FloatArray, mean_precision: FloatArray) -> FloatArray:
        return area

    def _ends(self, ranking: Ranking, confidence: float) -> tuple[float, float]:
        if self.max_fpr not in (None, 1):
            raise self._refusal("DeLong's variance is of the whole area, not of a part")
        return _delong(ranking, confidence)


class Gini(RankingMetric):
    """`2 * AUC - 1`: 0 for random scores, 1 for a perfect ranking.

    >>> Gini().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute()
    0.5
    """

    @property
    def _is_symmetric(self) -> bool:
        return True

    def _value(self, sweep: Sweep) -> float:
        return 2 * _area(sweep.tp, sweep.fp, 1.0) - 1

    def _of_rows(self, area: FloatArray, mean_precision: FloatArray) -> FloatArray:
        return 2 * area - 1

    def _ends(self, ranking: Ranking, confidence: float) -> tuple[float, float]:
        low, high = _delong(ranking, confidence)
        return 2 * low - 1, 2 * high - 1


class KolmogorovSmirnov(RankingMetric):
    """The largest gap between the distributions of the positives' and the negatives' scores.

    >>> KolmogorovSmirnov().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute()
    0.5
    """

    _no_interval: ClassVar[str] = "the largest of many noisy gaps is biased upwards"

    @property
    def _is_symmetric(self) -> bool:
        return True

    def _gaps(self, sweep: Sweep) -> FloatArray:
        return sweep.tp / sweep.tp[-1] - sweep.fp / sweep.fp[-1]

    def _value(self, sweep: Sweep) -> float:
        return abs(self._gaps(sweep)).max()

    def _range(self, ranking: Ranking) -> tuple[float, float]:
        worst, best = self._gaps(ranking.worst), self._gaps(ranking.best)
        return max(worst.max(), -best.min()), max(best.max(), -worst.min())


class AveragePrecision(RankingMetric):
    """The mean, over positives, of the precision at their score; nan if there are none.

    >>> AveragePrecision().update([0, 1, 0, 1], [0.1, 0.3, 0.9, 0.8]).compute()
    0.583...
    """

    _no_interval: ClassVar[str] = "it has no variance formula that holds when positives are few"

    def _value(self, sweep: Sweep) -> float:
        return _mean_precision(sweep.tp, sweep.fp)

    def _of_rows(self, area: FloatArray, mean_precision: FloatArray) -> FloatArray:
        return np.nan_to_num(mean_precision)

    def _range(self, ranking: Ranking) -> tuple[float, float]:
        # Ties can raise or lower precision, so the worst and best sweeps do not bound it; each bucket does.
        table = ranking.positives.table

        def mean_precision(tp_at: int, fp_at: int) -> float:
            tp = ranking.positives.weight_from(table[:, fp_at], tp_at)
            fp = ranking.negatives.weight_from(table[:, tp_at], fp_at)
            precision = np.where(fp > 0, tp / (tp + fp), 1)
            return float((precision * table[:, WEIGHT]).sum() / ranking.positives.weight)

        return mean_precision(LOW, HIGH), mean_precision(HIGH, LOW)


def _delong(ranking: Ranking, confidence: float) -> tuple[float, float]:
    """From the variance of each row's share of wins against the other class."""
    _, tp, fp = ranking.sweep.from_infinity()
    tpr, fpr, area = tp / tp[-1], fp / fp[-1], _area(tp, fp, 1.0)
    if area != area:
        return np.nan, np.nan
    sizes = np.array([ranking.positives.effective_size, ranking.negatives.effective_size])
    beaten, beating = 1 - (fpr[1:] + fpr[:-1]) / 2, (tpr[1:] + tpr[:-1]) / 2
    variances = np.array([(np.diff(tpr) * (beaten - area) ** 2).sum(), (np.diff(fpr) * (beating - area) ** 2).sum()])
    if variances.sum() < 1e-20 or sizes.min() < 2:  # no spread to go by: treat the smaller class as trials
        return wilson(area, sizes.min(), confidence)
    reach = normal_quantile(confidence) * np.sqrt((variances / (sizes - 1)).sum())
    return max(area - reach, 0), min(area + reach, 1)


@strict
def _trapezoids(tp: Array, fp: Array, limit: float) -> float:
    """The area under the ROC curve, from a false positive rate of 0 to `limit`."""
    area = height = width = 0.0
    stop = limit * fp[-1]
    for i in range(len(tp)):
        if fp[i] > stop:
            area += (2 * height + (tp[i] - height) * ((stop - width) / (fp[i] - width))) * ((stop - width) / fp[-1])
            break
        area += (tp[i] + height) * ((fp[i] - width) / fp[-1])
        height, width = tp[i], fp[i]
    area /= 2 * tp[-1]
    return 1.0 if area > 1 else area


@strict
def _steps(tp: Array, fp: Array) -> float:
    total = tp[0] * (tp[0] / (tp[0] + fp[0]))
    for i in range(1, len(tp)):
        total += (tp[i] - tp[i - 1]) * (tp[i] / (tp[i] + fp[i]))
    return total / tp[-1]


@kernel
def _area(tp: Array, fp: Array, limit: float) -> float:
    return _trapezoids(tp, fp, limit)


@kernel
def _mean_precision(tp: Array, fp: Array) -> float:
    return _steps(tp, fp)


@kernel
def _within_rows(flags: Array, scores: Array, order: Array) -> Array:
    """Each row's area and mean precision, over its own labels."""
    out, tp, fp = np.empty((2, len(flags))), np.empty(flags.shape[1]), np.empty(flags.shape[1])
    for i in range(len(flags)):
        size, hits, previous = 0, 0, np.nan
        for rank in range(flags.shape[1]):
            j = order[i, flags.shape[1] - 1 - rank]
            size, hits, previous = size + (scores[i, j] != previous), hits + flags[i, j], scores[i, j]
            tp[size - 1], fp[size - 1] = hits, rank + 1 - hits
        out[0, i], out[1, i] = _trapezoids(tp[:size], fp[:size], 1.0), _steps(tp[:size], fp[:size])
    return out
