"""Summaries of the ROC curve for screening and verification, where the rates of error matter more than the area."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ..kernel import FloatArray
from ..states.rankings import Ranking, Sweep
from .ranking import RankingMetric


class EqualErrorRate(RankingMetric):
    """The false positive rate where the ROC curve makes it equal to the false negative rate; nan without both classes.

    >>> EqualErrorRate().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute()
    0.5
    """

    greater_is_better = False
    _no_interval: ClassVar[str] = "its variance depends on the slope of the ROC curve, which a sample shows poorly"

    @property
    def _is_symmetric(self) -> bool:
        return True

    def _value(self, sweep: Sweep) -> Any:
        (tpr, fpr), runs = sweep.rates(), sweep.runs
        tpr_before, fpr_before = runs.previous(tpr), runs.previous(fpr)
        # The two rates sum to 1 where the errors are equal, and their sum only rises along the curve.
        before, after = tpr_before + fpr_before, tpr + fpr
        share_before_crossing = np.clip((1 - before) / (after - before), 0, 1)
        return runs.sum(np.where(after == before, 0.0, (fpr - fpr_before) * share_before_crossing))

    def _range(self, ranking: Ranking) -> tuple[FloatArray, FloatArray]:
        highest, lowest = super()._range(ranking)
        return lowest, highest


class LogAUC(RankingMetric):
    """The mean true positive rate over `fpr_range`, on a logarithmic axis; nan without both classes.

    >>> round(LogAUC().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute(), 4)
    0.5
    """

    fpr_range: Sequence[float] = (0.001, 0.1)
    _no_interval: ClassVar[str] = "DeLong's variance is of the whole area, not of a part"

    def _check(self) -> None:
        super()._check()
        ends = self.fpr_range if isinstance(self.fpr_range, tuple) else ()
        if not (len(ends) == 2 and all(isinstance(end, int | float) for end in ends) and 0 < ends[0] < ends[1] <= 1):
            raise ValueError(f"fpr_range must be two rising rates, above 0 and up to 1, not {self.fpr_range!r:.80}")

    def _value(self, sweep: Sweep) -> Any:
        (tpr, fpr), runs, (low, high) = sweep.rates(), sweep.runs, self.fpr_range
        tpr_before, fpr_before = runs.previous(tpr), runs.previous(fpr)
        start, stop = fpr_before.clip(low, high), fpr.clip(low, high)
        slope = (tpr - tpr_before) / (fpr - fpr_before)
        areas = (tpr_before - slope * fpr_before) * np.log1p((stop - start) / start) + slope * (stop - start)
        area = runs.sum(np.where(start == stop, 0.0, areas))
        return np.clip(area / np.log(high / low), 0, 1)
