"""Errors between numbers. `(n, d)` arrays are `d` outputs."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from ..batch import Facts
from ..kernel import FloatArray
from ..settings import required
from ..states.digest import CAPACITY, HIGH, LOW, MEAN
from ..states.error_digests import ErrorDigests, Errors
from ..states.moment_tables import SECOND
from ..states.moments import Moments
from ..states.state import State
from .intervals import normal_quantile
from .losses import MomentMetric

MultiOutput = Literal["uniform_average", "raw_values", "variance_weighted", "pooled"] | Sequence[float]


class RegressionMetric(MomentMetric):
    """A formula over `Moments`. Define `_value`, with one entry an output.

    `multioutput` is "uniform_average", "raw_values" for an array, or one weight an output.
    """

    multioutput: MultiOutput = "uniform_average"
    _other_averages: ClassVar[tuple[str, ...]] = ()

    def _check(self) -> None:
        super()._check()
        if not isinstance(self.multioutput, tuple):
            self._choose("multioutput", "uniform_average", "raw_values", *self._other_averages)
        elif not (
            np.isfinite(self.multioutput).all() and min(self.multioutput, default=-1) >= 0 < sum(self.multioutput)
        ):
            raise ValueError(f"multioutput weights must be 0 or more, and not all 0, not {self.multioutput}")

    def _needs(self) -> frozenset[str]:
        return frozenset(("numbers", "columns"))

    def _meaning(self) -> dict[str, Any]:
        # The two read one state, and differ only for several outputs, where the receiver's choice holds.
        return super()._meaning() | ({"multioutput": "uniform_average"} if self.multioutput == "pooled" else {})

    def _given_facts(self) -> Facts:
        return {"number of outputs": len(self.multioutput)} if isinstance(self.multioutput, tuple) else {}

    def _new_state(self) -> State:
        return Moments()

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

    greater_is_better = False
    _least: ClassVar[float] = 0.0

    def _row_moments(self, moments: Moments) -> tuple[FloatArray, FloatArray]:
        mean = moments.absolute_error / moments.weight
        return mean, moments.squared_error / moments.weight - mean**2


class MeanError(RegressionMetric):
    """The bias: the mean of `y_pred - y_true`, positive where predictions run high.

    >>> MeanError().update([3, 5], [1, 9]).compute()
    1.0
    """

    def _row_moments(self, moments: Moments) -> tuple[FloatArray, FloatArray]:
        return moments.mean(SECOND), moments.variance(SECOND)


class MeanSquaredError(RegressionMetric):
    """The mean of `(y_pred - y_true) ** 2`.

    >>> MeanSquaredError().update([3, 5], [1, 9]).compute()
    10.0
    """

    greater_is_better = False
    _least: ClassVar[float] = 0.0

    def _row_moments(self, moments: Moments) -> tuple[FloatArray, FloatArray]:
        mean = moments.squared_error / moments.weight
        return mean, moments.quartic_error / moments.weight - mean**2


class RootMeanSquaredError(MeanSquaredError):
    """Square root of the mean squared error, in the target's own unit.

    >>> RootMeanSquaredError().update([3, 5], [1, 7]).compute()
    2.0
    """

    def _from_mean(self, mean: FloatArray, moments: Moments) -> FloatArray:
        return np.sqrt(mean)


class MaxError(RegressionMetric):
    """The largest `|y_pred - y_true|`. Weights matter only where they are zero.

    Several outputs are "pooled" by default, which gives the largest error in any of them.

    >>> MaxError().update([3, 5], [1, 9]).compute()
    4.0
    """

    greater_is_better = False
    multioutput: MultiOutput = "pooled"
    _other_averages = ("pooled",)
    _no_interval: ClassVar[str] = "a sample's largest error says nothing of how large one can be"

    def _value(self, moments: Moments) -> FloatArray:
        return moments.max_error

    def _over_outputs(self, values: FloatArray, summary: Any) -> Any:
        return float(values.max()) if self.multioutput == "pooled" else super()._over_outputs(values, summary)


class _VarianceShare(RegressionMetric):
    force_finite: bool = True
    _other_averages = ("variance_weighted",)
    greater_is_better = True
    _no_interval: ClassVar[str] = "it would need fourth moments of the targets with the errors, which are not kept"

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
        return np.where(moments.count > 1, share, np.nan)


class ExplainedVariance(_VarianceShare):
    """One less the errors' variance over the target's: `R2Score`, forgiving a constant bias.

    >>> ExplainedVariance().update([1, 2, 3], [2, 3, 4]).compute()
    1.0
    """

    def _value(self, moments: Moments) -> FloatArray:
        return self._share(moments.variance(SECOND), moments)


class _ErrorQuantile(RegressionMetric):
    capacity: int = CAPACITY
    greater_is_better = False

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

    def _ends(self, errors: Errors, confidence: float) -> tuple[FloatArray, FloatArray]:
        """The order statistics between which a binomial count of rows puts the quantile."""
        q, ends = self._quantile(), []
        for output in errors.outputs:
            size = output.effective_size
            reach = normal_quantile(confidence) * np.sqrt(q * (1 - q) / size) + 0.5 / size
            ends.append(
                [
                    output.quantile(q - reach, LOW) if q > reach else 0,
                    output.quantile(q + reach, HIGH) if q + reach < 1 else np.inf,
                ]
            )
        low, high = np.array(ends, np.float64).T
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
