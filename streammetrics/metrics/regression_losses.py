"""Regression errors that are means of a loss other than a power of the error."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..batch import Batch
from ..batch.rows import SMALLEST
from ..batch.schema import OUTPUTS
from ..kernel import FloatArray
from ..results import NumberOrArray
from ..states.composite import AnyState
from ..states.moment_kernels import FIRST, SECOND
from ..states.moments import Moments, RowMoments
from .losses import MeanLoss, RowMetric, ratio_moments, row_function
from .regression import MultiOutput, NumberMetric

_EPSILON = np.finfo(np.float64).eps


def _numbers(batch: Batch) -> tuple[FloatArray, FloatArray]:
    """The targets and predictions, finite and in 64 bits."""
    y_true, y_pred = batch.numbers("y_true"), batch.numbers("y_pred")
    batch.settle(OUTPUTS, y_true.size // batch.size)
    return y_true, y_pred


class RegressionLoss(NumberMetric, MeanLoss[NumberOrArray]):
    """The mean of a loss between numbers. Define `_error`, which works element by element."""

    _least: ClassVar[float] = 0.0

    def _loss(self, batch: Batch) -> Any:
        y_true, y_pred = _numbers(batch)
        self._check_domain(batch, y_true, y_pred)
        return self._error(y_true, y_pred)

    def _check_domain(self, batch: Batch, y_true: FloatArray, y_pred: FloatArray) -> None:
        """Refuse, with `batch.require`, the rows for which the loss is undefined."""

    def _error(self, y_true: FloatArray, y_pred: FloatArray) -> Any:
        raise NotImplementedError


class MeanSquaredLogError(RegressionLoss):
    """The mean of `(log(1 + y_pred) - log(1 + y_true)) ** 2`. A value of -1 or less is an error.

    >>> round(MeanSquaredLogError().update([0, 1], [-0.5, 1]).compute(), 4)
    0.2402
    """

    def _check_domain(self, batch: Batch, y_true: FloatArray, y_pred: FloatArray) -> None:
        for argument, values in (("y_true", y_true), ("y_pred", y_pred)):
            batch.require(values > -1, argument, "is not above -1, so its logarithmic error is undefined")

    def _error(self, y_true: FloatArray, y_pred: FloatArray) -> FloatArray:
        return (np.log1p(y_pred) - np.log1p(y_true)) ** 2


class RootMeanSquaredLogError(MeanSquaredLogError):
    """The square root of `MeanSquaredLogError`.

    >>> round(RootMeanSquaredLogError().update([0], [1]).compute(), 4)
    0.6931
    """

    _same_rows_as = MeanSquaredLogError

    def _from_mean(self, mean: FloatArray, moments: Moments) -> FloatArray:
        return np.sqrt(mean)


class MeanAbsolutePercentageError(RegressionLoss):
    """The mean of `|y_pred - y_true| / |y_true|`, as a fraction. A target of 0 is taken as float64's epsilon.

    >>> MeanAbsolutePercentageError().update([4, 8], [5, 6]).compute()
    0.25
    """

    def _error(self, y_true: FloatArray, y_pred: FloatArray) -> FloatArray:
        return abs(y_pred - y_true) / np.maximum(abs(y_true), _EPSILON)


class SymmetricMeanAbsolutePercentageError(RegressionLoss):
    """The mean of `2 |y_pred - y_true| / (|y_true| + |y_pred|)`, from 0 to 2. Two zeros are no error.

    >>> SymmetricMeanAbsolutePercentageError().update([1, 0], [3, 0]).compute()
    0.5
    """

    def _error(self, y_true: FloatArray, y_pred: FloatArray) -> FloatArray:
        return 2 * abs(y_pred - y_true) / np.maximum(abs(y_true) + abs(y_pred), SMALLEST)


class WeightedMeanAbsolutePercentageError(NumberMetric, RowMetric[NumberOrArray]):
    """The sum of `|y_pred - y_true|` over the sum of `|y_true|`; nan if every target is 0.

    Several outputs are "pooled" by default, so that both sums run over all of them.

    >>> WeightedMeanAbsolutePercentageError().update([0, 8], [1, 7]).compute()
    0.25
    """

    multioutput: MultiOutput = "pooled"
    greater_is_better = False
    _other_averages = ("pooled",)
    _least: ClassVar[float] = 0.0

    def _of_rows(self, batch: Batch) -> tuple[FloatArray, FloatArray]:
        y_true, y_pred = _numbers(batch)
        return abs(y_pred - y_true), abs(y_true)

    def _averaged(self, values: FloatArray, losses: Moments) -> FloatArray:
        if self.multioutput != "pooled":
            return super()._averaged(values, losses)
        errors, targets = (np.nansum(losses.mean(series) * losses.weight, 1) for series in (FIRST, SECOND))
        return np.where(targets > 0, errors / targets, np.nan)

    def _row_moments(self, losses: Moments) -> tuple[FloatArray, FloatArray]:
        ratio, variance = ratio_moments(losses)
        return np.where(losses.mean(SECOND) > 0, ratio, np.nan), variance


class MeanPinballLoss(RegressionLoss):
    """The loss that the `alpha` quantile minimises: `alpha` a unit too low, and `1 - alpha` a unit too high.

    >>> MeanPinballLoss(alpha=0.75).update([4, 4], [0, 8]).compute()
    2.0
    """

    alpha: float = 0.5

    def _check(self) -> None:
        super()._check()
        self._limit("alpha", 0, 1)

    def _error(self, y_true: FloatArray, y_pred: FloatArray) -> FloatArray:
        short = y_true - y_pred
        return np.maximum(self.alpha * short, (self.alpha - 1) * short)


class _Tweedie(NamedTuple):
    power: float

    def check_domain(self, batch: Batch, y_true: FloatArray, y_pred: FloatArray) -> None:
        needs = f"as a deviance of power {self.power} needs"
        if self.power >= 2:
            batch.require(y_true > 0, "y_true", f"is not above 0, {needs}")
        elif self.power >= 1:
            batch.require(y_true >= 0, "y_true", f"is not 0 or more, {needs}")
        if self.power:
            batch.require(y_pred > 0, "y_pred", f"is not above 0, {needs}")

    def deviance(self, y_true: FloatArray, y_pred: FloatArray) -> FloatArray:
        power = self.power
        if power == 0:
            return (y_true - y_pred) ** 2
        if power == 1:
            return 2 * (y_true * np.log(y_true / y_pred + (y_true == 0)) - y_true + y_pred)
        if power == 2:
            ratio = y_true / y_pred
            return 2 * (ratio - np.log(ratio) - 1)
        return 2 * (self.convex(y_true) + y_pred ** (1 - power) * (y_pred / (2 - power) - y_true / (1 - power)))

    def convex(self, y: FloatArray) -> FloatArray:
        """The part of half the deviance that is not linear in the target."""
        power = self.power
        if power in (1, 2):
            return y * np.log(y + (y == 0)) if power == 1 else -np.log(y)
        return np.maximum(y, 0) ** (2 - power) / ((1 - power) * (2 - power))


class _OfAnyPower(NumberMetric):
    power: float = 0.0

    def _check(self) -> None:
        super()._check()
        self._limit("power", -100, 100)
        if 0 < self.power < 1:
            raise ValueError(f"no Tweedie distribution has a power between 0 and 1, such as {self.power}")
        self._tweedie = _Tweedie(self.power)


class _Deviance(RegressionLoss):
    _tweedie: _Tweedie

    def _check_domain(self, batch: Batch, y_true: FloatArray, y_pred: FloatArray) -> None:
        self._tweedie.check_domain(batch, y_true, y_pred)

    def _error(self, y_true: FloatArray, y_pred: FloatArray) -> FloatArray:
        return self._tweedie.deviance(y_true, y_pred)


class MeanPoissonDeviance(_Deviance):
    """`MeanTweedieDeviance` of power 1, for counts.

    >>> MeanPoissonDeviance().update([0, 2], [1, 2]).compute()
    1.0
    """

    _tweedie = _Tweedie(1)


class MeanGammaDeviance(_Deviance):
    """`MeanTweedieDeviance` of power 2, which depends on relative errors alone.

    >>> round(MeanGammaDeviance().update([2], [1]).compute(), 4)
    0.6137
    """

    _tweedie = _Tweedie(2)


class MeanTweedieDeviance(_OfAnyPower, _Deviance):
    """The mean deviance of a Tweedie distribution; `power` is 0 or less, or 1 or more.

    Except at power 0, predictions must be positive. From 1, targets must not be negative; from 2, nor zero.

    >>> MeanTweedieDeviance(power=3).update([2], [1]).compute()
    0.5
    """


class D2TweedieScore(_OfAnyPower, RowMetric[NumberOrArray]):
    """One less the deviance over that of always predicting the mean; nan for a constant target.

    >>> D2TweedieScore().update([1, 2, 3], [1, 2, 4]).compute()
    0.5
    """

    greater_is_better = True

    def _new_state(self) -> AnyState:
        return RowMoments(replace(row_function(self, self._of_rows), columns_an_output=2))

    def _of_rows(self, batch: Batch) -> tuple[FloatArray, FloatArray]:
        y_true, y_pred = _numbers(batch)
        self._tweedie.check_domain(batch, y_true, y_pred)
        parts = self._tweedie.deviance(y_true, y_pred), self._tweedie.convex(y_true)
        return np.column_stack(parts), np.column_stack([y_true, y_true])

    def _value(self, rows: Moments) -> FloatArray:
        deviance, convex = np.split(rows.mean(), 2, axis=-1)
        mean, variance = (np.split(part, 2, axis=-1)[0] for part in (rows.mean(SECOND), rows.variance(SECOND)))
        null = variance if self.power == 0 else np.where(mean > 0, 2 * (convex - self._tweedie.convex(mean)), np.nan)
        return np.where(variance > 0, 1 - deviance / null, np.nan)


class PearsonCorrCoef(NumberMetric, RowMetric[NumberOrArray]):
    """The linear correlation of predictions with targets; nan if either is constant.

    >>> PearsonCorrCoef().update([1, 2, 3], [1, 3, 2]).compute()
    0.5...
    """

    greater_is_better = True
    _no_interval: ClassVar[str] = "Fisher's holds only for normal data, and the state keeps no fourth moments"

    def _of_rows(self, batch: Batch) -> tuple[FloatArray, FloatArray]:
        return _numbers(batch)

    def _value(self, pair: Moments) -> FloatArray:
        spread = np.sqrt(pair.variance()) * np.sqrt(pair.variance(SECOND))
        return np.where(spread > 0, np.clip(pair.covariance / spread, -1, 1), np.nan)
