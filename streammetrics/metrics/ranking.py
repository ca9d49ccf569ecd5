"""How well scores rank positives above negatives, from sorted score buckets."""

from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np

from ..batch import Batch, Needs
from ..batch.scores import sigmoid
from ..kernel import FloatArray
from ..metric import V
from ..results import ByLabel, NumberOrArray, Scalars, Values
from ..states.buckets import Buckets, Scoring
from ..states.composite import AnyState
from ..states.counts import Classes
from ..states.folding import HIGH, LOW
from ..states.moments import Moments, OfPresentCells
from ..states.rankings import Ranking, Rankings, Sweep
from .areas import delong, mean_precision, roc_area, within_rows
from .classifier import AveragingMetric, ClassifierMetric
from .intervals import OWN_FORMULA, of_mean, outruns_interval
from .losses import ratio_moments, row_moments

ROUNDING = 1e-12


class BucketMetric(ClassifierMetric[V]):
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

    def _needs(self) -> Needs:
        return replace(super()._needs(), probabilities=self.from_logits is None and not self.multilabel)

    def _new_state(self) -> AnyState:
        return Buckets(Scoring(self._labels, self.pos_label, self._logits, bool(self.multilabel), self.capacity))

    @property
    def classes(self) -> list[Any]:
        """The labels that a per-class result runs over."""
        with self._summary() as summary:
            return list(self._columns(summary) if isinstance(summary, Rankings) else self._named(self.labels or ()))

    def rankings(self) -> dict[Any, Ranking]:
        """For each of `classes`, the scores of its positives and of its negatives."""
        with self._summary() as summary:
            return {label: self._ranking(summary).task(j) for j, label in enumerate(self._columns(summary))}

    def as_reported(self, scores: Any) -> Any:
        """Thresholds as results give them: probabilities, even where the scores are logits."""
        return np.where(scores == np.inf, np.inf, sigmoid(scores)) if self.from_logits else scores

    def _columns(self, rankings: Rankings) -> dict[Any, int]:
        """The column of each class that the results cover, by what they call it."""
        columns = self._columns_by_label(rankings.width)
        return dict(zip(self._named(list(columns)), columns.values(), strict=True))

    def _columns_by_label(self, width: int) -> dict[Any, int]:
        if width <= 1:
            return {self._positive: 0} if width else {}
        if self.multilabel and self.labels and isinstance(self.labels[0], int):
            return {label: int(label) for label in self.labels}
        return {label: j for j, label in enumerate(self.labels or range(width)) if label not in self._ignored}

    def _ranking(self, rankings: Rankings) -> Ranking:
        """A task for each slot and class."""
        return rankings.of_columns(tuple(self._columns(rankings).values()))


