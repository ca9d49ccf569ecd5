"""Errors between numbers. `(n, d)` arrays are `d` outputs."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from ..batch import Needs, Schema
from ..batch.schema import OUTPUTS
from ..kernel import FloatArray
from ..results import ByLabel, NumberOrArray, Scalars, Values
from ..settings import required
from ..states.centroids import Centroids
from ..states.composite import AnyState
from ..states.counts import Classes
from ..states.digests import CAPACITY
from ..states.error_digests import ErrorDigests, Errors
from ..states.folding import HIGH, LOW
from ..states.moment_kernels import SECOND
from ..states.moments import ErrorMoments, Moments
from .intervals import normal_quantile
from .losses import MomentMetric, OutputsMetric

MultiOutput = Literal["uniform_average", "raw_values", "variance_weighted", "pooled"] | Sequence[float]


class NumberMetric(OutputsMetric[NumberOrArray]):
    """A metric whose targets and predictions are numbers.

    The second of two axes holds outputs. Above two, every cell is a row, unless `output_axis` names the outputs.
    `multioutput` is "uniform_average", "raw_values" for an array, or one weight an output. Where single cells are
    left out, each output has its own rows, and one with none has the value nan.
    """

    multioutput: MultiOutput = "uniform_average"
    output_axis: int | None = None
    _other_averages: ClassVar[tuple[str, ...]] = ()
    _skips_cells: ClassVar[bool] = False
    """Whether its state heeds `Batch.present`, as moments do."""

    def _check(self) -> None:
        super()._check()
        self._limit("output_axis", -8, 8, int)
        if not isinstance(self.multioutput, tuple):
            self._choose("multioutput", "uniform_average", "raw_values", *self._other_averages)
        elif not (
            np.isfinite(self.multioutput).all() and min(self.multioutput, default=-1) >= 0 < sum(self.multioutput)
        ):
            raise ValueError(f"multioutput weights must be 0 or more, and not all 0, not {self.multioutput}")

    def _needs(self) -> Needs:
        cells = self._skips_cells or isinstance(self, MomentMetric)
        axes, each_output = frozenset([self.output_axis]), self.multioutput not in ("uniform_average", "pooled")
        return Needs(numbers=True, columns=True, cells=cells, output_axes=axes, each_output=each_output)

    def _meaning(self) -> dict[str, Any]:
        # The two read one state, and differ only for several outputs, where the receiver's choice holds.
        return super()._meaning() | ({"multioutput": "uniform_average"} if self.multioutput == "pooled" else {})

    def _schema_of_settings(self) -> Schema:
        return {OUTPUTS: len(self.multioutput)} if isinstance(self.multioutput, tuple) else {}

    def _over_outputs(self, values: FloatArray, summary: Any) -> Values:
        if self.multioutput == "raw_values":
            return ByLabel(values.ravel(), Classes.repeated(range(values.shape[1]), len(values)))
        if self.multioutput == "uniform_average" or values.shape[1] == 1:
            return super()._over_outputs(values, summary)
        return Scalars(self._averaged(values, summary))

    def _averaged(self, values: FloatArray, summary: Any) -> FloatArray:
        """By the weights given, or in one of the class's `_other_averages`."""
        return _weighted_mean(values, np.array(self.multioutput))


def _weighted_mean(values: FloatArray, weights: FloatArray) -> FloatArray:
    """Over the outputs. One that weighs nothing may have no value."""
    return np.average(np.where(weights > 0, values, 0), 1, weights)


class RegressionMetric(NumberMetric, MomentMetric[NumberOrArray]):
    """A formula over the `Moments` of the targets and the errors. Define `_value`, with one entry an output."""

    def _new_state(self) -> AnyState:
        return ErrorMoments(None)


class MeanAbsoluteError(RegressionMetric):
    """The mean of `|y_pred - y_true|`.

    >>> MeanAbsoluteError().update([3, 5], [1, 9]).compute()
    3.0
    """

    greater_is_better = False
    _least: ClassVar[float] = 0.0

    def _row_moments(self, moments: Moments) -> tuple[FloatArray, FloatArray]:
        return moments.absolute_error / moments.weight, moments.absolute_error_variance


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
        return moments.squared_error / moments.weight, moments.squared_error_variance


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

    def _averaged(self, values: FloatArray, moments: Moments) -> FloatArray:
        return np.fmax.reduce(values, 1) if self.multioutput == "pooled" else super()._averaged(values, moments)


