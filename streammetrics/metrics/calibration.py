"""Whether predicted probabilities come true as often as they say."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from ..batch import Batch
from ..batch.scores import best_classes, by_row, log_probability, picked, sigmoid
from ..kernel import Array, FloatArray
from ..states.buckets import Buckets, Ranking, Rankings
from ..states.digest import HIGH, LOW, MEAN, Centroids, interleaved
from ..states.state import State
from ..states.totals import CalibrationBins
from .classifier import ClassifierMetric
from .intervals import wilson


class Calibration(NamedTuple):
    prob_true: FloatArray
    prob_pred: FloatArray


class _Binned(ClassifierMetric):
    n_bins: int = 5

    def _check(self) -> None:
        super()._check()
        self._limit("n_bins", 1, 10_000, int)

    def _new_state(self) -> State:
        key = type(self)._forecast, self._labels, self.pos_label, self._logits
        return CalibrationBins(self._forecast, key, self.n_bins)

    def _forecast(self, batch: Batch) -> tuple[Array, Array]:
        """Whether each row's event happened, and its probability."""
        scores = batch.scores(probabilities=not self.from_logits)
        batch.settle("number of score columns", 1 if scores.ndim == 1 else scores.shape[1])
        if scores.ndim == 1 or self.pos_label is not None:
            scores = batch.binary_scores(scores, self._labels, self.pos_label, self._logits)
            return batch.positives(self.pos_label)[0], sigmoid(scores) if self.from_logits else scores
        codes, best = batch.class_codes(self._labels, scores.shape[1]), best_classes(scores)
        if self.from_logits:
            return best == codes, np.exp(log_probability(scores, best))
        return best == codes, by_row(picked, scores, best, light=True)

    def _bins(self, summary: Any) -> CalibrationBins:
        return summary

    def _filled(self, bins: CalibrationBins) -> tuple[Calibration, FloatArray, FloatArray]:
        """The curve over the bins that have rows, with their weights and squared weights."""
        sums, squares = bins.table[:, bins.table[0, :, 0] > 0]
        return Calibration(sums[:, 1] / sums[:, 0], sums[:, 2] / sums[:, 0]), sums[:, 0], squares[:, 0]


class ExpectedCalibrationError(_Binned):
    """The gap between a bin's mean probability and its share of positives, averaged over rows.

    `norm` "l2" takes the root mean square gap instead, and "max" the largest. For `(n, K)` scores, the event
    is that the most probable class is right.

    >>> ExpectedCalibrationError().update([0, 1], [0.25, 0.25]).compute()
    0.25
    """

    n_bins: int = 15
    norm: Literal["l1", "l2", "max"] = "l1"
    greater_is_better = False
    _no_interval: ClassVar[str] = "noise only ever raises it, so one centred on it would miss a well-calibrated model"

    def _check(self) -> None:
        super()._check()
        self._choose("norm", "l1", "l2", "max")

    def _compute(self, bins: CalibrationBins) -> float:
        curve, weight, _ = self._filled(bins)
        gaps, power = abs(curve.prob_true - curve.prob_pred), 1 + (self.norm == "l2")
        return float(gaps.max() if self.norm == "max" else np.average(gaps**power, weights=weight) ** (1 / power))