class RankingMetric(BucketMetric[NumberOrArray], AveragingMetric[NumberOrArray]):
    """One number from a `Sweep`. Define `_value`; it must not fall as true positives rise or false ones fall.

    Over several classes, `average` is "macro", "weighted" by positives, "micro" to pool them, or None for
    an array over `classes`. With `multilabel`, "samples" ranks each row's labels and averages over rows.
    "auto" is "macro", but refuses two columns of scores where the positive class alone would give another value.
    An average is nan if the value of any class or row in it is, unless `skip_undefined` leaves those out.
    """

    average: Literal["auto", "macro", "weighted", "micro", "samples"] | None = "auto"
    skip_undefined: bool = False
    greater_is_better = True

    def _check(self) -> None:
        super()._check()
        by_row = ["samples"] * (bool(self.multilabel) and type(self)._of_rows is not RankingMetric._of_rows)
        self._choose("average", "auto", "macro", "weighted", "micro", None, *by_row)

    @property
    def _is_symmetric(self) -> bool:
        """Whether two classes, each against the other, have the same value."""
        return False

    def _needs(self) -> Needs:
        is_open = self.average == "auto" and self.pos_label is None and not (self.multilabel or self._is_symmetric)
        return replace(super()._needs(), not_two_columns=is_open and not self.exclude)

    def _columns_by_label(self, width: int) -> dict[Any, int]:
        columns = super()._columns_by_label(width)
        return {label: j for label, j in columns.items() if self.average is None or label not in self._excluded}

    def _meaning(self) -> dict[str, Any]:
        return super()._meaning() | {"average": "macro" if self.average == "auto" else self.average}

    def _new_state(self) -> AnyState:
        return row_moments(self, self._row_values) if self.average == "samples" else super()._new_state()

    def _row_values(self, batch: Batch) -> Any:
        flags, scores, known = self._scored_labels(batch)
        area, precision = within_rows(flags, scores)
        if batch.present is not None:  # unknown cells were ranked last, as negatives that every positive beat
            absent, negatives = flags.shape[1] - known, flags.shape[1] - flags.sum(1)
            area = np.divide(area * negatives - absent, negatives - absent, area * np.nan, where=negatives > absent)
        values = self._of_rows(area, precision)
        if not self.skip_undefined:
            return OfPresentCells(values)
        is_defined = (values == values) & flags.any(1)
        return OfPresentCells((np.where(is_defined, values, 0.0), is_defined))

    def _row_moments(self, rows: Moments) -> tuple[FloatArray, FloatArray]:
        return ratio_moments(rows) if self.skip_undefined else (rows.mean(), rows.variance())

    def _of_rows(self, area: FloatArray, precision: FloatArray) -> FloatArray:
        raise NotImplementedError

    def _value(self, sweep: Sweep) -> Any:
        raise NotImplementedError

    def _of_each_task(self, sweep: Sweep) -> FloatArray:
        if self._has_our_formula:
            return self._value(sweep)
        return np.array([self._value(sweep.task(place)) for place in range(len(sweep.runs))], np.float64)

    def _range(self, ranking: Ranking) -> tuple[FloatArray, FloatArray]:
        return self._of_each_task(ranking.worst), self._of_each_task(ranking.best)

    def _ends(self, ranking: Ranking, confidence: float) -> tuple[FloatArray, FloatArray]:
        raise self._refusal()

    def _tasks(self, rankings: Rankings) -> Ranking:
        ranking, classes = self._ranking(rankings), len(self._columns(rankings))
        if self.average == "micro" and classes > 1:
            return Ranking(ranking.positives.pooled(classes), ranking.negatives.pooled(classes))
        return ranking

    def _averaged(self, values: FloatArray, ranking: Ranking, rankings: Rankings) -> Values:
        slots = len(rankings.count)
        if self.average is None and rankings.width > 1:
            return ByLabel(values, Classes.repeated(list(self._columns(rankings)), slots))
        if len(values) == slots:
            return Scalars(values)
        weights = ranking.positives.weight if self.average == "weighted" else np.ones(len(values))
        if self.skip_undefined:
            weights = np.where(values == values, weights, 0.0)
        weighted = np.where(weights > 0, values * weights, 0.0)
        return Scalars(weighted.reshape(slots, -1).sum(1) / weights.reshape(slots, -1).sum(1))

    def _values(self, rankings: Any) -> Values:
        if self.average == "samples":
            return Scalars(self._row_moments(rankings)[0][:, 0])
        if not self._columns(rankings):
            return Scalars(np.full(len(rankings.count), np.nan))
        ranking = self._tasks(rankings)
        return self._averaged(self._of_each_task(ranking.sweep), ranking, rankings)

    def _bounds(self, rankings: Rankings) -> tuple[Values, Values] | None:
        if self.average == "samples" or not self._columns(rankings) or self._ranking(rankings).exact.all():
            return None
        ranking = self._tasks(rankings)
        values, (lows, highs) = self._of_each_task(ranking.sweep), self._range(ranking)
        low, high = (np.where(ranking.exact, values, end) for end in (lows - ROUNDING, highs + ROUNDING))
        return self._averaged(low, ranking, rankings), self._averaged(high, ranking, rankings)

    def _intervals(self, rankings: Any, confidence: float) -> tuple[Values, Values]:
        if self.average == "samples":
            low, high = of_mean(*self._row_moments(rankings), rankings.effective_size, confidence)
            return Scalars(low[:, 0]), Scalars(np.minimum(high[:, 0], 1.0))
        if not self._has_our_formula and outruns_interval(type(self), "_ends"):
            raise self._refusal(OWN_FORMULA)
        if len(self._columns(rankings)) != 1 and self.average is not None:
            raise self._refusal("how its classes vary together is not kept; use average=None")
        ranking = self._tasks(rankings)
        low, high = self._ends(ranking, confidence)
        return self._averaged(low, ranking, rankings), self._averaged(high, ranking, rankings)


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

    def _value(self, sweep: Sweep) -> Any:
        limit = float(self.max_fpr or 1)
        area, chance = roc_area(sweep, limit), limit**2 / 2
        return area if limit == 1 else (1 + (area - chance) / (limit - chance)) / 2

    def _of_rows(self, area: FloatArray, precision: FloatArray) -> FloatArray:
        return area

    def _ends(self, ranking: Ranking, confidence: float) -> tuple[FloatArray, FloatArray]:
        if self.max_fpr not in (None, 1):
            raise self._refusal("DeLong's variance is of the whole area, not of a part")
        return delong(ranking, confidence)


