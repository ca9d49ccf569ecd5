"""Whether predicted probabilities come true as often as they say."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from ..batch import Batch
from ..batch import scores as reductions
from ..batch.scores import Reduction, sigmoid
from ..kernel import Array, FloatArray
from ..metric import V
from ..results import Objects, Scalars, Values
from ..results.values import Part
from ..states.buckets import Buckets, Scoring
from ..states.centroids import Centroids
from ..states.composite import AnyState
from ..states.folding import HIGH, LOW, MEAN
from ..states.moments import RowFunction
from ..states.rankings import Ranking
from ..states.totals import FORETOLD, HAPPENED, SQUARED_WEIGHT, WEIGHT, Binning, CalibrationBins, Sums
from .classifier import ClassifierMetric
from .intervals import wilson
from .ranking import ROUNDING


class Calibration(NamedTuple):
    prob_true: FloatArray
    prob_pred: FloatArray


class FilledBins(NamedTuple):
    """The curve over the bins that have rows, with each bin's effective number of rows."""

    curve: Calibration
    sizes: FloatArray

    @classmethod
    def of(cls, table: FloatArray) -> "FilledBins":
        sums = table[table[:, WEIGHT] > 0].T
        curve = Calibration(sums[HAPPENED] / sums[WEIGHT], sums[FORETOLD] / sums[WEIGHT])
        return cls(curve, sums[WEIGHT] ** 2 / sums[SQUARED_WEIGHT])


class QuantileBins(NamedTuple):
    """Bins of equal weight, from one task's sorted scores."""

    ranking: Ranking
    rows: int
    n_bins: int
    from_logits: bool

    def _edges(self, at: int) -> FloatArray:
        """`np.percentile`'s, with each weight standing for its share of the rows."""
        values, weights = map(
            np.concatenate, zip(self.ranking.positives.placed(at), self.ranking.negatives.placed(at), strict=True)
        )
        order = values.argsort(kind="stable")
        reached = weights[order].cumsum() * (self.rows / weights.sum())
        places = (self.rows - 1) * np.linspace(0, 1, self.n_bins + 1)
        return values[order][reached.searchsorted(np.floor(places + 1e-9) + 1e-6).clip(max=len(values) - 1)]

    def _probabilities(self, scores: FloatArray) -> FloatArray:
        return sigmoid(scores) if self.from_logits else scores

    def table(self) -> FloatArray:
        """Laid out like that of uniform bins."""
        scores, tp, fp = self.ranking.sweep
        hits, weight = np.diff(tp, prepend=0), np.diff(tp, prepend=0) + np.diff(fp, prepend=0)
        unit = (self.ranking.positives.squared_weight + self.ranking.negatives.squared_weight) / weight.sum()
        at, parts = self._edges(MEAN)[1:-1].searchsorted(scores), (weight, hits, weight * self._probabilities(scores))
        return np.transpose([np.bincount(at, part, self.n_bins) for part in (*parts, weight * unit)])

    def bounds(self) -> tuple[Calibration, Calibration]:
        if self.ranking.exact:
            return (FilledBins.of(self.table()).curve,) * 2
        low, high = self._edges(LOW), self._edges(HIGH)
        earliest_opens, latest_opens = np.append(-np.inf, low[1:-1]), np.append(-np.inf, high[1:-1])

        def inside(side: Centroids) -> tuple[FloatArray, FloatArray]:
            """The weight that is surely in each bin, and that may be."""
            surely = side.weight_from(latest_opens, LOW, "right") - side.weight_from(
                np.append(low[1:-1], np.inf), HIGH, "right"
            )
            return surely.clip(0), side.weight_from(earliest_opens, HIGH, "right") - side.weight_from(
                high[1:], LOW, "right"
            )

        (few, many), (few_others, many_others) = inside(self.ranking.positives), inside(self.ranking.negatives)
        filled = self.table()[:, WEIGHT] > 0
        least = np.array([np.nan_to_num(few / (few + many_others)), self._probabilities(low[:-1])])
        most = np.array([np.nan_to_num(many / (many + few_others), nan=1), self._probabilities(high[1:])])
        return Calibration(*least[:, filled] - ROUNDING), Calibration(*most[:, filled] + ROUNDING)


