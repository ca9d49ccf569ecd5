"""Errors between numbers. `(n, d)` arrays are `d` outputs."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ..batch import Batch, Facts
from ..kernel import FloatArray
from ..metric import Metric
from ..settings import required
from ..states.digest import CAPACITY, HIGH, LOW, MEAN
from ..states.error_digests import ErrorDigests, Errors
from ..states.moments import SECOND, Moments
from ..states.state import State
from .losses import MeanLoss


class RegressionMetric(Metric):
    """A formula over `Moments`. Define `_value`, with one entry an output.

    `multioutput` is "uniform_average", "raw_values" for an array, or one weight an output.
    """

    multioutput: Literal["uniform_average", "raw_values", "variance_weighted"] | Sequence[float] = (
        "uniform_average"
    )

    def _check(self) -> None:
        super()._check()
        if not isinstance(self.multioutput, tuple):
            extra = ["variance_weighted"] if isinstance(self, _VarianceShare) else []
            self._choose("multioutput", "uniform_average", "raw_values", *extra)
        elif not (
            np.isfinite(self.multioutput).all()
            and min(self.multioutput, default=-1) >= 0 < sum(self.multioutput)
        ):
            raise ValueError(f"multioutput weights must be 0 or more, and not all 0, not {self.multioutput}")

    def _needs(self) -> frozenset[str]:
        return frozenset(("numbers", "columns"))

    def _given_facts(self) -> Facts:
        return {"number of outputs": len(self.multioutput)} if isinstance(self.multioutput, tuple) else {}

    def _new_state(self) -> State:
        return Moments()

    def _value(self, moments: Any) -> FloatArray:
        raise NotImplementedError

    def _compute(self, summary: Any) -> Any:
        return self._over_outputs(self._value(summary), summary)

    def _over_outputs(self, values: FloatArray, summary: Any) -> Any:
        if self.multioutput == "raw_values":
            return values.copy()
        if len(values) == 1:
            return values.item()
        weights = self.multioutput if isinstance(self.multioutput, tuple) else None
        if self.multioutput == "variance_weighted" and summary.variance().any():
            weights = summary.variance()
        return float(np.average(values, weights=weights))


class MeanAbsoluteError(RegressionMetric):
    """The mean of `|y_pred - y_true|`.

    >>> MeanAbsoluteError().update([3, 5], [1, 9]).compute()
    3.0
    """

    def _value(self, moments: Moments) -> FloatArray:
        return moments.absolute_error / moments.weight


class MeanSquaredError(RegressionMetric):
    """The mean of `(y_pred - y_true) ** 2`.

    >>> MeanSquaredError().update([3, 5], [1, 9]).compute()
    10.0
    """

    def _value(self, moments: Moments) -> FloatArray:
        return moments.squared_error / moments.weight


class RootMeanSquaredError(RegressionMetric):
    """Square root of the mean squared error, in the target's own unit.

    >>> RootMeanSquaredError().update([3, 5], [1, 7]).compute()
    2.0
    """

    def _value(self, moments: Moments) -> FloatArray:
        return np.sqrt(moments.squared_error / moments.weight)


class MaxError(RegressionMetric):
    """The largest `|y_pred - y_true|`. Weights matter only where they are zero.

    >>> MaxError().update([3, 5], [1, 9]).compute()
    4.0
    """

    def _value(self, moments: Moments) -> FloatArray:
        return moments.max_error


class _VarianceShare(RegressionMetric):
    force_finite: bool = True

    def _share(self, unexplained: FloatArray, moments: Moments) -> FloatArray:
        share = 1 - unexplained / moments.variance()
        return np.where(moments.variance() == 0, unexplained == 0, share) if self.force_finite else share


class R2Score(_VarianceShare):
    """One less the mean squared error over the target's variance; nan for a single row.

    A constant target scores 1 if it is predicted perfectly and 0 if not; with `force_finite=False`, nan and
    minus infinity. `multioutput` may also be "variance_weighted".

    >>> R2Score().update([1, 2, 3], [1, 2, 4]).compute()
    0.5
    """

    def _value(self, moments: Moments) -> FloatArray:
        share = self._share(moments.squared_error / moments.weight, moments)
        return share if moments.count > 1 else share * np.nan


class ExplainedVariance(_VarianceShare):
    """One less the errors' variance over the target's: `R2Score`, forgiving a constant bias.

    >>> ExplainedVariance().update([1, 2, 3], [2, 3, 4]).compute()
    1.0
    """

    def _value(self, moments: Moments) -> FloatArray:
        return self._share(moments.variance(SECOND), moments)


class RegressionLoss(MeanLoss, RegressionMetric):
    """The mean of a loss between numbers. Define `_error`, which works element by element."""

    def _loss(self, batch: Batch) -> Any:
        y_true, y_pred = batch.numbers("y_true"), batch.numbers("y_pred")
        batch.settle("number of outputs", y_true.size // batch.size)
        self._check_domain(batch, y_true, y_pred)
        return self._error(y_true, y_pred)

    def _check_domain(self, batch: Batch, y_true: FloatArray, y_pred: FloatArray) -> None:
        """Refuse, with `batch.require`, the rows for which the loss is undefined."""

    def _error(self, y_true: FloatArray, y_pred: FloatArray) -> Any:
        raise NotImplementedError

    def _over_outputs(self, values: FloatArray, summary: Any) -> Any:
        return RegressionMetric._over_outputs(self, values, summary)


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


class _ErrorQuantile(RegressionMetric):
    capacity: int = CAPACITY

    def _check(self) -> None:
        super()._check()
        self._limit("capacity", 16, 2**30, int)

    def _new_state(self) -> State:
        return ErrorDigests(self.capacity)

    def _quantile(self) -> float:
        return 0.5

    def _value(self, errors: Errors, at: int = MEAN) -> FloatArray:
        return np.array([output.quantile(self._quantile(), at) for output in errors.outputs])

    def _bounds(self, errors: Errors) -> tuple[Any, Any] | None:
        if all(output.exact for output in errors.outputs):
            return None
        low, high = (self._over_outputs(self._value(errors, at), errors) for at in (LOW, HIGH))
        return low, high


class MedianAbsoluteError(_ErrorQuantile):
    """The median of `|y_pred - y_true|`: exact up to `capacity` distinct errors, then within `bounds()`.

    >>> MedianAbsoluteError().update([0, 0, 0, 0], [1, 2, 3, 4]).compute()
    2.5
    """


class QuantileAbsoluteError(_ErrorQuantile):
    """The `q` quantile of `|y_pred - y_true|`, by NumPy's "averaged_inverted_cdf" rule.

    >>> QuantileAbsoluteError(0.9).update([0, 0, 0, 0], [1, 2, 3, 40]).compute()
    40.0
    """

    q: float = required(kw_only=False)

    def _check(self) -> None:
        super()._check()
        self._limit("q", 0, 1)

    def _quantile(self) -> float:
        return self.q