class Gini(RankingMetric):
    """`2 * AUC - 1`: 0 for random scores, 1 for a perfect ranking.

    >>> Gini().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute()
    0.5
    """

    @property
    def _is_symmetric(self) -> bool:
        return True

    def _value(self, sweep: Sweep) -> Any:
        return 2 * roc_area(sweep) - 1

    def _of_rows(self, area: FloatArray, precision: FloatArray) -> FloatArray:
        return 2 * area - 1

    def _ends(self, ranking: Ranking, confidence: float) -> tuple[FloatArray, FloatArray]:
        low, high = delong(ranking, confidence)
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

    def _leads(self, sweep: Sweep) -> tuple[Any, Any]:
        """How far the positives' distribution gets ahead of the negatives', and how far behind."""
        gaps = np.subtract(*sweep.rates())
        return sweep.runs.max(gaps), sweep.runs.max(-gaps)

    def _value(self, sweep: Sweep) -> Any:
        return abs(np.maximum(*self._leads(sweep)))

    def _range(self, ranking: Ranking) -> tuple[FloatArray, FloatArray]:
        (least_ahead, most_behind), (most_ahead, least_behind) = map(self._leads, (ranking.worst, ranking.best))
        return np.maximum(least_ahead, least_behind), np.maximum(most_ahead, most_behind)


class AveragePrecision(RankingMetric):
    """The mean, over positives, of the precision at their score; nan if there are none.

    >>> AveragePrecision().update([0, 1, 0, 1], [0.1, 0.3, 0.9, 0.8]).compute()
    0.583...
    """

    _no_interval: ClassVar[str] = "it has no variance formula that holds when positives are few"

    def _value(self, sweep: Sweep) -> Any:
        return mean_precision(sweep)

    def _of_rows(self, area: FloatArray, precision: FloatArray) -> FloatArray:
        return np.nan_to_num(precision)

    def _range(self, ranking: Ranking) -> tuple[FloatArray, FloatArray]:
        # Ties can raise or lower precision, so the worst and best sweeps do not bound it; each bucket does.
        ends = np.zeros((2, len(ranking)))
        for place in np.flatnonzero(~ranking.exact).tolist():
            task = ranking.task(place)
            ends[:, place] = _precision_bound(task, LOW, HIGH), _precision_bound(task, HIGH, LOW)
        return ends[0], ends[1]


def _precision_bound(task: Ranking, tp_at: int, fp_at: int) -> float:
    """The mean precision with the positives' weight at one end of each bucket, and the negatives' at the other."""
    positives = task.positives
    edges = {LOW: positives.lows, HIGH: positives.highs}
    tp, fp = positives.weight_from(edges[fp_at], tp_at), task.negatives.weight_from(edges[tp_at], fp_at)
    return float((np.where(fp > 0, tp / (tp + fp), 1) * positives.weights).sum() / positives.weight)
