"""How well each row of a multilabel task ranks its own labels. A tie counts against the true label."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..batch import Batch
from ..kernel import Array, FloatArray, kernel
from ..states.moments import OfPresentCells
from .classifier import ClassifierMetric
from .losses import MeanLoss


class _RowRankings(NamedTuple):
    coverage: FloatArray
    misordered: FloatArray
    precision: FloatArray


class _LabelRanking(ClassifierMetric[float], MeanLoss[float]):
    multilabel: bool | None = True
    _takes_multilabel: ClassVar[bool] = True
    _least: ClassVar[float] = 0.0

    def _check(self) -> None:
        super()._check()
        if not self.multilabel:
            raise ValueError(f"{type(self).__name__} is only for a multilabel task")

    def _rankings(self, batch: Batch) -> _RowRankings:
        flags, scores, known = self._scored_labels(batch)
        coverage, misordered, precision = _rank_rows(flags, scores, scores.argsort(1))
        true = flags.sum(1)
        return _RowRankings(coverage, misordered / np.maximum(1, true * (known - true)), precision)


class CoverageError(_LabelRanking):
    """How many of a row's highest scores it takes, on average, to cover its true labels; 0 for a row with none.

    >>> CoverageError().update([[1, 0, 0], [0, 0, 1]], [[0.75, 0.5, 1], [1, 0.2, 0.1]]).compute()
    2.5
    """

    def _loss(self, batch: Batch) -> OfPresentCells:
        return OfPresentCells(self._rankings(batch).coverage)


class LabelRankingLoss(_LabelRanking):
    """The mean share of a row's pairs of a true and a false label that are out of order; 0 for a row with no pair.

    >>> LabelRankingLoss().update([[1, 0, 0], [0, 0, 1]], [[0.75, 0.5, 1], [1, 0.2, 0.1]]).compute()
    0.75
    """

    def _loss(self, batch: Batch) -> OfPresentCells:
        return OfPresentCells(self._rankings(batch).misordered)


class LabelRankingAveragePrecision(_LabelRanking):
    """The mean over rows of the mean precision at each true label's score; 1 for a row with none.

    >>> round(LabelRankingAveragePrecision().update([[1, 0, 0], [0, 0, 1]], [[0.7, 0.5, 1], [1, 0.2, 0]]).compute(), 4)
    0.4167
    """

    greater_is_better = True

    def _loss(self, batch: Batch) -> OfPresentCells:
        return OfPresentCells(self._rankings(batch).precision)

    def _from_mean(self, mean: FloatArray, moments: Any) -> FloatArray:
        return np.minimum(mean, 1.0)


@kernel
def _rank_rows(flags: Array, scores: Array, order: Array) -> Array:
    width, out = flags.shape[1], np.empty((3, len(flags)))
    for i in range(len(flags)):
        hits = tied_hits = coverage = misordered = 0
        precision = 0.0
        for rank in range(1, width + 1):
            j = order[i, width - rank]
            tied_hits += int(flags[i, j])
            if tied_hits and (rank == width or scores[i, order[i, width - rank - 1]] != scores[i, j]):
                hits, coverage = hits + tied_hits, rank
                misordered += tied_hits * (rank - hits)
                precision += tied_hits * hits / rank
                tied_hits = 0
        out[0, i], out[1, i], out[2, i] = coverage, misordered, precision / hits if hits else 1.0
    return out