class BinnedMetric(ClassifierMetric[V]):
    """A formula over bins of predicted probability."""

    n_bins: int = 5

    def _check(self) -> None:
        super()._check()
        self._limit("n_bins", 1, 10_000, int)

    def _new_state(self) -> AnyState:
        identity = type(self)._forecast, self._labels, self.pos_label, self._logits
        return CalibrationBins(Binning(RowFunction(self._forecast, identity), self.n_bins))

    def _forecast(self, batch: Batch) -> tuple[Array, Array]:
        """Whether each row's event happened, and its probability."""
        scores = batch.class_scores(probabilities=not self.from_logits, finite=False)
        if scores.ndim == 1 or self.pos_label is not None:
            scores = batch.binary_scores(scores, self._labels, self.pos_label, self._logits)
            return batch.positives(self.pos_label)[0], sigmoid(scores) if self.from_logits else scores
        codes, best = batch.class_codes(self._labels, scores.shape[1]), reductions.best_classes(scores)
        if self.from_logits:
            return best == codes, np.exp(reductions.best_log_probability(scores, best))
        return best == codes, reductions.highest(scores, best)

    def _reductions(self) -> frozenset[Reduction] | None:
        return frozenset([reductions.best_log_probability]) if self.from_logits else reductions.PROBABILITY_CHECKS

    def bins(self) -> FilledBins:
        """The bins that have rows."""
        with self._summary() as summary:
            return self._filled(summary)[0] if summary.count[0] else FilledBins.of(np.zeros((0, 4)))

    def _filled(self, summary: Any) -> list[FilledBins]:
        return list(map(FilledBins.of, summary.table))


class ExpectedCalibrationError(BinnedMetric[float]):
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

    def _values(self, bins: Sums) -> Values:
        weight = bins.table[..., WEIGHT]
        gaps = np.where(weight > 0, abs(bins.table[..., HAPPENED] / weight - bins.table[..., FORETOLD] / weight), 0)
        power = 2 if self.norm == "l2" else 1
        return Scalars(gaps.max(1) if self.norm == "max" else np.average(gaps**power, 1, weight) ** (1 / power))


class CalibrationCurve(BinnedMetric[Calibration]):
    """For each bin of probability that has rows, the share of positives and the mean probability.

    "uniform" bins are exact. "quantile" bins hold equal weight; they take one score a row, and come from sorted
    score buckets, so past `capacity` they are within `bounds()`.

    >>> CalibrationCurve(n_bins=2).update([0, 1, 1], [0.25, 0.25, 0.75]).compute()
    Calibration(prob_true=array([0.5, 1. ]), prob_pred=array([0.25, 0.75]))
    """

    strategy: Literal["uniform", "quantile"] = "uniform"
    capacity: int | None = None
    is_bulky: ClassVar[bool] = True

    def _check(self) -> None:
        super()._check()
        self._choose("strategy", "uniform", "quantile")
        self._limit("capacity", 16, 2**30, int)

    def _new_state(self) -> AnyState:
        if self.strategy == "uniform":
            return super()._new_state()
        return Buckets(Scoring(self._labels, self._positive, self._logits, False, self.capacity, not self.from_logits))

    def _quantile_bins(self, rankings: Any) -> list[QuantileBins]:
        slots = zip(rankings.of_columns((0,)), rankings.count.tolist(), strict=True)
        return [QuantileBins(ranking, rows, self.n_bins, self._logits) for ranking, rows in slots]

    def _filled(self, summary: Any) -> list[FilledBins]:
        if self.strategy == "uniform":
            return super()._filled(summary)
        return [FilledBins.of(bins.table()) for bins in self._quantile_bins(summary)]

    def _values(self, summary: Any) -> Values:
        return _curves(bins.curve for bins in self._filled(summary))

    def _values_when_empty(self, summary: Any) -> Values:
        return _curves([Calibration(np.zeros(0), np.zeros(0))])

    def _bounds(self, summary: Any) -> tuple[Values, Values] | None:
        if self.strategy == "uniform" or summary.of_columns((0,)).exact.all():
            return None
        lows, highs = zip(*(bins.bounds() for bins in self._quantile_bins(summary)), strict=True)
        return _curves(lows), _curves(highs)

    def _intervals(self, summary: Any, confidence: float) -> tuple[Values, Values]:
        ends = [
            [Calibration(end, curve.prob_pred) for end in wilson(curve.prob_true, sizes, confidence)]
            for curve, sizes in self._filled(summary)
        ]
        lows, highs = zip(*ends, strict=True)
        return _curves(lows), _curves(highs)


def _curves(curves: Iterable[Calibration]) -> Values:
    values = list(curves)
    return Objects(values, map(_parts, values))


def _parts(curve: Calibration) -> list[Part]:
    return [(f".{name}", j, x) for name in curve._fields for j, x in enumerate(getattr(curve, name))]