class CalibrationCurve(_Binned):
    """For each bin of probability that has rows, the share of positives and the mean probability.

    "uniform" bins are exact. "quantile" bins hold equal weight; they take one score a row, and come from sorted
    score buckets, so past `capacity` they are within `bounds()`.

    >>> CalibrationCurve(n_bins=2).update([0, 1, 1], [0.25, 0.25, 0.75]).compute()
    Calibration(prob_true=array([0.5, 1. ]), prob_pred=array([0.25, 0.75]))
    """

    strategy: Literal["uniform", "quantile"] = "uniform"
    capacity: int | None = None
    _defined_when_empty: ClassVar[bool] = True

    def _check(self) -> None:
        super()._check()
        self._choose("strategy", "uniform", "quantile")
        self._limit("capacity", 16, 2**30, int)

    def _new_state(self) -> State:
        if self.strategy == "uniform":
            return super()._new_state()
        return Buckets(self._labels, self._positive, self._logits, False, self.capacity, not self.from_logits)

    def _edges(self, rankings: Rankings, at: int) -> FloatArray:
        """`np.percentile`'s, with each weight standing for its share of the rows."""
        [ranking] = rankings.classes
        values, weights = Centroids(interleaved([ranking.positives.table, ranking.negatives.table]), 0).placed(at)
        reached = weights.cumsum() * (rankings.count / weights.sum())
        places = (rankings.count - 1) * np.linspace(0, 1, self.n_bins + 1)
        return values[reached.searchsorted(np.floor(places + 1e-9) + 1e-6).clip(max=len(values) - 1)]

    def _probabilities(self, scores: FloatArray) -> FloatArray:
        return sigmoid(scores) if self.from_logits else scores

    def _quantile_bins(self, rankings: Rankings) -> CalibrationBins:
        scores, tp, fp = rankings.classes[0].sweep
        hits, weight = np.diff(tp, prepend=0), np.diff(tp, prepend=0) + np.diff(fp, prepend=0)
        at = self._edges(rankings, MEAN)[1:-1].searchsorted(scores)
        sums = [
            np.bincount(at, part, self.n_bins)
            for part in (weight, hits, weight * self._probabilities(scores), 0 * hits)
        ]
        bins, [ranking] = CalibrationBins(self._forecast, None, self.n_bins), rankings.classes
        unit = (ranking.positives.squared_weight + ranking.negatives.squared_weight) / weight.sum()
        bins.table = np.array([np.transpose(sums), unit * np.transpose(sums)])
        return bins

    def _bins(self, summary: Any) -> CalibrationBins:
        return self._quantile_bins(summary) if self.strategy == "quantile" else summary

    def _compute(self, summary: Any) -> Calibration:
        return self._filled(self._bins(summary))[0] if summary.count else Calibration(np.zeros(0), np.zeros(0))

    def _bounds(self, summary: Any) -> tuple[Calibration, Calibration] | None:
        if self.strategy == "uniform" or summary.classes[0].exact:
            return None
        ranking: Ranking = summary.classes[0]
        low, high = self._edges(summary, LOW), self._edges(summary, HIGH)
        opens = np.append(-np.inf, low[1:-1]), np.append(-np.inf, high[1:-1])

        def inside(side: Centroids) -> tuple[FloatArray, FloatArray]:
            """The weight that is surely in each bin, and that may be."""
            surely = side.weight_from(opens[1], LOW, "right") - side.weight_from(
                np.append(low[1:-1], np.inf), HIGH, "right"
            )
            return surely.clip(0), side.weight_from(opens[0], HIGH, "right") - side.weight_from(high[1:], LOW, "right")

        (few, many), (few_others, many_others) = inside(ranking.positives), inside(ranking.negatives)
        filled = self._quantile_bins(summary).table[0, :, 0] > 0
        least, most = (np.nan_to_num(few / (few + many_others)), np.nan_to_num(many / (many + few_others), nan=1))
        ends = (
            (least - 1e-12, self._probabilities(low[:-1]) - 1e-12),
            (most + 1e-12, self._probabilities(high[1:]) + 1e-12),
        )
        return Calibration(*np.array(ends[0])[:, filled]), Calibration(*np.array(ends[1])[:, filled])

    def _interval(self, summary: Any, confidence: float) -> tuple[Calibration, Calibration]:
        curve, weight, squares = self._filled(self._bins(summary))
        low, high = wilson(curve.prob_true, weight**2 / squares, confidence)
        return Calibration(low, curve.prob_pred), Calibration(high, curve.prob_pred)

    def _parts(self, summary: Any, curve: Calibration) -> Iterable[tuple[str, Any, Any]]:
        return [(f".{name}", j, x) for name in curve._fields for j, x in enumerate(getattr(curve, name))]
