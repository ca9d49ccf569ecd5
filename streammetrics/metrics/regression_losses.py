"""Regression errors that are means of a loss other than a power of the error."""

from typing import Any, ClassVar

import numpy as np

from ..batch import Batch
from ..kernel import FloatArray
from ..states.moment_tables import SECOND
from ..states.moments import Moments
from .losses import MeanLoss, ratio_moments
from .regression import MultiOutput, RegressionMetric

_EPSILON = np.finfo(np.float64).eps


class RegressionLoss(MeanLoss, RegressionMetric):
    """The mean of a loss between numbers. Define `_error`, which works element by element."""

    _least: ClassVar[float] = 0.0

    def _loss(self, batch: Batch) -> Any:
        y_true, y_pred = batch.numbers("y_true"), batch.numbers("y_pred")
        batch.settle("number of outputs", y_true.size // batch.size)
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

    _same_loss_as = MeanSquaredLogError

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
        return 2 * abs(y_pred - y_true) / np.maximum(abs(y_true) + abs(y_pred), 5e-324)


class WeightedMeanAbsolutePercentageError(RegressionLoss):
    """The sum of `|y_pred - y_true|` over the sum of `|y_true|`; nan if every target is 0.

    Several outputs are "pooled" by default, so that both sums run over all of them.

    >>> WeightedMeanAbsolutePercentageError().update([0, 8], [1, 7]).compute()
    0.25
    """

    multioutput: MultiOutput = "pooled"
    _other_averages = ("pooled",)

    def _over_outputs(self, values: FloatArray, losses: Moments) -> Any:
        if self.multioutput != "pooled" or len(values) == 1:
            return super()._over_outputs(values, losses)
        targets = losses.mean(SECOND).sum()
        return float(losses.mean().sum() / targets) if targets else np.nan

    def _error(self, y_true: FloatArray, y_pred: FloatArray) -> tuple[FloatArray, FloatArray]:
        return abs(y_pred - y_true), abs(y_true)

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


class _Deviance(RegressionLoss):
    _power: ClassVar[float]

    def _check_domain(self, batch: Batch, y_true: FloatArray, y_pred: FloatArray) -> None:
        needs = f"as a deviance of power {self._power} needs"
        if self._power >= 2:
            batch.require(y_true > 0, "y_true", f"is not above 0, {needs}")
        elif self._power >= 1:
            batch.require(y_true >= 0, "y_true", f"is not 0 or more, {needs}")
        if self._power:
            batch.require(y_pred > 0, "y_pred", f"is not above 0, {needs}")

    def _error(self, y_true: FloatArray, y_pred: FloatArray) -> Any:
        power = self._power
        if power == 0:
            return (y_true - y_pred) ** 2
        if power == 1:
            return 2 * (y_true * np.log(y_true / y_pred + (y_true == 0)) - y_true + y_pred)
        if power == 2:
            ratio = y_true / y_pred
            return 2 * (ratio - np.log(ratio) - 1)
        return 2 * (self._convex(y_true) + y_pred ** (1 - power) * (y_pred / (2 - power) - y_true / (1 - power)))

    def _convex(self, y: FloatArray) -> FloatArray:
        """The part of half the deviance that is not linear in the target."""
        power = self._power
        if power in (1, 2):
            return y * np.log(y + (y == 0)) if power == 1 else -np.log(y)
        return np.maximum(y, 0) ** (2 - power) / ((1 - power) * (2 - power))


class MeanPoissonDeviance(_Deviance):
    """`MeanTweedieDeviance` of power 1, for counts.

    >>> MeanPoissonDeviance().update([0, 2], [1, 2]).compute()
    1.0
    """

    _power: ClassVar[float] = 1


class MeanGammaDeviance(_Deviance):
    """`MeanTweedieDeviance` of power 2, which depends on relative errors alone.

    >>> round(MeanGammaDeviance().update([2], [1]).compute(), 4)
    0.6137
    """

    _power: ClassVar[float] = 2


class MeanTweedieDeviance(_Deviance):
    """The mean deviance of a Tweedie distribution; `power` is 0 or less, or 1 or more.

    Except at power 0, predictions must be positive. From 1, targets must not be negative; from 2, nor zero.

    >>> MeanTweedieDeviance(power=3).update([2], [1]).compute()
    0.5
    """

    power: float = 0.0

    def _check(self) -> None:
        super()._check()
        self._limit("power", -100, 100)
        if 0 < self.power < 1:
            raise ValueError(f"no Tweedie distribution has a power between 0 and 1, such as {self.power}")
        vars(self)["_power"] = self.power


class D2TweedieScore(MeanTweedieDeviance):
    """One less the deviance over that of always predicting the mean; nan for a constant target.

    >>> D2TweedieScore().update([1, 2, 3], [1, 2, 4]).compute()
    0.5
    """

    greater_is_better = True

    def _error(self, y_true: FloatArray, y_pred: FloatArray) -> tuple[FloatArray, FloatArray]:
        deviance = super()._error(y_true, y_pred)
        return np.column_stack([deviance, self._convex(y_true)]), np.column_stack([y_true, y_true])

    def _value(self, losses: Moments) -> FloatArray:
        deviance, convex = np.split(losses.mean(), 2)
        mean, variance = losses.mean(SECOND)[: len(convex)], losses.variance(SECOND)[: len(convex)]
        null = variance if self.power == 0 else np.where(mean > 0, 2 * (convex - self._convex(mean)), np.nan)
        return np.where(variance > 0, 1 - deviance / null, np.nan)

    def _row_moments(self, losses: Moments) -> Any:
        raise self._refusal()


class PearsonCorrCoef(RegressionLoss):
    """The linear correlation of predictions with targets; nan if either is constant.

    >>> PearsonCorrCoef().update([1, 2, 3], [1, 3, 2]).compute()
    0.5...
    """

    greater_is_better = True
    _no_interval: ClassVar[str] = "Fisher's holds only for normal data, and the state keeps no fourth moments"

    def _error(self, y_true: FloatArray, y_pred: FloatArray) -> tuple[FloatArray, FloatArray]:
        return y_true, y_pred

    def _value(self, pair: Moments) -> FloatArray:
        spread = np.sqrt(pair.variance()) * np.sqrt(pair.variance(SECOND))
        return np.where(spread > 0, np.clip(pair.covariance / spread, -1, 1), np.nan)

    def _row_moments(self, losses: Moments) -> Any:
        raise self._refusal()