class _VarianceShare(RegressionMetric):
    force_finite: bool = True
    _other_averages = ("variance_weighted",)
    greater_is_better = True
    _no_interval: ClassVar[str] = "it would need fourth moments of the targets with the errors, which are not kept"

    def _share(self, unexplained: FloatArray, moments: Moments) -> FloatArray:
        share = 1 - unexplained / moments.variance()
        return np.where(moments.variance() == 0, unexplained == 0, share) if self.force_finite else share

    def _averaged(self, values: FloatArray, moments: Moments) -> FloatArray:
        if self.multioutput != "variance_weighted":
            return super()._averaged(values, moments)
        spread = np.where(moments.rows > 0, moments.variance() * moments.weight, 0)  # outputs may differ in their rows
        return _weighted_mean(values, np.where(spread.any(1, keepdims=True), spread, moments.rows > 0))


class R2Score(_VarianceShare):
    """One less the mean squared error over the target's variance; nan for a single row.

    A constant target scores 1 if it is predicted perfectly and 0 if not; with `force_finite=False`, nan and
    minus infinity. `multioutput` may also be "variance_weighted".

    >>> R2Score().update([1, 2, 3], [1, 2, 4]).compute()
    0.5
    """

    def _value(self, moments: Moments) -> FloatArray:
        share = self._share(moments.squared_error / moments.weight, moments)
        return np.where(moments.rows > 1, share, np.nan)


class ExplainedVariance(_VarianceShare):
    """One less the errors' variance over the target's: `R2Score`, forgiving a constant bias.

    >>> ExplainedVariance().update([1, 2, 3], [2, 3, 4]).compute()
    1.0
    """

    def _value(self, moments: Moments) -> FloatArray:
        return self._share(moments.variance(SECOND), moments)


class ErrorQuantile(NumberMetric):
    """A quantile of `|y_pred - y_true|`: exact up to `capacity` distinct errors, then within `bounds()`."""

    capacity: int = CAPACITY
    greater_is_better = False
    _skips_cells = True

    def _check(self) -> None:
        super()._check()
        self._limit("capacity", 16, 2**30, int)

    def _new_state(self) -> AnyState:
        return ErrorDigests(self.capacity)

    def _quantile(self) -> float:
        return 0.5

    def distributions(self) -> list[Centroids]:
        """The absolute errors of each output."""
        with self._summary() as errors:
            return list(map(errors.every_output.run, range(len(errors.every_output.runs)))) if errors.count[0] else []

    def _value(self, errors: Errors) -> FloatArray:
        return errors.by_output(errors.outputs.quantile(self._quantile()))

    def _bounds(self, errors: Errors) -> tuple[Values, Values] | None:
        outputs, q = errors.outputs, self._quantile()
        if outputs.exact.all():
            return None
        ends = (np.where(outputs.exact, outputs.quantile(q), outputs.quantile(q, at)) for at in (LOW, HIGH))
        low, high = (self._over_outputs(errors.by_output(end), errors) for end in ends)
        return low, high

    def _ends(self, errors: Errors, confidence: float) -> tuple[FloatArray, FloatArray]:
        """The order statistics between which a binomial count of rows puts the quantile."""
        outputs, q = errors.outputs, self._quantile()
        reach = (
            normal_quantile(confidence) * np.sqrt(q * (1 - q) / outputs.effective_size) + 0.5 / outputs.effective_size
        )
        low = np.where(q > reach, outputs.quantile(q - reach, LOW), 0)
        high = np.where(q + reach < 1, outputs.quantile(q + reach, HIGH), np.inf)
        return errors.by_output(low), errors.by_output(high)


class MedianAbsoluteError(ErrorQuantile):
    """The median of `|y_pred - y_true|`: exact up to `capacity` distinct errors, then within `bounds()`.

    >>> MedianAbsoluteError().update([0, 0, 0, 0], [1, 2, 3, 4]).compute()
    2.5
    """


class QuantileAbsoluteError(ErrorQuantile):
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
