"""Squared errors set against the target's own size or spread."""

from typing import ClassVar, Literal

import numpy as np

from ..kernel import FloatArray
from ..states.moment_kernels import SECOND
from ..states.moments import Moments
from .regression import RegressionMetric

_NO_FOURTH_MOMENTS = "it would need fourth moments of the targets with the errors, which are not kept"


class RelativeSquaredError(RegressionMetric):
    """The mean squared error over the target's variance, or with `squared=False` its root; nan for a constant target.

    >>> RelativeSquaredError().update([1, 2, 3], [1, 2, 4]).compute()
    0.5
    """

    squared: bool = True
    greater_is_better = False
    _no_interval: ClassVar[str] = _NO_FOURTH_MOMENTS

    def _value(self, moments: Moments) -> FloatArray:
        ratio = np.where(moments.variance() > 0, moments.squared_error / moments.weight / moments.variance(), np.nan)
        return ratio if self.squared else np.sqrt(ratio)


class NormalizedRootMeanSquaredError(RegressionMetric):
    """The root mean squared error over the size of the target's "mean", its "std" or its "l2" norm.

    It is nan where that is 0. The norm is of all the rows, so it grows with their number.

    >>> NormalizedRootMeanSquaredError().update([3, 5], [1, 7]).compute()
    0.5
    """

    normalization: Literal["mean", "std", "l2"] = "mean"
    greater_is_better = False
    _no_interval: ClassVar[str] = _NO_FOURTH_MOMENTS

    def _check(self) -> None:
        super()._check()
        self._choose("normalization", "mean", "std", "l2")

    def _value(self, moments: Moments) -> FloatArray:
        mean, spread = abs(moments.mean()), np.sqrt(moments.variance())
        norm = np.hypot(mean, spread) * np.sqrt(moments.weight)
        scale = {"mean": mean, "std": spread, "l2": norm}[self.normalization]
        return np.where(scale > 0, np.sqrt(moments.squared_error / moments.weight) / scale, np.nan)


class ConcordanceCorrCoef(RegressionMetric):
    """Lin's agreement: a correlation that also falls as the two sides' means or spreads part.

    It is nan if both sides are the same constant.

    >>> round(ConcordanceCorrCoef().update([1, 2, 3], [2, 3, 4]).compute(), 4)
    0.5714
    """

    greater_is_better = True
    _no_interval: ClassVar[str] = _NO_FOURTH_MOMENTS

    def _value(self, moments: Moments) -> FloatArray:
        twice_covariance = 2 * (moments.variance() + moments.covariance)  # a prediction is a target plus an error
        return twice_covariance / (twice_covariance + moments.variance(SECOND) + moments.mean(SECOND) ** 2)
